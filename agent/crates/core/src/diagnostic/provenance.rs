//! Traces a setting of a sender back to what sets it.

use std::path::Path;

use proxywatch_dialects::{Diagnosis, Environment, is_list, is_property};

use super::digests::concerned;
use super::origin::{Access, JVM_OPTIONS, OriginKind, SettingOrigin, deciding_name, setting_key};
use crate::cluster::{SpecSettings, Workload};
use crate::keepers::{Keeper, NodePart, Platform};
use crate::traffic::attribute::{Source, SourceKind};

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

/// What sets the setting that `diagnosis` would have changed, if it names one.
pub fn origin_of(
    diagnosis: &Diagnosis,
    source: &Source,
    environment: Option<&Environment>,
    platform: Option<Platform>,
) -> Option<SettingOrigin> {
    diagnosis.deciding_setting()?;
    let origin = match &source.workload {
        _ if source.namespace.is_none() || source.by_kubelet => origin_on_host(source),
        Some(Workload::StaticPod(name)) => {
            let origin = SettingOrigin::new(OriginKind::StaticPod, Some(name.clone()));
            Some(SettingOrigin {
                keeper: source.spec.as_ref().and_then(|it| it.sources.keeper.clone()),
                ..origin
            })
        }
        _ => return in_container(diagnosis, source, environment?),
    };
    on_node(origin, source, platform)
}

/// The `origin` of a setting of `source`, with its keeper if it is a part of a node that has one.
pub fn on_node(
    origin: Option<SettingOrigin>,
    source: &Source,
    platform: Option<Platform>,
) -> Option<SettingOrigin> {
    let is_on_host = source.kind == SourceKind::Host && source.container_id.is_none();
    let part = match origin.as_ref().map(|it| (it.kind, it.name.as_deref())) {
        Some((OriginKind::Unit, unit)) => NodePart::Process(unit),
        Some((OriginKind::StaticPod, _)) => NodePart::StaticPod(source.namespace.as_deref()?),
        None if is_on_host || source.by_kubelet => NodePart::Process(None),
        _ => return origin,
    };
    let Some(keeper) = Keeper::on_node(part, platform) else { return origin };
    let origin = origin.unwrap_or_else(|| SettingOrigin::new(OriginKind::ParentProcess, None));
    Some(SettingOrigin { keeper: Some(keeper.into()), ..origin })
}

fn in_container(
    diagnosis: &Diagnosis,
    source: &Source,
    environment: &Environment,
) -> Option<SettingOrigin> {
    let unnamed = |kind| SettingOrigin::new(kind, source.container.clone());
    let deciding = deciding_name(diagnosis.deciding_setting()?, environment);
    let Some(spec) = &source.spec else {
        return deciding.is_none().then(|| unnamed(OriginKind::Env));
    };
    if concerned(diagnosis, environment).any(|name| is_overridden(name, environment, spec)) {
        return Some(SettingOrigin::new(OriginKind::ParentProcess, source.parent.clone()));
    }
    let sources = &spec.sources;
    let mut origin = match deciding.filter(|name| environment.names().any(|it| it == *name)) {
        Some(name) => sources.of(name).or(sources.in_bulk.as_ref()).cloned(),
        None => Some(unnamed(OriginKind::Env)),
    }
    .unwrap_or_else(|| unnamed(OriginKind::OutsidePodSpec));
    if matches!(origin.kind, OriginKind::Env | OriginKind::OutsidePodSpec) {
        origin.keeper = origin.keeper.or_else(|| sources.keeper.clone());
    }
    if sources.derived.iter().any(|key| is_list(key) || key == JVM_OPTIONS) {
        origin.access = Access::Composed;
    }
    Some(origin)
}

/// Whether the process has another value for `name` than the one that its spec writes out.
fn is_overridden(name: &str, environment: &Environment, spec: &SpecSettings) -> bool {
    let is_written = !is_property(name)
        && spec.sources.of(name).is_some_and(|origin| origin.kind == OriginKind::Env)
        && !spec.sources.derived.iter().any(|key| key == setting_key(name));
    let written = spec.written.as_ref().filter(|_| is_written && environment.is_complete());
    written.is_some_and(|(written, _)| written.text_of(name) != environment.text_of(name))
}

/// What gives `source` its variables, if it is in no pod.
pub(super) fn origin_on_host(source: &Source) -> Option<SettingOrigin> {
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
    Some(SettingOrigin::new(kind, name.clone()))
}

/// A scope has no file that could set a variable.
pub(super) fn is_service(unit: &str) -> bool {
    unit.ends_with(".service") && !HOSTING_UNITS.iter().any(|start| unit.starts_with(start))
}
