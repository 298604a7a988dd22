//! Requests that wait for the proxy's answer, in the order they were sent.

use std::sync::Arc;
use std::time::Duration;

use super::placement::Placement;
use crate::bounded::BoundedLru;
use crate::traffic::decode::{Answer, Request};
use crate::traffic::faults::Tunnel;
use crate::traffic::observation::{ConnectionOrigin, Time};
use crate::traffic::processes::ProcessInfo;

/// Live, a request without an answer after this long is recorded as `no_answer`.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Beyond this, the oldest request is reported as `no_answer`.
const MAX_WAITING: usize = 2048;
const MAX_BYTES: usize = 1 << 20;
/// A request is given up on once this many have had to wait after it.
const MAX_OVERTAKEN: u64 = 256 * MAX_WAITING as u64;

#[derive(Debug)]
pub(super) struct SentRequest {
    pub request: Request,
    pub connection: u64,
    pub origin: ConnectionOrigin,
    pub process: Option<Arc<ProcessInfo>>,
    pub sent: Time,
}

impl SentRequest {
    /// Whether its process's description was dropped or forgotten.
    pub fn lacks_process(&self) -> bool {
        self.process.is_none() && self.origin.caller.is_some()
    }

    /// Roughly the memory that it keeps alive, with its part of its sender's settings.
    pub fn held_bytes(&self) -> usize {
        size_of::<WaitingRequest>()
            + self.text_bytes()
            + self.process.as_ref().map_or(0, ProcessInfo::share)
    }

    /// The tunnel that was `opened` for it with this `answer`.
    pub fn tunnel(&self, answer: Answer, opened: Time) -> Tunnel<'_> {
        let (request, origin, process) = (&self.request, &self.origin, self.process.as_deref());
        Tunnel { request, answer, origin, process, opened }
    }

    pub fn text_bytes(&self) -> usize {
        let Request { target, user_agent, .. } = &self.request;
        2 * target.spelling.len() + user_agent.as_ref().map_or(0, String::len)
    }
}

#[derive(Debug)]
pub(super) struct WaitingRequest {
    pub asked: SentRequest,
    /// What its target is, or `None` while it is not known to have gone to a proxy.
    pub placement: Option<Placement>,
    /// What it has had. A misroute that opens a tunnel waits on, for the end of its handshake.
    pub answer: Answer,
}

/// Stands for a request in the queue.
pub(super) type Ticket = u64;

#[derive(Debug)]
pub(super) struct Waiting {
    /// Boxed, since the table keeps the places that a burst has made.
    queue: BoundedLru<Ticket, Box<WaitingRequest>>,
    latest: Ticket,
}

impl Waiting {
    pub fn new() -> Self {
        Self { queue: BoundedLru::new(MAX_WAITING, MAX_BYTES), latest: 0 }
    }

    pub fn push(&mut self, request: WaitingRequest) -> Ticket {
        let bytes = request.asked.held_bytes();
        self.latest += 1;
        self.queue.insert(self.latest, Box::new(request), bytes);
        self.latest
    }

    pub fn has(&self, ticket: Ticket) -> bool {
        self.queue.contains(&ticket)
    }

    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut WaitingRequest> {
        self.queue.peek_mut(&ticket).map(|request| &mut **request)
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<WaitingRequest> {
        self.queue.remove(&ticket).map(|request| *request)
    }

    /// When the oldest request was sent.
    pub fn oldest(&self) -> Option<Time> {
        self.queue.values().next().map(|it| it.asked.sent)
    }

    pub fn take_oldest_if(
        &mut self,
        is_due: impl Fn(&WaitingRequest) -> bool,
    ) -> Option<WaitingRequest> {
        self.queue.pop_oldest_if(|it| is_due(it)).map(|(_, request)| *request)
    }

    /// Takes the oldest request, if a limit is exceeded.
    pub fn take_excess(&mut self) -> Option<WaitingRequest> {
        let (&oldest, _) = self.queue.entries().next()?;
        if self.latest - oldest >= MAX_OVERTAKEN {
            return self.take(oldest);
        }
        self.queue.pop_excess().map(|(_, request)| *request)
    }
}
