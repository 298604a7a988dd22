//! Joins the agents' findings with the predictions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::commands;
use super::containers::{has_gone, is_allowed, state_of, trace};
use super::coverage::{NodeGap, ReportCoverage};
use super::on_nodes::OnNodes;
use crate::cluster::Snapshot;
use crate::diagnostic::{Diagnostic, Grounds, Item, Items, Owner, State, on_node, severity};
use crate::keepers::KeeperKind;
use crate::predict::{Predictions, Workloads, runs_the_node};
use crate::stored::{NodeCoverage, ProxyFault};
use crate::traffic::classify::Exemptions;
use crate::traffic::finding::Sighting;

/// Further items are only counted.
const MAX_ITEMS: usize = 20_000;

/// What a report is about.
#[derive(Debug, Default)]
pub struct ReportScope {
    /// When it was asked.
    pub time: Timestamp,
    /// How far it looks back.
    pub since: SignedDuration,
    /// The cluster.
    pub cluster: ClusterName,
    /// Its one namespace.
    pub namespace: Option<String>,
}

/// What tells one cluster from another.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterName {
    /// The kubeconfig's context.
    pub context: Option<String>,
    /// The API server's host.
    pub host: String,
}

/// What is wrong in a cluster.
#[derive(Debug)]
pub struct Report {
    /// What it is about.
    pub about: ReportScope,
    /// The worst come first.
    pub items: Vec<Item>,
    /// What was looked at, and what was not.
    pub coverage: ReportCoverage,
}

/// A report that is being put together.
pub struct ReportBuilder<'a> {
    about: ReportScope,
    workloads: &'a Workloads,
    snapshot: &'a Snapshot,
    allow: &'a Exemptions,
    /// By each fault's namespace and name.
    on_nodes: HashMap<(String, String), OnNodes>,
    /// What is still open stands apart from what no longer is in the same object.
    items: Items<bool>,
    left_out: usize,
    /// What was looked at, and what was not.
    pub coverage: ReportCoverage,
}

impl<'a> ReportBuilder<'a> {
    /// Starts from the `predictions` for these `workloads`.
    pub fn new(
        about: ReportScope,
        workloads: &'a Workloads,
        snapshot: &'a Snapshot,
        allow: &'a Exemptions,
        Predictions { survey, found }: Predictions,
    ) -> Self {
        // A report of the whole cluster has the nodes' own faults.
        let failed_pulls = workloads.failed_pulls.iter().filter(|_| about.namespace.is_some());
        let coverage = ReportCoverage {
            containers: survey.containers,
            without_proxy: survey.without_proxy,
            not_judged: survey.not_judged,
            not_read: survey.not_read,
            failed_pulls: failed_pulls.cloned().collect(),
            ..ReportCoverage::default()
        };
        let (on_nodes, items) = Default::default();
        let mut this =
            Self { about, workloads, snapshot, allow, on_nodes, items, left_out: 0, coverage };
        for predicted in found {
            for (owner, diagnostic) in predicted.diagnostics() {
                if let Some(item) = this.item(owner, State::Predicted) {
                    item.add(&predicted.subject.source, diagnostic, [predicted.subject.present()]);
                }
            }
        }
        this
    }

    fn is_recent(&self, time: Timestamp) -> bool {
        self.about.time.duration_since(time) <= self.about.since
    }

    /// Takes the `record` of a `node`. All of these must come before the faults.
    pub fn add_coverage(&mut self, node: &str, record: NodeCoverage) {
        let ReportScope { time, since, .. } = self.about;
        let (coverage, gap) =
            (&mut self.coverage, |reason| NodeGap { node: node.to_owned(), reason });
        if record.valid_until < time {
            coverage
                .not_asked
                .push(gap("its record is stale, so its agent has stopped or cannot write".into()));
        } else {
            coverage.in_doubt.extend(record.reservations(time, since).into_iter().map(gap));
            coverage.requests = coverage.requests.saturating_add(record.requests);
            coverage.agents += 1;
        }
        let node = Rc::from(node);
        for fault in record.faults {
            if self.is_recent(fault.last_seen) {
                let name = (fault.namespace.clone(), fault.name.clone());
                self.on_nodes.entry(name).or_default().add(&node, fault);
            }
        }
    }

    /// Takes the `fault` that has this namespace and `name`.
    pub fn add_fault(&mut self, name: &(String, String), fault: &ProxyFault) {
        let on_nodes = self.on_nodes.remove(name);
        let mut failing = fault.failing_at(self.about.time);
        for sighting in fault.sightings() {
            let finding = &sighting.finding;
            // An object speaks for no other namespace.
            let is_at_home = finding.source.namespace.as_ref().is_none_or(|it| *it == name.0);
            if !is_at_home
                || !self.is_recent(finding.time)
                || is_allowed(finding, self.workloads, self.allow)
            {
                continue;
            }
            let judged = on_nodes.as_ref().map(|it| it.judge(fault, &sighting));
            let Some((state, mut nodes)) = judged.unwrap_or(Some((State::Seen, Vec::new()))) else {
                continue;
            };
            if nodes.is_empty() {
                nodes.extend(fault.nodes.iter().map(String::as_str));
            }
            if let Some(item) = self.add_sighting(sighting, state, &nodes) {
                item.failing += std::mem::take(&mut failing);
            }
        }
    }

    fn add_sighting(
        &mut self,
        sighting: Sighting,
        on_nodes: State,
        nodes: &[&str],
    ) -> Option<&mut Item> {
        let (origin, present) = trace(&sighting, self.workloads);
        let Sighting { mut finding, digests, .. } = sighting;
        if origin.is_some() || finding.diagnosis.deciding_setting().is_some() {
            finding.origin =
                on_node(origin, &finding.source, self.snapshot.platform(nodes.first().copied()));
        }
        // Of a pod that was never named, only the list of all pods tells anything.
        let is_nameless_and_gone = self.about.namespace.is_none()
            && finding.source.namespace.is_none()
            && has_gone(&finding, self.workloads);
        let state = if is_nameless_and_gone {
            State::Gone
        } else {
            state_of(&finding, self.workloads).max(on_nodes)
        };
        match state {
            State::Replaced => finding.severity = severity(&finding.diagnosis, Grounds::Replaced),
            State::Mended | State::Gone => {
                finding.severity = severity(&finding.diagnosis, Grounds::Mended);
            }
            State::Seen | State::Predicted => {}
        }
        let item = self.item(Owner::of_finding(&finding), state)?;
        let source = finding.source.clone();
        item.add(&source, Diagnostic { state, ..finding.into() }, [present]);
        for (name, digest) in digests {
            let known = item.digests.entry(name).or_insert_with(|| digest.clone());
            if *known != digest {
                known.clear();
            }
        }
        item.nodes.extend(nodes.iter().map(ToString::to_string));
        Some(item)
    }

    fn item(&mut self, owner: Owner, state: State) -> Option<&mut Item> {
        let key = (owner, state.is_open());
        let has_room = self.items.has_room_for(&key, MAX_ITEMS);
        self.left_out += usize::from(!has_room);
        has_room.then(|| self.items.of(key.0, key.1))
    }

    /// `kubectl` holds the words that start each command, with the flags that choose the cluster.
    pub fn finish(mut self, kubectl: &[String]) -> Report {
        let mut items = self.items.finish();
        for item in &mut items {
            item.commands.extend(commands::of(item, self.workloads, kubectl));
        }
        let reach = |it: &Item| Reverse((it.affected.len(), it.nodes.len()));
        items.sort_by_cached_key(|it| {
            // The bits of a number that is not negative are in its own order.
            let urgency = Reverse((is_of_nodes(it), it.failing.to_bits()));
            (it.severity(), urgency, it.state(), reach(it), it.owner.clone())
        });
        if self.left_out > 0 {
            self.coverage.not_read.push(format!(
                "{} findings, since a report holds {MAX_ITEMS} items; pass --namespace",
                self.left_out
            ));
        }
        self.coverage.in_doubt.sort();
        self.coverage.not_asked.sort();
        Report { about: self.about, items, coverage: self.coverage }
    }
}

/// Whether it concerns the control plane or the nodes themselves, on which every workload depends.
fn is_of_nodes(item: &Item) -> bool {
    let mut examples = item.diagnostics.iter().filter_map(|it| it.example.as_ref());
    match &item.owner {
        Owner::Unit { .. } | Owner::StaticPod { .. } => true,
        Owner::Kept(keeper) => matches!(keeper.kind, KeeperKind::NodeFile | KeeperKind::Platform),
        _ => examples.any(|it| it.source.by_kubelet || runs_the_node(&it.source)),
    }
}

#[cfg(test)]
mod tests {
    use super::{MAX_ITEMS, Owner, Predictions, ReportBuilder, ReportScope, State};
    use crate::predict::Survey;

    #[test]
    fn items_beyond_the_limit_are_counted() {
        let predictions = Predictions { survey: Survey::default(), found: Vec::new() };
        let (workloads, snapshot, allow) = Default::default();
        let mut builder =
            ReportBuilder::new(ReportScope::default(), &workloads, &snapshot, &allow, predictions);
        for n in 0..=MAX_ITEMS {
            builder.item(Owner::Unit { name: n.to_string() }, State::Seen);
        }
        let report = builder.finish(&[]);
        assert_eq!(report.items.len(), MAX_ITEMS);
        assert!(report.coverage.not_read.last().unwrap().starts_with("1 findings"));
    }
}
