//! Keeps the labelled series few: a cap, a share for each tenant, and an expiry.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use jiff::Timestamp;
use prometheus::{Gauge, IntCounter};
use proxywatch_core::analysis::Table;
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::decode::Outcome;
use proxywatch_core::finding::Finding;

use super::{IDLE_LIMIT, Metrics};

/// The most label sets, not counting `outcome`. Those of overflow series come on top.
const MAX_LABEL_SETS: usize = 500;
const MAX_PER_TENANT: usize = 200;
const RESERVED: usize = 100;
const OVERFLOW: &str = "_overflow";

struct LabelSet {
    labels: [String; 5],
    last_seen: Timestamp,
    gauge: Gauge,
    counters: Vec<(Outcome, IntCounter)>,
    tenant: u64,
}

pub(super) struct Series {
    metrics: Arc<Metrics>,
    sets: BoundedLru<u64, LabelSet>,
    tenants: Quota,
    hasher: RandomState,
}

impl Series {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        let (sets, tenants) =
            (BoundedLru::new(MAX_LABEL_SETS, usize::MAX), Quota::new(MAX_PER_TENANT));
        Self { metrics, sets, tenants, hasher: RandomState::default() }
    }

    pub fn count(&mut self, finding: &Finding, tenant: u64) {
        let source = &finding.source;
        let (kinds, cause) = ((finding.target.kind, source.kind), finding.diagnosis.cause);
        let mut owner = Some((&source.namespace, &source.workload));
        let mut key = self.hasher.hash_one((kinds, cause, owner));
        // The last places are kept for tenants that have no series yet.
        let limit =
            if self.tenants.is_new(tenant) { MAX_LABEL_SETS } else { MAX_LABEL_SETS - RESERVED };
        if (self.sets.count() >= limit || !self.tenants.has_room(tenant))
            && self.sets.touch(&key).is_none()
        {
            self.metrics.count_folded(Table::Series, 1);
            owner = None;
            key = self.hasher.hash_one((kinds, cause, owner));
        }
        if self.sets.touch(&key).is_none() {
            let workload = source.workload.as_ref().map(ToString::to_string).unwrap_or_default();
            let (namespace, workload) = match owner {
                Some((namespace, _)) => (namespace.as_deref().unwrap_or_default(), &*workload),
                None => (OVERFLOW, OVERFLOW),
            };
            let labels = [kinds.0.into(), kinds.1.into(), namespace, workload, cause.into()];
            let gauge = self.metrics.last_seen.with_label_values(&labels);
            let labels = labels.map(str::to_owned);
            self.sets.insert(
                key,
                LabelSet { labels, last_seen: finding.time, gauge, counters: Vec::new(), tenant },
                0,
            );
            self.tenants.take(tenant);
        }
        if let Some(set) = self.sets.touch(&key) {
            set.count(finding, &self.metrics);
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some((_, set)) =
            self.sets.pop_oldest_if(|set| now.duration_since(set.last_seen) > IDLE_LIMIT)
        {
            self.tenants.give_back(set.tenant);
            let _ = self.metrics.last_seen.remove_label_values(&set.labels);
            for &(outcome, _) in &set.counters {
                let _ = self.metrics.misrouted.remove_label_values(&set.with_outcome(outcome));
            }
        }
    }
}

impl LabelSet {
    fn count(&mut self, finding: &Finding, metrics: &Metrics) {
        self.last_seen = self.last_seen.max(finding.time);
        self.gauge.set(self.last_seen.as_duration().as_secs_f64());
        if let Some((_, counter)) =
            self.counters.iter().find(|(outcome, _)| *outcome == finding.outcome)
        {
            return counter.inc();
        }
        let counter = metrics.misrouted.with_label_values(&self.with_outcome(finding.outcome));
        counter.inc();
        self.counters.push((finding.outcome, counter));
    }

    fn with_outcome(&self, outcome: Outcome) -> Vec<&str> {
        self.labels.iter().map(String::as_str).chain([outcome.into()]).collect()
    }
}
