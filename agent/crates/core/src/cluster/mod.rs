//! What is known of the cluster, reduced from its objects. Fetching them is the agent's job.

mod calls;
mod container_env;
mod container_parts;
mod container_spec;
mod entrances;
mod facts;
mod object_change;
mod pod_traits;
mod pods;
mod probe_kind;
mod proxies;
mod services;
mod template;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use proxywatch_dialects::Host;

use crate::keepers::Platform;

pub use calls::Call;
pub use container_env::{ConfigMapData, ContainerEnv, ContainerVariable};
pub(crate) use container_parts::{ContainerParts, SpecValue, SpecVariable, VariablesFrom};
pub use container_parts::{ObjectKind, ObjectName};
pub(crate) use container_spec::program_of;
pub use container_spec::{ContainerSpec, SpecSettings};
pub use entrances::{Entrance, Entrances};
pub use facts::{DiscoverySource, Facts, HostFacts, Node, api_server, ranges};
pub use object_change::ObjectChange;
pub use pod_traits::{Loopback, PodTraits};
pub use pods::{Action, Container, Pod, Pods, Probe, kubelet_uid};
pub use probe_kind::ProbeKind;
pub use services::{Service, Services};
pub use template::{Rollout, Template};
pub use workload::{ContainerName, Workload};

/// What is known of the cluster at one moment. Parts that have not changed are shared.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// What each source has told of ranges, nodes and the API server.
    pub facts: Arc<BTreeMap<DiscoverySource, Facts>>,
    /// Every Service.
    pub services: Arc<Services>,
    /// The hosts of every Ingress.
    pub ingresses: Arc<Entrances>,
    /// The hosts of every Route of `OpenShift`.
    pub routes: Arc<Entrances>,
    /// What the node's own files and interfaces tell.
    pub host: Arc<HostFacts>,
    /// The pods on this node.
    pub pods: Arc<Pods>,
    /// Whether news of this node's pods can be expected.
    pub pods_are_followed: bool,
    /// For a user who may not read the cluster's layout, the list that an agent has made from it.
    pub list_of_agent: Option<String>,
}

impl Snapshot {
    /// The node's own facts, and then each source's.
    pub fn all_facts(&self) -> impl Iterator<Item = &Facts> {
        [&self.host.facts].into_iter().chain(self.facts.values())
    }

    /// The platform of the node called `name`. Without a name, that of this node, or else the one
    /// that all nodes have.
    pub fn platform(&self, name: Option<&str>) -> Option<Platform> {
        let sources = [DiscoverySource::OwnNode, DiscoverySource::Nodes];
        let facts = sources.iter().find_map(|source| self.facts.get(source))?;
        let mut nodes = facts.nodes.iter().filter(|node| name.is_none_or(|name| node.name == name));
        let first = nodes.next()?.platform;
        first.filter(|_| nodes.all(|node| node.platform == first))
    }

    /// The Service, Ingress or Route that is reached from outside at `host`.
    pub fn entrance(&self, host: &Host) -> Option<&str> {
        let tables = [self.services.entrances(), &self.ingresses, &self.routes];
        tables.into_iter().find_map(|table| table.object_of(host))
    }
}
