//! What a subject has a reason to call.

use super::subject::Subject;
use super::targets::TargetClass;
use crate::traffic::attribute::{Source, SourceKind};

const RUNTIMES: [&str; 4] = ["containerd", "crio", "dockerd", "docker"];
/// They hold the kubelet and the runtime, and add the cluster's domain and ranges to their own list.
const DISTRIBUTIONS: [&str; 2] = ["k3s", "rke2"];
/// The kernel cuts a process's name short.
const CONTROL_PLANE: [&str; 5] =
    ["kubelet", "kube-controller", "kube-controller-manager", "kube-proxy", "kube-scheduler"];
const TOOLS: [&str; 2] = ["kubectl", "helm"];

/// What a subject is to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Pod {
        has_own_account: bool,
    },
    ApiServer,
    /// It has a kubeconfig, and calls nothing else.
    ApiClient,
    Runtime,
    Distribution,
    /// Anything else on a host, a script, an image or a file of variables.
    Other,
    /// A list that is to serve all of the others.
    Proposal,
}

/// How sure it is that a subject calls a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Known,
    Possible,
}

fn is_distribution(program: &str) -> bool {
    DISTRIBUTIONS.contains(&program.split('-').next().unwrap_or_default())
}

/// Whether `source` is the container runtime or the kubelet, without which no pod starts.
pub(crate) fn runs_the_node(source: &Source) -> bool {
    let is_it = |name: &str| name == "kubelet" || RUNTIMES.contains(&name) || is_distribution(name);
    source.kind == SourceKind::Host && source.process.as_deref().is_some_and(is_it)
}

impl Role {
    pub fn of(subject: &Subject) -> Self {
        let is_in_pod = subject.source.kind == SourceKind::Pod;
        match subject.source.process.as_deref().unwrap_or_default() {
            "kube-apiserver" => Self::ApiServer,
            program if CONTROL_PLANE.contains(&program) => Self::ApiClient,
            _ if is_in_pod => Self::Pod { has_own_account: subject.traits.has_own_account },
            program if TOOLS.contains(&program) => Self::ApiClient,
            program if RUNTIMES.contains(&program) => Self::Runtime,
            program if is_distribution(program) => Self::Distribution,
            _ => Self::Other,
        }
    }

    /// Whether it calls targets of this `class`. `knows_cluster` says that ranges were given or found.
    pub fn need(self, class: TargetClass, knows_cluster: bool) -> Option<Need> {
        use TargetClass::{
            ApiHost, ApiService, Declared, Loopback, Nodes, OwnApiHost, Pods, Services,
        };
        match (self, class) {
            (Self::Proposal, _)
            | (Self::Pod { has_own_account: true }, ApiService)
            | (Self::ApiServer, Nodes | Pods | Services)
            | (Self::ApiClient, OwnApiHost) => Some(Need::Known),
            // CNI plugins inherit a runtime's variables.
            (Self::Pod { .. }, ApiService | Services | Pods | Loopback)
            | (Self::ApiClient, ApiHost)
            | (Self::Runtime, ApiService)
            | (Self::Distribution, Nodes | OwnApiHost)
            | (Self::Other, Loopback | OwnApiHost)
            | (Self::Pod { .. } | Self::Runtime | Self::Distribution | Self::Other, Declared) => {
                Some(Need::Possible)
            }
            (Self::Other, _) => knows_cluster.then_some(Need::Possible),
            _ => None,
        }
    }

    /// Whether it sends nothing to a proxy in plain HTTP. The kubelet's probes never use one.
    pub fn speaks_only_https(self) -> bool {
        matches!(self, Self::ApiServer | Self::ApiClient | Self::Runtime)
    }
}
