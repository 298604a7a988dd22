//! Misroutes that were reported without an answer, and may still get one.

use super::{ANSWER_TIMEOUT, FindingKey};
use crate::bounded::BoundedLru;
use crate::observation::Time;

const MAX_OVERDUE: usize = 4096;

/// A connection, and a request's number on it.
pub(super) type RequestId = (u64, u64);

#[derive(Debug)]
pub(super) struct Overdue(BoundedLru<RequestId, (FindingKey, Time)>);

impl Default for Overdue {
    fn default() -> Self {
        Self(BoundedLru::new(MAX_OVERDUE, usize::MAX))
    }
}

impl Overdue {
    pub fn add(&mut self, request: RequestId, finding: FindingKey, sent: Time) {
        self.0.cache(request, (finding, sent), 0);
    }

    /// The finding of `request`, if an answer at `now` is a late one.
    pub fn take(&mut self, request: RequestId, now: Time) -> Option<FindingKey> {
        let (finding, sent) = self.0.remove(&request)?;
        (now.saturating_sub(sent) >= ANSWER_TIMEOUT).then_some(finding)
    }
}
