//! One connection to a proxy: turns its ordered segments into observations.

use std::time::Duration;

use proxywatch_core::traffic::decode::Outcome;
use proxywatch_core::traffic::observation::{
    Activity, ConnectionOrigin, Failure, Interest, Observation, Sink, Time,
};

use crate::capture::start::{HTTP2_PREFACE, Start};

pub(super) const CLIENT: usize = 0;
pub(super) const PROXY: usize = 1;
/// A SYN is repeated after a second. One that comes much sooner is a copy from another interface.
pub(super) const FIRST_REPEAT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Its start has not been seen.
    Adopted,
    /// Nothing is passed on until the client starts a request to a proxy.
    Muted,
    Open,
    /// The sink has no use for more.
    Ignored,
}

#[derive(Debug)]
pub(super) struct Flow {
    id: u64,
    origin: ConnectionOrigin,
    phase: Phase,
    /// The offsets that the sink takes for zero.
    base: [u64; 2],
    /// How far each stream has come.
    pub reached: [u64; 2],
    pub finished: [bool; 2],
    /// Whether the client's next bytes may start a request: it has had an answer, and not `100 Continue`.
    may_start: bool,
    reset: bool,
}

impl Flow {
    pub fn new(id: u64, origin: ConnectionOrigin) -> Self {
        Self {
            id,
            origin,
            phase: Phase::Adopted,
            base: [0; 2],
            reached: [0; 2],
            finished: [false; 2],
            may_start: false,
            reset: false,
        }
    }

    /// Notes that the connection is seen from its start.
    pub fn opened(&mut self) {
        if self.phase == Phase::Adopted {
            self.phase = Phase::Open;
        }
    }

    /// Takes the next bytes of a stream. With none, the stream has moved on unseen.
    pub fn take(&mut self, side: usize, bytes: &[u8], time: Time, sink: &mut dyn Sink) {
        if !bytes.is_empty() {
            self.look_for_start(side, bytes, time, sink);
            self.may_start = side != CLIENT && !bytes.starts_with(b"HTTP/1.1 1");
        }
        if self.phase == Phase::Open {
            let activity = if side == CLIENT { Activity::ClientSent } else { Activity::ProxySent };
            self.tell(activity(self.reached[side] - self.base[side], bytes), time, false, sink);
        }
        self.reached[side] += bytes.len() as u64;
    }

    pub fn finish(&mut self, side: usize, time: Time, sink: &mut dyn Sink) {
        self.finished[side] = true;
        if side == CLIENT && self.phase == Phase::Open {
            let sent = self.reached[side] - self.base[side];
            self.tell(Activity::ClientFinished(sent), time, false, sink);
        }
    }

    pub fn note_reset(&mut self) {
        self.reset = true;
    }

    fn look_for_start(&mut self, side: usize, bytes: &[u8], time: Time, sink: &mut dyn Sink) {
        let adopted = self.phase == Phase::Adopted;
        let looks = || Start::of(&first_bytes(bytes));
        if self.phase == Phase::Open
            && side == CLIENT
            && self.reached == [0; 2]
            && looks() == Start::WebRequest
        {
            self.phase = Phase::Muted;
            if bytes.starts_with(&HTTP2_PREFACE) {
                self.tell(Activity::Http2, time, true, sink);
            }
        }
        if !(adopted || self.phase == Phase::Muted && side == CLIENT && self.may_start) {
            return;
        }
        let start = match bytes {
            _ if side != CLIENT => Start::Other,
            // A capture may have been filtered down to payload, so a whole greeting counts too.
            [5, count, methods @ ..] if adopted && methods.len() == usize::from(*count) => {
                Start::ProxyRequest
            }
            [4, 1, _, _, _, _, _, _, .., 0] if adopted => Start::ProxyRequest,
            _ => looks(),
        };
        if start == Start::Other && adopted {
            self.tell(Activity::Preexisting, time, true, sink);
        }
        self.phase = if start == Start::ProxyRequest { Phase::Open } else { Phase::Muted };
        self.base = self.reached;
    }

    fn tell(&mut self, activity: Activity<'_>, time: Time, last: bool, sink: &mut dyn Sink) {
        let seen = Observation { connection: self.id, time, origin: self.origin, activity, last };
        if sink.observe(&seen) == Interest::None {
            self.phase = Phase::Ignored;
        }
    }

    /// Whether it is a tunnel, or otherwise of no more use.
    pub fn is_ignored(&self) -> bool {
        self.phase == Phase::Ignored
    }

    /// Whether it has ended. A proxy may hang up before the request has left; that still counts.
    pub fn is_closed(&self) -> bool {
        self.reset || self.finished[1] && (self.finished[0] || self.reached[0] > 0)
    }

    /// Tells the sink that nothing more will come. `waited` is for a connection that never came
    /// about: the time from its first SYN to its last.
    pub fn end(mut self, waited: Option<Duration>, time: Time, sink: &mut dyn Sink) {
        // Packets do not show who gave up. A SYN that was not repeated may have lost a race.
        let outcome = match (self.reset, waited) {
            (true, _) => Outcome::Refused,
            (false, Some(waited)) if waited >= FIRST_REPEAT => Outcome::TimedOut,
            _ => Outcome::Abandoned,
        };
        let failed = |waited| Activity::Failed(Failure { outcome, waited });
        let activity = waited.map_or(Activity::Closed(0), failed);
        self.tell(activity, time, true, sink);
    }
}

/// The start of `payload`, padded with zeros.
pub(super) fn first_bytes(payload: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| payload.get(at).copied().unwrap_or(0))
}
