//! Judges all that was surveyed. `check`, `audit` and `report` all show this.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use proxywatch_dialects::{BOTH_CASES, Environment};

use super::predictor::{Prediction, Predictor};
use super::role::Role;
use super::subject::{Subject, Survey, Unjudged};
use crate::cluster::{Snapshot, Workload};
use crate::diagnostic::{Affected, Diagnostic, Grounds, Item, Items, Location, Owner, Severity};
use crate::traffic::attribute::Source;
use crate::traffic::classify::{Exemptions, Layout};

/// What a proposed list is called where a workload or a file would be named.
pub(crate) const PROPOSAL: &str = "--no-proxy";

/// Processes or containers of one workload that have the same settings, and what is wrong with them.
pub struct Predicted {
    /// The first of them.
    pub subject: Subject,
    /// Their ids, if they are processes.
    pub pids: Vec<u32>,
    /// What is wrong.
    pub prediction: Arc<Prediction>,
}

impl Predicted {
    /// Each problem, with the thing to edit for it.
    pub fn diagnostics(&self) -> impl Iterator<Item = (Owner, Diagnostic)> {
        self.prediction.diagnostics.iter().map(|it| {
            let origin = self.subject.origin(&it.diagnosis);
            (
                self.subject.owner(&it.diagnosis, origin.as_ref()),
                Diagnostic { origin, ..it.clone() },
            )
        })
    }
}

/// What was looked at, and what is wrong with it.
pub struct Predictions {
    /// What was looked at, and what could not be.
    pub survey: Survey,
    /// The subjects that have a problem.
    pub found: Vec<Predicted>,
}

impl Predictions {
    /// Judges `survey` against what is internal, leaving out what `allow` covers. A `proposal` is
    /// judged in place of every subject's list, and by itself.
    pub fn new(
        mut survey: Survey,
        proposal: Option<&str>,
        layout: &Layout,
        snapshot: &Snapshot,
        allow: &Exemptions,
    ) -> Self {
        let mut predictor = Predictor::new(layout, snapshot, allow);
        let gaps = predictor.targets.gaps.iter();
        if proposal.is_some() || survey.subjects.iter().any(needs_ranges) {
            survey.not_read.extend(gaps.map(|&gap| gap.to_owned()));
        } else if !survey.subjects.is_empty() {
            survey.notes.extend(gaps.map(|gap| format!("This was done without {gap}.")));
        }
        let ignored = &survey.ignored;
        survey.misread.retain(|(location, _)| !ignored.contains(location));
        survey.not_judged.retain(|it| it.location.as_ref().is_none_or(|it| !ignored.contains(it)));
        survey.not_judged.retain(|it| it.source.as_ref().is_none_or(|it| !predictor.exempts(it)));
        // One line is enough for each file and reason.
        let mut said = HashSet::new();
        survey.not_judged.retain(|Unjudged { source, location, reason }| {
            let container = source.as_ref().filter(|it| it.container.is_some()).map(Affected::from);
            let place = (location.as_ref().map(|it| it.file.clone()), container);
            place == (None, None) || said.insert((place, reason.clone()))
        });

        let subjects = survey.subjects.iter().map(|it| (with_list(it, proposal), Role::of(it)));
        let (mut found, mut places) = (Vec::new(), HashMap::new());
        for (mut subject, role) in
            subjects.chain(proposal.map(|it| (proposing(it), Role::Proposal)))
        {
            let prediction = predictor.predict(&subject, role);
            if prediction.diagnostics.is_empty() {
                continue;
            }
            let (pid, source) = (subject.source.pid.take(), &subject.source);
            let names = [&source.namespace, &source.pod_uid, &source.container, &source.process];
            let who = (source.workload.clone(), names.map(Clone::clone), subject.start.clone());
            let place = *places.entry((who, Arc::as_ptr(&prediction))).or_insert_with(|| {
                found.push(Predicted { subject, pids: Vec::new(), prediction });
                found.len() - 1
            });
            found[place].pids.extend(pid);
        }
        Self { survey, found }
    }

    /// The problems by the thing to edit, the worst first.
    pub fn items(&self) -> Vec<Item> {
        let mut items = Items::default();
        for (location, diagnosis) in &self.survey.misread {
            let diagnostic = Diagnostic::predicted(diagnosis.clone(), Grounds::Setting);
            items.of(Owner::File(location.clone()), None).add(&Source::default(), diagnostic, []);
        }
        for predicted in &self.found {
            for (owner, diagnostic) in predicted.diagnostics() {
                if matches!(&owner, Owner::File(line) if self.survey.ignored.contains(line)) {
                    continue;
                }
                // Running processes of one owner may have been started with different settings.
                let settings = predicted.pids.first().map(|_| &predicted.subject.environment);
                let item = items.of(owner, settings);
                item.add(&predicted.subject.source, diagnostic, [predicted.subject.present()]);
                item.pids.extend(predicted.pids.iter().map(u32::to_string));
            }
        }
        let mut items = items.finish();
        items.sort_by(|a, b| (a.severity(), &a.owner).cmp(&(b.severity(), &b.owner)));
        items
    }

    /// Whether everything could be judged.
    pub fn is_whole(&self) -> bool {
        self.survey.not_judged.is_empty() && self.survey.not_read.is_empty()
    }
}

/// Whether a command that has these `items` exits with status 1. `is_whole` says that it could look
/// at everything.
pub fn fails(items: &[Item], is_whole: bool, is_strict: bool) -> bool {
    let limit = if is_strict { Severity::Warning } else { Severity::Error };
    items.iter().any(|item| item.severity() <= limit) || (is_strict && !is_whole)
}

/// Whether `subject` cannot be cleared without the cluster's ranges. A file need not be meant for one
/// cluster, and if its list has ranges, they are taken for the right ones.
fn needs_ranges(subject: &Subject) -> bool {
    let is_in_cluster = matches!(Role::of(subject), Role::Pod { .. } | Role::ApiServer);
    let settings = &subject.environment;
    let has_range = settings.list_entries().any(|entry| entry.contains('/'));
    let is_judged = settings.names_proxy() && settings.is_complete();
    subject.start.is_none() || (is_in_cluster && is_judged && !has_range)
}

fn proposal_line() -> Location {
    Location { file: PROPOSAL.to_owned(), line: 1 }
}

fn with_list(subject: &Subject, list: Option<&str>) -> Subject {
    let mut subject = subject.clone();
    if let Some(list) = list {
        subject.environment = Arc::new(subject.environment.with_list(list));
        subject.of_template = None;
        subject.lines.extend(BOTH_CASES.map(|name| (name.into(), proposal_line())));
    }
    subject
}

/// Stands for any process that is given a proxy and `list`.
fn proposing(list: &str) -> Subject {
    let source =
        Source { workload: Some(Workload::Named(PROPOSAL.to_owned())), ..Source::default() };
    let subject = Subject::of_process(source, Environment::with_proxy_and_list(list));
    Subject { start: Some(proposal_line()), ..subject }
}
