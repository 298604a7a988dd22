//! Takes the results of the analysis.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proxywatch_core::traffic::analysis::{FaultWatch, FindingKey, Recorder, RequestVerdict, Table};
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::decode::{Answer, Unreadable};
use proxywatch_core::traffic::finding::Finding;
use proxywatch_core::traffic::proxies::ListedProxy;
use proxywatch_dialects::Environment;

use super::outlets::Outlets;
use super::tables::SharedLedger;
use crate::export::{Metrics, ProxyList, Series};

/// The last stage: counts every request, and keeps and prints the findings.
pub struct Bookkeeper {
    metrics: Arc<Metrics>,
    misroute_series: Series,
    fault_series: Series,
    ledger: SharedLedger,
    outlets: Outlets,
    /// The configured proxies that the log has called unused.
    warned: BTreeSet<String>,
}

impl Bookkeeper {
    /// A bookkeeper that counts in `metrics`, keeps findings in `ledger` and tells `outlets`.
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
}

impl Recorder for Bookkeeper {
    fn count(&mut self, verdict: RequestVerdict) {
        self.metrics.count(verdict);
    }

    fn count_captured(&mut self, bytes: usize) {
        self.metrics.count_captured(bytes);
    }

    fn count_folded(&mut self, table: Table) {
        self.metrics.count_folded(table, 1);
    }

    fn misrouted(&mut self, finding: Finding, tenant: u64) -> FindingKey {
        self.misroute_series.count(&finding, finding.count, tenant);
        let (outlets, metrics) = (&mut self.outlets, &self.metrics);
        let key = self.ledger.lock().misroutes.record(finding, tenant, outlets, metrics);
        // Last, so that whoever sees this count also sees the rest.
        self.metrics.count(RequestVerdict::Misrouted);
        key
    }

    fn repeated(&mut self, finding: FindingKey, time: Timestamp) -> bool {
        let mut ledger = self.ledger.lock();
        let Some((finding, tenant)) = ledger.misroutes.repeat(finding, time, &self.outlets) else {
            return false;
        };
        self.misroute_series.count(finding, 1, tenant);
        self.metrics.count(RequestVerdict::Misrouted);
        true
    }

    fn answered_late(&mut self, finding: FindingKey, answer: Answer) {
        self.ledger.lock().misroutes.note_late_answer(finding, answer);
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
        let mut ledger = self.ledger.lock();
        ledger.fault_count += finding.count;
        ledger.faults.record(finding.clone(), tenant, &mut self.outlets, &self.metrics);
        self.fault_series.count(&finding, finding.count, tenant);
    }

    fn describe_watch(&mut self, watch: FaultWatch) {
        self.metrics.set_bypass_state(watch.bypass_watch.state);
        self.ledger.lock().watch = watch;
    }

    fn saw_unit(&mut self, source: Source, settings: &Arc<Environment>, time: Timestamp) {
        if let Some(names) =
            source.unit.zip(source.process).filter(|_| self.outlets.store.is_some())
        {
            self.ledger.lock().units.cache(names, (Arc::clone(settings), time), settings.size());
        }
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
        let mut ledger = self.ledger.lock();
        ledger.misroutes.flush(&mut self.outlets);
        ledger.faults.flush(&mut self.outlets);
    }
}
