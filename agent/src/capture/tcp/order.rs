//! Puts a connection's segments in the order in which they took effect.
//!
//! A segment is due once all that it follows and all that it acknowledges has been passed on.

use proxywatch_core::traffic::observation::{Sink, Time};

use super::flow::{CLIENT, Flow, PROXY, first_bytes};
use super::packet::Header;
use super::wrap::{Landmarks, distance, is_far_back};
use crate::capture::start::Start;

const MAX_HELD: usize = 256;
const MAX_HELD_BYTES: usize = 512 << 10;

/// Whether a capture can show an acknowledgement before what it acknowledges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It cannot, so what has been acknowledged unseen will never be seen.
    Causal,
    /// It can, as when several interfaces or files were merged.
    Shuffled,
}

#[derive(Debug)]
struct Held {
    side: usize,
    time: Time,
    header: Header,
    payload: Vec<u8>,
}

#[derive(Debug)]
pub(super) struct Order {
    /// Where the segments go.
    pub flow: Flow,
    arrival: Arrival,
    next: [Option<u32>; 2],
    held: Vec<Held>,
    landmarks: [Landmarks; 2],
    /// The latest time of any segment.
    latest: Time,
}

fn after(a: u32, b: u32) -> bool {
    distance(b, a) > 0
}

impl Order {
    pub fn new(flow: Flow, arrival: Arrival) -> Self {
        let landmarks = Default::default();
        Self { flow, arrival, next: [None; 2], held: Vec::new(), landmarks, latest: Time::ZERO }
    }

    /// Says where a stream starts, unless that is known.
    pub fn starts_at(&mut self, side: usize, sequence: u32) {
        self.next[side].get_or_insert(sequence);
    }

    pub fn push(
        &mut self,
        side: usize,
        time: Time,
        header: Header,
        payload: &[u8],
        sink: &mut dyn Sink,
    ) {
        if !header.rst {
            self.follow_wrap(side, time, &header, payload, sink);
        }
        self.latest = self.latest.max(time);
        if self.is_due(side, &header) {
            self.pass_on(side, time, &header, payload, sink);
        } else {
            self.held.push(Held { side, time, header, payload: payload.to_vec() });
        }
    }

    /// Moves a stream on to a segment that seems to lie behind it, but is no repeat.
    fn follow_wrap(
        &mut self,
        side: usize,
        time: Time,
        header: &Header,
        payload: &[u8],
        sink: &mut dyn Sink,
    ) {
        let Some(mut offset) = self.offset_of(side, header.sequence) else { return };
        let (reached, is_start) =
            (self.flow.reached[side].cast_signed(), starts_message(side, payload));
        if offset < reached {
            let has_wrapped = match self.arrival {
                Arrival::Causal => {
                    self.landmarks[side].has_wrapped(header, is_start, offset, reached)
                }
                // Any segment can be shown late, but it then has an earlier time.
                Arrival::Shuffled => is_start && time > self.latest && is_far_back(offset, reached),
            };
            // Once the FIN has been passed on, all else is a repeat.
            if self.flow.finished[side] || !has_wrapped {
                return;
            }
            self.move_to(side, header.sequence, time, sink);
            offset = self.flow.reached[side].cast_signed();
            // Nothing from before the wrap can be sent again.
            self.landmarks[side].acknowledged(offset);
        }
        if is_start {
            self.landmarks[side].started(offset);
        }
        if let Some(offset) = header.acknowledged.and_then(|ack| self.offset_of(1 - side, ack)) {
            self.landmarks[1 - side].acknowledged(offset);
        }
    }

    /// Where a sequence number lies in a stream whose start is known.
    fn offset_of(&self, side: usize, sequence: u32) -> Option<i64> {
        Some(self.flow.reached[side].cast_signed() + distance(self.next[side]?, sequence))
    }

    /// Whether `a` comes after `b`, when both may lie far ahead of their stream.
    fn is_later(&self, side: usize, a: u32, b: u32) -> bool {
        let origin = self.next[side].unwrap_or(b);
        distance(origin, a) > distance(origin, b)
    }

    /// Passes on what is due, what has waited since before `patience`, and what does not fit.
    pub fn release(&mut self, patience: Time, sink: &mut dyn Sink) {
        while let Some(first) = self.first_held() {
            let due = self.held.iter().position(|held| self.is_due(held.side, &held.header));
            let overdue = || {
                self.held[0].time < patience
                    || self.held.len() > MAX_HELD
                    || self.held_bytes() > MAX_HELD_BYTES
            };
            let hopeless =
                || self.arrival == Arrival::Causal && self.nothing_to_wait_for(&self.held[first]);
            let Some(index) = due.or_else(|| (overdue() || hopeless()).then_some(first)) else {
                return;
            };
            let held = self.held.remove(index);
            self.pass_on(held.side, held.time, &held.header, &held.payload, sink);
        }
    }

    /// When the segment that has waited longest arrived.
    pub fn waiting_since(&self) -> Option<Time> {
        self.held.first().map(|held| held.time)
    }

    pub fn held_bytes(&self) -> usize {
        self.held.iter().map(|held| held.payload.len() + size_of::<Held>()).sum()
    }

    fn is_due(&self, side: usize, header: &Header) -> bool {
        // One more is allowed for a FIN, which a capture of payload alone leaves out.
        let acknowledges_unseen = header
            .acknowledged
            .zip(self.next[1 - side])
            .is_some_and(|(ack, next)| after(ack, next.wrapping_add(1)));
        self.next[side].is_some_and(|next| !after(header.sequence, next)) && !acknowledges_unseen
    }

    fn nothing_to_wait_for(&self, held: &Held) -> bool {
        let sequence = held.header.sequence;
        let received = |other: &Held| {
            other.side != held.side
                && other
                    .header
                    .acknowledged
                    .is_some_and(|ack| !self.is_later(held.side, sequence, ack))
        };
        held.header.rst
            || self.next[held.side].is_none_or(|next| !after(sequence, next))
            || self.held.iter().any(received)
    }

    /// The held segment that took effect first.
    fn first_held(&self) -> Option<usize> {
        let lowest = |side| {
            let own = self.held.iter().enumerate().filter(|(_, held)| held.side == side);
            own.reduce(|a, b| {
                if self.is_later(side, a.1.header.sequence, b.1.header.sequence) { b } else { a }
            })
        };
        match (lowest(CLIENT), lowest(PROXY)) {
            (Some((_, client)), Some((index, proxy)))
                if client
                    .header
                    .acknowledged
                    .is_some_and(|ack| self.is_later(PROXY, ack, proxy.header.sequence)) =>
            {
                Some(index)
            }
            (client, proxy) => client.or(proxy).map(|(index, _)| index),
        }
    }

    fn pass_on(
        &mut self,
        side: usize,
        time: Time,
        header: &Header,
        payload: &[u8],
        sink: &mut dyn Sink,
    ) {
        if header.rst {
            if side == CLIENT && !self.flow.finished[CLIENT] {
                self.flow.finish(CLIENT, time, sink);
            }
            return self.flow.note_reset();
        }
        if let Some(ack) = header.acknowledged {
            self.starts_at(1 - side, ack);
            if self.next[1 - side] != Some(ack.wrapping_sub(1)) {
                self.skip_to(1 - side, ack, time, sink);
            }
        }
        self.skip_to(side, header.sequence, time, sink);
        let next = self.next[side].unwrap_or(header.sequence);
        let repeated = next.wrapping_sub(header.sequence) as usize;
        if let Some(new) = payload.get(repeated..).filter(|new| !new.is_empty()) {
            self.flow.take(side, new, time, sink);
            self.next[side] =
                Some(header.sequence.wrapping_add(payload.len().try_into().unwrap_or(0)));
        }
        let end = header.sequence.wrapping_add(header.length);
        self.skip_to(side, end, time, sink);
        if header.fin && self.next[side] == Some(end) {
            self.next[side] = Some(end.wrapping_add(1));
            self.flow.finish(side, time, sink);
        }
    }

    fn skip_to(&mut self, side: usize, sequence: u32, time: Time, sink: &mut dyn Sink) {
        let next = *self.next[side].get_or_insert(sequence);
        if after(sequence, next) {
            self.move_to(side, sequence, time, sink);
        }
    }

    /// Moves a stream forward to the next byte that has this sequence number.
    fn move_to(&mut self, side: usize, sequence: u32, time: Time, sink: &mut dyn Sink) {
        let next = self.next[side].replace(sequence).unwrap_or(sequence);
        self.flow.reached[side] += u64::from(sequence.wrapping_sub(next));
        self.flow.take(side, &[], time, sink);
    }
}

/// Whether `payload` begins as a request to a proxy does, or as an answer does.
fn starts_message(side: usize, payload: &[u8]) -> bool {
    if side == CLIENT {
        Start::of(&first_bytes(payload)) == Start::ProxyRequest
    } else {
        payload.starts_with(b"HTTP/1.")
    }
}
