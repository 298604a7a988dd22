//! The line for a shell that makes an item's changes. It is safe to run unread: it changes only an
//! object that nothing else writes, and only if that is still as it was read.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{Change, Edit, Fault, is_list, is_property};
use serde_json::json;

use super::containers::name_of;
use super::unit_command;
use crate::cluster::{ContainerName, ObjectKind, ObjectName, Rollout, Workload};
use crate::diagnostic::{Item, OriginKind, Owner};
use crate::predict::{Variant, Workloads};
use crate::shell::line;

/// The kinds whose pods `kubectl rollout restart` replaces.
const RESTARTABLE: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// It mends misroutes alone. Setting a proxy or removing an entry sends more to a proxy, and only the
/// operator knows which hosts need to go direct. `None` if a list has to be changed by hand.
pub(super) fn of(item: &Item, workloads: &Workloads, kubectl: &[String]) -> Option<String> {
    let changes = item.changes();
    let changes: Vec<_> = changes.iter().filter(|it| is_list(&it.variable)).collect();
    let mut origins = item.diagnostics.iter().filter_map(|it| it.origin.as_ref());
    // What one process had from its image or its entry point need not suit the container's others.
    let is_unknown = origins.any(|origin| origin.kind == OriginKind::OutsidePodSpec);
    let removes = item.fix().edits.iter().any(|edit| matches!(edit, Edit::Remove { .. }));
    let has_misroute = item.diagnostics.iter().any(|it| it.fault == Fault::Misroute);
    if changes.is_empty()
        || is_unknown
        || removes
        || !has_misroute
        || changes.iter().any(|it| is_property(&it.variable))
    {
        return None;
    }
    let kubectl = |namespace| Kubectl { start: kubectl, namespace, workloads };
    match &item.owner {
        Owner::ConfigMap { namespace, name } => {
            kubectl(namespace).patch_config_map(name, item, &changes)
        }
        Owner::Workload { namespace, .. } => {
            kubectl(namespace).patch_env(&name_of(item.affected.first()?)?, &changes)
        }
        Owner::Unit { name } => unit_command::of(name, &changes, &item.digests),
        _ => None,
    }
}

struct Kubectl<'a> {
    start: &'a [String],
    namespace: &'a str,
    workloads: &'a Workloads,
}

impl Kubectl<'_> {
    /// The words of a `command`, and then the `rest`. No word from the cluster starts one.
    fn run(&self, command: &[&str], rest: impl IntoIterator<Item = String>) -> String {
        let namespace = format!("--namespace={}", self.namespace);
        let command = command.iter().map(ToString::to_string);
        line(self.start.iter().cloned().chain([namespace]).chain(command).chain(rest))
    }

    /// Patches a `ConfigMap`, and if that worked, replaces the pods. A variable that a container does
    /// not take from it is set in that container.
    fn patch_config_map(&self, name: &str, item: &Item, changes: &[&Change]) -> Option<String> {
        let state =
            self.workloads.config_maps.get(&(self.namespace.to_owned(), name.to_owned()))?;
        let object = &ObjectName { kind: ObjectKind::ConfigMap, name: name.to_owned() };
        let (mut data, mut patches, mut restarts) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for affected in &item.affected {
            let container = name_of(affected)?;
            let Some(variant) = self.workloads.containers.get(&container).and_then(|it| it.first())
            else {
                continue;
            };
            let mut elsewhere = Vec::new();
            for &change in changes {
                if may_hide_secret(variant, &change.variable) {
                    return None;
                }
                match key_in(variant, object, &change.variable) {
                    Some(key) if *data.entry(key).or_insert(&*change.value) == &*change.value => {}
                    Some(_) => return None,
                    None => elsewhere.push(change),
                }
            }
            let is_paused =
                self.workloads.template(&container).is_some_and(|it| it.rollout == Rollout::Paused);
            if elsewhere.is_empty() {
                restarts
                    .extend(reference(&container.workload, &RESTARTABLE).filter(|_| !is_paused));
            } else {
                patches.push(self.patch_env(&container, &elsewhere)?);
            }
        }
        let patch = json!({"metadata": {"resourceVersion": state.version.as_ref()?}, "data": data});
        let command = ["patch", &format!("configmap/{name}"), "--type=merge", "--patch"];
        let patch = (!data.is_empty()).then(|| self.run(&command, [patch.to_string()]));
        let restart = (!restarts.is_empty()).then(|| self.run(&["rollout", "restart"], restarts));
        let steps: Vec<_> = patch.into_iter().chain(patches).chain(restart).collect();
        (!steps.is_empty()).then(|| steps.join(" && "))
    }

    /// Sets variables in a template's `env`, unless something else decides what its pods get.
    fn patch_env(&self, name: &ContainerName, changes: &[&Change]) -> Option<String> {
        let template = self
            .workloads
            .template(name)
            .filter(|it| it.keeper.is_none() && it.rollout != Rollout::Paused)?;
        let specs =
            self.workloads.containers.get(name)?.iter().flat_map(|it| &it.subject.source.spec);
        let mut origins = specs
            .flat_map(|it| changes.iter().filter_map(|change| it.sources.of(&change.variable)));
        if origins.any(|origin| origin.kind != OriginKind::Env || origin.keeper.is_some()) {
            return None;
        }
        let mut variants = self.workloads.containers.get(name)?.iter();
        if variants.any(|it| changes.iter().any(|new| may_hide_secret(it, &new.variable))) {
            return None;
        }
        let workload = reference(&name.workload, &RESTARTABLE)
            .or_else(|| reference(&name.workload, &["CronJob"]))?;
        let patch = template.patch(&name.container, changes)?;
        Some(self.run(&["patch", &workload, "--type=json", "--patch"], [patch.to_string()]))
    }
}

/// Whether `variable` would be new to `variant` only as far as is known, since Secrets are not read.
fn may_hide_secret(variant: &Variant, variable: &str) -> bool {
    let origin = variant.subject.source.spec.as_ref().and_then(|it| it.sources.of(variable));
    origin.is_none() && variant.spec.may_take_from_secret(variable)
}

/// The key of `object` that would give `variable` to `variant`.
fn key_in<'a>(variant: &'a Variant, object: &ObjectName, variable: &'a str) -> Option<&'a str> {
    let origin = variant.subject.source.spec.as_ref()?.sources.of(variable);
    let is_hidden = origin.is_some_and(|origin| origin.name.as_ref() != Some(&object.name));
    variant.spec.key_in(object, variable).filter(|_| !is_hidden)
}

/// How kubectl names `workload`, if it is of one of these `kinds`.
fn reference(workload: &Workload, kinds: &[&str]) -> Option<String> {
    match workload {
        Workload::Object { kind, name } if kinds.contains(&kind.as_str()) => {
            Some(format!("{}/{name}", kind.to_ascii_lowercase()))
        }
        _ => None,
    }
}
