//! All that one edit would mend.

use std::collections::BTreeSet;

use jiff::Timestamp;
use proxywatch_dialects::{Cause, Change, Fault};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::containers::{ContainerName, Containers};
use super::edit::{EditTarget, owner};
use super::values::NewValues;
use super::{Sighting, commands};
use crate::attribute::Source;
use crate::cluster::Workload;
use crate::finding::FoundTarget;

/// How many targets of one problem are named.
const MAX_TARGETS: usize = 20;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum Severity {
    Error,
    Warning,
    /// Nothing is left to do.
    None,
}

/// How a problem is known. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum State {
    /// An agent saw it.
    Seen,
    /// A spec would lead to it.
    Predicted,
    /// It was seen in pods that others have replaced, and no spec tells whether those are better.
    Replaced,
    /// It was seen in pods that have gone, and the specs would not repeat it.
    Mended,
}

/// A workload's container, or a unit or a process on the nodes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Affected {
    pub namespace: Option<String>,
    pub workload: Workload,
    pub container: Option<String>,
    #[serde(skip)]
    pub name: Option<ContainerName>,
}

/// Failures that have one cause.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub(super) struct Problem {
    pub state: State,
    pub severity: Severity,
    pub fault: Fault,
    pub cause: Cause,
    /// How many requests or attempts were seen.
    pub count: u64,
    pub targets: BTreeSet<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_more_targets: bool,
    /// The reason for the first of them, and its fix.
    pub why: String,
    pub fix: Option<String>,
    /// Whether the item's changes carry out the fixes of all.
    #[serde(skip)]
    pub has_changes: bool,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub(super) struct Item {
    pub edit: EditTarget,
    pub severity: Severity,
    pub state: State,
    pub last_seen: Option<Timestamp>,
    pub affected: BTreeSet<Affected>,
    /// Where it was seen.
    pub nodes: BTreeSet<String>,
    pub problems: Vec<Problem>,
    pub changes: Vec<Change>,
    /// Lines for a shell that make the changes.
    pub commands: Vec<String>,
    #[serde(skip)]
    new_values: NewValues,
}

impl Problem {
    pub fn new(state: State, severity: Severity, fault: Fault, cause: Cause, why: &str) -> Self {
        Self {
            state,
            severity,
            fault,
            cause,
            count: 0,
            targets: BTreeSet::new(),
            has_more_targets: false,
            why: why.to_owned(),
            fix: None,
            has_changes: true,
        }
    }

    fn absorb(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.targets.extend(other.targets);
        if self.has_changes && !other.has_changes {
            (self.why, self.fix, self.has_changes) = (other.why, other.fix, false);
        }
    }
}

impl Item {
    pub fn new(edit: EditTarget) -> Self {
        Self {
            edit,
            severity: Severity::None,
            state: State::Mended,
            last_seen: None,
            affected: BTreeSet::new(),
            nodes: BTreeSet::new(),
            problems: Vec::new(),
            changes: Vec::new(),
            commands: Vec::new(),
            new_values: NewValues::default(),
        }
    }

    pub fn add_sighting(&mut self, node: &str, sighting: &Sighting, state: State) {
        let Sighting { finding, last_seen } = sighting;
        let diagnosis = &finding.diagnosis;
        let severity = match (state, diagnosis.cause) {
            (State::Mended, _) => Severity::None,
            (State::Replaced, _) | (_, Cause::ProxyDenied) => Severity::Warning,
            _ => Severity::Error,
        };
        let problem = Problem {
            count: finding.count,
            targets: finding.target.iter().filter_map(FoundTarget::place).collect(),
            fix: diagnosis.fix.clone(),
            ..Problem::new(state, severity, finding.fault, diagnosis.cause, &diagnosis.summary)
        };
        self.add(&finding.source, problem, &diagnosis.changes);
        self.nodes.insert(node.to_owned());
        self.last_seen = self.last_seen.max(Some(*last_seen));
    }

    pub fn add(&mut self, source: &Source, mut new: Problem, changes: &[Change]) {
        (self.severity, self.state) = (self.severity.min(new.severity), self.state.min(new.state));
        self.affected.insert(Affected {
            namespace: source.namespace.clone(),
            workload: owner(source),
            container: source.container.clone(),
            name: ContainerName::of(source),
        });
        new.has_changes = self.new_values.add(new.fault, new.cause, changes);
        let key = |it: &Problem| (it.severity, it.state, it.cause, it.fault as u8);
        let place = self.problems.binary_search_by_key(&key(&new), key);
        let (Ok(at) | Err(at)) = place;
        match place {
            Ok(_) => self.problems[at].absorb(new),
            Err(_) => self.problems.insert(at, new),
        }
        let problem = &mut self.problems[at];
        while problem.targets.len() > MAX_TARGETS {
            problem.has_more_targets |= problem.targets.pop_last().is_some();
        }
    }

    /// Works out the one change, once all its problems are known.
    pub fn conclude(&mut self, containers: &Containers<'_>, kubectl: &[String]) {
        if self.state == State::Mended {
            return;
        }
        let names = self.affected.iter().filter_map(|affected| affected.name.as_ref());
        let is_of_pods = !matches!(self.edit, EditTarget::Unit { .. });
        let present: Vec<_> =
            names.filter(|_| is_of_pods).flat_map(|name| containers.settings_of(name)).collect();
        self.changes = std::mem::take(&mut self.new_values).merged_with(&present);
        self.commands = commands::of(self, containers, kubectl);
    }
}
