//! All that has been found and has not been idle for long.

use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::quality::RandomState;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::traffic::analysis::FaultWatch;
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::classify::AllowRule;
use proxywatch_core::traffic::decode::Unreadable;
use proxywatch_dialects::Environment;
use serde::Serialize;

use super::finding_table::FindingTable;
use super::listed_finding::ListedFinding;
use super::outlets::Outlets;
use super::tally::{IDLE_LIMIT, Tally};
use crate::export::{Metrics, ProxyList};

const MAX_MISROUTES: usize = 2048;
const MAX_FAULTS: usize = 512;
/// How many, and how many bytes.
const MAX_UNITS: (usize, usize) = (256, 1 << 20);
/// The least recently seen is dropped from `status`. The metric stays exact.
const MAX_BLIND_SPOTS: usize = 256;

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

/// How often an allow rule has been the first to cover something since the agent started.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct RuleMatches {
    /// The rule's reason.
    pub reason: Arc<str>,
    /// Its last day.
    pub expires: Option<Date>,
    /// How many requests and failures.
    pub matches: u64,
}

impl From<&AllowRule> for RuleMatches {
    fn from(rule: &AllowRule) -> Self {
        Self { reason: rule.reason.as_str().into(), expires: rule.expires, matches: 0 }
    }
}

/// What has been found and has not been idle for long.
pub struct Ledger {
    /// The proxies that are watched.
    pub proxies: ProxyList,
    /// How far bypasses can be found.
    pub watch: FaultWatch,
    /// How many bypasses and proxy failures there have ever been.
    pub fault_count: u64,
    /// The allow rules, in their order.
    pub allow_rules: Vec<RuleMatches>,
    /// The latest settings of each unit's processes, by the names of both, and since when.
    pub units: BoundedLru<(String, String), (Arc<Environment>, Timestamp)>,
    pub(super) misroutes: FindingTable,
    /// They have a table of their own, so that a flood of refusals cannot push out a misroute.
    pub(super) faults: FindingTable,
    blind_spots: BoundedLru<u64, Tally<BlindSpot>>,
    hasher: RandomState,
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

impl Default for Ledger {
    fn default() -> Self {
        Self {
            proxies: ProxyList::default(),
            watch: FaultWatch::default(),
            fault_count: 0,
            allow_rules: Vec::new(),
            units: BoundedLru::new(MAX_UNITS.0, MAX_UNITS.1),
            misroutes: FindingTable::new(MAX_MISROUTES),
            faults: FindingTable::new(MAX_FAULTS),
            blind_spots: BoundedLru::new(MAX_BLIND_SPOTS, usize::MAX),
            hasher: RandomState::default(),
        }
    }
}

impl Ledger {
    pub(super) fn shift_times(&mut self, step: SignedDuration) {
        self.misroutes.shift_times(step);
        self.faults.shift_times(step);
        self.blind_spots.values_mut().for_each(|spot| spot.shift(step));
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
        self.misroutes.tick(now, outlets, metrics);
        self.faults.tick(now, outlets, metrics);
        // A tunnel that was open before the agent is seen once, and may last for days.
        let is_over = |spot: &Tally<BlindSpot>| {
            now.duration_since(spot.last_seen) > IDLE_LIMIT
                && spot.what.reason != Unreadable::OpenedBeforeAgent
        };
        self.blind_spots.retain(|spot| !is_over(spot));
    }

    /// The misroutes, each with the count of all its requests, the latest first.
    pub fn findings(&self) -> Vec<ListedFinding> {
        self.misroutes.findings()
    }

    /// The same for bypasses and proxy failures.
    pub fn faults(&self) -> Vec<ListedFinding> {
        self.faults.findings()
    }

    /// How many blind spots there are.
    pub fn count_blind_spots(&self) -> usize {
        self.blind_spots.count()
    }

    /// The blind spots, the latest first.
    pub fn blind_spots(&self) -> Vec<Tally<BlindSpot>> {
        self.blind_spots.values().rev().cloned().collect()
    }
}
