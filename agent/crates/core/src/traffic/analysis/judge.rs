//! Hands what one stage makes of a request or a failure to the next, and then to the recorder.

use jiff::Timestamp;
use proxywatch_dialects::Target;

use super::admission::{Admission, Trust, admit, admit_unread};
use super::explainer::Explainer;
use super::misroutes::{InternalRequest, MisrouteAssessor, RequestId};
use super::placement::Placement;
use super::recorder::{Recorder, RequestVerdict, Table};
use super::repeats::Repeats;
use super::settings::SenderSettings;
use super::waiting::{SentRequest, WaitingRequest};
use crate::budget::Clock;
use crate::cluster::Snapshot;
use crate::traffic::attribute::Source;
use crate::traffic::classify::{AllowRule, AllowRules, Candidate, Kind};
use crate::traffic::decode::{Answer, Outcome, TunnelEnd, Unreadable};
use crate::traffic::faults::{FaultDetector, SeenFault, Tunnel};
use crate::traffic::knowledge::{Knowledge, NAMING_TIMEOUT};
use crate::traffic::observation::{ConnectionOrigin, DirectActivity, Observation, Time};
use crate::traffic::processes::ProcessInfo;

pub(super) struct Judge<R> {
    /// The date and time at which the back end's clock read zero.
    pub epoch: Timestamp,
    pub known: Knowledge,
    pub trust: Trust,

    // The stages, in their order.
    repeats: Repeats,
    misroutes: MisrouteAssessor,
    pub faults: FaultDetector,
    allow: AllowRules,
    explainer: Explainer,
    pub recorder: R,
}

impl<R: Recorder> Judge<R> {
    pub fn new(known: Knowledge, allow: Vec<AllowRule>, recorder: R, clock: Clock) -> Self {
        Self {
            epoch: Timestamp::UNIX_EPOCH,
            trust: Trust::default(),
            repeats: Repeats::default(),
            misroutes: MisrouteAssessor::new(),
            faults: FaultDetector::default(),
            allow: AllowRules::new(allow),
            explainer: Explainer::new(&known.classifier, clock),
            recorder,
            known,
        }
    }

    pub fn set_snapshot(&mut self, snapshot: Snapshot, now: Time) {
        self.repeats.forget();
        self.explainer.update(&snapshot);
        self.known.classifier.update(snapshot);
        self.retry_unnamed(now);
    }

    pub fn tick(&mut self, now: Time) {
        self.repeats.forget();
        self.retry_unnamed(now);
        self.known.proxies.expire(now);
        self.publish_proxies();
        self.recorder.describe_watch(self.faults.watch(now, &self.known));
        self.recorder.tick(self.timestamp(now));
    }

    pub fn take_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
    ) {
        if matches!(activity, DirectActivity::Described) {
            self.note_unit(origin, time);
        }
        let had_room = self.faults.take_direct(activity, origin, time, &self.known);
        self.count_folded_unless(had_room, Table::Faults);
    }

    fn note_unit(&mut self, origin: &ConnectionOrigin, time: Time) {
        let process = self.known.processes.get(origin);
        if let Some(process) = process.filter(|it| it.lineage.owner.unit.is_some())
            && let Some(settings) = process.settings.as_ref().map(|it| &it.environment)
            && settings.names_proxy()
            && settings.is_complete()
        {
            let source = self.known.sender(origin, Some(&process));
            self.recorder.saw_unit(source, settings, self.timestamp(time));
        }
    }

    pub fn take_late_answer(&mut self, request: RequestId, answer: Answer, now: Time) {
        if let Some(key) = self.misroutes.take_late_answer(request, answer, now) {
            self.recorder.answered_late(key, answer);
        }
    }

    pub fn take_unread(
        &mut self,
        reason: Unreadable,
        follows_request: bool,
        seen: &Observation<'_>,
    ) {
        let admission = admit_unread(reason, follows_request, seen, &mut self.known);
        if self.record_admission(admission) {
            let Observation { ref origin, time, .. } = *seen;
            if reason == Unreadable::Tls {
                self.faults.note_reached(origin, time, None);
            }
            self.record_blind_spot(reason, origin, time);
        }
    }

    fn record_blind_spot(&mut self, reason: Unreadable, origin: &ConnectionOrigin, time: Time) {
        let process = self.known.processes.get(origin);
        let source = Source { spec: None, ..self.known.sender(origin, process.as_deref()) };
        self.recorder.unreadable(reason, source, origin.server, self.timestamp(time));
    }

    /// Whether `asked` went to a proxy.
    pub fn admit(&mut self, asked: &SentRequest, answer: Answer) -> bool {
        let admission = admit(asked, answer, self.trust, &mut self.known);
        self.record_admission(admission)
    }

    fn record_admission(&mut self, admission: Admission) -> bool {
        self.count_folded_unless(admission.had_room, Table::Proxies);
        self.publish_proxies();
        admission.counts
    }

    pub fn publish_proxies(&mut self) {
        if let Some(proxies) = self.known.proxies.take_news() {
            self.recorder.list_proxies(proxies);
        }
    }

    /// What the target of `asked` is. An external or unclear one is counted, and has no placement.
    pub fn place(&mut self, asked: &SentRequest) -> Option<Placement> {
        let (caller, process) = (asked.origin.caller, asked.process.as_deref());
        let placement = Placement::of(&asked.request, caller, process, &self.known.classifier);
        if placement.is_none() && asked.request.target.is_unclear() {
            self.record_blind_spot(Unreadable::TargetUnclear, &asked.origin, asked.sent);
        } else if placement.is_none() {
            // The list of a process that was forgotten might have called the target internal.
            self.count_folded_unless(!asked.lacks_process(), Table::Processes);
            self.recorder.count(RequestVerdict::External);
        }
        placement
    }

    /// Takes a request that has had its answer, or has waited in vain.
    pub fn settle(&mut self, waiting: WaitingRequest) {
        self.settle_as(waiting, false);
    }

    /// Takes a misrouted request whose tunnel has come to this `end`. The misroute is the one finding.
    pub fn settle_tunnel(&mut self, waiting: WaitingRequest, end: TunnelEnd, time: Time) {
        let tunnel = waiting.asked.tunnel(waiting.answer, waiting.asked.sent);
        let is_shown = self.faults.note_tunnel(&tunnel, end, time, &self.known).is_some();
        self.settle_as(waiting, is_shown || end == TunnelEnd::Alerted);
    }

    /// Takes the `end` of a tunnel to an external target.
    pub fn settle_external_tunnel(&mut self, tunnel: &Tunnel<'_>, end: TunnelEnd, time: Time) {
        if let Some(trouble) = self.faults.note_tunnel(tunnel, end, time, &self.known) {
            let had_room = self.faults.take_rejection(trouble);
            self.count_folded_unless(had_room, Table::Faults);
        }
    }

    fn settle_as(&mut self, waiting: WaitingRequest, certificate_rejected: bool) {
        let WaitingRequest { mut asked, placement, answer } = waiting;
        // Another thread of the process may have been the one to describe it, a moment later.
        asked.process = asked.process.or_else(|| self.known.processes.get(&asked.origin));
        if placement.is_none() && !self.admit(&asked, answer) {
            return;
        }
        match placement.or_else(|| self.place(&asked)) {
            Some(placement) if placement.holds_after(asked.request.protocol, answer) => {
                let may_wait = self.misroutes.has_room();
                self.assess(
                    InternalRequest { asked, placement, answer, certificate_rejected },
                    may_wait,
                );
            }
            Some(_) => self.recorder.count(RequestVerdict::External),
            None => self.settle_external(&asked, answer, asked.sent),
        }
    }

    /// Takes what had become of an external request by `time`.
    pub fn settle_external(&mut self, asked: &SentRequest, answer: Answer, time: Time) {
        let SentRequest { request, origin, process, sent, .. } = asked;
        if answer.outcome == Outcome::Forwarded {
            self.faults.note_forwarded(request, origin, process.as_deref(), time, &self.known);
        } else {
            let had_room = self.faults.take_refusal(request.clone(), answer, origin, (*sent, time));
            self.count_folded_unless(had_room, Table::Faults);
        }
    }

    /// Records the requests whose sender can now be named, or whose time for that is up.
    pub fn retry_unnamed(&mut self, now: Time) {
        for internal in self.misroutes.take_unnamed() {
            let may_wait = now.saturating_sub(internal.asked.sent) < NAMING_TIMEOUT;
            self.assess(internal, may_wait);
        }
    }

    fn assess(&mut self, internal: InternalRequest, may_wait: bool) {
        let (origin, sent) = (internal.asked.origin, internal.asked.sent);
        let (likeness, time) = (self.repeats.likeness(&internal), self.timestamp(sent));
        let known = likeness.and_then(|it| self.repeats.finding(it));
        if known.is_some_and(|finding| self.recorder.repeated(finding, time)) {
            return;
        }
        let source = self.known.sender(&internal.asked.origin, internal.asked.process.as_deref());
        let Some(seen) = self.misroutes.assess(internal, source, may_wait, &self.known) else {
            return;
        };
        let InternalRequest { ref asked, placement, answer, .. } = seen.internal;
        let id = (asked.connection, asked.request.number);
        let asking = seen.source.asking(&asked.request.target, placement.kind, Some(origin.server));
        if self.allows(&seen.source, &asking, sent, 1) {
            return self.recorder.count(RequestVerdict::Allowed);
        }
        self.count_folded_unless(!asked.lacks_process(), Table::Processes);
        let explained = self.explainer.misroute(seen, time, &self.known.classifier);
        self.count_folded_unless(explained.had_time, Table::Diagnoses);
        let key = self.recorder.misrouted(explained.finding, origin.tenant());
        if answer == Answer::NONE {
            self.misroutes.note_unanswered(id, key, sent);
        } else if let Some(likeness) = likeness.filter(|_| explained.had_time) {
            self.repeats.note(likeness, key);
        }
    }

    pub fn judge_troubles(&mut self, now: Time) {
        while let Some(trouble) = self.faults.next_due(now, &self.known) {
            let process = self.known.processes.get(&trouble.origin);
            let process = process.as_deref();
            let source = self.known.sender(&trouble.origin, process);
            let settings = SenderSettings::of(process, &source, self.known.classifier.snapshot());
            let settings = settings.map(|it| &**it.environment);
            if let Some(seen) = self.faults.judge(trouble, &source, settings, now, &self.known) {
                self.record_fault(seen, process, source);
            }
        }
    }

    fn record_fault(&mut self, seen: SeenFault, process: Option<&ProcessInfo>, source: Source) {
        let (trouble, (fault, proxy, address)) = (&seen.trouble, seen.route());
        let no_target = Target::new(b"", None);
        let asking =
            source.asking(seen.target.as_ref().unwrap_or(&no_target), Kind::External, proxy);
        if self.allows(
            &source,
            &Candidate { fault, address, ..asking },
            trouble.last,
            trouble.count,
        ) {
            return;
        }
        let (time, tenant) = (self.timestamp(trouble.last), trouble.origin.tenant());
        let explained = self.explainer.fault(seen, process, source, time, &self.known.classifier);
        self.count_folded_unless(explained.had_time, Table::Diagnoses);
        self.recorder.faulted(explained.finding, tenant);
    }

    /// Whether a rule covers `candidate`. The first one that does is credited with `count` matches.
    fn allows(
        &mut self,
        source: &Source,
        candidate: &Candidate<'_>,
        sent: Time,
        count: u64,
    ) -> bool {
        let proxies = self.known.proxies.named();
        let rule = self.allow.first(candidate, |rule| {
            rule.covers(candidate, proxies) && !rule.has_expired(self.timestamp(sent))
        });
        rule.inspect(|&rule| self.recorder.count_allowed_by(rule, count)).is_some()
            || source.rules.cover(candidate, proxies, self.timestamp(sent))
    }

    pub fn count_folded_unless(&mut self, had_room: bool, table: Table) {
        if !had_room {
            self.recorder.count_folded(table);
        }
    }

    fn timestamp(&self, time: Time) -> Timestamp {
        self.epoch.checked_add(time).unwrap_or(Timestamp::MAX)
    }
}
