//! A finding as it leaves its table. Its new values are worked out only when it is written.

use std::sync::Arc;

use proxywatch_core::diagnostic::{Present, SettingOrigin, changes, digests};
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::decode::Answer;
use proxywatch_core::traffic::finding::{Finding, Sighting};
use proxywatch_dialects::{Environment, Fix};
use serde::{Serialize, Serializer};

use super::tally::Tally;

/// A finding with the count of all its requests.
pub struct ListedFinding {
    /// The finding, which it shares with the table.
    pub seen: Tally<Arc<Finding>>,
    /// Its sender's settings, if they are still known.
    pub(super) settings: Option<Arc<Environment>>,
    pub(super) late_answer: Option<Answer>,
    /// What mends all its workload's misroutes, if it is one.
    pub(super) of_workload: Option<Arc<Fix>>,
}

impl ListedFinding {
    /// What its edits are applied to.
    pub fn present(&self) -> Present {
        let takes_values = self.seen.what.origin.as_ref().is_none_or(SettingOrigin::takes_values);
        self.settings.clone().filter(|_| takes_values).map_or(Present::Unknown, Present::Read)
    }

    /// A copy of the finding, with any answer that came late.
    pub fn finding(&self) -> Finding {
        Finding {
            late_outcome: self.late_answer.map(|answer| answer.outcome),
            late_status: self.late_answer.and_then(|answer| answer.status),
            ..Finding::clone(&self.seen.what)
        }
    }

    /// The finding with its new values.
    pub fn sighting(&self) -> Sighting {
        let own = &self.seen.what.diagnosis.fix.edits;
        // The workload's fix may have been full when this one came.
        let shared = self.of_workload.iter().filter(|_| !own.is_empty()).flat_map(|fix| &fix.edits);
        let edits: Vec<_> = shared.chain(own).cloned().collect();
        let finding = self.finding();
        let settings = self.settings.as_ref().filter(|_| finding.origin.is_some());
        let digests = settings.map(|it| digests(&finding.diagnosis, it)).unwrap_or_default();
        Sighting { finding, changes: changes(&edits, &[self.present()]), digests }
    }
}

impl Serialize for ListedFinding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Tally { first_seen, last_seen, .. } = self.seen;
        Tally { what: WrittenFinding::from(self.sighting()), first_seen, last_seen }
            .serialize(serializer)
    }
}
