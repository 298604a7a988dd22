//! Takes a request whose outcome is known through attribution, the allow rules and diagnosis to its report.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use jiff::Timestamp;
use proxywatch_dialects::{Evidence, Fault, Program, Role};

use super::admission::{Gap, Trust};
use super::diagnoses::Diagnoses;
use super::faults::Faults;
use super::overdue::{Overdue, RequestId};
use super::placement::{Grounds, Placement, relayed_to};
use super::processes::{ProcessInfo, Processes};
use super::settings::SenderSettings;
use super::waiting::SentRequest;
use super::{ANSWER_TIMEOUT, Recorder, Table, Verdict};
use crate::attribute::{Attributor, Source, recognise_kubelet_probe};
use crate::budget::Clock;
use crate::classify::{
    AllowRule, AllowRules, Candidate, Classifier, Identity, Kind, KnownBy, Witnesses,
};
use crate::decode::Answer;
use crate::finding::{Finding, FoundTarget};
use crate::observation::{ConnectionOrigin, Time};
use crate::proxies::ProxyTable;

/// A container can send its first request before the API server has heard that it started.
pub(super) const NAMING_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_UNNAMED: usize = 1024;
const MAX_UNNAMED_BYTES: usize = 2 << 20;

pub(super) struct RequestAssessor<R> {
    pub classifier: Classifier,
    pub witnesses: Witnesses,
    pub processes: Processes,
    pub recorder: R,
    pub proxies: ProxyTable,
    pub trust: Trust,
    /// The date and time at which the back end's clock read zero.
    pub epoch: Timestamp,
    pub faults: Faults,
    pub diagnoses: Diagnoses,
    attributor: Attributor,
    allow: AllowRules,
    overdue: Overdue,
    /// Requests that wait for news of the pod that sent them.
    unnamed: VecDeque<(SentRequest, Placement, Answer)>,
    unnamed_bytes: usize,
}

impl<R: Recorder> RequestAssessor<R> {
    pub fn new(
        classifier: Classifier,
        allow: Vec<AllowRule>,
        attributor: Attributor,
        recorder: R,
        clock: Clock,
    ) -> Self {
        Self {
            witnesses: Witnesses::new(&classifier),
            classifier,
            processes: Processes::default(),
            recorder,
            proxies: ProxyTable::default(),
            trust: Trust::default(),
            epoch: Timestamp::UNIX_EPOCH,
            attributor,
            allow: AllowRules::new(allow),
            overdue: Overdue::default(),
            faults: Faults::default(),
            diagnoses: Diagnoses::new(clock),
            unnamed: VecDeque::new(),
            unnamed_bytes: 0,
        }
    }

    pub fn timestamp(&self, time: Time) -> Timestamp {
        self.epoch.checked_add(time).unwrap_or(Timestamp::MAX)
    }

    /// Takes a request for an internal target.
    pub fn assess(&mut self, asked: SentRequest, placement: Placement, answer: Answer) {
        let has_room = self.unnamed.len() < MAX_UNNAMED && self.unnamed_bytes < MAX_UNNAMED_BYTES;
        self.assess_or_defer(asked, placement, answer, has_room);
    }

    /// Takes any answer, in case its request has been given up on.
    pub fn take_late_answer(&mut self, request: RequestId, answer: Answer, now: Time) {
        if answer == Answer::NONE {
            return;
        }
        if let Some(finding) = self.overdue.take(request, now) {
            return self.recorder.answered_late(finding, answer);
        }
        let mut overdue = self
            .unnamed
            .iter_mut()
            .filter(|(asked, ..)| now.saturating_sub(asked.sent) >= ANSWER_TIMEOUT);
        // One that still waits for its pod's name has not been printed, and can have its real outcome.
        if let Some((asked, placement, deferred)) =
            overdue.find(|(asked, ..)| (asked.connection, asked.request.number) == request)
            && placement.holds_after(asked.request.protocol, answer)
        {
            *deferred = answer;
        }
    }

    /// Reports the deferred requests whose sender can now be named, or whose time is up.
    pub fn retry_unnamed(&mut self, now: Time) {
        self.unnamed_bytes = 0;
        for (asked, placement, answer) in std::mem::take(&mut self.unnamed) {
            let may_wait = now.saturating_sub(asked.sent) < NAMING_TIMEOUT;
            self.assess_or_defer(asked, placement, answer, may_wait);
        }
    }

    fn assess_or_defer(
        &mut self,
        mut asked: SentRequest,
        placement: Placement,
        answer: Answer,
        may_wait: bool,
    ) {
        let mut source = self.sender(&asked.origin, asked.process.as_deref());
        if may_wait && source.lacks_names() && self.classifier.snapshot().pods_are_followed {
            self.unnamed_bytes += asked.held_bytes();
            return self.unnamed.push_back((asked, placement, answer));
        }
        let (kind, request) = (placement.kind, &mut asked.request);
        recognise_kubelet_probe(&mut source, request, kind, &self.classifier);
        let identity = match request.relay.take().filter(|_| placement.grounds == Grounds::Relay) {
            Some(relay) => {
                let (target, identity) = relayed_to(&relay, &self.classifier);
                request.target = target;
                identity
            }
            None => {
                self.classifier.identify(&request.target.host, kind, source.namespace.as_deref())
            }
        };
        let candidate = source.asking(&asked.request.target, kind, Some(asked.origin.proxy));
        if self.allows(&candidate, asked.sent, 1) {
            return self.recorder.count(Verdict::Allowed);
        }
        self.report(asked, placement, answer, source, identity);
    }

    pub fn sender(&mut self, origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> Source {
        self.attributor.sender(origin, process.map(|known| &known.lineage), &self.classifier)
    }

    /// Whether a rule covers `candidate`. The first one that does is credited with `count` matches.
    pub fn allows(&mut self, candidate: &Candidate<'_>, sent: Time, count: u64) -> bool {
        let rule = self.allow.first(candidate, |rule| {
            rule.covers(candidate, self.proxies.named()) && !rule.has_expired(self.timestamp(sent))
        });
        rule.inspect(|&rule| self.recorder.count_allowed_by(rule, count)).is_some()
    }

    fn report(
        &mut self,
        asked: SentRequest,
        placement: Placement,
        answer: Answer,
        source: Source,
        identity: Identity,
    ) {
        let SentRequest { request, connection, origin, process, sent } = asked;
        if process.is_none() && origin.caller.is_some() {
            self.recorder.count_folded(Table::Processes);
        }
        let Placement { kind, grounds } = placement;
        let settings = SenderSettings::of(process.as_deref(), &source, self.classifier.snapshot());
        let unknown_program = Program::default();
        let evidence = Evidence {
            environment: settings.map(|settings| settings.environment),
            program: process.as_ref().map_or(&unknown_program, |known| &known.program),
            process: source.process.as_deref(),
            protocol: request.protocol,
            target: &request.target,
            user_agent: request.user_agent.as_deref(),
            shape: request.shape,
            aliases: &identity.aliases,
            role: role(kind, &identity),
            range: self.classifier.range_around(&request.target.host, kind),
            cluster_domain: self.classifier.domain(),
            place: &source.place(),
        };
        let relayed_within = (grounds == Grounds::Relay).then(|| self.classifier.pod_ranges());
        let diagnosis = self.diagnoses.get(&evidence, settings, relayed_within);
        let settings_hash = settings.map(|settings| settings.hash);
        let diagnosis = diagnosis.unwrap_or_else(|| {
            self.recorder.count_folded(Table::Diagnoses);
            self.diagnoses.skipped()
        });
        let target = request.target;
        let known_by = match grounds {
            Grounds::Layout => self.witnesses.of(&target, kind),
            Grounds::Sender(known_by) => known_by,
            Grounds::Relay => KnownBy::WellKnown,
            Grounds::Entrance => KnownBy::Cluster,
        };
        let has_host = grounds != Grounds::Relay || !target.spelling.is_empty();
        let finding = Finding {
            fault: Fault::Misroute,
            time: self.timestamp(sent),
            count: 1,
            protocol: Some(request.protocol),
            proxy: Some(origin.proxy),
            outcome: answer.outcome,
            status: answer.status,
            target: Some(FoundTarget {
                kind,
                host: has_host.then_some(target.spelling),
                address: None,
                port: target.port,
                object: identity.object,
                known_by: Some(known_by),
            }),
            source: Source { settings_hash, spec: None, ..source },
            diagnosis,
            folded: false,
        };
        let key = self.recorder.misrouted(finding, tenant(&origin));
        if answer == Answer::NONE {
            self.overdue.add((connection, request.number), key, sent);
        }
    }

    pub fn report_gap(&mut self, gap: &Gap<'_>, process: Option<&ProcessInfo>) {
        let source = Source { spec: None, ..self.sender(gap.origin, process) };
        self.recorder.unreadable(gap.reason, source, gap.origin.proxy, self.timestamp(gap.time));
    }
}

fn role(kind: Kind, identity: &Identity) -> Role {
    match kind {
        Kind::ApiServer => Role::ApiServer,
        Kind::Service => Role::Service,
        Kind::ShortName if identity.object.is_some() => Role::Service,
        Kind::Pod => Role::Pod,
        Kind::Node => Role::Node,
        _ => Role::Other,
    }
}

/// Stands for whatever a flooding client cannot vary at will.
pub(super) fn tenant(origin: &ConnectionOrigin) -> u64 {
    foldhash::quality::FixedState::default().hash_one((origin.cgroup, origin.client))
}
