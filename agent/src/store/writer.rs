//! Writes one object in each of this node's turns.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource};
use proxywatch_core::stored::{NodeCoverage, ProxyFault};
use proxywatch_core::traffic::finding::Sighting;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{info, warn};

use super::backlog::{ObjectKey, OwedFaults, Retry};
use super::budget::{self, MAX_FAULTS_IN_NAMESPACE};
use super::node_faults::NodeFaults;
use super::node_state::NodeState;
use super::objects;
use crate::discovery::{count, describe, is_refusal, status};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An agent that is away for no longer than this has only been restarted.
const RESTART: Duration = Duration::from_secs(30);
/// How many faults an agent that stops writes out of turn, and how long it may take for all.
const LAST_WRITES: (usize, Duration) = (10, Duration::from_secs(3));

/// Where findings are kept, and for how long.
#[derive(Clone)]
pub struct StoreSettings {
    /// The way to the API server. Its default namespace takes the faults of the node's processes.
    pub client: Client,
    /// This node's name.
    pub node: String,
    /// How many nodes there are, once that is known.
    pub nodes: watch::Receiver<Option<u32>>,
    /// How long a fault stays after its last request.
    pub retention: SignedDuration,
}

impl StoreSettings {
    pub(super) fn node_count(&self) -> u32 {
        self.nodes.borrow().unwrap_or(0)
    }

    /// What was last seen before this is not kept.
    pub(super) fn horizon(&self, now: Timestamp) -> Timestamp {
        now.saturating_sub(self.retention).unwrap_or(Timestamp::MIN)
    }
}

/// One node's part in keeping the objects.
pub struct StoreWriter<S> {
    settings: StoreSettings,
    state: S,
    sightings: mpsc::Receiver<Sighting>,
    backlog: OwedFaults,
    node_faults: NodeFaults,
    watched_since: Timestamp,
    /// Those of the earlier runs since then.
    earlier_requests: u64,
    /// The node's record as it was last written, and when.
    recorded: Option<(NodeCoverage, Instant)>,
    record_retry: Retry,
    /// Holds everything back while the API server is away or throttles.
    pause: Retry,
    /// The record and the faults take turns, so that neither can starve the other.
    record_was_last: bool,
    is_failing: bool,
}

impl<S: NodeState> StoreWriter<S> {
    /// One that writes the `sightings` that arrive, and the node's `state`.
    pub fn new(settings: StoreSettings, state: S, sightings: mpsc::Receiver<Sighting>) -> Self {
        Self {
            watched_since: state.now(),
            settings,
            state,
            sightings,
            backlog: OwedFaults::default(),
            node_faults: NodeFaults::default(),
            earlier_requests: 0,
            recorded: None,
            record_retry: Retry::default(),
            pause: Retry::default(),
            record_was_last: false,
            is_failing: false,
        }
    }

    /// Writes for as long as it is polled.
    pub async fn run(&mut self) -> Infallible {
        let _ = self.settings.nodes.wait_for(Option::is_some).await;
        let mut next =
            Instant::now() + budget::turn(self.settings.node_count()).mul_f64(fastrand::f64());
        loop {
            tokio::select! {
                biased;
                () = sleep_until(next) => {
                    self.take_turn().await;
                    // A little chance parts two agents that have met at one object.
                    let turn = budget::turn(self.settings.node_count());
                    next = Instant::now() + turn.mul_f64(1.0 + fastrand::f64() / 10.0);
                }
                Some(sighting) = self.sightings.recv() => self.note(sighting),
            }
        }
    }

    /// Writes what it can of what is still owed, and that the node is about to go unwatched.
    pub async fn finish(mut self) {
        while let Ok(sighting) = self.sightings.try_recv() {
            self.note(sighting);
        }
        let last_writes = async {
            for _ in 0..LAST_WRITES.0 {
                self.write_next_fault().await;
            }
            self.write_record(RESTART).await
        };
        drop(timeout(LAST_WRITES.1, last_writes).await);
    }

    fn note(&mut self, sighting: Sighting) {
        let finding = &sighting.finding;
        let namespace =
            finding.source.namespace.as_deref().unwrap_or(self.settings.client.default_namespace());
        let key = (namespace.to_owned(), ProxyFault::name_for(finding));
        self.node_faults.note(&key, &sighting);
        self.backlog.add(&key, ProxyFault::new(&self.settings.node, sighting));
    }

    async fn take_turn(&mut self) {
        if !self.pause.is_due() {
            return;
        }
        let is_record_due = self.is_record_due();
        if !is_record_due || self.record_was_last {
            self.record_was_last = false;
            if self.write_next_fault().await || self.try_next_settings().await {
                return;
            }
        }
        if is_record_due {
            self.record_was_last = true;
            let result =
                in_time(self.write_record(budget::heartbeat(self.settings.node_count()) * 3)).await;
            if self.is_refused("NodeCoverage", &result) {
                self.record_retry.put_off(Duration::from_mins(10));
            } else {
                self.record_retry = Retry::default();
            }
        }
    }

    /// Returns whether there was one.
    async fn write_next_fault(&mut self) -> bool {
        let Some((key, fault)) = self.backlog.next() else { return false };
        let result = in_time(self.write_fault(&key, fault)).await;
        if self.is_refused("ProxyFault", &result) {
            self.backlog.put_off(&key);
        } else if result.is_ok() {
            self.backlog.remove(&key);
        }
        true
    }

    async fn write_fault(
        &self,
        (namespace, name): &ObjectKey,
        mut fault: ProxyFault,
    ) -> Result<()> {
        let horizon = self.settings.horizon(self.state.now());
        if fault.last_seen < horizon {
            return Ok(());
        }
        let api = objects::faults(&self.settings.client, Some(namespace));
        let mut metadata = match api.get_opt(name).await? {
            Some(object) => {
                fault.absorb(&objects::content(&object)?, horizon);
                object.metadata
            }
            None if count(&api).await? >= MAX_FAULTS_IN_NAMESPACE => {
                bail!("namespace {namespace} has {MAX_FAULTS_IN_NAMESPACE} faults already")
            }
            None => ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() },
        };
        fault.cluster = self.state.ranges();
        objects::set_last_seen(&mut metadata, fault.last_seen);
        match objects::write(&api, "ProxyFault", metadata, &fault).await {
            // The count has shown that the kind is there, so it is the namespace that has gone.
            Err(error) if status(&error) == Some(404) => Ok(()),
            result => result,
        }
    }

    /// Looks whether a unit's newer settings mend a fault of its. Returns whether there were any.
    async fn try_next_settings(&mut self) -> bool {
        let Some((key, settings, time)) = self.node_faults.next_to_try(&self.state) else {
            return false;
        };
        let api = objects::faults(&self.settings.client, Some(&key.0));
        let mends = in_time(async {
            let Some(object) = api.get_opt(&key.1).await? else { return Ok(false) };
            Ok(objects::content::<ProxyFault>(&object)?.is_mended_by(&settings))
        })
        .await;
        if self.is_refused("ProxyFault", &mends) || mends.is_ok() {
            self.node_faults.note_tried(&key, settings, time, mends.unwrap_or(false));
        }
        true
    }

    fn record(&mut self) -> NodeCoverage {
        let present = self.state.coverage();
        NodeCoverage {
            watched_since: self.watched_since,
            requests: present.requests.saturating_add(self.earlier_requests),
            unstored_faults: self.backlog.unstored(),
            faults: self.node_faults.after(self.settings.horizon(self.state.now())),
            ..present
        }
    }

    fn is_record_due(&mut self) -> bool {
        let (record, heartbeat) = (self.record(), budget::heartbeat(self.settings.node_count()));
        self.record_retry.is_due()
            && self.recorded.as_ref().is_none_or(|(written, at)| {
                at.elapsed() >= heartbeat || !record.says_the_same_as(written)
            })
    }

    async fn write_record(&mut self, valid_for: Duration) -> Result<()> {
        let (api, now) = (objects::coverages(&self.settings.client), self.state.now());
        let metadata = match api.get_opt(&self.settings.node).await? {
            Some(object) => {
                if self.recorded.is_none() {
                    self.recall(objects::content(&object).unwrap_or_default());
                }
                object.metadata
            }
            None => self.owned_by_node().await?,
        };
        let record = NodeCoverage {
            updated_at: now,
            valid_until: now.saturating_add(valid_for)?,
            ..self.record()
        };
        objects::write(&api, "NodeCoverage", metadata, &record).await?;
        self.recorded = Some((record, Instant::now()));
        Ok(())
    }

    /// Goes on from the record of an `earlier` run.
    fn recall(&mut self, earlier: NodeCoverage) {
        let gap = self.watched_since.duration_since(earlier.updated_at);
        if earlier.watched_since < self.watched_since && gap.unsigned_abs() <= RESTART {
            (self.watched_since, self.earlier_requests) = (earlier.watched_since, earlier.requests);
        }
        self.node_faults.recall(earlier.faults);
    }

    /// The metadata of a record that goes when its node does.
    async fn owned_by_node(&self) -> Result<ObjectMeta> {
        let (name, nodes) = (&self.settings.node, Api::<Node>::all(self.settings.client.clone()));
        let found = nodes
            .list_metadata(&ListParams::default().fields(&format!("metadata.name={name}")))
            .await?;
        let owner = found.items.first().and_then(|node| node.owner_ref(&()));
        let owner = owner.with_context(|| format!("the cluster has no node called {name}"))?;
        Ok(ObjectMeta {
            name: Some(name.clone()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        })
    }

    /// Whether `result` is a failure of that one object. An outage holds all of them back instead, and
    /// an object that another agent was writing is tried again in a later turn.
    fn is_refused<T>(&mut self, kind: &str, result: &Result<T>) -> bool {
        let Err(error) = result else {
            self.pause = Retry::default();
            if self.is_failing && self.backlog.unstored() == 0 && !self.record_retry.has_failed() {
                info!("findings are stored again");
                self.is_failing = false;
            }
            return false;
        };
        if status(error) == Some(409) {
            return false;
        }
        if !std::mem::replace(&mut self.is_failing, true) {
            warn!("cannot write a {kind}, and will try again: {}", describe(error));
        }
        let is_outage = error.is::<tokio::time::error::Elapsed>()
            || (error.is::<kube::Error>() && !is_refusal(error));
        if is_outage {
            self.pause.put_off(LONGEST_PAUSE);
        }
        !is_outage
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(TIMEOUT, work).await?
}
