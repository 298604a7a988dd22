//! One problem.

use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_dialects::{Diagnosis, Fault};
use serde::Serialize;

use super::few::Few;
use super::origin::SettingOrigin;
use super::severity::{Grounds, Severity, severity};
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
    /// It was seen in pods that have gone, and the specs would not repeat it.
    Mended,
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
            count: 0,
            last_seen: None,
            example: None,
        }
    }

    /// Makes it stand for `other` too. The targets that are named are those of the worse one.
    pub fn absorb(&mut self, other: &Self) {
        if other.severity < self.severity {
            (self.severity, self.targets) = (other.severity, Few::default());
        }
        if other.severity == self.severity || self.targets.names.is_empty() {
            self.targets.extend(other.targets.names.iter().cloned());
            self.targets.has_more |= other.targets.has_more;
        }
        self.count = self.count.saturating_add(other.count);
        self.last_seen = self.last_seen.max(other.last_seen);
        if self.diagnosis.fix != other.diagnosis.fix {
            Arc::make_mut(&mut self.diagnosis).fix.merge(&other.diagnosis.fix);
        }
    }
}
