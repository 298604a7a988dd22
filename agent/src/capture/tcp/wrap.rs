//! Tells a repeated segment from one that only seems old, because sequence numbers have wrapped.
//!
//! netfilter copies nothing of a long body but its start, so the next message can have any number.

use super::packet::Header;

/// TCP's largest window (RFC 7323, section 2.3). Nothing further back is ever sent again.
const MAX_WINDOW: u32 = 1 << 30;
/// The start of a message is not repeated once this much of what follows it has been seen.
const MAX_REPEATED_START: i64 = 16 << 20;

/// How far `sequence` lies ahead of `origin`: from 1 GiB behind it to just under 3 GiB ahead.
pub(super) fn distance(origin: u32, sequence: u32) -> i64 {
    i64::from(sequence.wrapping_sub(origin).wrapping_add(MAX_WINDOW)) - i64::from(MAX_WINDOW)
}

/// Whether a message that seems to start at `offset` lies too far behind `reached` to be a repeat.
pub(super) fn is_far_back(offset: i64, reached: i64) -> bool {
    reached - offset > MAX_REPEATED_START
}

/// The offsets in one stream that show which messages may still be repeated.
#[derive(Debug, Default)]
pub(super) struct Landmarks {
    latest_start: i64,
    latest_acknowledged: Option<i64>,
    highest_acknowledged: i64,
}

impl Landmarks {
    /// Notes that a segment began a message at `offset`.
    pub fn started(&mut self, offset: i64) {
        self.latest_start = self.latest_start.max(offset);
    }

    /// Notes that new bytes from the other side acknowledged all before `offset`.
    pub fn acknowledged(&mut self, offset: i64) {
        self.latest_acknowledged = Some(offset);
        self.highest_acknowledged = self.highest_acknowledged.max(offset);
    }

    /// Whether a segment that seems to start at `offset`, in a stream that has `reached` further,
    /// really lies 4 GiB later.
    pub fn has_wrapped(&self, header: &Header, is_start: bool, offset: i64, reached: i64) -> bool {
        // Only its own sequence number comes after a FIN.
        let ends_too_early = header.fin && offset + i64::from(header.length) + 1 < reached;
        let is_awaited = self.latest_acknowledged == Some(offset);
        let may_be_repeat = (self.highest_acknowledged..=self.latest_start).contains(&offset);
        ends_too_early || is_start && (is_far_back(offset, reached) || is_awaited && !may_be_repeat)
    }
}
