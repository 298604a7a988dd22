//! Each workload's settings, kept once for all its findings, and the edits that mend its misroutes.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::traffic::finding::Finding;
use proxywatch_dialects::{Environment, Fault, Fix};

use super::listed_finding::ListedFinding;
use super::tally::Tally;

/// What a full table's workloads may hold on average. Beyond this, the oldest workload's findings have
/// their edits and no values, until one recurs.
const BYTES_PER_WORKLOAD: usize = 2 << 10;

struct WorkloadFix {
    settings: Arc<Environment>,
    fix: Arc<Fix>,
}

pub(super) struct WorkloadFixes {
    known: BoundedLru<u64, WorkloadFix>,
    hasher: RandomState,
}

impl WorkloadFixes {
    pub fn new(limit: usize) -> Self {
        let known = BoundedLru::new(limit, limit * BYTES_PER_WORKLOAD);
        Self { known, hasher: RandomState::default() }
    }

    /// Edits that were made for other settings, such as those before a change, must not be mixed in.
    fn key(&self, Finding { source, .. }: &Finding) -> u64 {
        self.hasher.hash_one((source.settings_owner(), source.settings_hash))
    }

    /// Takes the settings out of `finding`, and notes its edits unless it `is_repeat`.
    pub fn take_from(&mut self, finding: &mut Finding, is_repeat: bool) {
        let names_setting = finding.diagnosis.deciding_setting().is_some();
        let Some(settings) = finding.settings.take().filter(|_| names_setting) else { return };
        let key = self.key(finding);
        if is_repeat && self.known.touch(&key).is_some() {
            return;
        }
        let mut fix = self.known.remove(&key).map(|known| known.fix).unwrap_or_default();
        if finding.fault == Fault::Misroute {
            Arc::make_mut(&mut fix).merge(&finding.diagnosis.fix);
        }
        let bytes = settings.size() + fix.size();
        self.known.cache(key, WorkloadFix { settings, fix }, bytes);
    }

    /// Gives a finding back what was taken from it.
    pub fn list(&self, seen: Tally<Arc<Finding>>) -> ListedFinding {
        let known = self.known.peek(&self.key(&seen.what));
        let settings = known.map(|known| Arc::clone(&known.settings));
        let of_workload = known.filter(|_| seen.what.fault == Fault::Misroute);
        let of_workload = of_workload.map(|known| Arc::clone(&known.fix));
        ListedFinding { seen, settings, of_workload, late_answer: None }
    }
}
