//! The thing to edit.

use std::fmt;

use proxywatch_dialects::Cause;
use serde::Serialize;

use super::origin::{Location, OriginKind, SettingOrigin};
use super::provenance::{is_service, origin_on_host};
use crate::cluster::Workload;
use crate::keepers::{Keeper, KeeperKind};
use crate::traffic::attribute::Source;
use crate::traffic::finding::Finding;

/// Where a process is that has a container and no pod.
pub(crate) const OUTSIDE_KUBERNETES: &str = "a container outside Kubernetes";

/// The thing to edit.
///
/// A `Workload` stands for a container's `env`, and so does a `Pod` whose name is not known.
/// A `Process` for whatever starts one that does not
/// have its settings from a pod's spec or a unit. A `Proxy` is down or refuses, with no client's setting at fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Owner {
    ConfigMap {
        namespace: String,
        name: String,
    },
    Secret {
        namespace: String,
        name: String,
    },
    Workload {
        namespace: String,
        name: Workload,
        container: Option<String>,
    },
    StaticPod {
        name: String,
    },
    Pod {
        uid: String,
    },
    Unit {
        name: String,
    },
    Process {
        name: String,
    },
    Proxy {
        name: String,
    },
    File(Location),
    #[serde(untagged)]
    Kept(Keeper),
}

impl Owner {
    /// That of a fault that was seen.
    pub fn of_finding(finding: &Finding) -> Self {
        let diagnosis = &finding.diagnosis;
        let is_of_proxy = match diagnosis.cause {
            Cause::ProxyUnreachable => diagnosis.fix.edits.is_empty(),
            Cause::ProxyFailing | Cause::ProxyAuthScheme => true,
            Cause::ProxyDenied => finding.origin.is_none(),
            _ => false,
        };
        match finding.proxy.filter(|_| is_of_proxy) {
            Some(proxy) => Self::Proxy { name: proxy.to_string() },
            None => Self::of(&finding.source, finding.origin.as_ref()),
        }
    }

    /// Whether each node has one of its own.
    pub fn is_on_each_node(&self) -> bool {
        match self {
            Self::Kept(keeper) => keeper.kind == KeeperKind::NodeFile,
            owner => {
                matches!(owner, Self::Unit { .. } | Self::StaticPod { .. } | Self::Process { .. })
            }
        }
    }

    /// That of a setting which `source` has from `origin`.
    pub fn of(source: &Source, origin: Option<&SettingOrigin>) -> Self {
        let on_host = origin_on_host(source);
        let origin = origin.or(on_host.as_ref());
        if let Some(keeper) = origin.and_then(|origin| origin.keeper.as_deref()) {
            return Self::Kept(keeper.clone());
        }
        let is_overridden = origin.is_some_and(|origin| origin.kind == OriginKind::ParentProcess);
        let named = origin.and_then(|origin| Some((origin.kind, origin.name.clone()?)));
        let namespace = source.namespace.clone().filter(|_| !source.by_kubelet);
        match (named, namespace, source.owning_workload()) {
            (Some((OriginKind::Unit, name)), ..) => Self::Unit { name },
            (Some((OriginKind::ConfigMap, name)), Some(namespace), _) => {
                Self::ConfigMap { namespace, name }
            }
            (Some((OriginKind::Secret, name)), Some(namespace), _) => {
                Self::Secret { namespace, name }
            }
            (_, Some(namespace), workload) if is_overridden => {
                let process = source.process.as_deref().unwrap_or("the process");
                Self::Process { name: format!("{process} in {workload} in {namespace}") }
            }
            (_, Some(_), Workload::StaticPod(name)) => Self::StaticPod { name },
            (_, Some(namespace), name) => {
                Self::Workload { namespace, name, container: source.container.clone() }
            }
            (_, None, _) if source.by_kubelet => Self::Process { name: "the kubelet".to_owned() },
            (_, None, _) if let Some(uid) = &source.pod_uid => Self::Pod { uid: uid.clone() },
            (_, None, name) => Self::Process {
                name: match (&source.process, &source.unit) {
                    (Some(process), _) if source.container_id.is_some() => {
                        format!("{process} in {OUTSIDE_KUBERNETES}")
                    }
                    (Some(process), Some(unit)) if is_service(unit) => {
                        format!("{process} in {unit}")
                    }
                    (Some(process), Some(_)) => process.clone(),
                    (None, _) if source.address.is_some() => format!("the client at {name}"),
                    _ => name.to_string(),
                },
            },
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap { namespace, name } => write!(f, "ConfigMap {namespace}/{name}"),
            Self::Secret { namespace, name } => write!(f, "Secret {namespace}/{name}"),
            Self::Workload { namespace, name, container } => {
                write!(f, "{name} in {namespace}")?;
                container.iter().try_for_each(|container| write!(f, " (container {container})"))
            }
            Self::StaticPod { name } => write!(f, "the manifest of static pod {name}"),
            Self::Pod { uid } => write!(f, "the pod with the UID {uid}"),
            Self::Unit { name } => write!(f, "unit {name}"),
            Self::Process { name } => write!(f, "whatever starts {name}"),
            Self::Proxy { name } => write!(f, "proxy {name}"),
            Self::File(location) => location.fmt(f),
            Self::Kept(keeper) => keeper.fmt(f),
        }
    }
}
