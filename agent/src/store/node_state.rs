//! What the writer asks of the running agent.

use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::stored::{ClusterRanges, NodeCoverage};
use proxywatch_core::traffic::analysis::RequestVerdict;
use proxywatch_core::traffic::classify::Layout;
use proxywatch_dialects::Environment;
use strum::IntoEnumIterator;
use tokio::sync::watch;

use crate::export::Health;
use crate::ledger::SharedLedger;

const MAX_PROXIES: usize = 32;

/// What a node's agent knows at this moment.
pub trait NodeState {
    /// The time of day.
    fn now(&self) -> Timestamp;

    /// Its record, without times and faults.
    fn coverage(&self) -> NodeCoverage;

    /// The cluster's ranges.
    fn ranges(&self) -> ClusterRanges;

    /// The settings that the latest `process` of `unit` had, and when that was first seen.
    fn settings_of(&self, unit: &str, process: &str) -> Option<(Arc<Environment>, Timestamp)>;
}

/// The parts of the agent that know it.
pub struct AgentState {
    /// Whether it sees.
    pub health: Arc<Health>,
    /// What it has seen.
    pub ledger: SharedLedger,
    /// What it was told of the cluster.
    pub layout: Layout,
    /// What it has discovered.
    pub snapshots: watch::Receiver<Snapshot>,
}

impl NodeState for AgentState {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn coverage(&self) -> NodeCoverage {
        let (ledger, metrics, blind) =
            (self.ledger.lock(), self.health.metrics(), self.health.ready().err());
        NodeCoverage {
            backend: self.health.backend().to_owned(),
            ready: blind.is_none(),
            not_ready_because: blind,
            proxies: ledger
                .proxies
                .0
                .iter()
                .take(MAX_PROXIES)
                .map(|it| it.address.clone())
                .collect(),
            bypass_watch: ledger.watch.bypass_watch.state,
            knows_ranges: metrics.ranges().gap().is_none(),
            requests: RequestVerdict::iter().map(|it| metrics.requests(it)).sum(),
            events_lost: metrics.lost(),
            blind_spots: ledger.count_blind_spots(),
            ..NodeCoverage::default()
        }
    }

    fn ranges(&self) -> ClusterRanges {
        ClusterRanges::new(&self.layout, &self.snapshots.borrow())
    }

    fn settings_of(&self, unit: &str, process: &str) -> Option<(Arc<Environment>, Timestamp)> {
        self.ledger.lock().units.peek(&(unit.to_owned(), process.to_owned())).cloned()
    }
}
