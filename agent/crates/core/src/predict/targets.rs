//! What in this cluster must be reached directly.

use std::net::IpAddr;

use ipnet::IpNet;
use proxywatch_dialects::{DirectHosts, Host, Target, Url};

use super::node_entries::{NodeEntries, subnet};
use crate::cluster::{DiscoverySource, Snapshot};
use crate::traffic::classify::{Kind, Layout, Pattern, is_loopback};

/// How many targets of one class are tried. Only ranges that are known node by node come near it.
const MAX_PER_CLASS: usize = 64;
const KUBELET_PORT: u16 = 10250;

/// Targets that the same subjects have a reason to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TargetClass {
    Loopback,
    /// The address of the API server's own Service.
    ApiService,
    /// The API server as the operator or this node's kubeconfigs spell it.
    OwnApiHost,
    /// The API server as the cluster's objects spell it.
    ApiHost,
    Services,
    Pods,
    Nodes,
    /// What the operator has called internal.
    Declared,
}

/// A host, or a range or a domain with one example from it.
#[derive(Clone, Debug)]
pub(super) struct InternalTarget {
    pub class: TargetClass,
    pub kind: Kind,
    pub example: Target,
    /// The range that it stands for, or that an entry for it should cover.
    pub range: Option<IpNet>,
    /// Whether its example is made up.
    pub is_made_up: bool,
}

impl InternalTarget {
    /// Its range, or else its host.
    pub fn host(&self) -> String {
        let range = self.range.filter(|_| self.is_made_up);
        range.map_or_else(|| self.example.spelling.clone(), |range| range.to_string())
    }

    /// What a sentence calls it.
    pub fn title(&self) -> String {
        let whose = match self.kind {
            _ if self.range.is_none() || !self.is_made_up => return self.host(),
            Kind::Service => "Service",
            kind => kind.into(),
        };
        format!("the {whose} range {}", self.host())
    }

    pub fn urls(&self, only_https: bool) -> Vec<Url> {
        let schemes =
            if only_https || self.kind == Kind::ApiServer { &[true][..] } else { &[true, false] };
        schemes
            .iter()
            .map(|&secure| Url::new(secure, &self.example.spelling, self.example.port))
            .collect()
    }
}

pub(super) struct InternalTargets {
    /// All of it, in ranges and suffixes where it can be.
    pub cluster: DirectHosts,
    /// The nodes one by one, for clients that read no range.
    pub node_hosts: Vec<Host>,
    /// The domains of the nodes' names, where there are too many for that.
    pub node_domains: Vec<String>,
    /// What is tried on each subject.
    pub tried: Vec<InternalTarget>,
    /// Whether any range of Services or pods is known.
    pub knows_cluster: bool,
    /// What is missing, a sentence each.
    pub gaps: Vec<&'static str>,
}

impl InternalTargets {
    pub fn new(configured: &Layout, snapshot: &Snapshot) -> Self {
        let layout = configured.with(snapshot);
        let has_ranges = [&layout.service_ranges, &layout.pod_ranges].map(|it| !it.is_empty());
        let mut this = Self {
            cluster: DirectHosts::default(),
            node_hosts: Vec::new(),
            node_domains: Vec::new(),
            tried: Vec::new(),
            knows_cluster: has_ranges.contains(&true),
            gaps: Vec::new(),
        };
        let of_cluster =
            snapshot.facts.iter().filter(|(source, _)| **source != DiscoverySource::Nodes);
        let mut of_cluster = of_cluster.map(|(_, facts)| facts).chain([&snapshot.host.facts]);
        if has_ranges.contains(&false) {
            this.gaps.push("the ranges of Services or pods; pass --service-cidr and --pod-cidr");
        } else if configured.pod_ranges.is_empty() && of_cluster.all(|it| it.pod_ranges.is_empty())
        {
            this.gaps.push(
                "the whole range of pods, so the list covers only today's nodes; pass --pod-cidr",
            );
        }

        for host in ["localhost", "127.0.0.1"] {
            this.try_host(TargetClass::Loopback, Kind::Loopback, host, 8080);
        }
        this.api_server(configured, snapshot);
        this.ranges(TargetClass::Services, Kind::Service, &layout.service_ranges);
        for (example, domain) in
            [("service.namespace", "svc"), ("service.namespace.svc", layout.domain())]
        {
            this.domain(TargetClass::Services, Kind::Service, example, domain);
        }
        this.ranges(TargetClass::Pods, Kind::Pod, &layout.pod_ranges);
        this.nodes(&layout);
        for pattern in layout.internal {
            match pattern {
                Pattern::Range(range) => {
                    this.ranges(TargetClass::Declared, Kind::Internal, &[range]);
                }
                Pattern::Domain(domain) => {
                    this.domain(TargetClass::Declared, Kind::Internal, "host", &domain);
                    this.try_host(TargetClass::Declared, Kind::Internal, &domain, 443);
                    this.cluster.add(&Host::Name(domain));
                }
            }
        }
        this
    }

    fn api_server(&mut self, configured: &Layout, snapshot: &Snapshot) {
        let of_service = configured.api_service_addresses(snapshot).into_iter();
        let of_service =
            of_service.map(|it| (Some(TargetClass::ApiService), Host::Address(it), Some(443)));
        let own = configured.with(&Snapshot { host: snapshot.host.clone(), ..Snapshot::default() });
        let own = own
            .api_servers
            .into_iter()
            .map(|(host, port)| (Some(TargetClass::OwnApiHost), host, port));
        // The operator may come in through a gateway, whose certificate is not the API server's.
        let of_certificate = snapshot.facts.get(&DiscoverySource::Certificate);
        let is_direct = of_certificate.is_some_and(|it| {
            it.api_servers.iter().any(|(name, _)| name.starts_with("kubernetes.default"))
        });
        let is_called =
            |source| !matches!(source, DiscoverySource::Connection | DiscoverySource::Certificate);
        let sources = snapshot.facts.iter().filter(|(source, _)| is_direct || is_called(**source));
        let discovered = sources.flat_map(|(source, facts)| {
            let class = is_called(*source).then_some(TargetClass::ApiHost);
            facts.api_servers.iter().map(move |(host, port)| (class, Host::parse(host), *port))
        });
        for (class, host, port) in of_service.chain(own).chain(discovered) {
            let is_partial = matches!(&host, Host::Name(it) if !it.contains('.') || it.starts_with("kubernetes."));
            if !is_loopback(&host) && (class.is_some() || port.is_some() || !is_partial) {
                self.cluster.add(&host);
            }
            if let Some(class) = class {
                self.try_host(class, Kind::ApiServer, &host.to_string(), port.unwrap_or(6443));
            }
        }
    }

    /// Only their addresses are tried, since the API server calls those.
    fn nodes(&mut self, layout: &Layout) {
        let NodeEntries { hosts, ranges, domains } =
            NodeEntries::new(&layout.nodes, &layout.node_ranges);
        self.ranges(TargetClass::Nodes, Kind::Node, &layout.node_ranges);
        for host in &hosts {
            self.node_hosts.push(host.clone());
            let Host::Address(address) = *host else { continue };
            // An entry for its neighbours too still holds when a node joins.
            let range = layout
                .node_ranges
                .iter()
                .copied()
                .find(|it| it.contains(&address))
                .or(subnet(address));
            self.cluster.ranges.extend(range);
            self.cluster.addresses.extend(range.is_none().then_some(address));
            let example = Target::new(address.to_string().as_bytes(), Some(KUBELET_PORT));
            let (class, kind) = (TargetClass::Nodes, Kind::Node);
            self.try_one(InternalTarget { class, kind, example, range, is_made_up: false });
        }
        // These ranges are only a way to list the nodes, so a real node is the example.
        let addresses =
            layout.nodes.iter().flat_map(|node| &node.hosts).filter_map(|it| it.parse().ok());
        let addresses: Vec<IpAddr> = addresses.collect();
        for range in IpNet::aggregate(&ranges) {
            let last = addresses.iter().copied().filter(|it| range.contains(it)).max();
            self.range(TargetClass::Nodes, Kind::Node, range, last);
        }
        self.node_domains = domains;
    }

    fn ranges(&mut self, class: TargetClass, kind: Kind, ranges: &[IpNet]) {
        for range in IpNet::aggregate(&ranges.to_vec()) {
            // A list with too narrow a range does not have the last address.
            self.range(class, kind, range, range.hosts().next_back());
        }
    }

    fn range(&mut self, class: TargetClass, kind: Kind, range: IpNet, example: Option<IpAddr>) {
        self.cluster.ranges.push(range);
        let example =
            Target::new(example.unwrap_or(range.addr()).to_string().as_bytes(), Some(443));
        let is_made_up = range.prefix_len() < range.max_prefix_len();
        self.try_one(InternalTarget {
            class,
            kind,
            example,
            range: is_made_up.then_some(range),
            is_made_up,
        });
    }

    fn domain(&mut self, class: TargetClass, kind: Kind, example: &str, domain: &str) {
        self.cluster.suffixes.push(domain.to_owned());
        let example = Target::new(format!("{example}.{domain}").as_bytes(), Some(443));
        self.try_one(InternalTarget { class, kind, example, range: None, is_made_up: true });
    }

    fn try_host(&mut self, class: TargetClass, kind: Kind, host: &str, port: u16) {
        let example = Target::new(host.as_bytes(), Some(port));
        self.try_one(InternalTarget { class, kind, example, range: None, is_made_up: false });
    }

    fn try_one(&mut self, new: InternalTarget) {
        const TOO_MANY: &str = "some ranges, of which there are too many to try; pass wider ones";
        let of_class = || self.tried.iter().filter(|known| known.class == new.class);
        if of_class().count() == MAX_PER_CLASS {
            self.gaps.extend((!self.gaps.contains(&TOO_MANY)).then_some(TOO_MANY));
        } else if of_class().all(|known| known.example.host != new.example.host) {
            self.tried.push(new);
        }
    }
}
