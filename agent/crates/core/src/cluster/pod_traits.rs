//! What a pod gives all its containers, as far as it bears on their proxy.

use std::sync::Arc;

use k8s_openapi::api::core::v1::PodSpec;

use crate::config::PodRules;

/// Who else may listen on a process's loopback.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Loopback {
    /// Nobody.
    Own,
    /// The pod's other containers, which declare these ports.
    Shared(Arc<[u16]>),
    /// It is the node's, or nothing tells.
    #[default]
    Host,
}

impl Loopback {
    /// That of a pod whose containers declare `ports`.
    pub fn new(host_network: bool, has_sidecar: bool, ports: impl Iterator<Item = u16>) -> Self {
        match (host_network, has_sidecar) {
            (true, _) => Self::Host,
            (false, true) => Self::Shared(ports.collect()),
            (false, false) => Self::Own,
        }
    }
}

/// What a pod gives all its containers. The default is that of a process outside any pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PodTraits {
    /// Its loopback.
    pub loopback: Loopback,
    /// Whether it has the token of a service account of its own, and so calls the API server.
    pub has_own_account: bool,
    /// Its own allow rules.
    pub rules: PodRules,
}

impl PodTraits {
    /// `account` is the service account whose token is mounted.
    pub fn new(loopback: Loopback, account: Option<&str>) -> Self {
        let has_own_account = account.is_some_and(|it| !["", "default"].contains(&it));
        Self { loopback, has_own_account, rules: PodRules::default() }
    }

    pub(super) fn of(pod: &PodSpec) -> Self {
        let initial = || pod.init_containers.iter().flatten();
        let has_sidecar = pod.containers.len() > 1
            || initial().any(|it| it.restart_policy.as_deref() == Some("Always"));
        let ports = initial().chain(&pod.containers).flat_map(|it| it.ports.iter().flatten());
        let ports = ports.filter_map(|port| port.container_port.try_into().ok());
        let has_token = pod.automount_service_account_token != Some(false);
        Self::new(
            Loopback::new(pod.host_network == Some(true), has_sidecar, ports),
            pod.service_account_name.as_deref().filter(|_| has_token),
        )
    }
}
