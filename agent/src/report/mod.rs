//! Tells what was found: as metrics, as lines on stdout, and to `proxywatch status`.

pub mod events;
mod finding_table;
mod health;
pub mod http;
mod ledger;
mod listed_finding;
mod long_values;
mod merged;
mod metrics;
mod outlets;
mod output;
mod proxies;
mod ranges;
mod series;
pub mod status;
mod status_text;
pub mod text;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};
use proxywatch_core::analysis::{BypassWatch, FindingKey, Recorder, Table, Verdict};
use proxywatch_core::attribute::Source;
use proxywatch_core::decode::{Answer, Unreadable};
use proxywatch_core::finding::Finding;
use proxywatch_core::proxies::ListedProxy;
use series::Series;

pub use health::Health;
pub use ledger::Ledger;
pub use listed_finding::ListedFinding;
pub use metrics::Metrics;
pub use outlets::{Outlets, Printer};
pub use output::{QueuedStdout, line};
pub use proxies::ProxyList;
pub use ranges::KnownRanges;

/// The last stage: counts every request, and keeps and prints the findings.
pub struct Reporter {
    metrics: Arc<Metrics>,
    misroute_series: Series,
    fault_series: Series,
    ledger: SharedLedger,
    outlets: Outlets,
    /// The configured proxies that the log has called unused.
    warned: BTreeSet<String>,
}

/// The ledger, as the capture thread and the status socket share it.
#[derive(Clone, Default)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    /// Waits for the ledger.
    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reporter {
    /// A reporter that counts in `metrics`, keeps findings in `ledger` and tells `outlets`.
    pub fn new(metrics: Arc<Metrics>, ledger: SharedLedger, outlets: Outlets) -> Self {
        Self {
            misroute_series: Series::of_misroutes(&metrics),
            fault_series: Series::of_faults(&metrics),
            metrics,
            ledger,
            outlets,
            warned: BTreeSet::new(),
        }
    }

    /// The metrics that it counts in.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }
}

impl Recorder for Reporter {
    fn count(&mut self, verdict: Verdict) {
        self.metrics.count(verdict);
    }

    fn count_captured(&mut self, bytes: usize) {
        self.metrics.count_captured(bytes);
    }

    fn count_folded(&mut self, table: Table) {
        self.metrics.count_folded(table, 1);
    }

    fn misrouted(&mut self, finding: Finding, tenant: u64) -> FindingKey {
        self.misroute_series.count(&finding, tenant);
        let key = self.ledger.lock().record(finding, tenant, &mut self.outlets, &self.metrics);
        // Last, so that whoever sees this count also sees the rest.
        self.metrics.count(Verdict::Misrouted);
        key
    }

    fn answered_late(&mut self, finding: FindingKey, answer: Answer) {
        self.ledger.lock().note_late_answer(finding, answer);
    }

    fn count_allowed_by(&mut self, rule: usize, count: u64) {
        if let Some(rule) = self.ledger.lock().allow_rules.get_mut(rule) {
            rule.matches += count;
        }
    }

    fn shift_times(&mut self, step: SignedDuration) {
        self.misroute_series.shift_times(step);
        self.fault_series.shift_times(step);
        self.ledger.lock().shift_times(step);
    }

    fn faulted(&mut self, finding: Finding, tenant: u64) {
        // The ledger comes first, so that whoever sees the count also finds it in `status`.
        self.ledger.lock().record(finding.clone(), tenant, &mut self.outlets, &self.metrics);
        self.fault_series.count(&finding, tenant);
    }

    fn describe_bypass_watch(&mut self, watch: BypassWatch) {
        self.ledger.lock().bypass_watch = watch;
    }

    fn unreadable(
        &mut self,
        reason: Unreadable,
        source: Source,
        proxy: SocketAddr,
        time: Timestamp,
    ) {
        self.ledger.lock().record_unreadable(reason, source, proxy, time);
        self.metrics.count_unreadable(reason);
    }

    fn list_proxies(&mut self, proxies: Vec<ListedProxy>) {
        let proxies = ProxyList(proxies);
        self.metrics.set_proxies(&proxies);
        self.ledger.lock().proxies = proxies;
    }

    /// Prints the repeats that are due, and forgets what has been idle for long.
    fn tick(&mut self, now: Timestamp) {
        self.misroute_series.expire(now);
        self.fault_series.expire(now);
        let mut ledger = self.ledger.lock();
        ledger.tick(now, &mut self.outlets, &self.metrics);
        let proxies = ledger.proxies.clone();
        drop(ledger);
        proxies.warn_of_unused(&mut self.warned);
    }

    /// Prints every repeat that is still owed.
    fn finish(&mut self) {
        self.outlets.stdout.begin_shutdown();
        self.ledger.lock().flush(&mut self.outlets);
    }
}

/// How long a series or a finding stays after its last request.
const IDLE_LIMIT: SignedDuration = SignedDuration::from_hours(1);
