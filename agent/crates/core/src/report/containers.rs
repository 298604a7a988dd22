//! What the cluster's containers are set to now, which tells where a finding's settings came from,
//! and whether it has been mended.

use std::sync::Arc;

use proxywatch_dialects::{Edit, Environment, Target, is_made};

use crate::cluster::{ContainerName, Workload};
use crate::config::PodRules;
use crate::diagnostic::{Affected, OriginKind, Present, SettingOrigin, State, digest};
use crate::predict::{Variant, Workloads};
use crate::stored::is_mended_by;
use crate::traffic::classify::{Candidate, Exemptions, Kind};
use crate::traffic::finding::{Finding, Sighting};

pub(super) fn name_of(
    Affected { namespace, workload, container }: &Affected,
) -> Option<ContainerName> {
    Some(ContainerName {
        namespace: namespace.clone()?,
        workload: workload.clone(),
        container: container.clone()?,
    })
}

fn variants_of<'a>(finding: &Finding, workloads: &'a Workloads) -> &'a [Variant] {
    let is_of_node = finding.origin.as_ref().is_some_and(|it| it.kind == OriginKind::Unit);
    let name = name_of(&(&finding.source).into()).filter(|_| !is_of_node);
    name.and_then(|name| workloads.containers.get(&name)).map_or(&[], Vec::as_slice)
}

pub(super) fn has_gone(finding: &Finding, workloads: &Workloads) -> bool {
    finding.source.pod_uid.as_ref().is_some_and(|uid| !workloads.pods.contains_key(uid))
}

/// Whether a rule covers `finding` that may have been written after it was stored.
pub(super) fn is_allowed(finding: &Finding, workloads: &Workloads, allow: &Exemptions) -> bool {
    let Finding { fault, target, source, proxy, .. } = finding;
    let (found, address) = (target.as_ref(), target.as_ref().and_then(|it| it.address));
    let host = found.and_then(|it| it.host.clone()).or(address.map(|it| it.to_string()));
    let target = Target::new(host.unwrap_or_default().as_bytes(), found.and_then(|it| it.port));
    let asking = source.asking(&target, found.map_or(Kind::External, |it| it.kind), *proxy);
    let covers = |own: &PodRules| allow.cover(&Candidate { fault: *fault, address, ..asking }, own);
    let name = name_of(&source.into());
    let successors = name.and_then(|name| workloads.containers.get(&name));
    match (source.pod_uid.as_ref().and_then(|uid| workloads.pods.get(uid)), successors) {
        (Some(own), _) => covers(own),
        (None, Some(all)) => all.iter().all(|it| covers(&it.subject.source.rules)),
        (None, None) => covers(&PodRules::default()),
    }
}

/// Other kinds of workload are not listed, and may make new pods at any time.
fn is_deleted(finding: &Finding, workloads: &Workloads) -> bool {
    const LISTED: [&str; 5] = ["Job", "CronJob", "Deployment", "StatefulSet", "DaemonSet"];
    let source = &finding.source;
    let is_listed = match &source.workload {
        Some(Workload::Object { kind, .. }) => LISTED.contains(&kind.as_str()),
        other => *other == Some(Workload::LonePod),
    };
    let (Some(existing), Some(namespace)) = (&workloads.existing, &source.namespace) else {
        return false;
    };
    let name = (namespace.clone(), source.owning_workload());
    // A Job's own name may go on with a generated part.
    let is_it = |it: &(String, Workload)| {
        let start = format!("Job/{}-", name.1.name());
        *it == name || (it.0 == name.0 && it.1.to_string().starts_with(&start))
    };
    is_listed && !source.by_kubelet && !existing.range(&name..).next().is_some_and(is_it)
}

/// What sets the setting that `sighting` would have changed, and what its edits are applied to.
///
/// An agent reads no `ConfigMap`, so it can only guess. An object is blamed only if it gives the
/// values that the process had, or may have given them and cannot be harmed by the edits.
pub(super) fn trace(
    sighting: &Sighting,
    workloads: &Workloads,
) -> (Option<SettingOrigin>, Present) {
    let Sighting { finding, digests, .. } = sighting;
    let (variants, guessed) = (variants_of(finding, workloads), finding.origin.clone());
    let guessed_kind = guessed.as_ref().map(|origin| origin.kind);
    let may_be_in_spec = guessed_kind.is_some_and(|kind| kind != OriginKind::ParentProcess);
    let Some(first) = variants.first().filter(|_| may_be_in_spec) else {
        return (guessed, Present::of_agent(sighting));
    };
    let gives_them = |it: &&Variant| {
        let settings = &it.subject.environment;
        !digests.is_empty()
            && digests.iter().all(|(name, had)| digest(&settings.text_of(name)) == *had)
    };
    let may_have_given_them = |it: &&Variant| {
        let settings = &it.subject.environment;
        let is_harmless = |edit: &Edit| edit.only_adds() || is_made(edit, settings);
        (it.may_be_stale || digests.is_empty() || has_gone(finding, workloads))
            && settings.names_proxy()
            && finding.diagnosis.fix.edits.iter().all(is_harmless)
    };
    let known = || variants.iter().filter(|it| it.subject.environment.is_complete());
    if let Some(Variant { subject, .. }) =
        known().find(gives_them).or_else(|| known().find(may_have_given_them))
    {
        return (subject.origin(&finding.diagnosis).or(guessed), subject.present());
    }
    let is_known = known().count() == variants.len() && !digests.is_empty();
    let kind = match guessed_kind {
        Some(OriginKind::OutsidePodSpec) => OriginKind::OutsidePodSpec,
        Some(OriginKind::Secret) => return (guessed, Present::Unknown),
        _ if !is_known => {
            let of_spec = first.subject.origin(&finding.diagnosis);
            return (
                of_spec.filter(|it| Some(it.kind) == guessed_kind).or(guessed),
                Present::Unknown,
            );
        }
        _ if first.subject.environment.names_proxy() => OriginKind::ParentProcess,
        _ => OriginKind::OutsidePodSpec,
    };
    let mut origin = SettingOrigin::new(kind, None);
    if kind == OriginKind::OutsidePodSpec {
        origin.name.clone_from(&finding.source.container);
        origin.keeper = first.subject.source.spec.as_ref().and_then(|it| it.sources.keeper.clone());
    }
    (Some(origin), Present::Advised(sighting.changes.clone()))
}

/// A finding is mended once its pod has gone, and no spec of its container would repeat it.
pub(super) fn state_of(finding: &Finding, workloads: &Workloads) -> State {
    if is_deleted(finding, workloads) {
        return State::Gone;
    }
    let variants = variants_of(finding, workloads);
    // Only the latest pod is stored. Another that is as old may still have the old values.
    let is_as_old =
        |it: &Variant| it.may_be_stale && it.started.is_some_and(|at| at < finding.time);
    if variants.is_empty() || !has_gone(finding, workloads) || variants.iter().any(is_as_old) {
        return State::Seen;
    }
    // With admission, the template does not show what a new pod gets.
    let has_proxy = |it: &&Arc<Environment>| it.names_proxy();
    let settings: Vec<_> =
        variants.iter().map(|it| &it.subject.environment).filter(has_proxy).collect();
    let is_from_spec =
        finding.origin.as_ref().is_none_or(|it| it.kind != OriginKind::ParentProcess);
    let is_known =
        is_from_spec && !settings.is_empty() && settings.iter().all(|it| it.is_complete());
    if is_known && !finding.diagnosis.fix.edits.is_empty() {
        let is_mended = settings.iter().all(|environment| is_mended_by(finding, environment));
        return if is_mended { State::Mended } else { State::Seen };
    }
    if variants.iter().any(|it| it.started.is_some()) { State::Replaced } else { State::Seen }
}
