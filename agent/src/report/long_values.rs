//! Keeps the new values of many findings in little memory.
//!
//! A new value is the sender's whole list with an entry or two at its end, so a workload's findings
//! differ only there. Each finding keeps the end, and the long start is stored once.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use proxywatch_core::bounded::BoundedLru;
use proxywatch_dialects::Change;

const MAX_STARTS: usize = 1024;
const MAX_BYTES: usize = 3 << 20;
/// The end has room for the longest host name.
const SHORTEST_END: usize = 256;
/// A start's length is a multiple of this, so that values of nearly the same length share it.
const STEP: usize = 256;

/// A change whose value lacks its start.
#[derive(Clone)]
pub(super) struct ShortenedChange {
    variable: String,
    start: Option<u64>,
    end: Arc<str>,
}

impl ShortenedChange {
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.variable.len() + self.end.len()
    }
}

/// A change whose value is in two shared parts.
pub(super) struct SplitChange {
    variable: String,
    parts: [Arc<str>; 2],
}

impl SplitChange {
    pub fn joined(&self) -> Change {
        Change { variable: self.variable.clone(), value: self.parts.concat().into() }
    }
}

pub(super) struct LongValues {
    starts: BoundedLru<u64, Arc<str>>,
    hasher: RandomState,
}

impl Default for LongValues {
    fn default() -> Self {
        Self { starts: BoundedLru::new(MAX_STARTS, MAX_BYTES), hasher: RandomState::default() }
    }
}

impl LongValues {
    pub fn shorten(&mut self, changes: &[Change]) -> Vec<ShortenedChange> {
        let mut shortened = Vec::<ShortenedChange>::with_capacity(changes.len());
        for Change { variable, value } in changes {
            let length = value.len().saturating_sub(SHORTEST_END) / STEP * STEP;
            let (start, end) = value.split_at(value.floor_char_boundary(length));
            // Both letter cases mostly get the same value.
            let same_end = shortened.iter().find(|other| &*other.end == end);
            let end = same_end.map_or_else(|| end.into(), |other| Arc::clone(&other.end));
            let start = (!start.is_empty()).then(|| self.keep(start));
            shortened.push(ShortenedChange { variable: variable.clone(), start, end });
        }
        shortened
    }

    fn keep(&mut self, start: &str) -> u64 {
        let key = self.hasher.hash_one(start);
        if self.starts.touch(&key).is_none() {
            self.starts.cache(key, start.into(), start.len());
        }
        key
    }

    /// Marks the starts of `changes` as used, and returns whether all are still there.
    pub fn touch(&mut self, changes: &[ShortenedChange]) -> bool {
        changes.iter().filter_map(|it| it.start).all(|key| self.starts.touch(&key).is_some())
    }

    /// All of `changes`, or none if a start has been dropped: half a fix must not be pasted.
    pub fn complete(&self, changes: &[ShortenedChange]) -> Vec<SplitChange> {
        let complete = |change: &ShortenedChange| {
            let start = match change.start {
                Some(key) => Arc::clone(self.starts.peek(&key)?),
                None => Arc::default(),
            };
            let parts = [start, Arc::clone(&change.end)];
            Some(SplitChange { variable: change.variable.clone(), parts })
        };
        changes.iter().map(complete).collect::<Option<_>>().unwrap_or_default()
    }
}
