//! Requests that wait for the proxy's answer, in the order they were sent.

use std::collections::VecDeque;
use std::sync::Arc;

use super::placement::Placement;
use super::processes::ProcessInfo;
use crate::decode::Request;
use crate::observation::{ConnectionOrigin, Time};

const MAX_WAITING: usize = 8192;
const MAX_BYTES: usize = 6 << 20;

#[derive(Debug)]
pub(super) struct SentRequest {
    pub request: Request,
    pub connection: u64,
    pub origin: ConnectionOrigin,
    pub process: Option<Arc<ProcessInfo>>,
    pub sent: Time,
}

impl SentRequest {
    /// Roughly the memory that it keeps alive, with its part of its sender's settings.
    pub fn held_bytes(&self) -> usize {
        size_of::<WaitingRequest>()
            + 2 * self.request.target.spelling.len()
            + self.request.user_agent.as_ref().map_or(0, String::len)
            + self.process.as_ref().map_or(0, ProcessInfo::share)
    }
}

#[derive(Debug)]
pub(super) struct WaitingRequest {
    pub asked: SentRequest,
    /// What its target is, or `None` while it is not known to have gone to a proxy.
    pub placement: Option<Placement>,
}

/// Stands for a request in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

#[derive(Debug, Default)]
pub(super) struct Waiting {
    /// Boxed, since one slow answer keeps the places of all quicker ones behind it. Each has
    /// the bytes that it was counted with.
    queue: VecDeque<Option<Box<(WaitingRequest, usize)>>>,
    first: u64,
    present: usize,
    bytes: usize,
}

impl Waiting {
    pub fn push(&mut self, request: WaitingRequest) -> Ticket {
        let bytes = request.asked.held_bytes();
        self.queue.push_back(Some(Box::new((request, bytes))));
        self.bytes += bytes;
        self.present += 1;
        Ticket(self.first + self.queue.len() as u64 - 1)
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<WaitingRequest> {
        let place = usize::try_from(ticket.0.checked_sub(self.first)?).ok()?;
        let (request, bytes) = *self.queue.get_mut(place)?.take()?;
        self.bytes -= bytes;
        self.present -= 1;
        while self.queue.pop_front_if(|place| place.is_none()).is_some() {
            self.first += 1;
        }
        Some(request)
    }

    /// Whether `ticket` is older than every request that still waits.
    pub fn has_passed(&self, ticket: Ticket) -> bool {
        ticket.0 < self.first
    }

    /// When the oldest request was sent.
    pub fn oldest(&self) -> Option<Time> {
        self.queue.front()?.as_ref().map(|place| place.0.asked.sent)
    }

    pub fn take_oldest(&mut self) -> Option<WaitingRequest> {
        self.take(Ticket(self.first))
    }

    pub fn is_overfull(&self) -> bool {
        self.present > MAX_WAITING || self.bytes > MAX_BYTES || self.queue.len() > 64 * MAX_WAITING
    }
}
