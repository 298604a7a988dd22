//! The thing to edit.

use std::fmt;
use std::path::Path;

use proxywatch_dialects::{Cause, Diagnosis, Environment};
use serde::Serialize;

use super::origin::{Location, OriginKind, SettingOrigin, deciding_key};
use crate::cluster::Workload;
use crate::traffic::attribute::Source;
use crate::traffic::finding::Finding;

const SHELLS: [&str; 9] = ["sh", "ash", "bash", "dash", "ksh", "zsh", "su", "sudo", "make"];
const SCRIPT_RUNNERS: [&str; 3] = ["ansible", "puppet", "salt-"];
/// Units that run other people's commands, whose variables are not the unit's.
const HOSTING_UNITS: [&str; 11] = [
    "ssh.",
    "ssh@",
    "sshd.",
    "sshd@",
    "cron.",
    "crond.",
    "atd.",
    "getty@",
    "serial-getty@",
    "user@",
    "cloud-",
];

/// The thing to edit.
///
/// A `Workload` stands for a container's `env`, and a `Process` for whatever starts one that takes
/// nothing from a pod or a unit. A `Proxy` is down or refuses, with no client's setting at fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Owner {
    ConfigMap { namespace: String, name: String },
    Secret { namespace: String, name: String },
    Workload { namespace: String, name: Workload, container: Option<String> },
    StaticPod { name: String },
    Unit { name: String },
    Process { name: String },
    Proxy { name: String },
    File(Location),
}

impl Owner {
    /// That of a fault that was seen.
    pub fn of_finding(finding: &Finding) -> Self {
        let diagnosis = &finding.diagnosis;
        let is_of_proxy = matches!(diagnosis.cause, Cause::ProxyUnreachable | Cause::ProxyDenied);
        match finding.proxy.filter(|_| is_of_proxy && diagnosis.fix.edits.is_empty()) {
            Some(proxy) => Self::Proxy { name: proxy.to_string() },
            None => Self::of(&finding.source, finding.origin.as_ref()),
        }
    }

    /// That of a setting which `source` has from `origin`.
    pub fn of(source: &Source, origin: Option<&SettingOrigin>) -> Self {
        let on_host = origin_on_host(source);
        let origin = origin.or(on_host.as_ref());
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
            (_, Some(_), Workload::StaticPod(name)) => Self::StaticPod { name },
            (_, Some(namespace), name) => {
                Self::Workload { namespace, name, container: source.container.clone() }
            }
            (_, None, _) if source.by_kubelet => Self::Process { name: "the kubelet".to_owned() },
            (_, None, name) => Self::Process {
                name: match (&source.process, &source.unit) {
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
            Self::Unit { name } => write!(f, "unit {name}"),
            Self::Process { name } => write!(f, "whatever starts {name}"),
            Self::Proxy { name } => write!(f, "proxy {name}"),
            Self::File(location) => location.fmt(f),
        }
    }
}

/// What sets the setting that `diagnosis` would have changed, if it names one.
pub fn origin_of(
    diagnosis: &Diagnosis,
    source: &Source,
    environment: Option<&Environment>,
) -> Option<SettingOrigin> {
    let setting = diagnosis.deciding_setting()?;
    let in_container = |kind| SettingOrigin { kind, name: source.container.clone() };
    match &source.workload {
        _ if source.namespace.is_none() || source.by_kubelet => origin_on_host(source),
        Some(Workload::StaticPod(name)) => {
            Some(SettingOrigin { kind: OriginKind::StaticPod, name: Some(name.clone()) })
        }
        _ => {
            let Some(key) = deciding_key(setting, environment?) else {
                return Some(in_container(OriginKind::Env));
            };
            let sources = &source.spec.as_ref()?.sources;
            let named = sources.named.iter().rfind(|(name, _)| name == key).map(|(_, it)| it);
            let in_spec = named.or(sources.in_bulk.as_ref()).cloned();
            Some(in_spec.unwrap_or_else(|| in_container(OriginKind::OutsidePodSpec)))
        }
    }
}

/// What gives `source` its variables, if it is in no pod.
fn origin_on_host(source: &Source) -> Option<SettingOrigin> {
    if source.pod_uid.is_some() && !source.by_kubelet {
        return None;
    }
    let by_script = source.parent.as_deref().is_some_and(|parent| {
        SHELLS.contains(&parent)
            || SCRIPT_RUNNERS.iter().any(|start| parent.starts_with(start))
            || Path::new(parent).extension() == Some("sh".as_ref())
    });
    let (kind, name) = match source.unit.as_deref() {
        Some(unit) if is_service(unit) && !by_script => (OriginKind::Unit, &source.unit),
        None if !by_script => return None,
        _ => (OriginKind::ParentProcess, &source.parent),
    };
    Some(SettingOrigin { kind, name: name.clone() })
}

/// A scope has no file that could set a variable.
fn is_service(unit: &str) -> bool {
    unit.ends_with(".service") && !HOSTING_UNITS.iter().any(|start| unit.starts_with(start))
}
