//! Takes a request whose outcome is known through attribution, the allow rules and diagnosis to its report.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use jiff::Timestamp;
use proxywatch_dialects::Evidence;

use super::diagnoses::Diagnoses;
use super::processes::{ProcessInfo, Processes};
use super::waiting::InternalRequest;
use super::{Recorder, Verdict};
use crate::attribute::{Attributor, Source, recognise_kubelet_probe};
use crate::budget::Clock;
use crate::classify::{AllowRule, Classifier};
use crate::decode::{Answer, Unreadable};
use crate::finding::{Finding, FoundTarget};
use crate::observation::{ConnectionOrigin, Time};
use crate::proxies::Proxies;

/// A container can send its first request before the API server has heard that it started.
const NAMING_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_UNNAMED: usize = 1024;

pub(super) struct RequestAssessor<R> {
    pub classifier: Classifier,
    pub processes: Processes,
    pub recorder: R,
    pub proxies: Proxies,
    /// The date and time at which the back end's clock read zero.
    pub epoch: Timestamp,
    attributor: Attributor,
    allow: Vec<AllowRule>,
    diagnoses: Diagnoses,
    /// Requests that wait for news of the pod that sent them.
    unnamed: VecDeque<(InternalRequest, Answer)>,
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
            classifier,
            processes: Processes::default(),
            recorder,
            proxies: Proxies::default(),
            epoch: Timestamp::UNIX_EPOCH,
            attributor,
            allow,
            diagnoses: Diagnoses::new(clock),
            unnamed: VecDeque::new(),
        }
    }

    pub fn timestamp(&self, time: Time) -> Timestamp {
        self.epoch.checked_add(time).unwrap_or(Timestamp::MAX)
    }

    pub fn settle(&mut self, internal: InternalRequest, answer: Answer) {
        self.settle_or_defer(internal, answer, self.unnamed.len() < MAX_UNNAMED);
    }

    /// Reports the deferred requests whose sender can now be named, or whose time is up.
    pub fn retry_unnamed(&mut self, now: Time) {
        for (internal, answer) in std::mem::take(&mut self.unnamed) {
            let may_wait = now.saturating_sub(internal.sent) < NAMING_TIMEOUT;
            self.settle_or_defer(internal, answer, may_wait);
        }
    }

    fn settle_or_defer(&mut self, mut internal: InternalRequest, answer: Answer, may_wait: bool) {
        // Another thread of the process may have been the one to describe it, a moment later.
        internal.process = internal.process.or_else(|| self.processes.get(&internal.origin));
        let mut source = self.sender(&internal.origin, internal.process.as_deref());
        if may_wait && source.lacks_names() && self.classifier.snapshot().pods_are_followed {
            return self.unnamed.push_back((internal, answer));
        }
        recognise_kubelet_probe(&mut source, &internal.request, internal.kind, &self.classifier);
        if self.is_allowed(&internal, &source) {
            return self.recorder.count(Verdict::Allowed);
        }
        self.report(internal, answer, source);
    }

    fn sender(&mut self, origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> Source {
        self.attributor.sender(origin, process.map(|known| &known.lineage), &self.classifier)
    }

    fn is_allowed(&self, internal: &InternalRequest, source: &Source) -> bool {
        let candidate =
            source.asking(&internal.request.target, internal.kind, Some(internal.origin.proxy));
        let sent = || self.timestamp(internal.sent);
        self.allow
            .iter()
            .any(|rule| rule.covers(&candidate, &self.proxies) && !rule.has_expired(sent()))
    }

    fn report(&mut self, internal: InternalRequest, answer: Answer, source: Source) {
        let InternalRequest { request, kind, origin, process, sent } = internal;
        let identity =
            self.classifier.identify(&request.target.host, kind, source.namespace.as_deref());
        let environment = process.as_ref().and_then(|known| known.environment.as_ref());
        let evidence = Evidence {
            environment: environment.map(|(environment, _)| &**environment),
            process: source.process.as_deref(),
            protocol: request.protocol,
            target: &request.target,
            user_agent: request.user_agent.as_deref(),
            shape: request.shape,
            aliases: &identity.aliases,
            pod_range: self.classifier.pod_range(&request.target.host, kind),
            cluster_domain: self.classifier.domain(),
            place: &source.place(),
        };
        let diagnosis = self.diagnoses.get(&evidence, environment.map(|(_, hash)| *hash));
        let target = request.target;
        let finding = Finding {
            time: self.timestamp(sent),
            count: 1,
            protocol: request.protocol,
            proxy: Some(origin.proxy),
            outcome: answer.outcome,
            status: answer.status,
            target: FoundTarget {
                kind,
                host: Some(target.spelling),
                port: target.port,
                object: identity.object,
            },
            source,
            diagnosis,
            folded: false,
        };
        self.recorder.misrouted(finding, tenant(&origin));
    }

    pub fn unreadable(&mut self, reason: Unreadable, origin: &ConnectionOrigin, time: Time) {
        let process = self.processes.get(origin);
        let source = self.sender(origin, process.as_deref());
        self.recorder.unreadable(reason, source, origin.proxy, self.timestamp(time));
    }
}

/// Stands for whatever a flooding client cannot vary at will.
fn tenant(origin: &ConnectionOrigin) -> u64 {
    foldhash::quality::FixedState::default().hash_one((origin.cgroup, origin.client))
}
