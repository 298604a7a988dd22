//! When something was first and last seen, and how long it is kept.

use jiff::{SignedDuration, Timestamp};
use proxywatch_core::traffic::finding::to_the_second;
use serde::Serialize;

/// How long a series or a finding stays after its last request.
pub(crate) const IDLE_LIMIT: SignedDuration = SignedDuration::from_hours(1);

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
pub(crate) fn shift(time: &mut Timestamp, step: SignedDuration) {
    *time = time.checked_add(step).unwrap_or(*time);
}
