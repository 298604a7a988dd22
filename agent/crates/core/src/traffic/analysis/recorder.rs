//! What the analysis hands on, and to whom.

use std::net::SocketAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proxywatch_dialects::Environment;
use strum::{EnumIter, IntoStaticStr};

use crate::traffic::attribute::Source;
use crate::traffic::decode::{Answer, Unreadable};
use crate::traffic::faults::FaultWatch;
use crate::traffic::finding::Finding;
use crate::traffic::proxies::ListedProxy;

/// What a request to a proxy turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RequestVerdict {
    /// Its target is internal.
    Misrouted,
    /// Its target is not.
    External,
    /// Its target is internal, and an allow rule covers it.
    Allowed,
}

/// A bounded table that can be full.
#[derive(Clone, Copy, Debug, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// A request was added to a finding that names no target.
    Findings,
    /// A request was counted in an overflow series.
    Series,
    /// An open connection was forgotten.
    Connections,
    /// A request was recorded before its time to wait for an answer was over.
    Waiting,
    /// A request is in no line, because stdout was blocked.
    Output,
    /// A request was judged without its sender's settings, which were dropped or forgotten.
    Processes,
    /// A request has no cause, because diagnoses had used up their share of time.
    Diagnoses,
    /// A request went to a found proxy that there was no room to list.
    Proxies,
    /// A failure was not judged, because too many others were waiting to be.
    Faults,
}

/// Stands for a finding that a recorder has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FindingKey(pub u64);

/// Takes the results of the analysis.
pub trait Recorder {
    /// Counts a request that is no finding.
    fn count(&mut self, verdict: RequestVerdict);

    /// Counts payload that reached the decoder.
    fn count_captured(&mut self, bytes: usize);

    /// Counts an item that lost detail because `table` was full.
    fn count_folded(&mut self, table: Table);

    /// Takes one misrouted request. `tenant` stands for the sender's cgroup or address, whose
    /// share of every table is limited.
    fn misrouted(&mut self, finding: Finding, tenant: u64) -> FindingKey;

    /// Counts one more request like the latest of `finding`, unless it must be given in full.
    fn repeated(&mut self, finding: FindingKey, time: Timestamp) -> bool;

    /// Takes the answer to a misrouted request that was recorded without one.
    fn answered_late(&mut self, finding: FindingKey, answer: Answer);

    /// Counts requests or failures for the allow rule at this place.
    fn count_allowed_by(&mut self, rule: usize, count: u64);

    /// Moves every time that it holds, because the wall clock was set by this much.
    fn shift_times(&mut self, step: SignedDuration);

    /// Takes a bypass or a proxy failure.
    fn faulted(&mut self, finding: Finding, tenant: u64);

    /// Takes how far faults can be found at present. It is called about once a second.
    fn describe_watch(&mut self, watch: FaultWatch);

    /// Takes the `settings` of a unit's process that has a proxy, when it first connects anywhere.
    fn saw_unit(&mut self, source: Source, settings: &Arc<Environment>, time: Timestamp);

    /// Takes a blind spot.
    fn unreadable(
        &mut self,
        reason: Unreadable,
        source: Source,
        proxy: SocketAddr,
        time: Timestamp,
    );

    /// Takes the proxies that are watched, whenever one is added or removed.
    fn list_proxies(&mut self, proxies: Vec<ListedProxy>);

    /// Does what is due. It is called about once a second.
    fn tick(&mut self, now: Timestamp);

    /// Hands on all that is still held back.
    fn finish(&mut self);
}
