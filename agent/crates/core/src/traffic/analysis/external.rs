//! Follows a request for an external target to its answer, and to the end of its tunnel's handshake.

use std::time::Duration;

use proxywatch_dialects::Protocol;

use super::judge::Judge;
use super::recorder::Recorder;
use super::waiting::SentRequest;
use crate::traffic::decode::{Answer, TunnelEnd};
use crate::traffic::faults::LEAST_PATIENCE;
use crate::traffic::observation::Time;

/// A proxy that has not opened a tunnel after this long hangs. A plain request may be a long poll.
pub(super) const TUNNEL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ExternalState {
    Awaited,
    /// The lack of an answer has been judged. One may come all the same.
    GivenUp,
    Answered(Answer, Time),
}

#[derive(Debug)]
pub(super) struct ExternalRequest {
    pub asked: SentRequest,
    state: ExternalState,
}

impl ExternalRequest {
    pub fn new(asked: SentRequest) -> Self {
        Self { asked, state: ExternalState::Awaited }
    }

    pub fn answered<R: Recorder>(&mut self, answer: Answer, judge: &mut Judge<R>, now: Time) {
        judge.settle_external(&self.asked, answer, now);
        self.state = ExternalState::Answered(answer, now);
    }

    pub fn tunnel_ended<R: Recorder>(self, end: TunnelEnd, judge: &mut Judge<R>, now: Time) {
        if let ExternalState::Answered(answer, opened) = self.state {
            judge.settle_external_tunnel(&self.asked.tunnel(answer, opened), end, now);
        }
    }

    /// A client that leaves at once has changed its mind, which says nothing of the proxy.
    pub fn client_left<R: Recorder>(&mut self, judge: &mut Judge<R>, now: Time) {
        if self.state == ExternalState::Awaited && self.age(now) < LEAST_PATIENCE {
            self.state = ExternalState::GivenUp;
        }
        self.give_up(judge, now);
    }

    pub fn give_up_if_overdue<R: Recorder>(&mut self, judge: &mut Judge<R>, now: Time) {
        if self.asked.request.protocol != Protocol::Http && self.age(now) >= TUNNEL_TIMEOUT {
            self.give_up(judge, now);
        }
    }

    pub fn give_up<R: Recorder>(&mut self, judge: &mut Judge<R>, now: Time) {
        if self.state == ExternalState::Awaited {
            judge.settle_external(&self.asked, Answer::NONE, now);
            self.state = ExternalState::GivenUp;
        }
    }

    fn age(&self, now: Time) -> Duration {
        now.saturating_sub(self.asked.sent)
    }
}
