//! The thing to edit.

use std::fmt;

use proxywatch_dialects::{Cause, OriginKind, SettingOrigin};
use serde::Serialize;

use crate::attribute::Source;
use crate::cluster::Workload;
use crate::finding::Finding;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum EditTarget {
    ConfigMap {
        namespace: String,
        name: String,
    },
    Secret {
        namespace: String,
        name: String,
    },
    /// A container's `env`.
    Workload {
        namespace: String,
        name: Workload,
        container: Option<String>,
    },
    StaticPod {
        name: String,
    },
    Unit {
        name: String,
    },
    /// Whatever starts a process that is in no pod, and takes nothing from a unit.
    Process {
        name: String,
    },
    /// A proxy that is down or refuses, where no client's setting is at fault.
    Proxy {
        name: String,
    },
}

impl EditTarget {
    pub fn of_finding(finding: &Finding, origin: Option<&SettingOrigin>) -> Self {
        let diagnosis = &finding.diagnosis;
        let is_of_proxy = matches!(diagnosis.cause, Cause::ProxyUnreachable | Cause::ProxyDenied);
        match finding.proxy.filter(|_| is_of_proxy && diagnosis.changes.is_empty()) {
            Some(proxy) => Self::Proxy { name: proxy.to_string() },
            None => Self::of(&finding.source, origin),
        }
    }

    pub fn of(source: &Source, origin: Option<&SettingOrigin>) -> Self {
        let named = origin.and_then(|origin| Some((origin.kind, origin.name.clone()?)));
        match (named, source.namespace.clone(), owner(source)) {
            (Some((OriginKind::Unit, name)), ..) => Self::Unit { name },
            (Some((OriginKind::ConfigMap, name)), Some(namespace), _) => {
                Self::ConfigMap { namespace, name }
            }
            (Some((OriginKind::Secret, name)), Some(namespace), _) => {
                Self::Secret { namespace, name }
            }
            (_, _, Workload::StaticPod(name)) => Self::StaticPod { name },
            (_, Some(namespace), name) => {
                Self::Workload { namespace, name, container: source.container.clone() }
            }
            (_, None, name) => Self::Process { name: name.to_string() },
        }
    }
}

/// The workload of `source`, as an operator would name it.
pub(super) fn owner(source: &Source) -> Workload {
    match (source.workload.clone(), &source.pod) {
        (Some(workload), Some(pod)) => workload.or_pod(pod),
        (Some(workload), None) => workload,
        (None, _) => {
            let name = source.process.clone().or_else(|| Some(source.address?.to_string()));
            Workload::Named(name.unwrap_or_else(|| "an unknown sender".to_owned()))
        }
    }
}

impl fmt::Display for EditTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap { namespace, name } => write!(f, "ConfigMap {namespace}/{name}"),
            Self::Secret { namespace, name } => write!(f, "Secret {namespace}/{name}"),
            Self::Workload { namespace, name, container } => {
                write!(f, "{name} in {namespace}")?;
                container.iter().try_for_each(|container| write!(f, ", container {container}"))
            }
            Self::StaticPod { name } => write!(f, "The manifest of static pod {name}"),
            Self::Unit { name } => write!(f, "Unit {name}"),
            Self::Process { name } => write!(f, "Whatever starts {name}"),
            Self::Proxy { name } => write!(f, "Proxy {name}"),
        }
    }
}
