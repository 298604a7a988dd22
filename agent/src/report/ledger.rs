//! The current findings: folds repeats, and stays bounded.

use std::hash::{BuildHasher, Hash};
use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::quality::RandomState;
use jiff::Timestamp;
use proxywatch_core::analysis::Table;
use proxywatch_core::attribute::Source;
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::decode::Unreadable;
use proxywatch_core::finding::{Finding, FoundTarget, to_the_second};
use proxywatch_dialects::Diagnosis;
use serde::Serialize;

use super::merged::MergedFixes;
use super::outlets::PendingOutput;
use super::{IDLE_LIMIT, Metrics, Outlets, ProxyList};

const MAX_FINDINGS: usize = 4096;
const MAX_PER_TENANT: usize = 1024;
const MAX_PER_WORKLOAD: usize = 512;
const MAX_BLIND_SPOTS: usize = 256;

/// Something that was seen more than once.
#[derive(Clone, Debug, Serialize)]
pub struct Tally<T> {
    /// What.
    #[serde(flatten)]
    pub what: T,
    /// When first.
    #[serde(serialize_with = "to_the_second")]
    pub first_seen: Timestamp,
    /// When last.
    #[serde(serialize_with = "to_the_second")]
    pub last_seen: Timestamp,
}

/// Connections of one source to one proxy that could not be read.
#[derive(Clone, Debug, Serialize)]
pub struct BlindSpot {
    /// Why not.
    pub reason: Unreadable,
    /// How many.
    pub count: u64,
    /// The proxy.
    pub proxy: SocketAddr,
    /// Whose.
    pub source: Source,
}

struct LedgerEntry {
    /// The latest request, with the count of all.
    seen: Tally<Finding>,
    pending: PendingOutput,
    tenant: u64,
    workload: u64,
}

/// What has been found and has not been idle for long.
pub struct Ledger {
    /// The proxies that are watched.
    pub proxies: ProxyList,
    findings: BoundedLru<u64, LedgerEntry>,
    blind_spots: BoundedLru<u64, Tally<BlindSpot>>,
    fixes: MergedFixes,
    tenants: Quota,
    workloads: Quota,
    hasher: RandomState,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            proxies: ProxyList::default(),
            findings: BoundedLru::new(MAX_FINDINGS, usize::MAX),
            blind_spots: BoundedLru::new(MAX_BLIND_SPOTS, usize::MAX),
            fixes: MergedFixes::default(),
            tenants: Quota::new(MAX_PER_TENANT),
            workloads: Quota::new(MAX_PER_WORKLOAD),
            hasher: RandomState::default(),
        }
    }
}

impl Ledger {
    pub(super) fn record(
        &mut self,
        mut finding: Finding,
        tenant: u64,
        outlets: &mut Outlets,
        metrics: &Metrics,
    ) {
        let mut key = self.hasher.hash_one(identity(&finding));
        let workload = self.hasher.hash_one((tenant, &finding.source.workload));
        let tenant_has_room = self.tenants.has_room(tenant);
        if !(tenant_has_room && self.workloads.has_room(workload))
            && self.findings.touch(&key).is_none()
        {
            metrics.count_folded(Table::Findings, 1);
            finding = fold(finding, tenant_has_room);
            key = self.hasher.hash_one(identity(&finding));
        }
        let time = finding.time;
        if let Some(entry) = self.findings.touch(&key) {
            entry.seen.what = Finding { count: entry.seen.what.count + 1, ..finding };
            entry.seen.last_seen = time;
            return entry.pending.add_request();
        }
        self.fixes.add(&finding);
        let seen = Tally { what: finding, first_seen: time, last_seen: time };
        let mut entry = LedgerEntry { seen, pending: PendingOutput::default(), tenant, workload };
        entry.pending.add_request();
        entry.pending.tell_if_due(&entry.seen.what, &self.fixes, time, outlets);
        self.tenants.take(tenant);
        self.workloads.take(workload);
        self.findings.insert(key, entry, 0);
        while let Some((_, entry)) = self.findings.pop_excess() {
            self.retire(entry, outlets, metrics);
        }
    }

    pub(super) fn record_unreadable(
        &mut self,
        reason: Unreadable,
        source: Source,
        proxy: SocketAddr,
        time: Timestamp,
    ) {
        let key = self.hasher.hash_one((reason, proxy, source.identity()));
        let (count, first_seen) =
            self.blind_spots.touch(&key).map_or((0, time), |s| (s.what.count, s.first_seen));
        let what = BlindSpot { reason, count: count + 1, proxy, source };
        self.blind_spots.cache(key, Tally { what, first_seen, last_seen: time }, 0);
    }

    pub(super) fn tick(&mut self, now: Timestamp, outlets: &mut Outlets, metrics: &Metrics) {
        for entry in self.findings.values_mut() {
            entry.pending.tell_if_due(&entry.seen.what, &self.fixes, now, outlets);
        }
        let is_idle = |last_seen| now.duration_since(last_seen) > IDLE_LIMIT;
        while let Some((_, entry)) =
            self.findings.pop_oldest_if(|entry| is_idle(entry.seen.last_seen))
        {
            self.retire(entry, outlets, metrics);
        }
        // A tunnel that was open before the agent is seen once, and may last for days.
        let is_over = |s: &Tally<BlindSpot>| {
            is_idle(s.last_seen) && s.what.reason != Unreadable::OpenedBeforeAgent
        };
        self.blind_spots.retain(|spot| !is_over(spot));
    }

    pub(super) fn flush(&mut self, outlets: &mut Outlets) {
        for entry in self.findings.values_mut() {
            entry.pending.tell_now(&entry.seen.what, &self.fixes, outlets);
        }
    }

    fn retire(&mut self, mut entry: LedgerEntry, outlets: &mut Outlets, metrics: &Metrics) {
        entry.pending.tell_now(&entry.seen.what, &self.fixes, outlets);
        metrics.count_folded(Table::Output, entry.pending.unprinted());
        self.tenants.give_back(entry.tenant);
        self.workloads.give_back(entry.workload);
    }

    /// The findings, each with the count of all its requests, the latest first.
    pub fn findings(&self) -> Vec<Tally<Finding>> {
        let seen = self.findings.values().rev().map(|entry| &entry.seen);
        seen.map(|seen| Tally { what: self.fixes.apply_to(&seen.what), ..*seen }).collect()
    }

    /// The blind spots, the latest first.
    pub fn blind_spots(&self) -> Vec<Tally<BlindSpot>> {
        self.blind_spots.values().rev().cloned().collect()
    }
}

/// What makes a request a repeat. One that ends or is explained differently gets a line of its own.
fn identity(finding: &Finding) -> impl Hash {
    (
        finding.source.identity(),
        &finding.target,
        finding.protocol,
        finding.proxy,
        finding.outcome,
        (finding.diagnosis.cause, &finding.diagnosis.client, &finding.diagnosis.summary),
    )
}

/// Takes away what a flood varies: the target, and unless `keep_sender`, the process too.
fn fold(finding: Finding, keep_sender: bool) -> Finding {
    let target =
        FoundTarget { host: None, port: None, object: None, known_by: None, ..finding.target };
    let mut source = Source { pid: None, ..finding.source };
    if !keep_sender && source.is_named_after_process() {
        source.workload = None;
    }
    if !source.is_named_after_process() {
        source.process = None;
    }
    let why_not = "there were too many different findings to explain each";
    let diagnosis = Arc::new(Diagnosis::unexplained(finding.diagnosis.cause, why_not));
    Finding { target, source, diagnosis, proxy: None, folded: true, ..finding }
}
