//! A finding as it leaves its table. Its long values stay shared until it is written.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proxywatch_core::decode::{Answer, Outcome};
use proxywatch_core::finding::{Finding, to_the_second};
use proxywatch_dialects::Change;
use serde::{Serialize, Serializer};

use super::long_values::SplitChange;
use super::merged;

/// Something that was seen more than once.
#[derive(Clone, Debug, Serialize)]
pub struct Tally<T> {
    /// What.
    #[serde(flatten)]
    pub what: T,
    /// When first.
    #[serde(serialize_with = "to_the_second")]
    pub first_seen: Timestamp,
    /// When last.
    #[serde(serialize_with = "to_the_second")]
    pub last_seen: Timestamp,
}

impl<T> Tally<T> {
    pub(super) fn shift(&mut self, step: SignedDuration) {
        shift(&mut self.first_seen, step);
        shift(&mut self.last_seen, step);
    }
}

/// Moves `time` along with a wall clock that was set by `step`.
pub(super) fn shift(time: &mut Timestamp, step: SignedDuration) {
    *time = time.checked_add(step).unwrap_or(*time);
}

/// A finding with the count of all its requests.
pub struct ListedFinding {
    /// Its diagnosis has no changes here.
    pub seen: Tally<Finding>,
    /// The latest answer that came after its request had been reported.
    pub late_answer: Option<Answer>,
    pub(super) own_changes: Vec<SplitChange>,
    /// Those of all its workload's misroutes.
    pub(super) merged_changes: Vec<Change>,
}

impl ListedFinding {
    /// The new values, which mend its workload's other misroutes too where they can.
    pub fn changes(&self) -> Vec<Change> {
        let own = self.own_changes.iter().map(SplitChange::joined).collect();
        merged::widen(own, &self.merged_changes)
    }

    /// The finding with those values.
    pub fn whole(&self) -> Finding {
        let diagnosis = (*self.seen.what.diagnosis).clone().with_changes(self.changes());
        Finding { diagnosis: Arc::new(diagnosis), ..self.seen.what.clone() }
    }
}

impl Serialize for ListedFinding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[serde_with::skip_serializing_none]
        #[derive(Serialize)]
        struct Written {
            #[serde(flatten)]
            seen: Tally<Finding>,
            late_outcome: Option<Outcome>,
            late_status: Option<u16>,
        }
        let written = Written {
            seen: Tally { what: self.whole(), ..self.seen },
            late_outcome: self.late_answer.map(|answer| answer.outcome),
            late_status: self.late_answer.and_then(|answer| answer.status),
        };
        written.serialize(serializer)
    }
}
