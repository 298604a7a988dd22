//! What a source can tell of the cluster's layout. All but the node's own part is stored in
//! `discovery.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use proxywatch_dialects::Environment;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::keepers::Platform;

/// Where knowledge comes from: the `source` label of `proxywatch_discovery_up`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DiscoverySource {
    /// The address that the agent itself reaches the API server at.
    Connection,
    /// The `kube-system/kubeadm-config` `ConfigMap`.
    KubeadmConfig,
    /// The `kube-public/cluster-info` `ConfigMap`.
    ClusterInfo,
    /// The API server's serving certificate.
    Certificate,
    /// The endpoints of the `default/kubernetes` Service.
    ApiEndpoints,
    /// `ServiceCIDR` objects.
    ServiceCidrs,
    /// Every Service.
    Services,
    /// The endpoints of a proxy that is a Service.
    ProxyEndpoints,
    /// The list of all nodes.
    Nodes,
    /// This node's object.
    OwnNode,
    /// This node's pods.
    Pods,
    /// Calico's `IPPool` objects.
    CalicoPools,
    /// The `kube-system/cilium-config` `ConfigMap`.
    CiliumConfig,
    /// `CiliumPodIPPool` objects.
    CiliumPools,
    /// The `Proxy` object of `OpenShift`.
    OpenshiftProxy,
    /// The `Infrastructure` object of `OpenShift`.
    OpenshiftInfrastructure,
    /// The `Network` object of `OpenShift`.
    OpenshiftNetwork,
    /// Every Ingress.
    Ingresses,
    /// Every Route of `OpenShift`.
    Routes,
}

impl DiscoverySource {
    /// Those that every cluster has.
    pub const EXPECTED: [Self; 3] = [Self::Services, Self::Nodes, Self::ApiEndpoints];
}

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// The name of its object.
    pub name: String,
    /// Its addresses and host names.
    pub hosts: Vec<String>,
    /// Its platform, if that keeps the node's proxy settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
}

/// A part of the cluster's layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// Ranges of Service addresses.
    pub service_ranges: Vec<IpNet>,
    /// Ranges of pod addresses.
    pub pod_ranges: Vec<IpNet>,
    /// Nodes.
    pub nodes: Vec<Node>,
    /// The API server's names and addresses, each with its port if the source tells.
    pub api_servers: Vec<(String, Option<u16>)>,
    /// The cluster's DNS domain.
    pub domain: Option<String>,
    /// The hosts and ports of the proxies that the whole cluster is to use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proxies: Vec<(String, u16)>,
    /// The clouds that nodes run in, as the schemes of their `providerID`s.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub clouds: BTreeSet<String>,
}

/// What a node's own files and interfaces tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostFacts {
    /// Its part of the layout.
    pub facts: Facts,
    /// The names in its `etc/hosts`, with their addresses.
    pub names: BTreeMap<String, Vec<IpAddr>>,
    /// The proxy settings in the environment files of systemd units, by unit.
    pub unit_settings: BTreeMap<String, Arc<Environment>>,
}

impl FromIterator<Self> for Facts {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.service_ranges.extend(part.service_ranges);
            all.pod_ranges.extend(part.pod_ranges);
            all.nodes.extend(part.nodes);
            all.api_servers.extend(part.api_servers);
            all.proxies.extend(part.proxies);
            all.clouds.extend(part.clouds);
            all.domain = all.domain.or(part.domain);
        }
        all
    }
}

/// The ranges in texts that separate them with commas or spaces. What is no range is passed over.
pub fn ranges<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Vec<IpNet> {
    let parse = |text: T| {
        text.as_ref().split([',', ' ']).filter_map(|item| item.parse().ok()).collect::<Vec<IpNet>>()
    };
    texts.into_iter().flat_map(parse).map(|range| range.trunc()).collect()
}

/// The host and port of a URL or of `host:port`.
pub fn api_server(text: &str) -> (String, Option<u16>) {
    let target = proxywatch_dialects::Target::parse(text.as_bytes());
    (target.spelling, target.port)
}
