//! Holds failures until they can be judged, and says which of them are faults.

use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};

use foldhash::quality::FixedState;
use proxywatch_dialects::{
    AuthSchemes, Diagnosis, Environment, Fault, NamedProxy, Protocol, ProxyFailure, RejectionSign,
    Target, fatal_url,
};

use super::bypass::{DirectClient, looks_up_for_others};
use super::certificates::Certificates;
use super::failed_sites::FailedSites;
use super::names::ResolvedNames;
use super::node::{MAX_SUCCESSES, NodeAccess};
use super::node_proxy::{NodeProxy, is_behind_proxy};
use super::proxy_failure::ProxyHearing;
use super::troubles::{LEAST_PATIENCE, Symptom, Trouble, Troubles};
use super::watch::{BypassState, BypassWatch, FaultWatch};
use crate::traffic::attribute::Source;
use crate::traffic::classify::is_public;
use crate::traffic::decode::{Answer, DnsAnswer, Outcome, Request, TunnelEnd};
use crate::traffic::knowledge::{Knowledge, NAMING_TIMEOUT};
use crate::traffic::observation::{ConnectionOrigin, DirectActivity, Failure, Time};
use crate::traffic::processes::ProcessInfo;

/// A request that a proxy has answered by opening a tunnel.
#[derive(Clone, Copy)]
pub(crate) struct Tunnel<'a> {
    pub request: &'a Request,
    pub answer: Answer,
    pub origin: &'a ConnectionOrigin,
    pub process: Option<&'a ProcessInfo>,
    pub opened: Time,
}

/// A trouble that has been judged a fault.
pub(crate) struct SeenFault {
    pub trouble: Trouble,
    /// A client that cannot reach its proxy never says what it wanted.
    pub target: Option<Target>,
    pub facts: FaultFacts,
}

/// Which fault it is, and what the node knows that bears on its remedy.
pub(crate) enum FaultFacts {
    Bypass {
        /// The proxy for a client that has none.
        node_proxy: Option<NamedProxy>,
        /// Whether a proxy has forwarded a request to this host within the hour.
        proxy_reaches_host: bool,
        /// Whether one has forwarded any for this process.
        uses_proxy: bool,
    },
    ProxyFailure {
        failure: ProxyFailure,
        proxy: NamedProxy,
        working_proxy: Option<NamedProxy>,
    },
    CertificateRejected {
        sign: RejectionSign,
        /// Whether the same happens for several unrelated hosts.
        is_widespread: bool,
    },
    /// The sender has no valid URL for its proxy.
    InvalidUrl(Diagnosis),
}

impl SeenFault {
    /// Which fault it is, and what the client connected to: the proxy, or the target's address.
    pub fn route(&self) -> (Fault, Option<SocketAddr>, Option<IpAddr>) {
        let is_lookup = matches!(self.trouble.symptom, Symptom::NoAddress(_));
        let server = (!is_lookup).then_some(self.trouble.origin.server);
        match self.facts {
            FaultFacts::Bypass { .. } => (Fault::Bypass, None, server.map(|server| server.ip())),
            FaultFacts::ProxyFailure { .. } | FaultFacts::CertificateRejected { .. } => {
                (Fault::ProxyFailure, server, None)
            }
            FaultFacts::InvalidUrl(_) => (Fault::ProxyFailure, None, None),
        }
    }
}

/// Each `take_` method that may have a trouble to hold returns false if there was no room for it.
#[derive(Debug, Default)]
pub(crate) struct FaultDetector {
    pub finds_bypasses: bool,
    troubles: Troubles,
    names: ResolvedNames,
    node: NodeAccess,
    node_proxy: NodeProxy,
    unserved_sites: FailedSites,
    certificates: Certificates,
    distrusted_sites: FailedSites,
    /// Direct connections that succeeded, and whose processes may not have been described yet.
    unweighed: Vec<(ConnectionOrigin, Time)>,
    not_counted: u64,
    unserved: u64,
}

impl FaultDetector {
    pub fn next_deadline(&self) -> Option<Time> {
        self.troubles.next_deadline()
    }

    /// Notes a TLS handshake with a proxy, or a request for `wanted`. Its sender has got through,
    /// which may clear it of a trouble.
    pub fn note_reached(&mut self, origin: &ConnectionOrigin, time: Time, wanted: Option<&Target>) {
        self.troubles.note_reached(origin, time, wanted, &self.names);
    }

    pub fn take_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
        known: &Knowledge,
    ) -> bool {
        match activity {
            DirectActivity::Failed(Failure { outcome: Outcome::Abandoned, waited })
                if waited < LEAST_PATIENCE => {}
            DirectActivity::Failed(Failure { outcome, waited }) => {
                let trouble = Trouble::new(Symptom::NoConnection(outcome), origin, time);
                let started = time.saturating_sub(waited);
                return self.troubles.hold(Trouble { started, ..trouble });
            }
            DirectActivity::Reached => {
                self.unweighed.push((*origin, time));
                if self.unweighed.len() >= MAX_SUCCESSES {
                    self.weigh_successes(known);
                }
            }
            DirectActivity::Answered(message) => {
                let answer = DnsAnswer::parse(message);
                return answer.is_none_or(|it| self.take_lookup(it, origin, time, known));
            }
            DirectActivity::AskedAgain(question) => {
                let answer = DnsAnswer::in_place_of(question);
                return answer.is_none_or(|it| self.take_lookup(it, origin, time, known));
            }
            DirectActivity::Described => {
                let process = known.processes.get(origin);
                if process.as_ref().and_then(|it| fatal_url(it.environment()?)).is_some() {
                    return self.troubles.hold(Trouble::new(Symptom::InvalidUrl, origin, time));
                }
            }
        }
        true
    }

    fn take_lookup(
        &mut self,
        answer: DnsAnswer,
        origin: &ConnectionOrigin,
        time: Time,
        known: &Knowledge,
    ) -> bool {
        let domain = known.classifier.domain();
        if answer.addresses.is_empty() {
            let is_new = !looks_up_for_others(origin)
                && !self.names.has_just_resolved(origin, &answer.name, time)
                && self.troubles.is_new_miss(&answer.name, origin, domain);
            let miss = Trouble::new(Symptom::NoAddress(answer.name), origin, time);
            return !is_new || self.troubles.hold(miss);
        }
        self.troubles.note_resolved(&answer.name, origin, domain);
        let is_fresh = |since: Time| time.saturating_sub(since).as_secs() < 1;
        if !self.node.last_resolved(&answer.name).is_some_and(is_fresh)
            && answer.addresses.iter().copied().all(is_public)
        {
            let client = DirectClient::of(origin, known);
            if client.shows_external_names(&answer) {
                self.node.note_resolved(client.tenant(), &answer.name, time);
            }
        }
        self.names.learn(origin, answer, time);
        true
    }

    /// Notes that a proxy has forwarded `request`, which was for an external target.
    pub fn note_forwarded(
        &mut self,
        request: &Request,
        origin: &ConnectionOrigin,
        process: Option<&ProcessInfo>,
        time: Time,
        known: &Knowledge,
    ) {
        self.troubles.note_admitted(origin, &request.target);
        self.node.note_forwarded(origin, &request.target.host, time);
        self.node_proxy.note_forwarded((origin.server, request.protocol), process, time, known);
    }

    /// Takes an external `request` that was `sent` then, and by `time` has not been forwarded.
    pub fn take_refusal(
        &mut self,
        request: Request,
        answer: Answer,
        origin: &ConnectionOrigin,
        (sent, time): (Time, Time),
    ) -> bool {
        if matches!(answer.outcome, Outcome::Denied | Outcome::Failed) {
            self.troubles.note_admitted(origin, &request.target);
        }
        // In plain HTTP, this is the site's own answer, which the proxy has passed on.
        if (request.protocol, answer.status) == (Protocol::Http, Some(500)) {
            return true;
        }
        if answer.is_unserved() {
            self.unserved_sites.note(origin, &request.target.host, sent);
        }
        let offered = AuthSchemes::default();
        let symptom = Symptom::TurnedAway { request, answer, offered, is_retried: false };
        self.troubles.hold(Trouble::new(symptom, origin, time))
    }

    /// Notes the `end` of the `tunnel`. Returns the trouble that this shows, if any.
    pub fn note_tunnel(
        &mut self,
        tunnel: &Tunnel<'_>,
        end: TunnelEnd,
        time: Time,
        known: &Knowledge,
    ) -> Option<Trouble> {
        if end == TunnelEnd::Unclear {
            return None;
        }
        let Tunnel { request, answer, origin, process, opened } = *tunnel;
        // A program that fails may end, and take its container with it.
        let workload = known.workload(origin, process);
        let program = (workload, origin.caller.map(|it| it.name), request.shape);
        let pair = FixedState::default().hash_one((program, &request.target.host));
        let count = self.certificates.note(workload, pair, end, time.saturating_sub(opened), time);
        let symptom = (count > 0).then(|| Symptom::CertificateRejected {
            request: request.clone(),
            answer,
            pair,
        })?;
        Some(Trouble { count: count.into(), ..Trouble::new(symptom, origin, time) })
    }

    /// Takes what [`Self::note_tunnel`] has returned for an external target.
    pub fn take_rejection(&mut self, trouble: Trouble) -> bool {
        if let Some(request) = trouble.symptom.request() {
            self.distrusted_sites.note(&trouble.origin, &request.target.host, trouble.last);
        }
        self.troubles.hold(trouble)
    }

    /// Notes the schemes that the proxy has just `offered` with its request for credentials.
    pub fn note_challenge(&mut self, origin: &ConnectionOrigin, offered: AuthSchemes) {
        self.troubles.note_challenge(origin, offered);
    }

    pub fn take_plain_answer(&mut self, origin: &ConnectionOrigin, time: Time) -> bool {
        self.troubles.hold(Trouble::new(Symptom::PlainAnswerToTls, origin, time))
    }

    /// The next trouble whose time is up, for [`Self::judge`].
    pub fn next_due(&mut self, now: Time, known: &Knowledge) -> Option<Trouble> {
        self.troubles.take_due(now).inspect(|_| self.weigh_successes(known))
    }

    /// The fault that `trouble` is, if any. It is put back while its sender may yet be named.
    pub fn judge(
        &mut self,
        trouble: Trouble,
        source: &Source,
        settings: Option<&Environment>,
        now: Time,
        known: &Knowledge,
    ) -> Option<SeenFault> {
        let naming = if known.may_yet_name(source) { NAMING_TIMEOUT } else { Time::ZERO };
        if now.saturating_sub(trouble.first) < naming.max(trouble.patience()) {
            self.troubles.postpone(trouble, now);
            return None;
        }
        let (origin, node, node_proxy) = (&trouble.origin, &self.node, &self.node_proxy);
        if matches!(trouble.symptom, Symptom::InvalidUrl) {
            // The client may take its proxy from another setting, or overlook the flaw.
            let flaw = fatal_url(settings?).filter(|_| !node.uses_proxy(origin))?;
            return Some(SeenFault { trouble, target: None, facts: FaultFacts::InvalidUrl(flaw) });
        }
        if let Symptom::CertificateRejected { request, pair, .. } = &trouble.symptom {
            let sign = self.certificates.sign(*pair, trouble.last)?;
            let is_widespread = self.distrusted_sites.are_several(origin, None, trouble.last);
            let facts = FaultFacts::CertificateRejected { sign, is_widespread };
            return Some(SeenFault { target: Some(request.target.clone()), trouble, facts });
        }
        if matches!(trouble.symptom, Symptom::TurnedAway { answer, .. } if answer.is_unserved())
            && !self.unserved_sites.are_several(
                origin,
                node_proxy.last_served(origin.server),
                trouble.last,
            )
        {
            self.unserved += trouble.count;
            return None;
        }
        let name = self.names.of(origin, trouble.started);
        let hearing = ProxyHearing { trouble: &trouble, name, source, node_proxy, known };
        if let Some(proxy) = hearing.troubled_proxy(settings) {
            let (failure, working_proxy) = (hearing.failure()?, hearing.other_proxy(&proxy));
            let facts = FaultFacts::ProxyFailure { failure, proxy, working_proxy };
            let target = trouble.symptom.request().map(|request| request.target.clone());
            return Some(SeenFault { trouble, target, facts });
        }
        let client = DirectClient::of(origin, known);
        let has_private_way = || {
            origin.server.is_ipv6()
                && name.is_some_and(|it| self.names.has_private_address(origin, it))
        };
        let attempt = match &trouble.symptom {
            Symptom::NoConnection(_) if self.finds_bypasses => {
                client.failed_connection(&trouble, name, node).filter(|_| !has_private_way())?
            }
            Symptom::NoAddress(name) => client.failed_lookup(name, trouble.last, node)?,
            _ => return None,
        };
        if attempt.is_excused {
            self.not_counted += trouble.count;
            return None;
        }
        let facts = FaultFacts::Bypass {
            node_proxy: node_proxy.for_sender(source, trouble.last, known),
            uses_proxy: node.uses_proxy(origin),
            proxy_reaches_host: node.proxy_reaches(&attempt.target.host, trouble.last),
        };
        Some(SeenFault { trouble, target: Some(attempt.target), facts })
    }

    pub fn watch(&mut self, now: Time, known: &Knowledge) -> FaultWatch {
        self.weigh_successes(known);
        let state = if !self.finds_bypasses {
            BypassState::Off
        } else if self.node.has_direct_access(now) {
            BypassState::DirectAccessWorks
        } else if is_behind_proxy(known) {
            BypassState::Watching
        } else {
            BypassState::NoProxyKnown
        };
        let bypass_watch = BypassWatch { state, not_counted: self.not_counted };
        FaultWatch { bypass_watch, unserved_requests: self.unserved }
    }

    /// Takes from the latest direct successes what they say of their clients and of the node.
    fn weigh_successes(&mut self, known: &Knowledge) {
        for (origin, time) in std::mem::take(&mut self.unweighed) {
            let name = self.names.of(&origin, time);
            self.node.remember_success(&origin, name, time);
            let client = DirectClient::of(&origin, known);
            // Without a name, nothing tells one cloud's addresses from the whole Internet.
            if let Some(name) = name.filter(|_| client.shows_direct_access(name)) {
                self.node.note_direct_access(client.tenant(), name, time);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        Answer, ConnectionOrigin, DnsAnswer, FaultDetector, FaultFacts, Knowledge, Outcome,
        Protocol, Request, Source, Symptom, Target, Time, Trouble,
    };
    use crate::cluster::Snapshot;
    use crate::traffic::classify::{Classifier, Layout};

    fn origin(server: &str) -> ConnectionOrigin {
        let server = server.parse().unwrap();
        ConnectionOrigin { server, client: None, on_host: true, cgroup: None, caller: None }
    }

    #[test]
    fn a_bypass_says_whether_the_proxy_has_lately_forwarded_to_its_host() {
        let (proxy, web) = (origin("10.0.0.1:3128"), origin("93.184.216.34:443"));
        let mut known =
            Knowledge::new(Classifier::new(Layout::default(), Snapshot::default()), None);
        known.proxies.confirm(proxy.server, 0, Time::ZERO);
        for (asked, outcome, seconds_later, expected) in [
            ("example.com", Outcome::Forwarded, 3599, true),
            ("EXAMPLE.com", Outcome::Forwarded, 1, true),
            ("example.com", Outcome::Forwarded, 3600, false),
            ("example.com", Outcome::Denied, 1, false),
            ("example.org", Outcome::Forwarded, 1, false),
        ] {
            let mut detector = FaultDetector { finds_bypasses: true, ..FaultDetector::default() };
            let target = Target::new(asked.as_bytes(), Some(80));
            let request = Request::new(Protocol::Http, target);
            if outcome == Outcome::Forwarded {
                detector.note_forwarded(&request, &proxy, None, Time::ZERO, &known);
            } else {
                let answer = Answer { outcome, status: None };
                detector.take_refusal(request, answer, &proxy, (Time::ZERO, Time::ZERO));
            }
            let addresses = vec![web.server.ip()];
            detector.names.learn(
                &web,
                DnsAnswer { name: "example.com".into(), addresses },
                Time::ZERO,
            );

            let now = Time::from_secs(seconds_later);
            let trouble = Trouble::new(Symptom::NoConnection(Outcome::Failed), &web, now);
            let seen = detector.judge(trouble, &Source::default(), None, now, &known);
            let Some(FaultFacts::Bypass { proxy_reaches_host, .. }) = seen.map(|it| it.facts)
            else {
                panic!("no bypass");
            };
            assert_eq!(proxy_reaches_host, expected, "{asked} {outcome:?} {seconds_later}");
        }
    }
}
