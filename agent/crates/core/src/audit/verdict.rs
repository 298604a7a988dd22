//! Judges what was surveyed.

use std::collections::HashMap;
use std::sync::Arc;

use proxywatch_dialects::{ForeseenBypass, Recommendation, recommend};
use serde::Serialize;

use super::judge::{Judge, Verdict};
use super::targets::MAX_NODES;
use super::text::title;
use super::{AuditSubject, Survey};
use crate::attribute::Source;
use crate::classify::{AllowRule, Layout};
use crate::cluster::Snapshot;

/// The result of an audit, in the form that scripts read.
#[derive(Serialize)]
pub struct Audit {
    pub(super) processes: usize,
    pub(super) containers: usize,
    pub(super) with_proxy: usize,
    pub(super) findings: Vec<Group>,
    pub(super) bypasses: Vec<Bypass>,
    pub(super) no_proxy: Recommendation,
    pub(super) not_read: Vec<String>,
}

/// Processes or containers of one workload that have the same settings.
#[derive(Serialize)]
pub(super) struct Group {
    pub(super) source: Source,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pids: Vec<u32>,
    #[serde(flatten)]
    pub(super) verdict: Arc<Verdict>,
}

/// Those of a group that would skip the proxy. They are no finding, which is a misroute or a flaw.
#[derive(Serialize)]
pub(super) struct Bypass {
    pub(super) source: Source,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pids: Vec<u32>,
    #[serde(flatten)]
    pub(super) foreseen: ForeseenBypass,
}

impl Audit {
    /// Judges `survey` against what is internal, leaving out what `allow` covers.
    pub fn new(survey: Survey, layout: &Layout, snapshot: &Snapshot, allow: &[AllowRule]) -> Self {
        let Survey { mut subjects, processes, containers, mut not_read, proposal } = survey;
        let with_proxy = subjects.len();
        if let Some(list) = proposal {
            propose(&list, &mut subjects);
        }
        let mut judge = Judge::new(layout, snapshot, allow);
        let internal = &judge.targets;
        if internal.lacks_ranges {
            not_read
                .push("the ranges of Services or pods; pass --service-cidr and --pod-cidr".into());
        }
        if internal.has_only_node_ranges {
            not_read.push(
                "the whole range of pods, so the list covers only today's nodes; pass --pod-cidr"
                    .into(),
            );
        }
        if internal.too_many_nodes && layout.node_ranges.is_empty() {
            not_read.push(format!("nodes beyond the first {MAX_NODES}; pass --node-cidr"));
        }
        let no_proxy = recommend(&internal.cluster);

        let mut findings = Vec::<Group>::new();
        let mut places = HashMap::new();
        for AuditSubject { mut source, environment } in subjects {
            let pid = source.pid.take();
            let names = [&source.namespace, &source.pod_uid, &source.container, &source.process];
            let who = (source.workload.clone(), names.map(Clone::clone));
            let place = *places.entry((who, environment)).or_insert_with_key(|(_, environment)| {
                let verdict = judge.verdict(&source, environment);
                findings.push(Group { source, pids: Vec::new(), verdict });
                findings.len() - 1
            });
            findings[place].pids.extend(pid);
        }
        findings
            .sort_by_cached_key(|group| (!group.is_likely(), title(&group.source, &group.pids)));
        let mut bypasses: Vec<_> = findings.iter().filter_map(Group::bypass).collect();
        bypasses.sort_by_key(|bypass| !bypass.foreseen.likely);
        findings
            .retain(|group| !group.verdict.misroutes.is_empty() || !group.verdict.flaws.is_empty());
        Self { processes, containers, with_proxy, findings, bypasses, no_proxy, not_read }
    }

    /// Whether everything could be judged.
    pub fn is_whole(&self) -> bool {
        self.not_read.is_empty()
    }

    /// Whether anything is likely to misroute.
    pub fn found_misroute(&self) -> bool {
        self.findings.iter().any(Group::is_likely)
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

impl Group {
    fn bypass(&self) -> Option<Bypass> {
        let foreseen = self.verdict.bypass.clone()?;
        Some(Bypass { source: self.source.clone(), pids: self.pids.clone(), foreseen })
    }

    pub(super) fn is_likely(&self) -> bool {
        self.verdict.misroutes.iter().any(|misroute| misroute.likely)
    }
}
