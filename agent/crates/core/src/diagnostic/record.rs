//! One problem.

use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_dialects::{Diagnosis, Edit, Fault, Fix};
use serde::Serialize;

use super::few::Few;
use super::origin::SettingOrigin;
use super::severity::{Grounds, Severity, severity};
use super::values::Present;
use crate::traffic::finding::{Finding, FoundTarget};

/// How a problem is known. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// An agent saw it.
    Seen,
    /// Settings would lead to it.
    Predicted,
    /// It was seen in pods that others have replaced, and no spec tells whether those are better.
    Replaced,
    /// It was seen, and the present settings would not repeat it.
    Mended,
    /// It was seen in a workload that has been deleted.
    Gone,
}

impl State {
    /// Whether something is left to do.
    pub fn is_open(self) -> bool {
        self < Self::Mended
    }
}

/// Failures that have one cause, whether they were seen or are predicted.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// How it is known.
    pub state: State,
    /// How bad it is.
    pub severity: Severity,
    /// What goes wrong.
    pub fault: Fault,
    /// Why the first of them happens, and what ends all.
    pub diagnosis: Arc<Diagnosis>,
    /// What sets the setting that is to be changed.
    pub origin: Option<SettingOrigin>,
    /// Where the requests are meant to go.
    pub targets: Few,
    /// The hosts that are internal on its subject's word alone, and must enter no shared list.
    pub own_hosts: Vec<String>,
    /// How many were seen.
    pub count: u64,
    /// When the latest was.
    pub last_seen: Option<Timestamp>,
    /// The first that was seen.
    pub example: Option<Arc<Finding>>,
}

impl From<Finding> for Diagnostic {
    fn from(finding: Finding) -> Self {
        Self {
            state: State::Seen,
            severity: finding.severity,
            fault: finding.fault,
            diagnosis: Arc::clone(&finding.diagnosis),
            origin: finding.origin.clone(),
            targets: finding.target.iter().filter_map(FoundTarget::place).collect(),
            own_hosts: finding.target.iter().filter_map(FoundTarget::on_senders_word).collect(),
            count: finding.count,
            last_seen: Some(finding.time),
            example: Some(Arc::new(finding)),
        }
    }
}

impl Diagnostic {
    /// One that rests on settings alone.
    pub fn predicted(diagnosis: Diagnosis, grounds: Grounds) -> Self {
        Self {
            state: State::Predicted,
            severity: severity(&diagnosis, grounds),
            fault: diagnosis.cause.fault(),
            diagnosis: Arc::new(diagnosis),
            origin: None,
            targets: Few::default(),
            own_hosts: Vec::new(),
            count: 0,
            last_seen: None,
            example: None,
        }
    }

    /// Takes out the edits that would put one of its own hosts into a list that others share.
    pub(super) fn spare_others(&mut self) {
        let hosts = std::mem::take(&mut self.own_hosts);
        if !self.origin.as_ref().is_some_and(|origin| origin.is_shared) {
            return;
        }
        for host in hosts {
            let adds_it = |edit: &Edit| matches!(edit, Edit::Add { entry, .. } if entry.eq_ignore_ascii_case(&host));
            let remark = format!(
                "Other workloads share this list, so {host} is not added on one workload's word. \
                 Call a Service by its full name, or give the workload a list of its own."
            );
            self.drop_edits(adds_it, |_| Some(remark));
        }
    }

    /// Takes out the edits that all of `presents` have already.
    pub(super) fn drop_made_edits(&mut self, presents: &[Present]) {
        let (has_lost_proxy, had_edits) = (
            presents.iter().any(Present::has_lost_its_proxy),
            !self.diagnosis.fix.edits.is_empty(),
        );
        let is_made = |edit: &Edit| !presents.is_empty() && presents.iter().all(|it| it.has(edit));
        let remark = if has_lost_proxy {
            "The template names no proxy now, so look again when its rollout has ended."
        } else {
            "This has been changed already, so restart the pods that are older than that."
        };
        self.drop_edits(
            |edit| has_lost_proxy || is_made(edit),
            |fix| fix.edits.is_empty().then(|| remark.to_owned()),
        );
        // Nothing is left to change there.
        self.origin.take_if(|_| had_edits && self.diagnosis.fix.edits.is_empty());
    }

    fn drop_edits(
        &mut self,
        goes: impl Fn(&Edit) -> bool,
        remark: impl FnOnce(&Fix) -> Option<String>,
    ) {
        if self.diagnosis.fix.edits.iter().any(&goes) {
            let fix = &mut Arc::make_mut(&mut self.diagnosis).fix;
            fix.edits.retain(|edit| !goes(edit));
            // What was said of the edits has gone with them.
            if fix.edits.is_empty() {
                fix.remarks.clear();
            }
            let remark = remark(fix);
            fix.remarks.extend(remark);
        }
    }

    /// Makes it stand for `other` too. The targets that are named are those of the worse one.
    pub fn absorb(&mut self, other: &Self) {
        if other.severity < self.severity {
            (self.severity, self.targets) = (other.severity, Few::default());
        }
        if other.severity == self.severity {
            self.targets.extend(other.targets.names.iter().cloned());
            self.targets.has_more |= other.targets.has_more;
        }
        let is_new = |host: &&String| !self.own_hosts.contains(host);
        let more: Vec<_> = other.own_hosts.iter().filter(is_new).cloned().collect();
        self.own_hosts.extend(more);
        self.count = self.count.saturating_add(other.count);
        self.last_seen = self.last_seen.max(other.last_seen);
        if self.diagnosis.fix != other.diagnosis.fix {
            Arc::make_mut(&mut self.diagnosis).fix.merge(&other.diagnosis.fix);
        }
    }
}
