//! Joins the agents' findings with the predictions.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::commands;
use super::containers::{state_of, trace};
use super::coverage::ReportCoverage;
use crate::cluster::Snapshot;
use crate::diagnostic::{Diagnostic, Grounds, Item, Items, Owner, State, on_node, severity};
use crate::predict::{Predictions, Workloads};
use crate::traffic::finding::Sighting;

const MAX_ITEMS: usize = 10_000;

/// What is wrong in a cluster.
#[derive(Debug)]
pub struct Report {
    /// When it was made.
    pub time: Timestamp,
    /// The one namespace that it is about.
    pub namespace: Option<String>,
    /// The worst come first.
    pub items: Vec<Item>,
    /// What was looked at, and what was not.
    pub coverage: ReportCoverage,
}

/// A report that is being put together.
pub struct ReportBuilder<'a> {
    workloads: &'a Workloads,
    snapshot: &'a Snapshot,
    namespace: Option<&'a str>,
    /// What has been mended stands apart from what is still open in the same object.
    items: Items<bool>,
    left_out: usize,
    /// What was looked at, and what was not.
    pub coverage: ReportCoverage,
}

impl<'a> ReportBuilder<'a> {
    /// Starts from the `predictions` for these `workloads`. With a `namespace`, all else is left out.
    pub fn new(
        workloads: &'a Workloads,
        snapshot: &'a Snapshot,
        predictions: &Predictions,
        namespace: Option<&'a str>,
    ) -> Self {
        let coverage = ReportCoverage {
            containers: predictions.survey.containers,
            without_proxy: predictions.survey.without_proxy,
            not_judged: predictions.survey.not_judged.clone(),
            not_read: predictions.survey.not_read.clone(),
            ..ReportCoverage::default()
        };
        let mut this =
            Self { workloads, snapshot, namespace, items: Items::default(), left_out: 0, coverage };
        for predicted in &predictions.found {
            for (owner, diagnostic) in predicted.diagnostics() {
                if let Some(item) = this.item(owner, State::Predicted) {
                    item.add(&predicted.subject.source, diagnostic, [predicted.subject.present()]);
                }
            }
        }
        this
    }

    /// Takes what the agent on `node` has seen.
    pub fn add_sighting(&mut self, node: &str, sighting: Sighting) {
        let source = &sighting.finding.source;
        if self.namespace.is_some_and(|it| source.namespace.as_deref() != Some(it)) {
            return;
        }
        let (origin, present) = trace(&sighting, self.workloads);
        let Sighting { mut finding, digests, .. } = sighting;
        if origin.is_some() || finding.diagnosis.deciding_setting().is_some() {
            finding.origin = on_node(origin, &finding.source, self.snapshot.platform(Some(node)));
        }
        let state = state_of(&finding, self.workloads);
        match state {
            State::Replaced => finding.severity = severity(&finding.diagnosis, Grounds::Replaced),
            State::Mended => finding.severity = severity(&finding.diagnosis, Grounds::Mended),
            State::Seen | State::Predicted => {}
        }
        let Some(item) = self.item(Owner::of_finding(&finding), state) else { return };
        let source = finding.source.clone();
        item.add(&source, Diagnostic { state, ..finding.into() }, [present]);
        for (name, digest) in digests {
            let known = item.digests.entry(name).or_insert_with(|| digest.clone());
            if *known != digest {
                known.clear();
            }
        }
        item.nodes.insert(node.to_owned());
    }

    fn item(&mut self, owner: Owner, state: State) -> Option<&mut Item> {
        let key = (owner, state == State::Mended);
        let has_room = self.items.has_room_for(&key, MAX_ITEMS);
        self.left_out += usize::from(!has_room);
        has_room.then(|| self.items.of(key.0, key.1))
    }

    /// `kubectl` holds the words that start each command, with the flags that choose the cluster.
    pub fn finish(mut self, kubectl: &[String], now: Timestamp) -> Report {
        let mut items = self.items.finish();
        for item in &mut items {
            item.commands.extend(commands::of(item, self.workloads, kubectl));
        }
        let reach = |it: &Item| Reverse((it.affected.len(), it.nodes.len()));
        items.sort_by_cached_key(|it| (it.severity(), it.state(), reach(it), it.owner.clone()));
        if self.left_out > 0 {
            self.coverage.not_read.push(format!(
                "{} findings, since a report holds {MAX_ITEMS} items; pass --namespace",
                self.left_out
            ));
        }
        self.coverage.in_doubt.sort();
        self.coverage.not_asked.sort();
        let namespace = self.namespace.map(str::to_owned);
        Report { time: now, namespace, items, coverage: self.coverage }
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_ITEMS, Owner, Predictions, ReportBuilder, State, Timestamp};
    use crate::predict::Survey;

    #[test]
    fn items_beyond_the_limit_are_counted() {
        let predictions = Predictions { survey: Survey::default(), found: Vec::new() };
        let (workloads, snapshot) = Default::default();
        let mut builder = ReportBuilder::new(&workloads, &snapshot, &predictions, None);
        for n in 0..=MAX_ITEMS {
            builder.item(Owner::Unit { name: n.to_string() }, State::Seen);
        }
        let report = builder.finish(&[], Timestamp::UNIX_EPOCH);
        assert_eq!(report.items.len(), MAX_ITEMS);
        assert!(report.coverage.not_read.last().unwrap().starts_with("1 findings"));
    }
}
