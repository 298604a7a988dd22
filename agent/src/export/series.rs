//! Keeps the labelled series few: a cap, a share for each tenant, and an expiry.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use jiff::{SignedDuration, Timestamp};
use prometheus::{Gauge, GaugeVec, IntCounter, IntCounterVec};
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::traffic::analysis::Table;
use proxywatch_core::traffic::decode::Outcome;
use proxywatch_core::traffic::finding::Finding;
use proxywatch_dialects::Fault;

use super::Metrics;
use crate::ledger::{IDLE_LIMIT, shift};

/// The most label sets, not counting `outcome`. An overflow series is added even beyond it.
const MAX_LABEL_SETS: usize = 500;
const MAX_PER_TENANT: usize = 200;
const RESERVED: usize = 100;
const OVERFLOW: &str = "_overflow";

struct LabelSet {
    labels: [String; 6],
    last_seen: Timestamp,
    gauge: Gauge,
    /// By outcome, where that is a label.
    counters: Vec<(Option<Outcome>, IntCounter)>,
    tenant: u64,
}

/// A counter, and the gauge of when it last rose.
pub(crate) struct Series {
    metrics: Arc<Metrics>,
    total: IntCounterVec,
    last_seen: GaugeVec,
    sets: BoundedLru<u64, LabelSet>,
    tenants: Quota,
    hasher: RandomState,
}

impl Series {
    pub fn of_misroutes(metrics: &Arc<Metrics>) -> Self {
        Self::new(metrics, &metrics.misrouted, &metrics.last_seen)
    }

    pub fn of_faults(metrics: &Arc<Metrics>) -> Self {
        Self::new(metrics, &metrics.faults, &metrics.fault_last_seen)
    }

    fn new(metrics: &Arc<Metrics>, total: &IntCounterVec, last_seen: &GaugeVec) -> Self {
        Self {
            metrics: Arc::clone(metrics),
            total: total.clone(),
            last_seen: last_seen.clone(),
            sets: BoundedLru::new(MAX_LABEL_SETS, usize::MAX),
            tenants: Quota::new(MAX_PER_TENANT),
            hasher: RandomState::default(),
        }
    }

    pub fn count(&mut self, finding: &Finding, requests: u64, tenant: u64) {
        let source = &finding.source;
        let target_kind =
            finding.target.as_ref().map(|it| it.kind).filter(|_| finding.fault == Fault::Misroute);
        let closed_sets =
            (finding.fault, target_kind, source.kind, finding.diagnosis.cause, finding.severity);
        let mut owner = Some((&source.namespace, &source.workload));
        let mut key = self.hasher.hash_one((closed_sets, owner));
        if let Some(set) = self.sets.touch(&key) {
            return set.count(finding, requests, &self.total);
        }
        // The last places are kept for tenants that have no series yet.
        let limit =
            if self.tenants.is_new(tenant) { MAX_LABEL_SETS } else { MAX_LABEL_SETS - RESERVED };
        if self.sets.count() >= limit || !self.tenants.has_room(tenant) {
            self.metrics.count_folded(Table::Series, requests);
            owner = None;
            key = self.hasher.hash_one((closed_sets, owner));
        }
        if self.sets.touch(&key).is_none() {
            let workload = source.workload.as_ref().map(ToString::to_string).unwrap_or_default();
            let (namespace, workload) = match owner {
                Some((namespace, _)) => (namespace.as_deref().unwrap_or_default(), &*workload),
                None => (OVERFLOW, OVERFLOW),
            };
            let (source_kind, cause) = (source.kind.into(), finding.diagnosis.cause.into());
            let severity = finding.severity.into();
            let labels = match target_kind {
                Some(kind) => [kind.into(), source_kind, namespace, workload, cause, severity],
                None => [finding.fault.into(), cause, source_kind, namespace, workload, severity],
            };
            let gauge = self.last_seen.with_label_values(&labels);
            let labels = labels.map(str::to_owned);
            self.sets.insert(
                key,
                LabelSet { labels, last_seen: finding.time, gauge, counters: Vec::new(), tenant },
                0,
            );
            self.tenants.take(tenant);
        }
        if let Some(set) = self.sets.touch(&key) {
            set.count(finding, requests, &self.total);
        }
    }

    pub fn shift_times(&mut self, step: SignedDuration) {
        for set in self.sets.values_mut() {
            shift(&mut set.last_seen, step);
            set.publish_last_seen();
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some((_, set)) =
            self.sets.pop_oldest_if(|set| now.duration_since(set.last_seen) > IDLE_LIMIT)
        {
            self.tenants.give_back(set.tenant);
            let _ = self.last_seen.remove_label_values(&set.labels);
            for &(outcome, _) in &set.counters {
                let _ = self.total.remove_label_values(&set.with_outcome(outcome));
            }
        }
    }
}

impl LabelSet {
    fn publish_last_seen(&self) {
        self.gauge.set(self.last_seen.as_duration().as_secs_f64());
    }

    fn count(&mut self, finding: &Finding, requests: u64, total: &IntCounterVec) {
        self.last_seen = self.last_seen.max(finding.time);
        self.publish_last_seen();
        let outcome = (finding.fault == Fault::Misroute).then_some(finding.outcome);
        if let Some((_, counter)) = self.counters.iter().find(|(known, _)| *known == outcome) {
            return counter.inc_by(requests);
        }
        let counter = total.with_label_values(&self.with_outcome(outcome));
        counter.inc_by(requests);
        self.counters.push((outcome, counter));
    }

    fn with_outcome(&self, outcome: Option<Outcome>) -> Vec<&str> {
        self.labels.iter().map(String::as_str).chain(outcome.map(Into::into)).collect()
    }
}
