//! The agent's table: which packets are logged.
//!
//! Each direction of a connection has a quota of bytes, kept in a timed set. A segment that starts
//! a request to a proxy renews both, so a tunnel's bulk and a long body stop being logged, while a
//! later request does not go unseen. This needs no connection tracking.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use proxywatch_core::traffic::proxies::Endpoint;

use super::netlink::Writer;
use super::nftables::{ChainHook, Field, Meta, NftRule, Transaction};

const REQUEST_QUOTA: u64 = 128 << 10;
const ANSWER_QUOTA: u64 = 32 << 10;
/// How much is logged of a packet that starts an answer after the quota is spent.
const ANSWER_START: u32 = 1024;
/// While a set is full, the connections that find no room in it are logged without a quota.
const SET_SIZE: u32 = 65_536;
const SET_TIMEOUT: Duration = Duration::from_mins(2);
/// With more addresses than this on one port, the port alone is matched, and the agent sorts it out.
const MAX_ADDRESSES: usize = 16;
/// Before NAT for requests and after it for answers, so that both show the client's view.
const EARLY: i32 = -390;
const LATE: i32 = 390;

const TCP: u8 = 6;
const UDP: u8 = 17;
const LOOPBACK: [u8; 4] = 1_u32.to_ne_bytes();
const SOURCE_PORT: Field = Field::Transport(0, 2);
const DESTINATION_PORT: Field = Field::Transport(2, 2);
const HEADER_LENGTH: u32 = 12;
const FLAGS: u32 = 13;
const FIN_SYN_RST: u8 = 0x07;
/// Every length that a TCP header can have, in words, the usual ones first.
const HEADER_WORDS: [u8; 11] = [8, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15];

struct AddressFamily {
    number: u8,
    set: &'static str,
    address_type: u32,
    source: Field,
    destination: Field,
    key_bytes: u32,
}

const FAMILIES: [AddressFamily; 2] = [
    AddressFamily {
        number: 2,
        set: "flows4",
        address_type: 7,
        source: Field::Network(12, 4),
        destination: Field::Network(16, 4),
        key_bytes: 16,
    },
    AddressFamily {
        number: 10,
        set: "flows6",
        address_type: 8,
        source: Field::Network(8, 16),
        destination: Field::Network(24, 16),
        key_bytes: 40,
    },
];
const PORT_TYPE: u32 = 13;

impl AddressFamily {
    fn rule(&self) -> NftRule {
        NftRule::default().meta(Meta::Family, true, &[self.number])
    }

    fn this_way(&self) -> [Field; 4] {
        [self.source, SOURCE_PORT, self.destination, DESTINATION_PORT]
    }

    fn other_way(&self) -> [Field; 4] {
        [self.destination, DESTINATION_PORT, self.source, SOURCE_PORT]
    }
}

/// What the kernel can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Features {
    /// The table can go with the process (Linux 5.12).
    pub owned: bool,
    /// Rules can remove entries from a set. Without that, quotas are not renewed.
    pub forgets: bool,
}

pub(super) struct Ruleset {
    pub table: String,
    pub group: u16,
    /// A UDP packet to this port on loopback is logged too, to show that all is in place.
    pub heartbeat_port: u16,
    pub features: Features,
}

impl Ruleset {
    pub fn removal(&self) -> Writer {
        Transaction::replacing(&self.table, self.features.owned).finish()
    }

    pub fn installation(&self, proxies: &BTreeSet<Endpoint>) -> Writer {
        let mut table = Transaction::replacing(&self.table, self.features.owned);
        table.add_table(self.features.owned);
        for family in &FAMILIES {
            table.add_set(
                family.set,
                &[family.address_type, PORT_TYPE].repeat(2),
                family.key_bytes,
                SET_SIZE,
                SET_TIMEOUT,
            );
        }
        let forget = FAMILIES.iter().filter(|_| self.features.forgets);
        let forget = forget
            .flat_map(|f| [f.this_way(), f.other_way()].map(|key| f.rule().forget(f.set, &key)));
        table.add_chain("renew", forget.chain([NftRule::default().log(self.group, None)]));
        self.add_requests(&mut table);
        self.add_answers(&mut table);

        for (name, hook, priority, rules) in self.hooks(proxies) {
            table.add_hook(name, hook, priority, rules);
        }
        table.finish()
    }

    /// Changes only rules. Removing a hook would drop the packets that wait in others' NFQUEUEs.
    pub fn update(&self, proxies: &BTreeSet<Endpoint>) -> Writer {
        let mut table = Transaction::new(&self.table);
        for (name, .., rules) in self.hooks(proxies) {
            table.replace_rules(name, rules);
        }
        table.finish()
    }

    fn hooks(
        &self,
        proxies: &BTreeSet<Endpoint>,
    ) -> [(&'static str, ChainHook, i32, Vec<NftRule>); 4] {
        let (requests, answers) =
            (matching(proxies, true, "request"), matching(proxies, false, "answer"));
        // A packet on loopback passes both hooks of its pair.
        let skip_loopback =
            |interface| vec![NftRule::default().meta(interface, true, &LOOPBACK).done()];
        let heartbeat = NftRule::default().meta(Meta::Protocol, true, &[UDP]).meta(
            Meta::OutputInterface,
            true,
            &LOOPBACK,
        );
        let heartbeat = heartbeat
            .field(DESTINATION_PORT, &self.heartbeat_port.to_be_bytes())
            .log(self.group, Some(64));
        [
            (
                "prerouting",
                ChainHook::Prerouting,
                EARLY,
                [skip_loopback(Meta::InputInterface), requests.clone()].concat(),
            ),
            ("output", ChainHook::Output, EARLY, [requests, vec![heartbeat]].concat()),
            (
                "postrouting",
                ChainHook::Postrouting,
                LATE,
                [skip_loopback(Meta::OutputInterface), answers.clone()].concat(),
            ),
            ("input", ChainHook::Input, LATE, answers),
        ]
    }

    fn add_requests(&self, table: &mut Transaction) {
        table.add_chain("request_bytes", self.within_quota(REQUEST_QUOTA, None));
        for words in HEADER_WORDS {
            let payload = u32::from(words) * 4;
            let connect = NftRule::default().field(Field::Transport(payload, 8), b"CONNECT ");
            let absolute = (3..=9).map(|method| {
                NftRule::default().field(Field::Transport(payload + method, 5), b" http")
            });
            let starts = absolute.chain([connect]).map(|rule| rule.goto("renew"));
            table.add_chain(
                &format!("request_{words}"),
                starts.chain([NftRule::default().reaches(payload).goto("request_bytes")]),
            );
        }
        table.add_chain("request", by_header_length("request"));
    }

    fn add_answers(&self, table: &mut Transaction) {
        let starts = HEADER_WORDS.map(|words| {
            let rule = NftRule::default().bits(HEADER_LENGTH, 0xf0, true, words << 4);
            rule.field(Field::Transport(u32::from(words) * 4, 7), b"HTTP/1.")
                .log(self.group, Some(ANSWER_START))
        });
        table.add_chain("answer_start", starts);
        table.add_chain("answer_bytes", self.within_quota(ANSWER_QUOTA, Some("answer_start")));
        for words in HEADER_WORDS {
            table.add_chain(
                &format!("answer_{words}"),
                [NftRule::default().reaches(u32::from(words) * 4).goto("answer_bytes")],
            );
        }
        table.add_chain("answer", by_header_length("answer"));
    }

    /// Logs a packet unless the quota is spent, in which case it goes to `otherwise`.
    fn within_quota(&self, bytes: u64, otherwise: Option<&str>) -> Vec<NftRule> {
        let spent = FAMILIES
            .iter()
            .map(|family| family.rule().over_quota(family.set, &family.this_way(), bytes));
        let leave = |rule: NftRule| match otherwise {
            Some(chain) => rule.goto(chain),
            None => rule.done(),
        };
        spent.map(leave).chain([NftRule::default().log(self.group, None)]).collect()
    }
}

/// The start and the end of a connection are always logged, and leave no entry behind.
fn by_header_length(direction: &str) -> Vec<NftRule> {
    let goto = |words| {
        NftRule::default()
            .bits(HEADER_LENGTH, 0xf0, true, words << 4)
            .goto(&format!("{direction}_{words}"))
    };
    [NftRule::default().bits(FLAGS, FIN_SYN_RST, false, 0).goto("renew")]
        .into_iter()
        .chain(HEADER_WORDS.map(goto))
        .collect()
}

/// Rules that send packets to `chain`: those going to a proxy, or those coming from one.
fn matching(proxies: &BTreeSet<Endpoint>, going_to: bool, chain: &str) -> Vec<NftRule> {
    let mut by_port = BTreeMap::<_, Vec<_>>::new();
    for proxy in proxies {
        by_port.entry(proxy.port).or_default().push(proxy.address);
    }
    let mut rules = Vec::new();
    for (port, mut addresses) in by_port {
        if addresses.contains(&None) || addresses.len() > MAX_ADDRESSES {
            addresses = vec![None];
        }
        let on_port = NftRule::default()
            .meta(Meta::Protocol, true, &[TCP])
            .field(if going_to { DESTINATION_PORT } else { SOURCE_PORT }, &port.to_be_bytes());
        rules.extend(addresses.into_iter().map(|address| {
            let (family, octets) = match address {
                Some(IpAddr::V4(address)) => (&FAMILIES[0], address.octets().to_vec()),
                Some(IpAddr::V6(address)) => (&FAMILIES[1], address.octets().to_vec()),
                None => return on_port.clone().goto(chain),
            };
            let field = if going_to { family.destination } else { family.source };
            on_port
                .clone()
                .meta(Meta::Family, true, &[family.number])
                .field(field, &octets)
                .goto(chain)
        }));
    }
    rules
}
