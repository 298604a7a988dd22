//! The current findings of one sort: folds repeats, and stays bounded.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::RandomState;
use jiff::{SignedDuration, Timestamp};
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::traffic::analysis::{FindingKey, Table};
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::decode::Answer;
use proxywatch_core::traffic::finding::{Finding, FoundTarget};
use proxywatch_dialects::Diagnosis;

use super::listed_finding::ListedFinding;
use super::outlets::{Outlets, PendingOutput};
use super::tally::{IDLE_LIMIT, Tally, shift};
use super::workload_fixes::WorkloadFixes;
use crate::export::Metrics;

/// What a full table's findings may hold on average. It is more than one in a pod does.
const BYTES_PER_FINDING: usize = 2 << 10;
const REPEAT_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

struct TableEntry {
    /// The latest request, with the count of all.
    seen: Tally<Arc<Finding>>,
    late_answer: Option<Answer>,
    pending: PendingOutput,
    tenant: u64,
    workload: u64,
}

impl TableEntry {
    fn size(&self) -> usize {
        let Finding { target, source, diagnosis, .. } = &*self.seen.what;
        let names = target.iter().flat_map(|it| [&it.host, &it.object]).flatten().map(String::len);
        size_of::<(Self, Finding)>() + source.text_bytes() + diagnosis.size() + names.sum::<usize>()
    }

    fn tell_if_due(&mut self, now: Timestamp, fixes: &WorkloadFixes, outlets: &mut Outlets) {
        let sighting = || fixes.list(self.seen.clone()).sighting();
        self.pending.tell(sighting, now, REPEAT_INTERVAL, outlets);
    }

    fn tell_now(&mut self, fixes: &WorkloadFixes, outlets: &mut Outlets) {
        let sighting = || fixes.list(self.seen.clone()).sighting();
        self.pending.tell(sighting, self.seen.last_seen, SignedDuration::ZERO, outlets);
    }
}

pub(super) struct FindingTable {
    findings: BoundedLru<u64, Box<TableEntry>>,
    fixes: WorkloadFixes,
    tenants: Quota,
    workloads: Quota,
    hasher: RandomState,
}

impl FindingTable {
    /// A tenant may take a quarter of `limit`, and one of its workloads an eighth.
    pub fn new(limit: usize) -> Self {
        Self {
            findings: BoundedLru::new(limit, limit * BYTES_PER_FINDING),
            fixes: WorkloadFixes::new(limit / 2),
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
    ) -> FindingKey {
        let mut key = self.hasher.hash_one(identity(&finding));
        let workload = self.hasher.hash_one((tenant, &finding.source.workload));
        let tenant_has_room = self.tenants.has_room(tenant);
        let has_room = tenant_has_room && self.workloads.has_room(workload);
        if !has_room && !self.findings.contains(&key) {
            metrics.count_folded(Table::Findings, finding.count);
            finding = fold(finding, tenant_has_room);
            key = self.hasher.hash_one(identity(&finding));
        }
        self.fixes.take_from(&mut finding, self.findings.contains(&key));
        let entry = if let Some(mut entry) = self.findings.remove(&key) {
            entry.pending.add(&finding, finding.count, outlets);
            finding.count += entry.seen.what.count;
            entry.seen.last_seen = entry.seen.last_seen.max(finding.time);
            entry.seen.what = finding.into();
            entry
        } else {
            let (time, mut pending) = (finding.time, PendingOutput::default());
            pending.add(&finding, finding.count, outlets);
            self.tenants.take(tenant);
            self.workloads.take(workload);
            let seen = Tally { what: finding.into(), first_seen: time, last_seen: time };
            let mut entry =
                Box::new(TableEntry { seen, late_answer: None, pending, tenant, workload });
            entry.tell_if_due(time, &self.fixes, outlets);
            entry
        };
        let bytes = entry.size();
        self.findings.insert(key, entry, bytes);
        while let Some((_, entry)) = self.findings.pop_excess() {
            self.retire(*entry, outlets, metrics);
        }
        FindingKey(key)
    }

    /// Counts one more request, and returns the finding with its tenant. A folded one no longer has
    /// all that its series are made from.
    pub fn repeat(
        &mut self,
        finding: FindingKey,
        time: Timestamp,
        outlets: &Outlets,
    ) -> Option<(&Finding, u64)> {
        let entry = self.findings.touch(&finding.0).filter(|it| !it.seen.what.folded)?;
        let Tally { what, last_seen, .. } = &mut entry.seen;
        let what = Arc::make_mut(what);
        (what.count, what.time, *last_seen) = (what.count + 1, time, time.max(*last_seen));
        entry.pending.add(what, 1, outlets);
        Some((what, entry.tenant))
    }

    pub fn note_late_answer(&mut self, finding: FindingKey, answer: Answer) {
        if let Some(entry) = self.findings.peek_mut(&finding.0) {
            entry.late_answer = Some(answer);
        }
    }

    pub fn shift_times(&mut self, step: SignedDuration) {
        for entry in self.findings.values_mut() {
            entry.seen.shift(step);
            shift(&mut Arc::make_mut(&mut entry.seen.what).time, step);
        }
    }

    pub fn tick(&mut self, now: Timestamp, outlets: &mut Outlets, metrics: &Metrics) {
        for entry in self.findings.values_mut() {
            entry.tell_if_due(now, &self.fixes, outlets);
        }
        let is_idle = |last_seen| now.duration_since(last_seen) > IDLE_LIMIT;
        while let Some((_, entry)) =
            self.findings.pop_oldest_if(|entry| is_idle(entry.seen.last_seen))
        {
            self.retire(*entry, outlets, metrics);
        }
    }

    pub fn flush(&mut self, outlets: &mut Outlets) {
        for entry in self.findings.values_mut() {
            entry.tell_now(&self.fixes, outlets);
        }
    }

    fn retire(&mut self, mut entry: TableEntry, outlets: &mut Outlets, metrics: &Metrics) {
        entry.tell_now(&self.fixes, outlets);
        metrics.count_folded(Table::Output, entry.pending.unprinted());
        self.tenants.give_back(entry.tenant);
        self.workloads.give_back(entry.workload);
    }

    /// The findings, the latest first.
    pub fn findings(&self) -> Vec<ListedFinding> {
        let listed = |entry: &TableEntry| ListedFinding {
            late_answer: entry.late_answer,
            ..self.fixes.list(entry.seen.clone())
        };
        self.findings.values().rev().map(|entry| listed(entry)).collect()
    }
}

/// What makes a request a repeat. One that ends or is explained differently gets a line of its own.
fn identity(finding: &Finding) -> impl Hash {
    // One name may have many addresses.
    let target = finding.target.as_ref().map(|it| {
        let address = it.address.filter(|_| it.host.is_none());
        (it.kind, &it.host, address, it.port, &it.object, it.known_by)
    });
    let Diagnosis { cause, client, summary, .. } = &*finding.diagnosis;
    let Finding { fault, severity, protocol, proxy, outcome, source, .. } = finding;
    (
        source.identity(),
        target,
        (fault, severity, protocol, proxy, outcome),
        (cause, client, summary),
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
    let diagnosis = Arc::new(Diagnosis::new(finding.diagnosis.cause, why_not));
    Finding { target, source, diagnosis, origin: None, proxy: None, folded: true, ..finding }
}
