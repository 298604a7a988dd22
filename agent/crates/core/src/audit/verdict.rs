//! Judges what was surveyed.

use std::collections::HashMap;
use std::sync::Arc;

use proxywatch_dialects::{ForeseenBypass, LIST_TOO_LONG, SettingOrigin};
use serde::Serialize;

use super::cluster_list::ClusterList;
use super::judge::{Judge, Verdict};
use super::text::title;
use super::{AuditSubject, Survey, Unjudged};
use crate::attribute::Source;
use crate::classify::{AllowRule, Layout};
use crate::cluster::Snapshot;

/// The result of an audit, in the form that scripts read.
#[derive(Serialize)]
pub struct Audit {
    pub(crate) processes: usize,
    pub(crate) containers: usize,
    pub(crate) with_proxy: usize,
    pub(crate) findings: Vec<Group<Arc<Verdict>>>,
    /// They are no findings, since a finding is a misroute or a flaw.
    pub(crate) bypasses: Vec<Group<ForeseenBypass>>,
    pub(super) no_proxy: ClusterList,
    pub(crate) not_judged: Vec<Unjudged>,
    pub(crate) not_read: Vec<String>,
    /// How many of `not_read`, at its end, are Secrets. Those that matter are in `not_judged`.
    #[serde(skip)]
    pub(crate) secrets: usize,
}

/// Processes or containers of one workload that have the same settings, and what is wrong with them.
#[derive(Serialize)]
pub(crate) struct Group<T> {
    pub(crate) source: Source,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) pids: Vec<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<SettingOrigin>,
    #[serde(flatten)]
    pub(crate) wrong: T,
}

impl Audit {
    /// Judges `survey` against what is internal, leaving out what `allow` covers.
    pub fn new(survey: Survey, layout: &Layout, snapshot: &Snapshot, allow: &[AllowRule]) -> Self {
        let Survey { mut subjects, mut not_read, mut not_judged, secrets, proposal, .. } = survey;
        let with_proxy = subjects.len();
        let too_long = subjects.extract_if(.., |subject| subject.environment.has_cut_list());
        not_judged.extend(
            too_long.map(|it| Unjudged { source: it.source, reason: LIST_TOO_LONG.to_owned() }),
        );
        if let Some(list) = proposal {
            propose(&list, &mut subjects);
        }
        let mut judge = Judge::new(layout, snapshot, allow);
        if judge.targets.lacks_ranges {
            not_read
                .push("the ranges of Services or pods; pass --service-cidr and --pod-cidr".into());
        }
        if judge.targets.has_only_node_ranges {
            not_read.push(
                "the whole range of pods, so the list covers only today's nodes; pass --pod-cidr"
                    .into(),
            );
        }
        not_read
            .extend(secrets.iter().map(|name| format!("Secret {name}: Secrets are never read")));
        not_judged.retain(|unjudged| !judge.exempts(&unjudged.source));
        not_judged.dedup();
        let present = subjects.iter().map(|subject| &subject.environment);
        let no_proxy = ClusterList::new(&judge.targets.cluster, snapshot, present);

        let mut findings = groups(subjects, &mut judge);
        findings.sort_by_cached_key(|it| (!it.wrong.is_likely(), title(&it.source, &it.pids)));
        let bypass = |Group { source, pids, origin, wrong }: &Group<Arc<Verdict>>| {
            let wrong = wrong.bypass.clone()?;
            Some(Group {
                source: source.clone(),
                pids: pids.clone(),
                origin: origin.clone(),
                wrong,
            })
        };
        let mut bypasses: Vec<_> = findings.iter().filter_map(bypass).collect();
        bypasses.sort_by_key(|group| !group.wrong.likely);
        findings.retain(|group| !group.wrong.misroutes.is_empty() || !group.wrong.flaws.is_empty());
        Self {
            processes: survey.processes,
            containers: survey.containers,
            with_proxy,
            findings,
            bypasses,
            no_proxy,
            not_judged,
            not_read,
            secrets: secrets.len(),
        }
    }

    /// The Secrets that matter are named with the containers that take from them.
    pub(crate) fn unread_apart_from_secrets(&self) -> &[String] {
        &self.not_read[..self.not_read.len() - self.secrets]
    }

    /// Whether everything could be judged.
    pub fn is_whole(&self) -> bool {
        self.not_judged.is_empty() && self.unread_apart_from_secrets().is_empty()
    }

    /// Whether anything is likely to misroute.
    pub fn found_misroute(&self) -> bool {
        self.findings.iter().any(|group| group.wrong.is_likely())
    }
}

/// Gives every subject `list` in place of its own, and adds one that stands for any other process.
fn propose(list: &str, subjects: &mut Vec<AuditSubject>) {
    let proposal = AuditSubject::proposing(list);
    for subject in &mut *subjects {
        subject.environment = subject.environment.with_lists_of(&proposal.environment);
    }
    subjects.push(proposal);
}

fn groups(subjects: Vec<AuditSubject>, judge: &mut Judge) -> Vec<Group<Arc<Verdict>>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for AuditSubject { mut source, environment, origin } in subjects {
        let pid = source.pid.take();
        let wrong = judge.verdict(&source, &environment);
        let names = [&source.namespace, &source.pod_uid, &source.container, &source.process];
        // The judge gives the same settings the very same verdict.
        let key = (source.workload.clone(), names.map(Clone::clone), Arc::as_ptr(&wrong));
        let place = *places.entry(key).or_insert_with(|| {
            groups.push(Group { source, pids: Vec::new(), origin, wrong });
            groups.len() - 1
        });
        groups[place].pids.extend(pid);
    }
    groups
}
