//! Pairs the requests of an HTTP/1 connection with their answers, until it becomes a tunnel.

use std::collections::VecDeque;
use std::mem;

use super::answers::{AnswerStep, Answers};
use super::request_line::{Method, could_start};
use super::requests::{MAX_HEAD, RequestStep, Requests};
use super::{Answer, Event, Outcome, Request, Unreadable};

/// The most requests that can wait for an answer on one connection.
const MAX_PIPELINED: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Http {
    requests: Requests,
    answers: Answers,
    /// The requests without an answer, oldest first, and whether each was announced.
    waiting: VecDeque<(Method, bool)>,
    /// How many of them may have been answered among bytes that were not captured.
    doubtful: usize,
    heads: u64,
    proxy_requests: u64,
    /// A status that came before the request it answers had ended.
    early_status: Option<u16>,
    /// What the client sent after a `CONNECT`: the tunnel's bytes, unless the proxy refuses.
    after_connect: Option<Vec<u8>>,
    pub finished: bool,
    pub is_tunnel: bool,
}

impl Http {
    pub fn client_sent(&mut self, mut input: &[u8], events: &mut Vec<Event>) {
        while !self.finished {
            if let Some(held) = &mut self.after_connect {
                // One byte over the limit marks that some are missing.
                held.extend(input.iter().take((MAX_HEAD + 1) - held.len()));
                return;
            }
            let Some(step) = self.requests.read(&mut input) else { return };
            self.take(step, events);
        }
    }

    pub fn client_skipped(&mut self, length: u64, events: &mut Vec<Event>) {
        if let Some(step) = self.requests.cut_head() {
            self.take(step, events);
        }
        if self.after_connect.is_none() && self.requests.skip_unseen(length).is_some() {
            self.gap(events);
        }
    }

    fn take(&mut self, step: RequestStep, events: &mut Vec<Event>) {
        match step {
            RequestStep::Head(method, request) => {
                let announced = request.is_some();
                events.extend(request.map(|r| Event::Request(Request { number: self.heads, ..r })));
                self.proxy_requests += u64::from(announced);
                self.await_answer(method, announced, events);
            }
            RequestStep::TooLarge => events.push(Event::Unreadable(Unreadable::HeadTooLarge)),
            RequestStep::Lost if self.heads == 0 => {
                events.push(Event::Unreadable(Unreadable::UnknownProtocol));
                self.finished = true;
            }
            RequestStep::Lost => self.gap(events),
        }
    }

    /// Counts a gap, unless all that the connection has carried is web traffic.
    fn gap(&self, events: &mut Vec<Event>) {
        if self.heads == 0 || self.proxy_requests > 0 {
            events.push(Event::Unreadable(Unreadable::FramingLost));
        }
    }

    fn await_answer(&mut self, method: Method, announced: bool, events: &mut Vec<Event>) {
        // A client that sends more has most likely had those answers, and they must not take this one's.
        self.waiting.drain(..mem::take(&mut self.doubtful).min(self.waiting.len()));
        if self.waiting.len() == MAX_PIPELINED {
            self.waiting.pop_front();
        }
        self.waiting.push_back((method, announced));
        self.heads += 1;
        self.answers.asked_again();
        if method == Method::Connect {
            self.after_connect = Some(Vec::new());
        }
        if let Some(status) = self.early_status.take() {
            self.answered(status, events);
        }
    }

    pub fn proxy_sent(&mut self, mut input: &[u8], events: &mut Vec<Event>) {
        while !self.finished
            && let Some(step) = self.answers.read(&mut input)
        {
            match step {
                AnswerStep::Status(status @ (101 | 200..)) => self.answered(status, events),
                AnswerStep::Status(_) => {}
                AnswerStep::Challenge(offered) => events.push(Event::Challenge(offered)),
            }
        }
    }

    pub fn proxy_skipped(&mut self, length: u64, events: &mut Vec<Event>) {
        if self.answers.skip_unseen(length)
            && let Some((Method::Connect, _)) = self.waiting.pop_front()
        {
            self.resume(events);
        }
        if self.answers.has_lost_framing() {
            self.doubtful = self.waiting.len();
        }
    }

    fn answered(&mut self, status: u16, events: &mut Vec<Event>) {
        let number = self.heads - self.waiting.len() as u64;
        let Some((method, announced)) = self.waiting.pop_front() else {
            if self.heads == 0 || self.requests.is_mid_head() {
                self.early_status = Some(status);
            }
            return;
        };
        self.doubtful = self.doubtful.saturating_sub(1);
        let outcome = match (method, status) {
            (_, 407) => Outcome::AuthRequired,
            (_, 500..600) => Outcome::Failed,
            (Method::Connect, ..200 | 300..) | (_, 403) => Outcome::Denied,
            _ => Outcome::Forwarded,
        };
        if announced {
            events.push(Event::Answer(number, Answer { outcome, status: Some(status) }));
        }
        if self.waiting.is_empty() {
            self.requests.all_answered();
        }
        match (method, status) {
            (Method::Connect, 200..300) => (self.finished, self.is_tunnel) = (true, true),
            (_, 101) => self.finished = true,
            (Method::Connect, _) => self.resume(events),
            (Method::Head, _) => self.answers.has_no_body(),
            (Method::Other, _) => {}
        }
    }

    /// Reads on after a `CONNECT` that did not open a tunnel.
    fn resume(&mut self, events: &mut Vec<Event>) {
        let Some(held) = self.after_connect.take() else { return };
        if !could_start(&held) {
            // The client had begun to use the tunnel in advance.
            self.requests.lose();
            return;
        }
        self.client_sent(&held, events);
        if held.len() > MAX_HEAD && self.requests.skip_unseen(u64::MAX).is_some() {
            self.gap(events);
        }
    }

    pub fn client_finished(&mut self, events: &mut Vec<Event>) {
        if mem::take(&mut self.requests).is_mid_head() {
            events.push(Event::Unreadable(Unreadable::Incomplete));
        }
    }

    pub fn held_bytes(&self) -> usize {
        let after_connect = self.after_connect.as_ref().map_or(0, Vec::len);
        self.requests.held_bytes() + after_connect + 2 * self.waiting.len()
    }
}
