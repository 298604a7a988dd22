//! What in this cluster must be reached directly: all of it for a list, and samples to try.

use std::net::IpAddr;

use ipnet::IpNet;
use proxywatch_dialects::{DirectHosts, Host};

use super::Destination;
use super::node_entries::NodeEntries;
use crate::classify::{Kind, Layout, Pattern};
use crate::cluster::{DiscoverySource, Snapshot};

/// How many samples of one kind are tried.
const SAMPLES: usize = 4;

/// A destination that stands for others of its kind.
pub(crate) struct Sample {
    pub destination: Destination,
    /// What a list needs for it and for those others.
    pub entries: Vec<String>,
}

pub(crate) struct AuditTargets {
    pub cluster: DirectHosts,
    pub samples: Vec<Sample>,
    /// Whether pod ranges are known only node by node, so that the next node will add one.
    pub has_only_node_ranges: bool,
    /// Whether no range of Services or pods is known.
    pub lacks_ranges: bool,
}

impl AuditTargets {
    pub fn new(configured: &Layout, snapshot: &Snapshot) -> Self {
        let mut layout = configured.with(snapshot);
        // A certificate also has names that no client uses, such as `kubernetes`.
        let unused = snapshot
            .facts
            .get(&DiscoverySource::Certificate)
            .into_iter()
            .flat_map(|facts| &facts.api_servers);
        let is_partial = |host: &Host| match host {
            Host::Name(name) => !name.contains('.') || name.starts_with("kubernetes."),
            _ => false,
        };
        let partial: Vec<_> =
            unused.map(|(host, _)| Host::parse(host)).filter(is_partial).collect();
        layout.api_servers.retain(|(host, port)| port.is_some() || !partial.contains(host));
        let api_addresses = configured.api_service_addresses(snapshot);

        let mut this = Self {
            cluster: DirectHosts::default(),
            samples: Vec::new(),
            has_only_node_ranges: !layout.pod_ranges.is_empty()
                && configured.pod_ranges.is_empty()
                && snapshot.host.facts.pod_ranges.is_empty()
                && snapshot.facts.iter().all(|(source, facts)| {
                    *source == DiscoverySource::Nodes || facts.pod_ranges.is_empty()
                }),
            lacks_ranges: layout.service_ranges.is_empty() || layout.pod_ranges.is_empty(),
        };
        let loopback = ["localhost", "127.0.0.1"];
        this.sample(Kind::Loopback, loopback.map(|host| (host.into(), 8080, host.into())));
        let in_cluster = api_addresses
            .into_iter()
            .map(Host::Address)
            .chain([Host::parse("kubernetes.default.svc")]);
        this.hosts(Kind::ApiServer, in_cluster.map(|host| (host, 443)).collect());
        this.hosts(
            Kind::ApiServer,
            layout
                .api_servers
                .iter()
                .map(|(host, port)| (host.clone(), port.unwrap_or(6443)))
                .collect(),
        );
        this.ranges(Kind::Service, &layout.service_ranges);
        let domain = layout.domain();
        this.cluster.suffixes.extend(["svc".to_owned(), domain.to_owned()]);
        this.sample(
            Kind::Service,
            [
                ("example.default.svc".into(), 443, ".svc".into()),
                (format!("example.default.svc.{domain}"), 443, format!(".{domain}")),
            ],
        );
        this.ranges(Kind::Pod, &layout.pod_ranges);
        this.nodes(&layout);
        for pattern in layout.internal {
            match pattern {
                Pattern::Range(range) => this.ranges(Kind::Internal, &[range]),
                Pattern::Domain(domain) => {
                    let below = (format!("example.{domain}"), 443, format!(".{domain}"));
                    this.sample(Kind::Internal, [below]);
                    this.hosts(Kind::Internal, vec![(Host::Name(domain.clone()), 443)]);
                    this.cluster.suffixes.push(domain);
                }
            }
        }
        this
    }

    fn nodes(&mut self, layout: &Layout) {
        const KUBELET_PORT: u16 = 10250;
        let NodeEntries { hosts, ranges, domains } =
            NodeEntries::new(&layout.nodes, &layout.node_ranges);
        self.ranges(Kind::Node, &layout.node_ranges);
        self.hosts(Kind::Node, hosts.into_iter().map(|host| (host, KUBELET_PORT)).collect());
        // These ranges are only a way to list the nodes, so a real node is what is tried.
        let addresses: Vec<IpAddr> = layout
            .nodes
            .iter()
            .flat_map(|node| &node.hosts)
            .filter_map(|it| it.parse().ok())
            .collect();
        let ranges = IpNet::aggregate(&ranges);
        let in_range = |range: &IpNet| {
            let last = addresses.iter().filter(|address| range.contains(*address)).max()?;
            Some((last.to_string(), KUBELET_PORT, range.to_string()))
        };
        self.sample(Kind::Node, ranges.iter().filter_map(in_range));
        self.cluster.ranges.extend(ranges);
        let in_domain =
            |(domain, name): &(String, String)| (name.clone(), KUBELET_PORT, format!(".{domain}"));
        self.sample(Kind::Node, domains.iter().map(in_domain));
        self.cluster.suffixes.extend(domains.into_iter().map(|(domain, _)| domain));
    }

    fn hosts(&mut self, kind: Kind, mut hosts: Vec<(Host, u16)>) {
        hosts.retain(|(host, _)| !matches!(host, Host::Address(address) if address.is_loopback()));
        for (host, _) in &hosts {
            match host {
                Host::Address(address) => self.cluster.addresses.push(*address),
                name => self.cluster.names.push(name.to_string()),
            }
        }
        let entry = |host: &Host| match host {
            Host::Name(name) if name == "kubernetes.default.svc" => ".svc".to_owned(),
            _ => host.to_string(),
        };
        self.sample(kind, hosts.iter().map(|(host, port)| (host.to_string(), *port, entry(host))));
    }

    fn ranges(&mut self, kind: Kind, ranges: &[IpNet]) {
        let ranges = IpNet::aggregate(&ranges.to_vec());
        // The last usable address, which a list with too narrow a range does not have.
        let last = |range: &IpNet| -> IpAddr { range.hosts().next_back().unwrap_or(range.addr()) };
        self.sample(
            kind,
            ranges.iter().map(|range| (last(range).to_string(), 443, range.to_string())),
        );
        self.cluster.ranges.extend(ranges);
    }

    /// Each place is a host, its port, and the entry that covers it. The last sample also stands
    /// for the places that are too many to try.
    fn sample(&mut self, kind: Kind, places: impl IntoIterator<Item = (String, u16, String)>) {
        let limit = self.samples.len() + SAMPLES;
        for (host, port, entry) in places {
            if self.samples.len() == limit {
                self.samples[limit - 1].entries.push(entry);
            } else if !self.samples.iter().any(|known| known.destination.host == host) {
                let destination = Destination { kind, host, port };
                self.samples.push(Sample { destination, entries: vec![entry] });
            }
        }
    }
}
