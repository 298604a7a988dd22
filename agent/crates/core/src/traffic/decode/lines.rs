//! Cuts a stream into lines, holding only the one that is unfinished.

use std::borrow::Cow;
use std::mem;

#[derive(Debug, Default)]
pub(super) struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Takes the next line off `input`, without its ending. If `input` runs out first, at most
    /// `keep` bytes of the line are held for the next call.
    pub fn next<'a>(&mut self, input: &mut &'a [u8], keep: usize) -> Option<Cow<'a, [u8]>> {
        let Some(end) = memchr::memchr(b'\n', input) else {
            self.hold(mem::take(input), keep);
            return None;
        };
        let line = &input[..end];
        *input = &input[end + 1..];
        if self.unfinished.is_empty() {
            return Some(Cow::Borrowed(line[..end.min(keep)].trim_ascii_end()));
        }
        self.hold(line, keep);
        let mut line = mem::take(&mut self.unfinished);
        line.truncate(line.trim_ascii_end().len());
        Some(Cow::Owned(line))
    }

    fn hold(&mut self, bytes: &[u8], keep: usize) {
        let room = keep.saturating_sub(self.unfinished.len());
        self.unfinished.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    pub fn unfinished(&self) -> &[u8] {
        &self.unfinished
    }

    /// Forgets all but the last `keep` bytes of the unfinished line.
    pub fn keep_end(&mut self, keep: usize) {
        self.unfinished.drain(..self.unfinished.len().saturating_sub(keep));
    }
}

/// The most that is read of a header line. Every header that matters here is shorter.
pub(super) const HEADER_BYTES: usize = 400;

/// Splits a header line into its name and its trimmed value.
pub(super) fn header(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = memchr::memchr(b':', line)?;
    Some((&line[..colon], line[colon + 1..].trim_ascii()))
}
