//! The whole cluster in one answer: what the agents saw and what the specs would do, grouped by the
//! thing to edit.

mod commands;
mod containers;
mod coverage;
mod edit;
mod html;
mod item;
mod markdown;
mod predictions;
mod text;
mod values;
mod view;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use containers::{ContainerName, Containers, Specs};
pub use coverage::{Coverage, NodeGap};
use edit::EditTarget;
use item::{Item, Severity, State};

use crate::audit::Audit;
use crate::finding::{Finding, to_the_second};

const MAX_ITEMS: usize = 10_000;

/// A finding that an agent holds.
#[derive(Clone, Debug, Deserialize)]
pub struct Sighting {
    /// What it saw.
    #[serde(flatten)]
    pub finding: Finding,
    /// When it last did.
    pub last_seen: Timestamp,
}

/// An overview that is being put together.
pub struct OverviewBuilder<'a> {
    containers: Containers<'a>,
    namespace: Option<&'a str>,
    /// What has been mended stands apart from what is still open in the same object.
    items: BTreeMap<(bool, EditTarget), Item>,
    left_out: usize,
    /// What was looked at, and what was not.
    pub coverage: Coverage,
}

/// The result, in the form that scripts read.
#[derive(Debug, Serialize)]
pub struct Overview {
    #[serde(serialize_with = "to_the_second")]
    time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    /// The worst come first.
    items: Vec<Item>,
    #[serde(flatten)]
    coverage: Coverage,
}

impl<'a> OverviewBuilder<'a> {
    /// Starts from the `audit` of these `containers`. With a `namespace`, all else is left out.
    pub fn new(containers: Containers<'a>, audit: &Audit, namespace: Option<&'a str>) -> Self {
        let coverage = Coverage::of(audit);
        let mut this =
            Self { containers, namespace, items: BTreeMap::new(), left_out: 0, coverage };
        this.add_predictions(audit);
        this
    }

    /// Takes what the agent on `node` has seen.
    pub fn add_sighting(&mut self, node: &str, sighting: &Sighting) {
        let finding = &sighting.finding;
        if self.namespace.is_some_and(|it| finding.source.namespace.as_deref() != Some(it)) {
            return;
        }
        let state = self.containers.state_of(finding);
        let origin = self.containers.origin_of(finding);
        let target = EditTarget::of_finding(finding, origin.as_ref());
        if let Some(item) = self.item(target, state) {
            item.add_sighting(node, sighting, state);
        }
    }

    fn item(&mut self, target: EditTarget, state: State) -> Option<&mut Item> {
        let key = (state == State::Mended, target);
        if self.items.len() == MAX_ITEMS && !self.items.contains_key(&key) {
            self.left_out += 1;
            return None;
        }
        Some(self.items.entry(key).or_insert_with_key(|(_, target)| Item::new(target.clone())))
    }

    /// `kubectl` holds the words that start each command, with the flags that choose the cluster.
    pub fn finish(mut self, kubectl: &[String], now: Timestamp) -> Overview {
        let mut items: Vec<_> = self.items.into_values().collect();
        for item in &mut items {
            item.conclude(&self.containers, kubectl);
        }
        items.sort_by_key(|it| {
            (it.severity, it.state, Reverse((it.affected.len(), it.nodes.len())))
        });
        if self.left_out > 0 {
            self.coverage.not_read.push(format!(
                "{} findings, since a report holds {MAX_ITEMS} items; pass --namespace",
                self.left_out
            ));
        }
        self.coverage.sort();
        Overview {
            time: now,
            namespace: self.namespace.map(str::to_owned),
            items,
            coverage: self.coverage,
        }
    }
}

impl Overview {
    /// Whether anything fails, or is likely to.
    pub fn found_error(&self) -> bool {
        self.items.iter().any(|item| item.severity == Severity::Error)
    }

    /// Whether every node answered, and every container could be judged.
    pub fn is_whole(&self) -> bool {
        self.coverage.is_whole()
    }
}

#[cfg(test)]
mod tests {
    use super::{Containers, EditTarget, MAX_ITEMS, OverviewBuilder, State, Timestamp};
    use crate::audit::{Audit, Survey};
    use crate::classify::Layout;
    use crate::cluster::Snapshot;

    #[test]
    fn items_beyond_the_limit_are_counted() {
        let audit = Audit::new(Survey::default(), &Layout::default(), &Snapshot::default(), &[]);
        let (specs, pods) = Default::default();
        let mut builder = OverviewBuilder::new(Containers::new(&specs, &pods, &[]), &audit, None);
        for n in 0..=MAX_ITEMS {
            builder.item(EditTarget::Unit { name: n.to_string() }, State::Seen);
        }
        let overview = builder.finish(&[], Timestamp::UNIX_EPOCH);
        assert_eq!(overview.items.len(), MAX_ITEMS);
        assert!(overview.coverage.not_read.last().unwrap().starts_with("1 findings"));
    }
}
