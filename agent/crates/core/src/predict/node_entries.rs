//! Covers many nodes with few entries.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use proxywatch_dialects::Host;

use crate::cluster::Node;

/// Up to this many nodes are listed one by one, which every client can read.
const FEW_NODES: usize = 32;

#[derive(Debug, Default)]
pub(super) struct NodeEntries {
    pub hosts: Vec<Host>,
    pub ranges: Vec<IpNet>,
    /// The domains that nodes share.
    pub domains: Vec<String>,
}

impl NodeEntries {
    /// The entries for `nodes`, beside the ranges that are `known` to hold some.
    pub fn new(nodes: &[Node], known: &[IpNet]) -> Self {
        let hosts = nodes.iter().flat_map(|node| &node.hosts).map(|host| Host::parse(host));
        if nodes.len() <= FEW_NODES {
            return Self { hosts: hosts.collect(), ..Self::default() };
        }
        let (mut entries, mut by_domain) = (Self::default(), BTreeMap::<_, BTreeSet<_>>::new());
        for host in hosts {
            match host {
                Host::Address(address) if known.iter().any(|range| range.contains(&address)) => {}
                Host::Address(address) => match subnet(address) {
                    Some(range) => entries.ranges.push(range),
                    None => entries.hosts.push(host),
                },
                Host::Name(name) => {
                    by_domain.entry(domain(&name).map(str::to_owned)).or_default().insert(name);
                }
                Host::Unix => {}
            }
        }
        // Nothing is known to call a node by name, so names that no suffix covers are left out.
        let shared = by_domain.into_iter().filter(|(_, names)| names.len() > 1);
        entries.domains = shared.filter_map(|(domain, _)| domain).collect();
        entries
    }
}

/// The neighbours of a public IPv4 address belong to others, so it is not widened.
pub(super) fn subnet(address: IpAddr) -> Option<IpNet> {
    let prefix = match address {
        IpAddr::V4(address) => {
            let is_shared_space = matches!(address.octets(), [100, 64..128, ..]);
            (address.is_private() || is_shared_space).then_some(24)?
        }
        IpAddr::V6(_) => 64,
    };
    Some(IpNet::new(address, prefix).ok()?.trunc())
}

/// The domain of `name`, unless it is a whole top-level one or a cloud's public one.
fn domain(name: &str) -> Option<&str> {
    let (_, domain) = name.split_once('.')?;
    (domain.contains('.') && !domain.ends_with(".amazonaws.com")).then_some(domain)
}
