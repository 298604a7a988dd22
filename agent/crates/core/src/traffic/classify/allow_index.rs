//! Finds the allow rule that covers a request, without trying every rule.
//!
//! Each rule is filed under the values of one of its matchers: the one that the fewest other rules
//! share. A request looks up its own values, and only the rules filed there are tried in full.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use ipnet::IpNet;
use proxywatch_dialects::{Host, domains_of, printable};

use super::{AllowRule, Candidate, Pattern};
use crate::cluster::Workload;
use crate::traffic::observation::kept_name;

#[derive(Hash)]
enum Key<'a> {
    Process(&'a str),
    Namespace(&'a str),
    WorkloadOrPod(&'a str),
    Domain(&'a str, Option<u16>),
    Range(IpNet, Option<u16>),
    /// For the rules that name only kinds, faults or proxies.
    Any,
}

impl Key<'_> {
    /// Two keys that collide only cause more rules to be tried.
    fn digest(&self) -> u64 {
        FixedState::default().hash_one(self)
    }
}

/// All allow rules, in the order of the config file.
#[derive(Debug)]
pub struct AllowRules {
    rules: Vec<AllowRule>,
    /// Places in `rules`, ascending.
    filed: HashMap<u64, Vec<usize>>,
    prefix_lengths: BTreeSet<u8>,
}

impl AllowRules {
    /// Indexes `rules`.
    pub fn new(rules: Vec<AllowRule>) -> Self {
        let matchers: Vec<_> = rules.iter().map(keys_of_each_matcher).collect();
        let mut uses = HashMap::<u64, usize>::default();
        for key in matchers.iter().flatten().flatten() {
            *uses.entry(*key).or_default() += 1;
        }
        let (mut filed, any) = (HashMap::<u64, Vec<usize>>::default(), vec![Key::Any.digest()]);
        for (place, matchers) in matchers.iter().enumerate() {
            let given = matchers.iter().filter(|keys| !keys.is_empty());
            let rarest = given.min_by_key(|keys| keys.iter().map(|key| uses[key]).max());
            for key in rarest.unwrap_or(&any) {
                filed.entry(*key).or_default().push(place);
            }
        }
        let targets = rules.iter().flat_map(|rule| &rule.targets);
        let prefix_lengths = targets
            .filter_map(|(hosts, _)| match hosts {
                Pattern::Range(range) => Some(range.prefix_len()),
                Pattern::Domain(_) => None,
            })
            .collect();
        Self { rules, filed, prefix_lengths }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The place of the first rule that `applies`, of those that could cover `request`.
    pub fn first(
        &self,
        request: &Candidate<'_>,
        applies: impl Fn(&AllowRule) -> bool,
    ) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        self.keys_of(request)
            .filter_map(|key| self.filed.get(&key.digest()))
            .filter_map(|places| places.iter().copied().find(|&place| applies(&self.rules[place])))
            .min()
    }

    fn keys_of<'a>(&'a self, request: &Candidate<'a>) -> impl Iterator<Item = Key<'a>> {
        let (name, address) = match &request.target.host {
            Host::Name(name) => (Some(name.as_str()), None),
            Host::Address(address) => (None, Some(*address)),
            Host::Unix => (None, None),
        };
        let ports = [None, request.target.port];
        let domains = name.into_iter().flat_map(domains_of);
        let ranges = address.into_iter().chain(request.address).flat_map(|address| {
            self.prefix_lengths.iter().filter_map(move |&length| IpNet::new(address, length).ok())
        });
        let names = request.workload.map(Workload::name).into_iter().chain(request.pod);
        [Key::Any]
            .into_iter()
            .chain(request.process.map(Key::Process))
            .chain(request.namespace.map(Key::Namespace))
            .chain(names.map(Key::WorkloadOrPod))
            .chain(domains.flat_map(move |domain| ports.map(|port| Key::Domain(domain, port))))
            .chain(ranges.flat_map(move |range| ports.map(|port| Key::Range(range.trunc(), port))))
    }
}

fn keys_of_each_matcher(rule: &AllowRule) -> [Vec<u64>; 4] {
    let processes = rule.processes.iter().flat_map(|name| {
        [Key::Process(name).digest(), Key::Process(&printable(kept_name(name))).digest()]
    });
    let targets = rule.targets.iter().map(|(hosts, port)| match hosts {
        Pattern::Domain(domain) => Key::Domain(domain, *port).digest(),
        Pattern::Range(range) => Key::Range(range.trunc(), *port).digest(),
    });
    [
        targets.collect(),
        rule.workloads.iter().map(|it| Key::WorkloadOrPod(it.name()).digest()).collect(),
        rule.namespaces.iter().map(|it| Key::Namespace(it).digest()).collect(),
        processes.collect(),
    ]
}
