//! What is known of the cluster, reduced from its objects. Fetching them is the agent's job.

mod container_spec;
mod facts;
mod pods;
mod proxies;
mod services;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use container_spec::{ConfigMapData, ContainerSpec};
pub use facts::{DiscoverySource, Facts, Node, api_server, ranges};
pub use pods::{Action, Container, Pod, Pods, Probe, ProbeKind};
pub use services::{Service, Services};
pub use workload::Workload;

/// What is known of the cluster at one moment. Parts that have not changed are shared.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// What each source has told of ranges, nodes and the API server.
    pub facts: Arc<BTreeMap<DiscoverySource, Facts>>,
    /// Every Service.
    pub services: Arc<Services>,
    /// The pods on this node.
    pub pods: Arc<Pods>,
    /// Whether news of this node's pods can be expected.
    pub pods_are_followed: bool,
}

/// What a watch has seen.
pub enum ObjectChange<T> {
    /// Everything there is.
    Listed(Vec<T>),
    /// An object is new, or has changed.
    Applied(T),
    /// An object is gone.
    Deleted(T),
}
