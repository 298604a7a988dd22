//! Decides whether a target is internal, and what it is.

mod allow;
mod allow_index;
mod exemptions;
mod kind;
mod known_by;
mod layout;
mod objects;
mod pattern;
mod ranges;
mod well_known;
mod workload_pattern;

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use pattern::below;
use proxywatch_dialects::{Host, Surroundings, Target, TargetRole, domains_of};
use ranges::Ranges;

use crate::cluster::{DiscoverySource, Node, Snapshot};

pub use allow::{AllowRule, Candidate};
pub use allow_index::AllowRules;
pub use exemptions::Exemptions;
pub use kind::Kind;
pub use known_by::{KnownBy, Witnesses};
pub use layout::Layout;
pub use objects::Identity;
pub(crate) use objects::is_unknown_short_name;
pub use pattern::{Pattern, parse_domain, parse_range};
pub(crate) use well_known::{is_loopback, is_public};
pub use workload_pattern::WorkloadPattern;

/// The ports on which a node is taken for the API server when nothing tells which it uses.
const USUAL_API_PORTS: [u16; 2] = [443, 6443];

/// What is known of the cluster, indexed for lookups.
#[derive(Debug)]
pub struct Classifier {
    configured: Layout,
    snapshot: Snapshot,
    domain: String,
    api_service: HashSet<Host>,
    /// The few of those that are worth trying against a list.
    api_aliases: Vec<Host>,
    api_servers: HashMap<Host, Vec<u16>>,
    service_ranges: Ranges,
    node_ranges: Ranges,
    nodes: Vec<Node>,
    node_hosts: HashMap<Host, usize>,
    pod_ranges: Ranges,
    internal_ranges: Ranges,
    internal_domains: HashSet<String>,
}

impl Classifier {
    /// Indexes what the operator has said and what was discovered.
    pub fn new(configured: Layout, snapshot: Snapshot) -> Self {
        let layout = configured.with(&snapshot);
        let domain = layout.domain().to_owned();
        let full_name = format!("kubernetes.default.svc.{domain}");
        let names = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", &full_name];
        let addresses = configured.api_service_addresses(&snapshot);

        let endpoints = snapshot
            .facts
            .get(&DiscoverySource::ApiEndpoints)
            .into_iter()
            .flat_map(|facts| &facts.api_servers);
        let served: Vec<_> = endpoints.filter_map(|(_, port)| *port).collect();
        let default_ports = if served.is_empty() { &USUAL_API_PORTS[..] } else { &served };
        let mut api_servers = HashMap::<_, Vec<_>>::default();
        for (host, port) in &layout.api_servers {
            api_servers
                .entry(host.clone())
                .or_default()
                .extend(port.as_ref().map_or(default_ports, std::slice::from_ref));
        }

        let (mut internal_ranges, mut internal_domains) = (Vec::new(), HashSet::default());
        for pattern in layout.internal {
            match pattern {
                Pattern::Range(range) => internal_ranges.push(range),
                Pattern::Domain(domain) => drop(internal_domains.insert(domain)),
            }
        }
        let node_hosts = layout
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(at, node)| node.hosts.iter().map(move |host| (Host::parse(host), at)));
        Self {
            // The shorter names only resolve through a pod's search path.
            api_aliases: addresses
                .iter()
                .take(2)
                .copied()
                .map(Host::Address)
                .chain(names[2..].iter().map(|name| Host::parse(name)))
                .collect(),
            api_service: names
                .map(Host::parse)
                .into_iter()
                .chain(addresses.into_iter().map(Host::Address))
                .collect(),
            api_servers,
            service_ranges: layout.service_ranges.into_iter().collect(),
            node_ranges: layout.node_ranges.into_iter().collect(),
            node_hosts: node_hosts.collect(),
            nodes: layout.nodes,
            pod_ranges: layout.pod_ranges.into_iter().collect(),
            internal_ranges: internal_ranges.into_iter().collect(),
            internal_domains,
            domain,
            configured,
            snapshot,
        }
    }

    /// Takes a newer snapshot. The indexes are made again only if what they hold has changed.
    pub fn update(&mut self, snapshot: Snapshot) {
        let [old, new] =
            [&self.snapshot, &snapshot].map(|s| s.services.by_name("kubernetes.default"));
        let has_same_facts = Arc::ptr_eq(&snapshot.facts, &self.snapshot.facts)
            && snapshot.host == self.snapshot.host;
        if has_same_facts && old == new {
            self.snapshot = snapshot;
        } else {
            *self = Self::new(std::mem::take(&mut self.configured), snapshot);
        }
    }

    /// What was discovered.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// What the operator has said.
    pub fn configured(&self) -> &Layout {
        &self.configured
    }

    /// The cluster's DNS domain.
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// What `target` is, or `None` if it is external.
    pub fn classify(&self, target: &Target) -> Option<Kind> {
        let host = &target.host;
        let in_cluster = match host {
            Host::Unix => return Some(Kind::UnixSocket),
            _ if well_known::is_loopback(host) => return Some(Kind::Loopback),
            _ if self.api_service.contains(host) => return Some(Kind::ApiServer),
            Host::Address(address) => self.by_address(*address),
            Host::Name(name) => self.by_name(host, name),
        };
        let on_api_port = |ports: &Vec<u16>| target.port.is_some_and(|port| ports.contains(&port));
        if self
            .api_servers
            .get(host)
            .is_some_and(|ports| in_cluster != Some(Kind::Node) || on_api_port(ports))
        {
            return Some(Kind::ApiServer);
        }
        in_cluster.or_else(|| self.by_hosts_file(target)).or_else(|| self.beside_cluster(host))
    }

    /// What a name is that the node's `etc/hosts` gives to something in the cluster.
    fn by_hosts_file(&self, target: &Target) -> Option<Kind> {
        let Host::Name(name) = &target.host else { return None };
        self.snapshot.host.names.get(name)?.iter().find_map(|&address| {
            let host = Host::Address(address);
            if !well_known::is_loopback(&host) {
                let is_cluster = |kind: &Kind| !matches!(kind, Kind::LinkLocal | Kind::Internal);
                return self.classify(&Target { host, ..target.clone() }).filter(is_cluster);
            }
            // People also point a public name at loopback, to block it.
            let ports = self.api_servers.get(&host)?;
            ports.contains(&target.port?).then_some(Kind::ApiServer)
        })
    }

    /// The ranges of Service addresses.
    pub fn service_ranges(&self) -> &[IpNet] {
        self.service_ranges.all()
    }

    /// The ranges of pod addresses.
    pub fn pod_ranges(&self) -> &[IpNet] {
        self.pod_ranges.all()
    }

    /// Whether `address` is a Service's, a node's or a pod's.
    pub fn by_address(&self, address: IpAddr) -> Option<Kind> {
        // A cloud's pods share a range with its nodes, so a pod that is known counts before any range.
        if self.snapshot.pods.by_address(address).is_some() {
            Some(Kind::Pod)
        } else if self.service_ranges.contains(address)
            || self.snapshot.services.by_address(address).is_some()
        {
            Some(Kind::Service)
        } else if self.node_ranges.contains(address) || self.node(&Host::Address(address)).is_some()
        {
            Some(Kind::Node)
        } else {
            self.pod_ranges.contains(address).then_some(Kind::Pod)
        }
    }

    /// What a fix needs to know of `host`, which is of this `kind`.
    pub fn surroundings<'a>(&'a self, host: &'a Host, kind: Kind) -> Surroundings<'a> {
        let (role, ranges): (_, &[_]) = match kind {
            Kind::ApiServer => (TargetRole::ApiServer, &[&self.service_ranges, &self.node_ranges]),
            Kind::Service | Kind::ShortName => (TargetRole::Service, &[&self.service_ranges]),
            Kind::Pod => (TargetRole::Pod, &[&self.pod_ranges]),
            Kind::Node => (TargetRole::Node, &[&self.node_ranges]),
            Kind::Internal => (TargetRole::Other, &[&self.internal_ranges]),
            _ => (TargetRole::Other, &[]),
        };
        let (range, domain) = match host {
            Host::Address(address) => (ranges.iter().find_map(|it| it.around(*address)), None),
            Host::Name(name) if kind == Kind::Internal => {
                let domains = domains_of(name).skip(1);
                (None, domains.filter(|domain| self.internal_domains.contains(*domain)).last())
            }
            _ => (None, None),
        };
        Surroundings { role, range, domain: domain.unwrap_or(&self.domain) }
    }

    fn node(&self, host: &Host) -> Option<&Node> {
        let relative = || match host {
            Host::Name(name) => {
                self.node_hosts.get(&Host::Name(below(name, &self.domain)?.to_owned()))
            }
            _ => None,
        };
        self.nodes.get(*self.node_hosts.get(host).or_else(relative)?)
    }

    fn by_name(&self, host: &Host, name: &str) -> Option<Kind> {
        let relative = below(name, &self.domain);
        // `billing.prod.svc.vendor.example` is no Service, even if `billing.prod` is.
        let services = &self.snapshot.services;
        let exists = || {
            (!name.contains(".svc.") && services.by_dns_name(name).is_some())
                || !services.by_member_name(name).is_empty()
        };
        if below(relative.unwrap_or(name), "svc").is_some() || exists() {
            Some(Kind::Service)
        } else if self.node(host).is_some() {
            Some(Kind::Node)
        } else if below(relative.unwrap_or(name), "pod").is_some() {
            Some(Kind::Pod)
        } else {
            // Only the cluster's own DNS can answer for its domain.
            relative.map(|_| Kind::Service)
        }
    }

    fn beside_cluster(&self, host: &Host) -> Option<Kind> {
        match host {
            _ if well_known::is_link_local(host) => Some(Kind::LinkLocal),
            Host::Address(address) => {
                self.internal_ranges.contains(*address).then_some(Kind::Internal)
            }
            Host::Name(name) => {
                if domains_of(name).any(|domain| self.internal_domains.contains(domain)) {
                    Some(Kind::Internal)
                } else {
                    (!name.contains('.')).then_some(Kind::ShortName)
                }
            }
            Host::Unix => None,
        }
    }
}
