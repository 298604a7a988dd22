//! Writes nftables transactions. The numbers are those of `linux/netfilter/nf_tables.h`.
//!
//! No expression here can drop, queue, mark or track a packet.

use std::time::Duration;

use super::netlink::{APPEND, CREATE, Writer, attributes};
use super::nft_attributes::{
    LIST_ELEM, TABLE_FLAGS, TABLE_NAME, bitwise, chain, cmp, data, dynset, expr, hook, immediate,
    log, meta, payload, quota, rule, set, verdict,
};

const SUBSYSTEM: u16 = 10;
const BATCH_BEGIN: u16 = 0x10;
const BATCH_END: u16 = 0x11;
const NEW_TABLE: u16 = 0;
const DELETE_TABLE: u16 = 2;
const NEW_CHAIN: u16 = 3;
const NEW_RULE: u16 = 6;
const DELETE_RULES: u16 = 8;
const NEW_SET: u16 = 9;
const INET: u8 = 1;
const TABLE_OWNER: u32 = 2;
const SET_TIMEOUT_AND_EVAL: u32 = 0x10 | 0x20;
/// The first of the 32-bit registers.
const REGISTER: u32 = 8;
const VERDICT_REGISTER: u32 = 0;
const NETWORK_HEADER: u32 = 1;
const TRANSPORT_HEADER: u32 = 2;
const EQUAL: u32 = 0;
const NOT_EQUAL: u32 = 1;
const QUOTA_INVERTED: u32 = 1;
const SET_UPDATE: u32 = 1;
const SET_DELETE: u32 = 2;
const GOTO: i32 = -4;
const RETURN: i32 = -5;
/// How many bits `nft` gives each part of a concatenated type.
const TYPE_BITS: u32 = 6;

/// The places in the kernel at which a chain can run.
#[derive(Clone, Copy, Debug)]
pub(super) enum ChainHook {
    Prerouting = 0,
    Input = 1,
    Output = 3,
    Postrouting = 4,
}

/// Something about a packet that is not in it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meta {
    InputInterface = 4,
    OutputInterface = 5,
    Family = 15,
    Protocol = 16,
}

/// Bytes of a packet: an offset into a header, and a length.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Network(u32, u32),
    Transport(u32, u32),
}

/// A rule's expressions. A rule stops at the first that does not hold, or that reads past the packet's end.
#[derive(Clone, Debug, Default)]
pub(super) struct NftRule(Writer);

impl NftRule {
    fn with(self, name: &str, data: &Writer) -> Self {
        Self(self.0.nested(LIST_ELEM, &named(name, data)))
    }

    fn load(self, field: Field, register: u32) -> Self {
        let (base, offset, length) = match field {
            Field::Network(offset, length) => (NETWORK_HEADER, offset, length),
            Field::Transport(offset, length) => (TRANSPORT_HEADER, offset, length),
        };
        self.with(
            "payload",
            &attributes()
                .u32(payload::DREG, register)
                .u32(payload::BASE, base)
                .u32(payload::OFFSET, offset)
                .u32(payload::LEN, length),
        )
    }

    fn compare(self, equal: bool, value: &[u8]) -> Self {
        self.with(
            "cmp",
            &attributes()
                .u32(cmp::SREG, REGISTER)
                .u32(cmp::OP, if equal { EQUAL } else { NOT_EQUAL })
                .nested(cmp::DATA, &constant(value)),
        )
    }

    pub fn meta(self, key: Meta, equal: bool, value: &[u8]) -> Self {
        self.with("meta", &attributes().u32(meta::DREG, REGISTER).u32(meta::KEY, key as u32))
            .compare(equal, value)
    }

    pub fn field(self, field: Field, value: &[u8]) -> Self {
        self.load(field, REGISTER).compare(true, value)
    }

    /// Compares some bits of a byte in the transport header.
    pub fn bits(self, offset: u32, mask: u8, equal: bool, value: u8) -> Self {
        let masking = attributes()
            .u32(bitwise::SREG, REGISTER)
            .u32(bitwise::DREG, REGISTER)
            .u32(bitwise::LEN, 1)
            .nested(bitwise::MASK, &constant(&[mask]))
            .nested(bitwise::XOR, &constant(&[0]));
        self.load(Field::Transport(offset, 1), REGISTER)
            .with("bitwise", &masking)
            .compare(equal, &[value])
    }

    /// Holds if the packet reaches this far past the start of its transport header.
    pub fn reaches(self, offset: u32) -> Self {
        self.bits(offset, 0, true, 0)
    }

    fn key(self, fields: &[Field]) -> Self {
        let mut register = REGISTER;
        fields.iter().fold(self, |rule, &field| {
            let (Field::Network(_, length) | Field::Transport(_, length)) = field;
            let start = register;
            register += length.div_ceil(4);
            rule.load(field, start)
        })
    }

    /// Counts the packet against `key`'s entry in `set`, and holds once that has had `bytes`.
    pub fn over_quota(self, set: &str, key: &[Field], bytes: u64) -> Self {
        let limit = attributes()
            .bytes(quota::BYTES, &bytes.to_be_bytes())
            .u32(quota::FLAGS, QUOTA_INVERTED);
        self.key(key).with(
            "dynset",
            &set_change(set, SET_UPDATE).nested(dynset::EXPR, &named("quota", &limit)),
        )
    }

    /// Removes `key`'s entry from `set`.
    pub fn forget(self, set: &str, key: &[Field]) -> Self {
        self.key(key).with("dynset", &set_change(set, SET_DELETE))
    }

    /// Sends the packet, or at most `limit` bytes of it, to an NFLOG group.
    pub fn log(self, group: u16, limit: Option<u32>) -> Self {
        let settings = attributes().bytes(log::GROUP, &group.to_be_bytes());
        self.with(
            "log",
            &limit.into_iter().fold(settings, |settings, limit| settings.u32(log::SNAPLEN, limit)),
        )
    }

    /// Goes on in another chain, and does not come back.
    pub fn goto(self, chain: &str) -> Self {
        self.flow(
            &attributes().u32(verdict::CODE, GOTO.cast_unsigned()).text(verdict::CHAIN, chain),
        )
    }

    /// Skips the rest of the chain.
    pub fn done(self) -> Self {
        self.flow(&attributes().u32(verdict::CODE, RETURN.cast_unsigned()))
    }

    fn flow(self, verdict: &Writer) -> Self {
        let value = attributes().nested(data::VERDICT, verdict);
        let load = attributes().u32(immediate::DREG, VERDICT_REGISTER);
        self.with("immediate", &load.nested(immediate::DATA, &value))
    }
}

fn named(name: &str, data: &Writer) -> Writer {
    attributes().text(expr::NAME, name).nested(expr::DATA, data)
}

fn constant(value: &[u8]) -> Writer {
    attributes().bytes(data::VALUE, value)
}

fn set_change(set: &str, operation: u32) -> Writer {
    attributes()
        .text(dynset::SET_NAME, set)
        .u32(dynset::OP, operation)
        .u32(dynset::SREG_KEY, REGISTER)
}

/// Changes to one table, which the kernel makes all at once or not at all.
pub(super) struct Transaction {
    table: String,
    messages: Writer,
}

impl Transaction {
    pub fn new(table: &str) -> Self {
        let mut messages = Writer::default();
        messages.message(BATCH_BEGIN, 0, 0, SUBSYSTEM, &attributes());
        Self { table: table.to_owned(), messages }
    }

    /// Starts by removing `table`, if there is one.
    pub fn replacing(table: &str, owned: bool) -> Self {
        let mut this = Self::new(table);
        // Making it first means that there is one to remove.
        this.add_table(owned);
        this.add(DELETE_TABLE, 0, |table| table);
        this
    }

    fn add(&mut self, kind: u16, flags: u16, rest: impl FnOnce(Writer) -> Writer) {
        self.messages.message(
            SUBSYSTEM << 8 | kind,
            flags,
            INET,
            0,
            &rest(attributes().text(TABLE_NAME, &self.table)),
        );
    }

    /// An `owned` table goes with the socket that made it, and nothing else can change it.
    pub fn add_table(&mut self, owned: bool) {
        self.add(NEW_TABLE, CREATE, |table| {
            if owned { table.u32(TABLE_FLAGS, TABLE_OWNER) } else { table }
        });
    }

    /// A set whose entries rules add, and that expire. `types` are those of `nft`, for its listing.
    pub fn add_set(
        &mut self,
        name: &str,
        types: &[u32],
        key_bytes: u32,
        size: u32,
        timeout: Duration,
    ) {
        let key_type = types.iter().fold(0, |all, one| all << TYPE_BITS | one);
        let milliseconds = timeout.as_secs() * 1000;
        self.add(NEW_SET, CREATE, |set| {
            set.text(set::NAME, name)
                .u32(set::FLAGS, SET_TIMEOUT_AND_EVAL)
                .u32(set::KEY_TYPE, key_type)
                .u32(set::KEY_LEN, key_bytes)
                .nested(set::DESC, &attributes().u32(set::DESC_SIZE, size))
                // Any number will do that no other set of this transaction has.
                .u32(set::ID, key_bytes)
                .bytes(set::TIMEOUT, &milliseconds.to_be_bytes())
        });
    }

    /// A chain that others go to. Those that it goes to must have been added.
    pub fn add_chain(&mut self, name: &str, rules: impl IntoIterator<Item = NftRule>) {
        self.add(NEW_CHAIN, CREATE, |chain| chain.text(chain::NAME, name));
        self.add_rules(name, rules);
    }

    /// A chain that the kernel runs. Its policy is the default, to accept.
    pub fn add_hook(
        &mut self,
        name: &str,
        hook: ChainHook,
        priority: i32,
        rules: impl IntoIterator<Item = NftRule>,
    ) {
        let place = attributes()
            .u32(hook::HOOKNUM, hook as u32)
            .u32(hook::PRIORITY, priority.cast_unsigned());
        self.add(NEW_CHAIN, CREATE, |chain| {
            chain.text(chain::NAME, name).nested(chain::HOOK, &place).text(chain::TYPE, "filter")
        });
        self.add_rules(name, rules);
    }

    pub fn replace_rules(&mut self, chain: &str, rules: impl IntoIterator<Item = NftRule>) {
        self.add(DELETE_RULES, 0, |all| all.text(rule::CHAIN, chain));
        self.add_rules(chain, rules);
    }

    fn add_rules(&mut self, chain: &str, rules: impl IntoIterator<Item = NftRule>) {
        for NftRule(expressions) in rules {
            self.add(NEW_RULE, CREATE | APPEND, |rule| {
                rule.text(rule::CHAIN, chain).nested(rule::EXPRESSIONS, &expressions)
            });
        }
    }

    pub fn finish(mut self) -> Writer {
        self.messages.message(BATCH_END, 0, 0, SUBSYSTEM, &attributes());
        self.messages
    }
}
