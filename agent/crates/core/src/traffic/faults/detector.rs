//! Holds failures until they can be judged, and says which of them are faults.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use proxywatch_dialects::{Environment, Fault, Host, NamedProxy, ProxyFailure, Target};
use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use super::bypass::DirectClient;
use super::names::ResolvedNames;
use super::node::{MAX_SUCCESSES, NodeAccess};
use super::node_proxy::{NodeProxy, is_behind_proxy};
use super::proxy_failure::ProxyHearing;
use super::troubles::{ExternalRequest, Symptom, Trouble, Troubles};
use crate::traffic::attribute::Source;
use crate::traffic::classify::is_public;
use crate::traffic::decode::{Answer, DnsAnswer, Outcome};
use crate::traffic::knowledge::{Knowledge, NAMING_TIMEOUT};
use crate::traffic::observation::{ConnectionOrigin, DirectActivity, Failure, Time};
use crate::traffic::processes::ProcessInfo;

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BypassState {
    /// It is not even seen.
    #[default]
    Off,
    /// Only if its own process names a proxy.
    NoProxyKnown,
    /// The same, since several tenants reach several sites directly.
    DirectAccessWorks,
    /// It is.
    Watching,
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
}

impl SeenFault {
    /// Which fault it is, and what the client connected to: the proxy, or the target's address.
    pub fn route(&self) -> (Fault, Option<SocketAddr>, Option<IpAddr>) {
        let is_lookup = matches!(self.trouble.symptom, Symptom::NoAddress(_));
        let server = (!is_lookup).then_some(self.trouble.origin.server);
        match self.facts {
            FaultFacts::Bypass { .. } => (Fault::Bypass, None, server.map(|server| server.ip())),
            FaultFacts::ProxyFailure { .. } => (Fault::ProxyFailure, server, None),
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
    /// Direct connections that succeeded, and whose processes may not have been described yet.
    unweighed: Vec<(ConnectionOrigin, Time)>,
    not_counted: u64,
}

impl FaultDetector {
    pub fn next_deadline(&self) -> Option<Time> {
        self.troubles.next_deadline()
    }

    /// Notes a TLS handshake with a proxy, or a request for `wanted`. Its sender has got through,
    /// which may clear it of a trouble.
    pub fn note_reached(&mut self, origin: &ConnectionOrigin, time: Time, wanted: Option<&Host>) {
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
                let Some(answer) = DnsAnswer::parse(message) else { return true };
                let domain = known.classifier.domain();
                if answer.addresses.is_empty() {
                    let is_new = self.troubles.is_new_miss(&answer.name, origin, domain);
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
                self.names.learn(origin.cgroup, answer);
            }
        }
        true
    }

    pub fn take_external_answer(
        &mut self,
        request: ExternalRequest,
        answer: Answer,
        origin: &ConnectionOrigin,
        process: Option<&ProcessInfo>,
        time: Time,
        known: &Knowledge,
    ) -> bool {
        if answer.outcome != Outcome::AuthRequired {
            self.troubles.note_admitted(origin, &request.target);
        }
        match answer.outcome {
            Outcome::Forwarded => {
                self.node.note_forwarded(origin, &request.target.host, time);
                self.node_proxy.note_forwarded(
                    (origin.server, request.protocol),
                    process,
                    time,
                    known,
                );
                true
            }
            Outcome::Denied | Outcome::AuthRequired => {
                let symptom = Symptom::TurnedAway { request, answer, is_retried: false };
                self.troubles.hold(Trouble::new(symptom, origin, time))
            }
            _ => true,
        }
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
        if now.saturating_sub(trouble.first) < NAMING_TIMEOUT && known.may_yet_name(source) {
            self.troubles.postpone(trouble, now);
            return None;
        }
        let (origin, node, node_proxy) = (&trouble.origin, &self.node, &self.node_proxy);
        let name = self.names.of(origin);
        let hearing = ProxyHearing { trouble: &trouble, name, source, node_proxy, known };
        if let Some(proxy) = hearing.troubled_proxy(settings) {
            let (failure, working_proxy) = (hearing.failure()?, hearing.other_proxy(&proxy));
            let facts = FaultFacts::ProxyFailure { failure, proxy, working_proxy };
            let target = match &trouble.symptom {
                Symptom::TurnedAway { request, .. } => Some(request.target.clone()),
                _ => None,
            };
            return Some(SeenFault { trouble, target, facts });
        }
        let client = DirectClient::of(origin, known);
        let has_private_way = || origin.server.is_ipv6() && self.names.has_private_twin(origin);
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

    pub fn bypass_watch(&mut self, now: Time, known: &Knowledge) -> BypassWatch {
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
        BypassWatch { state, not_counted: self.not_counted }
    }

    /// Takes from the latest direct successes what they say of their clients and of the node.
    fn weigh_successes(&mut self, known: &Knowledge) {
        for (origin, time) in std::mem::take(&mut self.unweighed) {
            let name = self.names.of(&origin);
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
    use proxywatch_dialects::Protocol;

    use super::{
        Answer, ConnectionOrigin, DnsAnswer, ExternalRequest, FaultDetector, FaultFacts, Knowledge,
        Outcome, Source, Symptom, Target, Time, Trouble,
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
            let request = ExternalRequest { number: 0, protocol: Protocol::Http, target };
            let answer = Answer { outcome, status: None };
            detector.take_external_answer(request, answer, &proxy, None, Time::ZERO, &known);
            let addresses = vec![web.server.ip()];
            detector.names.learn(None, DnsAnswer { name: "example.com".into(), addresses });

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
