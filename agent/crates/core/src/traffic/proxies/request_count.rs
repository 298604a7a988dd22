//! Counts the requests that a proxy has had.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

/// A running count that its readers share, so that it is never out of date.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RequestCount(Arc<AtomicU64>);

impl RequestCount {
    /// The count at this moment.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn add(&self, requests: u64) {
        self.0.fetch_add(requests, Ordering::Relaxed);
    }
}
