//! Says who sent a misrouted request and what for, and remembers those that may yet be answered.

use std::collections::VecDeque;

use super::placement::{PlacedBy, Placement, relayed_to};
use super::recorder::FindingKey;
use super::waiting::{ANSWER_TIMEOUT, SentRequest};
use crate::bounded::BoundedLru;
use crate::traffic::attribute::{Source, recognise_kubelet_probe};
use crate::traffic::classify::Identity;
use crate::traffic::decode::Answer;
use crate::traffic::knowledge::Knowledge;
use crate::traffic::observation::Time;

/// Beyond this, a misroute is reported at once, with its pod's UID in place of the name.
const MAX_UNNAMED: usize = 1024;
const MAX_UNNAMED_BYTES: usize = 1 << 20;
/// Only so many of the latest misroutes can still get a `late_outcome`.
const MAX_OVERDUE: usize = 4096;

/// A connection, and a request's number on it.
pub(super) type RequestId = (u64, u64);

/// A request for an internal target, whose outcome is known.
pub(super) struct InternalRequest {
    pub asked: SentRequest,
    pub placement: Placement,
    pub answer: Answer,
    /// Whether the client gave up on the certificate in the tunnel that it got.
    pub certificate_rejected: bool,
}

/// The same, with its sender and its target named.
pub(super) struct SeenMisroute {
    pub internal: InternalRequest,
    pub source: Source,
    pub identity: Identity,
}

pub(super) struct MisrouteAssessor {
    /// Requests that wait for news of the pod that sent them.
    unnamed: VecDeque<InternalRequest>,
    unnamed_bytes: usize,
    /// Requests that were recorded without an answer, and when they were sent.
    overdue: BoundedLru<RequestId, (FindingKey, Time)>,
}

impl MisrouteAssessor {
    pub fn new() -> Self {
        let overdue = BoundedLru::new(MAX_OVERDUE, usize::MAX);
        Self { unnamed: VecDeque::new(), unnamed_bytes: 0, overdue }
    }

    /// Whether another request can wait for its sender's name.
    pub fn has_room(&self) -> bool {
        self.unnamed.len() < MAX_UNNAMED && self.unnamed_bytes < MAX_UNNAMED_BYTES
    }

    /// The misroute, unless the request is kept back because `source` may yet be named.
    pub fn assess(
        &mut self,
        mut internal: InternalRequest,
        mut source: Source,
        may_wait: bool,
        known: &Knowledge,
    ) -> Option<SeenMisroute> {
        if may_wait && known.may_yet_name(&source) {
            self.unnamed_bytes += internal.asked.held_bytes();
            self.unnamed.push_back(internal);
            return None;
        }
        let Placement { kind, by } = internal.placement;
        let (request, cluster) = (&mut internal.asked.request, &known.classifier);
        recognise_kubelet_probe(&mut source, request, kind, cluster);
        let identity = match request.relay.take().filter(|_| by == PlacedBy::Relay) {
            Some(relay) => {
                let (target, identity) = relayed_to(&relay, cluster);
                request.target = target;
                identity
            }
            None => cluster.identify(&request.target.host, kind, source.namespace.as_deref()),
        };
        Some(SeenMisroute { internal, source, identity })
    }

    /// The requests that were kept back, to be assessed again.
    pub fn take_unnamed(&mut self) -> VecDeque<InternalRequest> {
        self.unnamed_bytes = 0;
        std::mem::take(&mut self.unnamed)
    }

    pub fn note_unanswered(&mut self, request: RequestId, finding: FindingKey, sent: Time) {
        self.overdue.cache(request, (finding, sent), 0);
    }

    /// Takes any answer, in case its request has been given up on. Returns the finding that lacks it.
    pub fn take_late_answer(
        &mut self,
        request: RequestId,
        answer: Answer,
        now: Time,
    ) -> Option<FindingKey> {
        if answer == Answer::NONE {
            return None;
        }
        let is_late = |sent: Time| now.saturating_sub(sent) >= ANSWER_TIMEOUT;
        if let Some((finding, _)) = self.overdue.remove(&request).filter(|it| is_late(it.1)) {
            return Some(finding);
        }
        // One that still waits for its pod's name has not been printed, and can have its real outcome.
        let mut overdue = self.unnamed.iter_mut().filter(|it| is_late(it.asked.sent));
        let unnamed =
            overdue.find(|it| (it.asked.connection, it.asked.request.number) == request)?;
        if unnamed.placement.holds_after(unnamed.asked.request.protocol, answer) {
            unnamed.answer = answer;
        }
        None
    }
}
