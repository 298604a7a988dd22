//! What the cluster's containers are set to now, which tells whether a finding has been mended.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use proxywatch_dialects::{
    Cause, Change, Destination, Edit, Environment, Fault, ListedHosts, PossibleClients,
    Surroundings, Target, TargetRole, Url, apply, is_list,
};

use crate::cluster::{ContainerName, ContainerSpec, ObjectKind, ObjectName, Workload};
use crate::diagnostic::{Affected, Item, OriginKind, Owner, Present, SettingOrigin, State};
use crate::predict::Subject;
use crate::traffic::attribute::Source;
use crate::traffic::finding::Finding;

/// Each container's specs, with when the oldest that is running was started. Replicas that are
/// alike are kept once.
pub type Specs = BTreeMap<ContainerName, BTreeMap<ContainerSpec, Option<Timestamp>>>;

fn name_of(Affected { namespace, workload, container }: &Affected) -> Option<ContainerName> {
    Some(ContainerName {
        namespace: namespace.clone()?,
        workload: workload.clone(),
        container: container.clone()?,
    })
}

/// The containers of the cluster.
pub struct Containers<'a> {
    specs: &'a Specs,
    pod_uids: &'a BTreeSet<String>,
    /// Those whose specs name a proxy, once for each of their specs.
    settings: BTreeMap<ContainerName, Vec<&'a Subject>>,
}

impl<'a> Containers<'a> {
    /// `pod_uids` has the pods that have not ended, and `subjects` the settings that `specs` give.
    pub fn new(specs: &'a Specs, pod_uids: &'a BTreeSet<String>, subjects: &'a [Subject]) -> Self {
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for subject in subjects {
            if let Some(name) = name_of(&(&subject.source).into()) {
                settings.entry(name).or_default().push(subject);
            }
        }
        Self { specs, pod_uids, settings }
    }

    pub(super) fn spec_of(&self, affected: &Affected) -> Option<&ContainerSpec> {
        self.specs.get(&name_of(affected)?)?.keys().next()
    }

    fn subjects_of(&self, source: &Source) -> &[&'a Subject] {
        name_of(&source.into()).and_then(|name| self.settings.get(&name)).map_or(&[], Vec::as_slice)
    }

    /// The settings of all that would take a list from the `ConfigMap` of `item`, once it is edited.
    pub(super) fn sharing(&self, item: &Item) -> Vec<Present> {
        let Owner::ConfigMap { namespace, name } = &item.owner else { return Vec::new() };
        let (object, edits) =
            (ObjectName { kind: ObjectKind::ConfigMap, name: name.clone() }, item.fix().edits);
        let lists = || edits.iter().map(Edit::variable).filter(|name| is_list(name));
        let takes = |spec: &ContainerSpec| lists().any(|name| spec.key_in(&object, name).is_some());
        // No container of the namespace sorts before this one.
        let (workload, container) = (Workload::object("", ""), String::new());
        let first = ContainerName { namespace: namespace.clone(), workload, container };
        let users = self.settings.range(first..).take_while(|(it, _)| it.namespace == *namespace);
        let users =
            users.filter(|(it, _)| self.specs.get(it).is_some_and(|all| all.keys().any(takes)));
        users.flat_map(|(_, all)| all).map(|it| Present::Read(it.environment.clone())).collect()
    }

    /// An agent reads no `ConfigMap`, so among several it can only guess which has the list.
    pub(super) fn origin_of(&self, finding: &Finding) -> Option<SettingOrigin> {
        let guessed = finding.origin.clone();
        let is_open = guessed
            .as_ref()
            .is_none_or(|it| matches!(it.kind, OriginKind::ConfigMap | OriginKind::Secret));
        let is_telling = |it: &&&Subject| is_open && it.environment.is_complete();
        let subject = self.subjects_of(&finding.source).first().filter(is_telling);
        subject.and_then(|subject| subject.origin(&finding.diagnosis)).or(guessed)
    }

    /// What the edits of `finding` are to be applied to. An object may have changed since its pod
    /// started, so the values that the agent has `advised` count only where no spec gives any.
    pub(super) fn presents_of(&self, finding: &Finding, advised: Vec<Change>) -> Vec<Present> {
        let subjects = self.subjects_of(&finding.source);
        match finding.origin.as_ref().map(|origin| origin.kind) {
            Some(OriginKind::Secret) => vec![Present::Unknown],
            Some(OriginKind::ConfigMap) if subjects.is_empty() => vec![Present::Unknown],
            Some(OriginKind::ConfigMap | OriginKind::Env | OriginKind::StaticPod) | None
                if !subjects.is_empty() =>
            {
                subjects.iter().map(|it| Present::Read(it.environment.clone())).collect()
            }
            _ => vec![Present::Advised(advised)],
        }
    }

    /// A finding is mended once its pod has gone, and no spec of its container would repeat it.
    pub(super) fn state_of(&self, finding: &Finding) -> State {
        let origin = finding.origin.as_ref().map(|origin| origin.kind);
        let has_gone =
            finding.source.pod_uid.as_ref().is_some_and(|uid| !self.pod_uids.contains(uid));
        let name = name_of(&(&finding.source).into())
            .filter(|_| has_gone && origin != Some(OriginKind::Unit));
        let Some(specs) = name.and_then(|name| self.specs.get(&name)) else {
            return State::Seen;
        };
        let settings: Vec<_> =
            self.subjects_of(&finding.source).iter().map(|it| &it.environment).collect();
        let is_known = settings.len() == specs.len() && settings.iter().all(|it| it.is_complete());
        if is_known && !finding.diagnosis.fix.edits.is_empty() {
            let is_mended = settings.iter().all(|environment| is_mended_by(finding, environment));
            return if is_mended { State::Mended } else { State::Seen };
        }
        let is_running = specs.values().any(Option::is_some);
        if is_running { State::Replaced } else { State::Seen }
    }
}

fn is_mended_by(finding: &Finding, environment: &Environment) -> bool {
    let values = apply(&finding.diagnosis.fix.edits, environment);
    let is_made =
        values.is_some_and(|all| all.iter().all(|it| environment.holds(&it.variable, &it.value)));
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
