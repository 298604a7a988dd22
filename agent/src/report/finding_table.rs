//! The current findings of one sort: folds repeats, and stays bounded.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::RandomState;
use jiff::Timestamp;
use proxywatch_core::analysis::Table;
use proxywatch_core::attribute::Source;
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::finding::{Finding, FoundTarget, to_the_second};
use proxywatch_dialects::Diagnosis;
use serde::Serialize;

use super::merged::MergedFixes;
use super::outlets::PendingOutput;
use super::{IDLE_LIMIT, Metrics, Outlets};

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

struct TableEntry {
    /// The latest request, with the count of all.
    seen: Tally<Finding>,
    pending: PendingOutput,
    tenant: u64,
    workload: u64,
}

pub(super) struct FindingTable {
    findings: BoundedLru<u64, TableEntry>,
    fixes: MergedFixes,
    tenants: Quota,
    workloads: Quota,
    hasher: RandomState,
}

impl FindingTable {
    /// A tenant may take a quarter of `limit`, and one of its workloads an eighth.
    pub fn new(limit: usize) -> Self {
        Self {
            findings: BoundedLru::new(limit, usize::MAX),
            fixes: MergedFixes::default(),
            tenants: Quota::new(limit / 4),
            workloads: Quota::new(limit / 8),
            hasher: RandomState::default(),
        }
    }

    pub fn record(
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
            metrics.count_folded(Table::Findings, finding.count);
            finding = fold(finding, tenant_has_room);
            key = self.hasher.hash_one(identity(&finding));
        }
        let time = finding.time;
        if let Some(entry) = self.findings.touch(&key) {
            entry.pending.add(&finding, outlets);
            entry.seen.what = Finding { count: entry.seen.what.count + finding.count, ..finding };
            entry.seen.last_seen = time;
            return;
        }
        self.fixes.add(&finding);
        let seen = Tally { what: finding, first_seen: time, last_seen: time };
        let mut entry = TableEntry { seen, pending: PendingOutput::default(), tenant, workload };
        entry.pending.add(&entry.seen.what, outlets);
        entry.pending.tell_if_due(&entry.seen.what, &self.fixes, time, outlets);
        self.tenants.take(tenant);
        self.workloads.take(workload);
        self.findings.insert(key, entry, 0);
        while let Some((_, entry)) = self.findings.pop_excess() {
            self.retire(entry, outlets, metrics);
        }
    }

    pub fn tick(&mut self, now: Timestamp, outlets: &mut Outlets, metrics: &Metrics) {
        for entry in self.findings.values_mut() {
            entry.pending.tell_if_due(&entry.seen.what, &self.fixes, now, outlets);
        }
        let is_idle = |last_seen| now.duration_since(last_seen) > IDLE_LIMIT;
        while let Some((_, entry)) =
            self.findings.pop_oldest_if(|entry| is_idle(entry.seen.last_seen))
        {
            self.retire(entry, outlets, metrics);
        }
    }

    pub fn flush(&mut self, outlets: &mut Outlets) {
        for entry in self.findings.values_mut() {
            entry.pending.tell_now(&entry.seen.what, &self.fixes, outlets);
        }
    }

    fn retire(&mut self, mut entry: TableEntry, outlets: &mut Outlets, metrics: &Metrics) {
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
}

/// What makes a request a repeat. One that ends or is explained differently gets a line of its own.
fn identity(finding: &Finding) -> impl Hash {
    // One name may have many addresses.
    let target = finding.target.as_ref().map(|it| {
        let address = it.address.filter(|_| it.host.is_none());
        (it.kind, &it.host, address, it.port, &it.object, it.known_by)
    });
    (
        finding.source.identity(),
        target,
        finding.protocol,
        finding.proxy,
        finding.outcome,
        (
            finding.fault,
            finding.diagnosis.cause,
            &finding.diagnosis.client,
            &finding.diagnosis.summary,
        ),
    )
}

/// Takes away what a flood varies: the target, and unless `keep_sender`, the process too.
fn fold(finding: Finding, keep_sender: bool) -> Finding {
    let target = finding.target.as_ref().map(|it| FoundTarget {
        kind: it.kind,
        host: None,
        address: None,
        port: None,
        object: None,
        known_by: None,
    });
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
