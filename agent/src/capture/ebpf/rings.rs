//! Reads the two ring buffers as one, in the order in which their entries were written.
//!
//! A DNS answer must not overtake the description of the process that asked, and a failure must not
//! overtake the answer that names its server.

use std::mem::offset_of;

use anyhow::Result;
use aya::maps::{MapData, RingBuf};

use super::abi::{QUIET_RING_BYTES, RING_BYTES, Record};
use crate::capture::Backlog;

/// Only a flood reaches this in one pass. It keeps the flood from holding up the requests.
const MAX_QUIET_BYTES: usize = 2 * QUIET_RING_BYTES;

pub(super) struct Rings {
    pub main: RingBuf<MapData>,
    /// Its entries wake nobody.
    pub quiet: RingBuf<MapData>,
}

fn time_of(entry: &[u8]) -> Option<u64> {
    entry.get(offset_of!(Record, time)..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

impl Rings {
    /// Gives `deliver` what has come, but not much more than the rings can hold.
    pub fn drain(&mut self, mut deliver: impl FnMut(&[u8]) -> Result<()>) -> Result<Backlog> {
        let (mut bytes, mut quiet_bytes) = (0, 0);
        // An entry leaves its ring when it is dropped, so each that is taken must be delivered.
        let (mut main, mut quiet) = (None, self.quiet.next());
        loop {
            // Whatever one ring had before the other's entry was written must have been seen, so
            // an entry is delivered only after a later look at the other ring.
            if main.is_none() && bytes <= RING_BYTES {
                drop(main);
                main = self.main.next();
            }
            if quiet.is_none() && quiet_bytes <= MAX_QUIET_BYTES {
                drop(quiet);
                quiet = self.quiet.next();
                if quiet.is_some() && main.is_none() {
                    continue;
                }
            }
            let is_first = |it: &[u8]| main.as_deref().is_none_or(|m| time_of(it) <= time_of(m));
            if let Some(entry) = quiet.take_if(|it| is_first(it)) {
                deliver(&entry)?;
                quiet_bytes += entry.len();
            } else if let Some(entry) = main.take() {
                deliver(&entry)?;
                bytes += entry.len();
            } else {
                break;
            }
            if bytes > RING_BYTES && quiet.is_none() {
                break;
            }
        }
        Ok(match bytes {
            _ if bytes > RING_BYTES => Backlog::Unfinished,
            _ if quiet_bytes > MAX_QUIET_BYTES => Backlog::Heavy,
            0 => Backlog::Empty,
            _ if bytes < RING_BYTES / 8 => Backlog::Light,
            _ => Backlog::Heavy,
        })
    }
}
