//! What the cluster's containers are set to now, which tells whether a finding has been mended.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use proxywatch_dialects::{
    Cause, Environment, Fault, ListedHosts, OriginKind, SettingOrigin, Target,
};

use super::item::State;
use crate::attribute::Source;
use crate::audit::{AuditSubject, Destination, exposures};
use crate::cluster::{ContainerSpec, Workload};
use crate::finding::Finding;

/// One container of a workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContainerName {
    /// The workload's namespace.
    pub namespace: String,
    /// The workload. A pod that stands alone is its own.
    pub workload: Workload,
    /// Whether it is such a pod.
    pub is_lone_pod: bool,
    /// The container.
    pub container: String,
}

/// Each container's specs, with when the oldest that is running was started. Replicas that are
/// alike are kept once.
pub type Specs = BTreeMap<ContainerName, BTreeMap<ContainerSpec, Option<Timestamp>>>;

impl ContainerName {
    pub(super) fn of(source: &Source) -> Option<Self> {
        let (workload, pod) = (source.workload.clone()?, source.pod.as_deref());
        Some(Self {
            namespace: source.namespace.clone()?,
            is_lone_pod: workload == Workload::LonePod
                || pod.is_some_and(|pod| workload == Workload::object("Pod", pod)),
            workload: pod.map_or(workload.clone(), |pod| workload.or_pod(pod)),
            container: source.container.clone()?,
        })
    }
}

/// The containers of the cluster.
pub struct Containers<'a> {
    specs: &'a Specs,
    pod_uids: &'a BTreeSet<String>,
    /// Those whose specs name a proxy, once for each of their specs.
    settings: BTreeMap<ContainerName, Vec<&'a AuditSubject>>,
}

impl<'a> Containers<'a> {
    /// `pod_uids` has the pods that have not ended, and `subjects` the settings that `specs` give.
    pub fn new(
        specs: &'a Specs,
        pod_uids: &'a BTreeSet<String>,
        subjects: &'a [AuditSubject],
    ) -> Self {
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for subject in subjects {
            if let Some(name) = ContainerName::of(&subject.source) {
                settings.entry(name).or_default().push(subject);
            }
        }
        Self { specs, pod_uids, settings }
    }

    pub(super) fn specs_of(&self, name: &ContainerName) -> impl Iterator<Item = &ContainerSpec> {
        self.specs.get(name).into_iter().flat_map(BTreeMap::keys)
    }

    pub(super) fn settings_of(&self, name: &ContainerName) -> impl Iterator<Item = &Environment> {
        self.settings.get(name).into_iter().flatten().map(|subject| &subject.environment)
    }

    /// An agent reads no `ConfigMap`, so among several it can only guess which has the list.
    pub(super) fn origin_of(&self, finding: &Finding) -> Option<SettingOrigin> {
        let guessed = finding.diagnosis.origin.as_ref();
        let is_open =
            guessed.is_none_or(|it| matches!(it.kind, OriginKind::ConfigMap | OriginKind::Secret));
        let subject =
            ContainerName::of(&finding.source).and_then(|name| self.settings.get(&name)?.first());
        let known =
            subject.filter(|it| is_open && (guessed.is_none() || it.environment.has_list()));
        known.and_then(|subject| subject.origin.as_ref()).or(guessed).cloned()
    }

    /// A finding is mended once its pod has gone, and no spec of its container would repeat it.
    pub(super) fn state_of(&self, finding: &Finding) -> State {
        let origin = finding.diagnosis.origin.as_ref().map(|origin| origin.kind);
        let has_gone =
            finding.source.pod_uid.as_ref().is_some_and(|uid| !self.pod_uids.contains(uid));
        let name = ContainerName::of(&finding.source)
            .filter(|_| has_gone && origin != Some(OriginKind::Unit));
        let Some((name, specs)) = name.and_then(|name| self.specs.get_key_value(&name)) else {
            return State::Seen;
        };
        let settings: Vec<_> = self.settings_of(name).collect();
        let is_known = settings.len() == specs.len() && settings.iter().all(|it| it.is_complete());
        if is_known && !finding.diagnosis.changes.is_empty() {
            let is_mended = settings.iter().all(|environment| is_mended_by(finding, environment));
            return if is_mended { State::Mended } else { State::Seen };
        }
        let is_running = specs.values().any(Option::is_some);
        if is_running { State::Replaced } else { State::Seen }
    }
}

fn is_mended_by(finding: &Finding, environment: &Environment) -> bool {
    let is_made = finding.diagnosis.changes.iter().all(|change| environment.holds(change));
    let target = finding.target.as_ref();
    let address = target.and_then(|it| it.address).map(|address| address.to_string());
    let Some((target, host)) = target.and_then(|it| Some((it, it.host.clone().or(address)?)))
    else {
        return is_made;
    };
    match (finding.fault, finding.diagnosis.cause) {
        // Its owner may have chosen another entry than the one that was advised.
        (Fault::Misroute, _) => {
            let destination =
                Destination { kind: target.kind, host, port: target.port.unwrap_or(443) };
            is_made || exposures(environment, None, &[destination]).is_empty()
        }
        (_, Cause::ListTooBroad) => {
            !environment.list_entries().any(|entry| entry == "*")
                && !ListedHosts::of(environment)
                    .contains(&Target::new(host.as_bytes(), target.port))
        }
        _ => is_made,
    }
}
