//! Where a cluster's parts are: what the operator has said, together with what was discovered.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use proxywatch_dialects::Host;

use super::Pattern;
use crate::cluster::{Node, Snapshot};

/// Where a cluster's parts are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The ranges of Service addresses.
    pub service_ranges: Vec<IpNet>,
    /// The ranges of pod addresses.
    pub pod_ranges: Vec<IpNet>,
    /// The ranges of node addresses.
    pub node_ranges: Vec<IpNet>,
    /// The nodes that are known one by one.
    pub nodes: Vec<Node>,
    /// The API server's names and addresses, each with its port if known.
    pub api_servers: Vec<(Host, Option<u16>)>,
    /// The cluster's DNS domain.
    pub domain: Option<String>,
    /// What else must not be proxied.
    pub internal: Vec<Pattern>,
}

impl Layout {
    /// This layout with what `snapshot` adds to it.
    #[must_use]
    pub fn with(&self, snapshot: &Snapshot) -> Self {
        let mut layout = self.clone();
        for facts in snapshot.all_facts() {
            layout.service_ranges.extend(&facts.service_ranges);
            layout.pod_ranges.extend(&facts.pod_ranges);
            layout.nodes.extend_from_slice(&facts.nodes);
            layout
                .api_servers
                .extend(facts.api_servers.iter().map(|(host, port)| (Host::parse(host), *port)));
            layout.domain =
                layout.domain.or_else(|| Some(Host::parse(facts.domain.as_ref()?).to_string()));
        }
        layout
    }

    /// The addresses of the API server's own Service, the one that containers are given first.
    ///
    /// They are those of the Service if it is known, and the first of each range that the operator
    /// gave. A discovered range may have been added later, and then its first address is any
    /// Service's, so it counts only while the Service is unknown.
    pub fn api_service_addresses(&self, snapshot: &Snapshot) -> Vec<IpAddr> {
        let service = snapshot.services.by_name("kubernetes.default");
        let own = service.into_iter().flat_map(|service| service.addresses.iter().copied());
        let discovered = snapshot.all_facts().flat_map(|facts| &facts.service_ranges);
        let ranges = self.service_ranges.iter().chain(discovered.filter(|_| service.is_none()));
        let mut seen = HashSet::new();
        own.chain(ranges.filter_map(first_address))
            .filter(|address| seen.insert(*address))
            .collect()
    }

    /// The cluster's DNS domain, or the usual one.
    pub fn domain(&self) -> &str {
        self.domain.as_deref().unwrap_or("cluster.local")
    }
}

/// The address that Kubernetes gives its own Service. A range of one address has none.
fn first_address(range: &IpNet) -> Option<IpAddr> {
    let address = match range.network() {
        IpAddr::V4(network) => Ipv4Addr::from_bits(network.to_bits() | 1).into(),
        IpAddr::V6(network) => Ipv6Addr::from_bits(network.to_bits() | 1).into(),
    };
    (range.prefix_len() < range.max_prefix_len()).then_some(address)
}
