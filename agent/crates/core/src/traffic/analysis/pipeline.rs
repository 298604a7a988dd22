//! Follows each connection, pairs its requests with their answers, and hands both to the judge.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use proxywatch_dialects::Protocol;

use super::admission::Trust;
use super::external::{ExternalRequest, TUNNEL_TIMEOUT};
use super::judge::Judge;
use super::recorder::{Recorder, Table};
use super::sidecars::Sidecars;
use super::waiting::{ANSWER_TIMEOUT, SentRequest, Ticket, Waiting, WaitingRequest};
use crate::bounded::BoundedLru;
use crate::budget::Clock;
use crate::cluster::Snapshot;
use crate::traffic::attribute::CgroupLookup;
use crate::traffic::classify::{AllowRule, Classifier};
use crate::traffic::decode::{
    Answer, Connection, Event, Outcome, Request, TunnelEnd, Unreadable, is_socks4_reply,
};
use crate::traffic::knowledge::Knowledge;
use crate::traffic::observation::{
    Activity, ConnectionOrigin, DirectActivity, Interest, Observation, Process, Sink, Time,
};
use crate::traffic::processes::ProcessInfo;
use crate::traffic::proxies::{Endpoint, Proxies, Standing};

/// A smaller change between the two clocks comes from reading one after the other.
const SMALLEST_CLOCK_STEP: SignedDuration = SignedDuration::from_millis(100);
/// For open connections, with their unfinished heads and their senders' settings. Beyond it the least
/// recently active is forgotten. Its next request is read, after a `framing_lost`.
const MAX_HELD_BYTES: usize = 2 << 20;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct TrackedConnection {
    decoder: Connection,
    /// The requests that wait for an answer, by their number on this connection.
    tickets: VecDeque<(u64, Ticket)>,
    /// The latest request for an external target, until it has its answer and any tunnel has ended.
    external: Option<Box<ExternalRequest>>,
    /// False if the client's side was read to its end and forgotten before the answer came.
    heard_client: bool,
    client_finished: bool,
    has_asked: bool,
    process: Option<Arc<ProcessInfo>>,
}

/// The analysis that `run` and `replay` share.
pub struct Pipeline<R> {
    connections: BoundedLru<u64, Box<TrackedConnection>>,
    waiting: Waiting,
    answer_wait: Duration,
    next_sweep: Time,
    events: Vec<Event>,
    sidecars: Sidecars,
    judge: Judge<R>,
}

impl<R: Recorder> Pipeline<R> {
    /// A pipeline for a back end whose clock reads zero at the Unix epoch, until told otherwise.
    /// `clock` only limits the time that diagnoses may take.
    pub fn new(
        classifier: Classifier,
        allow: Vec<AllowRule>,
        cgroups: Option<CgroupLookup>,
        recorder: R,
        clock: Clock,
    ) -> Self {
        Self {
            connections: BoundedLru::new(usize::MAX, MAX_HELD_BYTES),
            waiting: Waiting::new(),
            answer_wait: ANSWER_TIMEOUT,
            next_sweep: Time::ZERO,
            events: Vec::new(),
            sidecars: Sidecars::default(),
            judge: Judge::new(Knowledge::new(classifier, cgroups), allow, recorder, clock),
        }
    }

    /// Says at what date and time the back end's clock read zero. When that changes, the wall
    /// clock was set, and all that has been recorded moves with it and so keeps its age.
    pub fn set_epoch(&mut self, epoch: Timestamp) {
        let step = epoch.duration_since(self.judge.epoch);
        if step.abs() >= SMALLEST_CLOCK_STEP {
            self.judge.epoch = epoch;
            self.judge.recorder.shift_times(step);
        }
    }

    /// Says whether a request waits for its answer until its connection or the capture ends.
    pub fn set_waits_for_every_answer(&mut self, waits: bool) {
        self.answer_wait = if waits { Duration::MAX } else { ANSWER_TIMEOUT };
    }

    /// Says what makes a server a proxy when nothing names it.
    pub fn set_trust(&mut self, trust: Trust) {
        self.judge.trust = trust;
    }

    /// Says whether the back end shows direct connections and lookups, with their processes.
    pub fn set_finds_bypasses(&mut self, finds: bool) {
        self.judge.faults.finds_bypasses = finds;
    }

    /// Says which proxies the operator and the cluster name, and what their names stand for.
    pub fn set_proxies(&mut self, proxies: Proxies) {
        self.judge.known.proxies.set_named(proxies);
        self.judge.publish_proxies();
    }

    /// The endpoints of those proxies, and of the ones that have been found.
    pub fn endpoints(&self) -> BTreeSet<Endpoint> {
        self.judge.known.proxies.endpoints()
    }

    /// The proxies that have been found from their clients' settings.
    pub fn found_proxies(&self) -> BTreeSet<SocketAddr> {
        self.judge.known.proxies.found().collect()
    }

    /// Takes those that an earlier run had found.
    pub fn recall_proxies(&mut self, found: &BTreeSet<SocketAddr>, now: Time) {
        for (server, tenant) in found.iter().zip(0..) {
            self.judge.known.proxies.confirm(*server, tenant, now);
        }
    }

    /// Takes what discovery knows now.
    pub fn set_snapshot(&mut self, snapshot: Snapshot, now: Time) {
        self.judge.set_snapshot(snapshot, now);
    }

    /// What is known of the cluster.
    pub fn classifier(&self) -> &Classifier {
        &self.judge.known.classifier
    }

    /// When [`Self::expire`] will next have something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        let unanswered = self.waiting.oldest().map(|sent| sent.saturating_add(self.answer_wait));
        unanswered.into_iter().chain(self.judge.faults.next_deadline()).min()
    }

    /// Records the requests whose time is up. All that happened before `now` must have been observed.
    pub fn expire(&mut self, now: Time) {
        let is_overdue =
            |it: &WaitingRequest| it.asked.sent.saturating_add(self.answer_wait) <= now;
        while let Some(waiting) = self.waiting.take_oldest_if(is_overdue) {
            self.judge.settle(waiting);
        }
        // The end of a capture shows nothing of the requests that it cuts off.
        if (self.next_sweep..Time::MAX).contains(&now) {
            self.next_sweep = now.saturating_add(SWEEP_INTERVAL);
            self.sweep(now);
        }
        self.judge.judge_troubles(now);
    }

    fn sweep(&mut self, now: Time) {
        for external in self.connections.values_mut().filter_map(|it| it.external.as_mut()) {
            external.give_up_if_overdue(&mut self.judge, now);
        }
        // A capture may have been filtered, so that no tunnel in it is seen to end.
        let is_overdue = |it: &WaitingRequest| {
            it.answer != Answer::NONE && now.saturating_sub(it.asked.sent) >= TUNNEL_TIMEOUT
        };
        while let Some(waiting) = self.waiting.take_oldest_if(is_overdue) {
            self.judge.settle(waiting);
        }
    }

    /// Prints the repeats that are due. To be called about once a second.
    pub fn tick(&mut self, now: Time) {
        self.judge.tick(now);
    }

    /// Records all that is still held back.
    pub fn finish(mut self) {
        self.expire(Time::MAX);
        self.judge.retry_unnamed(Time::MAX);
        self.judge.recorder.finish();
    }

    fn decode(&mut self, tracked: &mut TrackedConnection, seen: &Observation<'_>) {
        let (decoder, events) = (&mut tracked.decoder, &mut self.events);
        match seen.activity {
            Activity::ClientSent(offset, bytes) => {
                tracked.heard_client = true;
                decoder.client_sent(offset, bytes, events);
            }
            Activity::ProxySent(offset, bytes) => decoder.proxy_sent(offset, bytes, events),
            Activity::ClientFinished(sent) | Activity::Closed(sent) => {
                decoder.client_finished(if tracked.heard_client { sent } else { 0 }, events);
                if matches!(seen.activity, Activity::ClientFinished(_)) {
                    decoder.client_closed(events);
                }
                tracked.client_finished = true;
            }
            Activity::TunnelEnded(end) => decoder.end_tunnel(end, events),
            Activity::Failed(failure) => {
                events.push(Event::Unreadable(Unreadable::ConnectFailed));
                self.judge.take_direct(DirectActivity::Failed(failure), &seen.origin, seen.time);
            }
            Activity::Preexisting => events.push(Event::Unreadable(Unreadable::OpenedBeforeAgent)),
            Activity::Http2 => {
                // A web server may share a port with a proxy, but not an address as well.
                let standing = self.judge.known.proxies.standing(seen.origin.server);
                if standing != (Standing::Configured { by_address: false }) {
                    events.push(Event::Unreadable(Unreadable::UnknownProtocol));
                }
            }
        }
        if seen.last {
            decoder.client_finished(0, events);
        }
        if let Activity::ClientSent(_, bytes) | Activity::ProxySent(_, bytes) = seen.activity {
            self.judge.recorder.count_captured(bytes.len());
        }
    }

    fn take_request(
        &mut self,
        request: Request,
        tracked: &mut TrackedConnection,
        seen: &Observation<'_>,
    ) {
        tracked.has_asked = true;
        let (number, process) = (request.number, tracked.process.clone());
        let mut asked = SentRequest {
            request,
            connection: seen.connection,
            origin: seen.origin,
            process,
            sent: seen.time,
        };
        if self.sidecars.is_copy(&asked) {
            return;
        }
        asked.process = asked.process.or_else(|| self.judge.known.processes.get(&asked.origin));
        let mut placement = None;
        if self.judge.admit(&asked, Answer::NONE) {
            let wanted = &asked.request.target;
            self.judge.faults.note_reached(&asked.origin, asked.sent, Some(wanted));
            placement = self.judge.place(&asked);
            if placement.is_none() {
                // It has been counted, and matters again only when the proxy answers.
                tracked.external = Some(ExternalRequest::new(asked).into());
                return;
            }
        }
        let ticket = self.waiting.push(WaitingRequest { asked, placement, answer: Answer::NONE });
        tracked.tickets.push_back((number, ticket));
    }

    fn take_answer(
        &mut self,
        number: u64,
        answer: Answer,
        tracked: &mut TrackedConnection,
        seen: &Observation<'_>,
    ) {
        let opens_tunnel = answer.outcome == Outcome::Forwarded && tracked.decoder.is_tunnel();
        if let Some(mut external) = tracked.external.take_if(|it| it.asked.request.number == number)
        {
            external.answered(answer, &mut self.judge, seen.time);
            tracked.external = opens_tunnel.then_some(external);
        }
        // Earlier requests whose answers were missed wait out their time.
        while tracked.tickets.pop_front_if(|(asked, _)| *asked < number).is_some() {}
        if let Some(&(_, ticket)) = tracked.tickets.front().filter(|(asked, _)| *asked == number)
            && let Some(waiting) = self.waiting.get_mut(ticket)
        {
            // Reordering can put a request behind later ones, past its own deadline.
            let in_time = seen.time.saturating_sub(waiting.asked.sent) < self.answer_wait;
            // The decoder takes any reply to SOCKS4 for a refusal, which is right only for a proxy.
            let is_other_protocol = waiting.placement.is_none()
                && waiting.asked.request.protocol == Protocol::Socks4
                && !matches!(seen.activity, Activity::ProxySent(0, bytes) if is_socks4_reply(bytes));
            waiting.answer = if in_time && !is_other_protocol { answer } else { Answer::NONE };
            let waits_on = opens_tunnel && in_time && waiting.placement.is_some();
            if !waits_on && let Some(waiting) = self.waiting.take(ticket) {
                self.judge.settle(waiting);
            }
        }
        self.judge.take_late_answer((seen.connection, number), answer, seen.time);
    }

    fn take_tunnel_end(&mut self, end: TunnelEnd, tracked: &mut TrackedConnection, now: Time) {
        if let Some(external) = tracked.external.take() {
            external.tunnel_ended(end, &mut self.judge, now);
        }
        if let Some(waiting) = tracked.tickets.pop_back().and_then(|(_, it)| self.waiting.take(it))
        {
            self.judge.settle_tunnel(waiting, end, now);
        }
    }

    fn handle(&mut self, tracked: &mut TrackedConnection, seen: &Observation<'_>) {
        let mut events = std::mem::take(&mut self.events);
        for event in events.drain(..) {
            match event {
                Event::Request(request) => self.take_request(request, tracked, seen),
                Event::Answer(number, answer) => self.take_answer(number, answer, tracked, seen),
                Event::TunnelEnded(end) => self.take_tunnel_end(end, tracked, seen.time),
                Event::Challenge(offered) => {
                    self.judge.faults.note_challenge(&seen.origin, offered);
                }
                Event::PlainAnswerToTls => {
                    let had_room = self.judge.faults.take_plain_answer(&seen.origin, seen.time);
                    self.judge.count_folded_unless(had_room, Table::Faults);
                }
                Event::Unreadable(reason) => {
                    self.judge.take_unread(reason, tracked.has_asked, seen);
                }
            }
        }
        self.events = events;
        while let Some(waiting) = self.waiting.take_excess() {
            self.judge.recorder.count_folded(Table::Waiting);
            self.judge.settle(waiting);
        }
        while tracked.tickets.pop_front_if(|(_, ticket)| !self.waiting.has(*ticket)).is_some() {}
    }

    fn keep(&mut self, connection: u64, tracked: Box<TrackedConnection>) {
        // A connection keeps its sender's settings alive after the table of processes has let go.
        let held = size_of::<TrackedConnection>()
            + tracked.decoder.held_bytes()
            + tracked.process.as_ref().map_or(0, ProcessInfo::share)
            + tracked.external.as_ref().map_or(0, |it| size_of_val(&**it) + it.asked.text_bytes());
        self.connections.insert(connection, tracked, held);
        while self.connections.pop_excess().is_some() {
            self.judge.recorder.count_folded(Table::Connections);
        }
    }
}

impl<R: Recorder> Sink for Pipeline<R> {
    fn observe(&mut self, seen: &Observation<'_>) -> Interest {
        self.expire(seen.time);
        let mut tracked = match (self.connections.remove(&seen.connection), seen.activity) {
            (Some(tracked), _) => tracked,
            (
                None,
                Activity::ClientSent(..)
                | Activity::ProxySent(0, _)
                | Activity::Failed(_)
                | Activity::Preexisting
                | Activity::Http2,
            ) => Box::new(TrackedConnection {
                process: self.judge.known.processes.get(&seen.origin),
                ..TrackedConnection::default()
            }),
            (None, _) => return Interest::More,
        };
        self.decode(&mut tracked, seen);
        self.handle(&mut tracked, seen);
        match (&mut tracked.external, seen.activity) {
            (Some(external), Activity::ClientFinished(_)) => {
                external.client_left(&mut self.judge, seen.time);
            }
            (Some(external), _) if seen.last => external.give_up(&mut self.judge, seen.time),
            _ => {}
        }
        let interest = if tracked.decoder.is_finished() { Interest::None } else { Interest::More };
        let awaits_answer = !tracked.tickets.is_empty() || tracked.external.is_some();
        if seen.last {
            for (_, ticket) in tracked.tickets {
                if let Some(waiting) = self.waiting.take(ticket) {
                    self.judge.settle(waiting);
                }
            }
        } else if !tracked.client_finished || awaits_answer {
            // A client that has finished sending may still be reading its answer.
            self.keep(seen.connection, tracked);
        }
        interest
    }

    fn observe_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
    ) {
        self.judge.take_direct(activity, origin, time);
    }

    fn describe(&mut self, image: u64, process: Process) -> Vec<u64> {
        self.judge.known.processes.learn(image, process)
    }
}
