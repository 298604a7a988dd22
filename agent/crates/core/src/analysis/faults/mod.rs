//! Finds the faults that are no misroutes: traffic that skipped the proxy, and a proxy that cannot
//! be used.
//!
//! A failure is first only a [`Trouble`]. It waits for two seconds, in which a success may show that
//! it was harmless, and is then judged by all that is known of the node.

mod bypass;
mod names;
mod node;
mod proxy_failure;
mod report;
mod troubles;

use std::sync::Arc;
use std::time::Duration;

use names::Names;
use node::NodeAccess;
use proxywatch_dialects::{Protocol, Target};
use serde::Serialize;
use troubles::{Symptom, Trouble, Troubles};

use super::assessor::{NAMING_TIMEOUT, RequestAssessor};
use super::processes::ProcessInfo;
use super::waiting::SentRequest;
use super::{Recorder, Table};
use crate::decode::{Answer, DnsAnswer, Outcome, Request};
use crate::observation::{ConnectionOrigin, DirectActivity, Failure, Time};

/// A client that gives up sooner has most likely won a race between two addresses. A timeout of one
/// second runs from before the lookup, so the connection gets a little less.
const LEAST_PATIENCE: Duration = Duration::from_millis(900);

/// How far bypasses can be found on this node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BypassWatch {
    /// Whether they can.
    pub state: BypassState,
    /// How many direct connections and lookups have failed that the node's state excused.
    pub not_counted: u64,
}

/// Whether a direct connection that fails is taken for a bypass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BypassState {
    /// It is not even seen.
    #[default]
    Off,
    /// Only if its own process names a proxy.
    NoProxyKnown,
    /// It is not, since others succeed.
    DirectAccessWorks,
    /// It is.
    Watching,
}

/// What is kept of a request for an external target.
#[derive(Debug)]
pub(super) struct ExternalRequest {
    pub number: u64,
    pub protocol: Protocol,
    pub target: Target,
}

impl From<Request> for ExternalRequest {
    fn from(Request { number, protocol, target, .. }: Request) -> Self {
        Self { number, protocol, target }
    }
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    pub finds_bypasses: bool,
    troubles: Troubles,
    names: Names,
    node: NodeAccess,
    not_counted: u64,
    /// The list for a process that has none, once it has been needed.
    cluster_list: Option<Arc<str>>,
}

impl Faults {
    pub fn next_deadline(&self) -> Option<Time> {
        self.troubles.next_deadline()
    }

    pub fn forget_cluster_list(&mut self) {
        self.cluster_list = None;
    }

    /// Takes a TLS handshake with a proxy, which shows that its sender has got through to one.
    pub fn note_handshake(&mut self, origin: &ConnectionOrigin, time: Time) {
        self.troubles.note_reached(origin, time, None, &self.names);
    }

    /// Takes a request that has reached a proxy, which may clear its sender of a trouble.
    pub fn note_request(&mut self, asked: &SentRequest) {
        let wanted = Some(&asked.request.target.host);
        self.troubles.note_reached(&asked.origin, asked.sent, wanted, &self.names);
    }
}

impl<R: Recorder> RequestAssessor<R> {
    pub fn take_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
    ) {
        match activity {
            DirectActivity::Failed(Failure { outcome: Outcome::Abandoned, waited })
                if waited < LEAST_PATIENCE => {}
            DirectActivity::Failed(Failure { outcome, waited }) => {
                let started = time.saturating_sub(waited);
                self.hold(Trouble {
                    started,
                    ..Trouble::new(Symptom::NoConnection(outcome), origin, time)
                });
            }
            DirectActivity::Reached => {
                if !self.faults.node.note_success(origin, time) {
                    self.weigh_successes();
                }
            }
            DirectActivity::Answered(message) => {
                if let Some(answer) = DnsAnswer::parse(message) {
                    self.take_dns_answer(answer, origin, time);
                }
            }
        }
    }

    fn take_dns_answer(&mut self, answer: DnsAnswer, origin: &ConnectionOrigin, time: Time) {
        if answer.addresses.is_empty() {
            let domain = self.classifier.domain();
            if self.faults.troubles.is_new_miss(&answer.name, origin, domain) {
                self.hold(Trouble::new(Symptom::NoAddress(answer.name), origin, time));
            }
            return;
        }
        self.faults.troubles.note_resolved(&answer.name, origin, self.classifier.domain());
        self.weigh_resolution(&answer, origin, time);
        self.faults.names.learn(origin.cgroup, answer);
    }

    pub fn take_external_answer(
        &mut self,
        request: ExternalRequest,
        answer: Answer,
        origin: &ConnectionOrigin,
        process: Option<&Arc<ProcessInfo>>,
        time: Time,
    ) {
        if answer.outcome != Outcome::AuthRequired {
            self.faults.troubles.note_admitted(origin, &request.target);
        }
        match answer.outcome {
            Outcome::Forwarded => {
                self.faults.node.note_forwarded(origin.proxy, request.protocol, process, time);
            }
            Outcome::Denied | Outcome::AuthRequired => {
                let symptom = Symptom::TurnedAway { request, answer, is_retried: false };
                self.hold(Trouble::new(symptom, origin, time));
            }
            _ => {}
        }
    }

    pub fn take_plain_answer(&mut self, origin: &ConnectionOrigin, time: Time) {
        self.hold(Trouble::new(Symptom::PlainAnswerToTls, origin, time));
    }

    fn hold(&mut self, trouble: Trouble) {
        if !self.faults.troubles.hold(trouble) {
            self.recorder.count_folded(Table::Faults);
        }
    }

    /// Judges the troubles whose time is up.
    pub fn judge_troubles(&mut self, now: Time) {
        while let Some(trouble) = self.faults.troubles.take_due(now) {
            self.weigh_successes();
            let process = self.processes.get(&trouble.origin);
            let source = self.sender(&trouble.origin, process.as_deref());
            let may_wait = now.saturating_sub(trouble.first) < NAMING_TIMEOUT
                && self.classifier.snapshot().pods_are_followed;
            if may_wait && source.lacks_names() {
                self.faults.troubles.postpone(trouble, now);
            } else {
                self.judge(&trouble, process.as_deref(), source);
            }
        }
    }

    pub fn publish_bypass_watch(&mut self, now: Time) {
        self.weigh_successes();
        let state = if !self.faults.finds_bypasses {
            BypassState::Off
        } else if self.faults.node.has_direct_access(now) {
            BypassState::DirectAccessWorks
        } else if self.proxies.knows_any() {
            BypassState::Watching
        } else {
            BypassState::NoProxyKnown
        };
        self.recorder
            .describe_bypass_watch(BypassWatch { state, not_counted: self.faults.not_counted });
    }
}
