//! The current findings of one sort: folds repeats, and stays bounded.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Weak};

use foldhash::quality::RandomState;
use jiff::{SignedDuration, Timestamp};
use proxywatch_core::analysis::{FindingKey, Table};
use proxywatch_core::attribute::Source;
use proxywatch_core::bounded::{BoundedLru, Quota};
use proxywatch_core::decode::Answer;
use proxywatch_core::finding::{Finding, FoundTarget};
use proxywatch_dialects::Diagnosis;

use super::listed_finding::{ListedFinding, Tally, shift};
use super::long_values::{LongValues, ShortenedChange};
use super::merged::MergedFixes;
use super::outlets::PendingOutput;
use super::{IDLE_LIMIT, Metrics, Outlets};

/// What a full table's findings may hold on average. It is more than one in a pod does.
const BYTES_PER_FINDING: usize = 3 << 10;

struct KeptFinding {
    /// The latest request, with the count of all. Its diagnosis lacks the changes.
    seen: Tally<Finding>,
    changes: Vec<ShortenedChange>,
    /// Recognises a repeat that has the very same diagnosis.
    made_from: Weak<Diagnosis>,
    late_answer: Option<Answer>,
}

impl KeptFinding {
    fn new(mut finding: Finding, values: &mut LongValues) -> Self {
        let (time, made_from) = (finding.time, Arc::downgrade(&finding.diagnosis));
        let changes = values.shorten(&finding.diagnosis.changes);
        if !changes.is_empty() {
            finding.diagnosis = Arc::new((*finding.diagnosis).clone().with_changes(Vec::new()));
        }
        let seen = Tally { what: finding, first_seen: time, last_seen: time };
        Self { seen, changes, made_from, late_answer: None }
    }

    fn repeat(&mut self, mut finding: Finding, values: &mut LongValues) {
        finding.count += self.seen.what.count;
        self.seen.last_seen = self.seen.last_seen.max(finding.time);
        if self.made_from.as_ptr() == Arc::as_ptr(&finding.diagnosis) && values.touch(&self.changes)
        {
            finding.diagnosis = Arc::clone(&self.seen.what.diagnosis);
            self.seen.what = finding;
        } else {
            let new = Self::new(finding, values);
            (self.seen.what, self.changes, self.made_from) =
                (new.seen.what, new.changes, new.made_from);
        }
    }

    fn listed(&self, values: &LongValues, fixes: &MergedFixes) -> ListedFinding {
        ListedFinding {
            seen: self.seen.clone(),
            late_answer: self.late_answer,
            own_changes: values.complete(&self.changes),
            merged_changes: fixes.of(&self.seen.what),
        }
    }
}

struct TableEntry {
    kept: KeptFinding,
    pending: PendingOutput,
    tenant: u64,
    workload: u64,
}

impl TableEntry {
    fn size(&self) -> usize {
        let Finding { target, source, diagnosis, .. } = &self.kept.seen.what;
        let names = target.iter().flat_map(|it| [&it.host, &it.object]).flatten().map(String::len);
        let changes = self.kept.changes.iter().map(ShortenedChange::size);
        size_of::<Self>()
            + source.text_bytes()
            + diagnosis.size()
            + names.chain(changes).sum::<usize>()
    }

    fn tell_if_due(
        &mut self,
        now: Timestamp,
        values: &LongValues,
        fixes: &MergedFixes,
        outlets: &mut Outlets,
    ) {
        self.pending.tell_if_due(|| self.kept.listed(values, fixes).whole(), now, outlets);
    }

    fn tell_now(&mut self, values: &LongValues, fixes: &MergedFixes, outlets: &mut Outlets) {
        let now = self.kept.seen.last_seen;
        self.pending.tell_now(|| self.kept.listed(values, fixes).whole(), now, outlets);
    }
}

pub(super) struct FindingTable {
    findings: BoundedLru<u64, Box<TableEntry>>,
    values: LongValues,
    fixes: MergedFixes,
    tenants: Quota,
    workloads: Quota,
    hasher: RandomState,
}

impl FindingTable {
    /// A tenant may take a quarter of `limit`, and one of its workloads an eighth.
    pub fn new(limit: usize) -> Self {
        Self {
            findings: BoundedLru::new(limit, limit * BYTES_PER_FINDING),
            values: LongValues::default(),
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
        let entry = if let Some(mut entry) = self.findings.remove(&key) {
            entry.pending.add(&finding, outlets);
            entry.kept.repeat(finding, &mut self.values);
            entry
        } else {
            let (time, mut pending) = (finding.time, PendingOutput::default());
            pending.add(&finding, outlets);
            self.fixes.add(&finding);
            self.tenants.take(tenant);
            self.workloads.take(workload);
            let kept = KeptFinding::new(finding, &mut self.values);
            let mut entry = Box::new(TableEntry { kept, pending, tenant, workload });
            entry.tell_if_due(time, &self.values, &self.fixes, outlets);
            entry
        };
        let bytes = entry.size();
        self.findings.insert(key, entry, bytes);
        while let Some((_, entry)) = self.findings.pop_excess() {
            self.retire(*entry, outlets, metrics);
        }
        FindingKey(key)
    }

    pub fn note_late_answer(&mut self, finding: FindingKey, answer: Answer) {
        if let Some(entry) = self.findings.peek_mut(&finding.0) {
            entry.kept.late_answer = Some(answer);
        }
    }

    pub fn shift_times(&mut self, step: SignedDuration) {
        for entry in self.findings.values_mut() {
            entry.kept.seen.shift(step);
            shift(&mut entry.kept.seen.what.time, step);
        }
    }

    pub fn tick(&mut self, now: Timestamp, outlets: &mut Outlets, metrics: &Metrics) {
        for entry in self.findings.values_mut() {
            entry.tell_if_due(now, &self.values, &self.fixes, outlets);
        }
        let is_idle = |last_seen| now.duration_since(last_seen) > IDLE_LIMIT;
        while let Some((_, entry)) =
            self.findings.pop_oldest_if(|entry| is_idle(entry.kept.seen.last_seen))
        {
            self.retire(*entry, outlets, metrics);
        }
    }

    pub fn flush(&mut self, outlets: &mut Outlets) {
        for entry in self.findings.values_mut() {
            entry.tell_now(&self.values, &self.fixes, outlets);
        }
    }

    fn retire(&mut self, mut entry: TableEntry, outlets: &mut Outlets, metrics: &Metrics) {
        entry.tell_now(&self.values, &self.fixes, outlets);
        metrics.count_folded(Table::Output, entry.pending.unprinted());
        self.tenants.give_back(entry.tenant);
        self.workloads.give_back(entry.workload);
    }

    /// The findings, the latest first.
    pub fn findings(&self) -> Vec<ListedFinding> {
        let entries = self.findings.values().rev();
        entries.map(|entry| entry.kept.listed(&self.values, &self.fixes)).collect()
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
