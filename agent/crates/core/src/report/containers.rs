//! What the cluster's containers are set to now, which tells where a finding's settings came from,
//! and whether it has been mended.

use std::sync::Arc;

use proxywatch_dialects::{
    Cause, Destination, Edit, Environment, Fault, ListedHosts, PossibleClients, Surroundings,
    Target, TargetRole, Url, is_made,
};

use crate::cluster::ContainerName;
use crate::diagnostic::{Affected, OriginKind, Present, SettingOrigin, State, digest};
use crate::predict::{Variant, Workloads};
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

fn has_gone(finding: &Finding, workloads: &Workloads) -> bool {
    finding.source.pod_uid.as_ref().is_some_and(|uid| !workloads.pod_uids.contains(uid))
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
    let variants = variants_of(finding, workloads);
    if variants.is_empty() || !has_gone(finding, workloads) {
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
    if variants.iter().any(|it| it.is_running) { State::Replaced } else { State::Seen }
}

fn is_mended_by(finding: &Finding, environment: &Environment) -> bool {
    let is_made = finding.diagnosis.fix.edits.iter().all(|edit| is_made(edit, environment));
    let target = finding.target.as_ref();
    let address = target.and_then(|it| it.address).map(|address| address.to_string());
    let Some((target, host)) = target.and_then(|it| Some((it, it.host.clone().or(address)?)))
    else {
        return is_made;
    };
    match (finding.fault, finding.diagnosis.cause) {
        // Its owner may have chosen another entry than the one that was advised.
        (Fault::Misroute, _) => {
            let urls = &[true, false].map(|secure| Url::new(secure, &host, target.port));
            let around = Surroundings { role: TargetRole::Other, range: None, domain: "" };
            let destination = Destination { urls, around, stands_for: None };
            is_made || PossibleClients::of(environment, None).misroute(destination).is_none()
        }
        (_, Cause::ListTooBroad) => {
            !environment.list_entries().any(|entry| entry == "*")
                && !ListedHosts::of(environment)
                    .contains(&Target::new(host.as_bytes(), target.port))
        }
        _ => is_made,
    }
}
