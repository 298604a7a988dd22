//! One set of new values for each workload, which mends all of its findings at once.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use proxywatch_core::attribute::Source;
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::finding::Finding;
use proxywatch_dialects::{Change, Fault};

const MAX_WORKLOADS: usize = 1024;
const MAX_BYTES: usize = 2 << 20;

pub(super) struct MergedFixes {
    changes: BoundedLru<u64, Vec<Change>>,
    hasher: RandomState,
}

impl Default for MergedFixes {
    fn default() -> Self {
        Self { changes: BoundedLru::new(MAX_WORKLOADS, MAX_BYTES), hasher: RandomState::default() }
    }
}

impl MergedFixes {
    /// Values that start from other settings, such as those before an edit, must not be mixed in.
    fn key(&self, source: &Source) -> u64 {
        self.hasher.hash_one((source.settings_owner(), source.settings_hash))
    }

    /// Takes in the changes of a new finding.
    pub fn add(&mut self, finding: &Finding) {
        // Only lists that grow can be merged, so the other faults keep their own changes.
        if finding.fault != Fault::Misroute || finding.diagnosis.changes.is_empty() {
            return;
        }
        let key = self.key(&finding.source);
        let mut merged = self.changes.remove(&key).unwrap_or_default();
        Change::merge(&mut merged, &finding.diagnosis.changes);
        let bytes = merged.iter().map(|change| change.value.len()).sum();
        self.changes.cache(key, merged, bytes);
    }

    /// The changes for all misroutes of the workload that has `finding`.
    pub fn of(&self, finding: &Finding) -> Vec<Change> {
        let merged = self.changes.peek(&self.key(&finding.source));
        merged.filter(|_| finding.fault == Fault::Misroute).cloned().unwrap_or_default()
    }
}

/// A finding's `own` changes with those of its workload, if one value can hold both.
pub(super) fn widen(own: Vec<Change>, merged: &[Change]) -> Vec<Change> {
    if own.is_empty() || merged.is_empty() || own == merged {
        return own;
    }
    // The table may have been full when its own were added.
    let mut changes = merged.to_vec();
    if !Change::merge(&mut changes, &own) {
        return own;
    }
    // Its first change is of the variable that its client obeys.
    changes.sort_by_key(|change| change.variable != own[0].variable);
    changes
}
