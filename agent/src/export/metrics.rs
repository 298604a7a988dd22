//! The Prometheus metrics: their names, labels and meanings.

use anyhow::Result;
use jiff::Timestamp;
use prometheus::core::Collector;
use prometheus::{
    Gauge, GaugeVec, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
};
use proxywatch_core::traffic::analysis::{BypassState, RequestVerdict, Table};
use proxywatch_core::traffic::decode::Unreadable;
use proxywatch_core::traffic::proxies::ProxyOrigin;
use strum::IntoEnumIterator;

use super::{KnownRanges, ProxyList};

const MISROUTE_LABELS: [&str; 7] = [
    "target_kind",
    "source_kind",
    "source_namespace",
    "source_workload",
    "cause",
    "severity",
    "outcome",
];

const FAULT_LABELS: [&str; 6] =
    ["fault", "cause", "source_kind", "source_namespace", "source_workload", "severity"];

/// Every metric of the agent.
pub struct Metrics {
    registry: Registry,
    verdicts: Vec<IntCounter>,
    pub(super) misrouted: IntCounterVec,
    pub(super) last_seen: GaugeVec,
    pub(super) faults: IntCounterVec,
    pub(super) fault_last_seen: GaugeVec,
    clock: Gauge,
    lost: IntCounter,
    unreadable: IntCounterVec,
    folded: IntCounterVec,
    captured: IntCounter,
    capture_up: IntGaugeVec,
    bypass_watch: IntGaugeVec,
    discovery_up: IntGaugeVec,
    proxies: IntGaugeVec,
    ranges: IntGaugeVec,
}

impl Metrics {
    /// Registers the metrics. Those whose labels are closed sets start at zero.
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let options = |name: &str, help: &str| Opts::new(name, help).namespace("proxywatch");
        let counter = |name, help| register(&registry, IntCounter::with_opts(options(name, help))?);
        let counters = |name, help, labels: &[&str]| {
            register(&registry, IntCounterVec::new(options(name, help), labels)?)
        };
        let gauges = |name, help, label| {
            register(&registry, IntGaugeVec::new(options(name, help), &[label])?)
        };

        let requests = counters("requests_total", "Requests sent to a proxy.", &["verdict"])?;
        let last_seen =
            options("misroute_last_seen_timestamp_seconds", "When a request was last misrouted.");
        let fault_last_seen = options(
            "fault_last_seen_timestamp_seconds",
            "When a bypass or a proxy failure last happened.",
        );
        let clock = options("clock_seconds", "The node's time when it was scraped.");
        let build = gauges("build_info", "The agent's version, as a label.", "version")?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let metrics = Self {
            verdicts: children::<RequestVerdict>(&requests),
            misrouted: counters(
                "misrouted_requests_total",
                "Requests for an internal target that were sent to a proxy.",
                &MISROUTE_LABELS,
            )?,
            last_seen: register(&registry, GaugeVec::new(last_seen, &MISROUTE_LABELS[..6])?)?,
            faults: counters(
                "faults_total",
                "Connections and requests that skipped the proxy and failed, or could not use it.",
                &FAULT_LABELS,
            )?,
            fault_last_seen: register(&registry, GaugeVec::new(fault_last_seen, &FAULT_LABELS)?)?,
            clock: register(&registry, Gauge::with_opts(clock)?)?,
            lost: counter(
                "events_lost_total",
                "Events that the kernel could not hand to the agent.",
            )?,
            unreadable: counters(
                "unreadable_connections_total",
                "Connections to a proxy, or parts of them, that could not be read.",
                &["reason"],
            )?,
            folded: counters(
                "folded_total",
                "Items that lost detail because a table was full.",
                &["table"],
            )?,
            captured: counter(
                "captured_bytes_total",
                "Payload bytes that were handed to the decoder.",
            )?,
            capture_up: gauges(
                "capture_up",
                "Whether the agent is known to see this node's traffic.",
                "backend",
            )?,
            bypass_watch: gauges(
                "bypass_watch",
                "How far bypasses can be found on this node: 1 for the present state.",
                "state",
            )?,
            discovery_up: gauges(
                "discovery_up",
                "Whether the last read of a discovery source worked.",
                "source",
            )?,
            proxies: gauges(
                "proxies",
                "Proxies that are known, by where they came from.",
                "origin",
            )?,
            ranges: gauges(
                "known_ranges",
                "Address ranges of the cluster that are known.",
                "kind",
            )?,
            registry: registry.clone(),
        };
        children::<Unreadable>(&metrics.unreadable);
        children::<Table>(&metrics.folded);
        metrics.set_bypass_state(BypassState::default());
        metrics.set_proxies(&ProxyList::default());
        metrics.set_ranges(KnownRanges::default());
        Ok(metrics)
    }

    /// Counts a request.
    pub fn count(&self, verdict: RequestVerdict) {
        self.verdicts[verdict as usize].inc();
    }

    /// How many requests have had this verdict.
    pub fn requests(&self, verdict: RequestVerdict) -> u64 {
        self.verdicts[verdict as usize].get()
    }

    pub(crate) fn count_unreadable(&self, reason: Unreadable) {
        self.unreadable.with_label_values(&[<&str>::from(reason)]).inc();
    }

    /// How many connections could not be read for this reason.
    pub fn unreadable(&self, reason: Unreadable) -> u64 {
        self.unreadable.with_label_values(&[<&str>::from(reason)]).get()
    }

    /// Counts items that lost detail because `table` was full.
    pub fn count_folded(&self, table: Table, items: u64) {
        self.folded.with_label_values(&[<&str>::from(table)]).inc_by(items);
    }

    /// Counts payload that reached the decoder.
    pub fn count_captured(&self, bytes: usize) {
        self.captured.inc_by(bytes as u64);
    }

    /// Records the back end's running total of lost events.
    pub fn set_lost(&self, total: u64) {
        self.lost.inc_by(total.saturating_sub(self.lost.get()));
    }

    /// How many events have been lost.
    pub fn lost(&self) -> u64 {
        self.lost.get()
    }

    pub(super) fn set_capture_up(&self, backend: &str, up: bool) {
        self.capture_up.with_label_values(&[backend]).set(up.into());
    }

    pub(crate) fn set_bypass_state(&self, present: BypassState) {
        for state in BypassState::iter() {
            self.bypass_watch
                .with_label_values(&[<&str>::from(state)])
                .set((state == present).into());
        }
    }

    pub(crate) fn set_proxies(&self, proxies: &ProxyList) {
        for origin in ProxyOrigin::iter() {
            let count = proxies.of(origin).count().try_into().unwrap_or(i64::MAX);
            self.proxies.with_label_values(&[<&str>::from(origin)]).set(count);
        }
    }

    /// Records how many ranges are known.
    pub fn set_ranges(&self, ranges: KnownRanges) {
        for (kind, count) in [("service", ranges.service), ("pod", ranges.pod)] {
            self.ranges.with_label_values(&[kind]).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    pub(crate) fn ranges(&self) -> KnownRanges {
        let count = |kind| self.ranges.with_label_values(&[kind]).get().try_into().unwrap_or(0);
        KnownRanges { service: count("service"), pod: count("pod") }
    }

    /// Records whether the last read of a discovery source worked.
    pub fn set_discovery_up(&self, source: &str, up: bool) {
        self.discovery_up.with_label_values(&[source]).set(up.into());
    }

    /// The metrics in the text exposition format.
    pub fn render(&self) -> Result<String> {
        self.clock.set(Timestamp::now().as_duration().as_secs_f64());
        Ok(TextEncoder::new().encode_to_string(&self.registry.gather())?)
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

fn children<E: IntoEnumIterator + Into<&'static str>>(counters: &IntCounterVec) -> Vec<IntCounter> {
    E::iter().map(|value| counters.with_label_values(&[value.into()])).collect()
}
