//! Decides which requests and blind spots count, by whether their server is known to be a proxy.

use std::hash::BuildHasher;

use super::assessor::RequestAssessor;
use super::faults::ExternalRequest;
use super::placement::Placement;
use super::processes::ProcessInfo;
use super::waiting::{SentRequest, WaitingRequest};
use super::{Recorder, Table, Verdict};
use crate::decode::{Answer, Unreadable};
use crate::observation::{ConnectionOrigin, Time};
use crate::proxies::{Standing, Suspect};

/// What makes a server a proxy when neither the operator nor the cluster names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// Its client's own settings.
    #[default]
    Settings,
    /// The exchange alone. This is for a capture file, which has no settings and alerts nobody.
    Bytes,
}

/// What becomes of a request until it has its answer.
pub(super) enum Admitted {
    /// It may be a misroute, and is reported even if no answer comes.
    Waiting(WaitingRequest),
    /// It has been counted, and matters again only if the proxy turns it away.
    External(ExternalRequest),
}

/// A connection, or a part of one, that could not be read.
pub(super) struct Gap<'a> {
    pub reason: Unreadable,
    pub origin: &'a ConnectionOrigin,
    pub time: Time,
    /// Whether the connection has had a request.
    pub follows_request: bool,
}

impl<R: Recorder> RequestAssessor<R> {
    /// Takes a request that has just been sent.
    pub fn admit(&mut self, mut asked: SentRequest) -> Admitted {
        asked.process = asked.process.or_else(|| self.processes.get(&asked.origin));
        if !self.count_if_known(&asked, None) {
            return Admitted::Waiting(WaitingRequest { asked, placement: None });
        }
        self.faults.note_request(&asked);
        match self.classify(&asked) {
            None => Admitted::External(asked.request.into()),
            placement => Admitted::Waiting(WaitingRequest { asked, placement }),
        }
    }

    /// Takes a request that has had its answer, or has waited in vain.
    pub fn settle(&mut self, waiting: WaitingRequest, answer: Answer) {
        let WaitingRequest { mut asked, placement } = waiting;
        // Another thread of the process may have been the one to describe it, a moment later.
        asked.process = asked.process.or_else(|| self.processes.get(&asked.origin));
        match placement.or_else(|| self.admit_late(&asked, answer)) {
            Some(placement) if placement.holds_after(asked.request.protocol, answer) => {
                self.assess(asked, placement, answer);
            }
            Some(_) => self.recorder.count(Verdict::External),
            None => {}
        }
    }

    fn admit_late(&mut self, asked: &SentRequest, answer: Answer) -> Option<Placement> {
        if self.count_if_known(asked, Some(answer)) {
            let placement = self.classify(asked);
            if placement.is_none() {
                let (request, process) = (asked.request.clone().into(), asked.process.as_ref());
                self.take_external_answer(request, answer, &asked.origin, process, asked.sent);
            }
            return placement;
        }
        if self.suspect(&asked.origin).acts_as_proxy(&asked.request, answer) {
            let owner = owner(&asked.origin, asked.process.as_deref());
            if !self.proxies.count_unconfirmed(asked.origin.proxy, owner, asked.sent) {
                self.recorder.count_folded(Table::Proxies);
            }
            self.publish_proxies();
        }
        None
    }

    /// Counts `asked` for its server if that is a proxy, or is now shown to be one.
    fn count_if_known(&mut self, asked: &SentRequest, answer: Option<Answer>) -> bool {
        let SentRequest { request, origin, process, sent, .. } = asked;
        let (suspect, answer) = (self.suspect(origin), answer.unwrap_or(Answer::NONE));
        let settings = process.as_ref().and_then(|it| it.environment());
        let is_vouched_for = || settings.is_some_and(|it| suspect.is_confirmed_by(request, it));
        let standing = self.proxies.standing(origin.proxy);
        let is_for_proxy = match (standing, self.trust) {
            (Standing::Configured { .. }, _) => true,
            // One client's word must not turn another's database traffic into requests.
            (Standing::Found { .. }, _) => {
                suspect.is_asked_as_proxy(request, answer) || is_vouched_for()
            }
            (Standing::Unknown, Trust::Bytes) => suspect.is_plainly_a_proxy(request, answer),
            (Standing::Unknown, Trust::Settings) => is_vouched_for(),
        };
        if is_for_proxy && standing == Standing::Unknown {
            self.confirm(origin, process.as_deref(), *sent);
        }
        if is_for_proxy {
            self.proxies.count(origin.proxy, *sent);
        }
        is_for_proxy
    }

    fn classify(&mut self, asked: &SentRequest) -> Option<Placement> {
        let placement = Placement::of(asked, &self.classifier);
        if placement.is_none() {
            if asked.process.is_none() && asked.origin.caller.is_some() {
                // Its own list might have called the target internal.
                self.recorder.count_folded(Table::Processes);
            }
            self.recorder.count(Verdict::External);
        }
        placement
    }

    /// Reports a blind spot, unless it may be ordinary traffic to a server that a pod has merely
    /// called its proxy.
    pub fn admit_gap(&mut self, gap: &Gap<'_>) {
        let (process, suspect) = (self.processes.get(gap.origin), self.suspect(gap.origin));
        let settings = process.as_ref().and_then(|it| it.environment());
        let standing = self.proxies.standing(gap.origin.proxy);
        let counts = match (standing, settings) {
            (Standing::Configured { .. }, _) => true,
            (Standing::Found { .. }, Some(settings)) => {
                gap.follows_request || suspect.is_named_in(settings)
            }
            (Standing::Found { named, is_used }, None) => {
                let pods = &self.classifier.snapshot().pods;
                let pod = gap.origin.client.and_then(|address| pods.by_address(address));
                is_used || pod.zip(named).is_some_and(|(pod, it)| pod.proxies.contains(it))
            }
            (Standing::Unknown, Some(settings)) if gap.reason == Unreadable::Tls => {
                suspect.is_confirmed_by_tls(settings)
            }
            (Standing::Unknown, _) => false,
        };
        if counts {
            if standing == Standing::Unknown {
                self.confirm(gap.origin, process.as_deref(), gap.time);
            }
            if gap.reason == Unreadable::Tls {
                self.faults.note_handshake(gap.origin, gap.time);
            }
            self.report_gap(gap, process.as_deref());
        }
    }

    /// A proxy that finds no room is confirmed anew by each request, so none is missed.
    fn confirm(&mut self, origin: &ConnectionOrigin, process: Option<&ProcessInfo>, now: Time) {
        if !self.proxies.confirm(origin.proxy, owner(origin, process), now) {
            self.recorder.count_folded(Table::Proxies);
        }
        self.publish_proxies();
    }

    pub fn publish_proxies(&mut self) {
        if let Some(proxies) = self.proxies.take_news() {
            self.recorder.list_proxies(proxies);
        }
    }

    pub fn suspect(&self, origin: &ConnectionOrigin) -> Suspect<'_> {
        Suspect { server: origin.proxy, cluster: &self.classifier }
    }
}

/// Whose share of the table a found proxy takes. A pod's containers can restart without end.
fn owner(origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> u64 {
    match process.and_then(|it| it.lineage.owner.pod_uid.as_ref()) {
        Some(pod) => foldhash::quality::FixedState::default().hash_one(pod),
        None => super::assessor::tenant(origin),
    }
}
