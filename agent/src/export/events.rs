//! Puts findings where `kubectl describe` shows them: as Warning Events, aggregated and rate-limited.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::cluster::{Pods, Snapshot};
use proxywatch_core::render::Card;
use proxywatch_core::traffic::attribute::{Source, SourceKind};
use proxywatch_core::traffic::classify::Kind;
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_dialects::{Cause, Fault};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tracing::warn;

use crate::discovery::{describe, is_refusal};

const MAX_EVENTS: usize = 256;
/// A node writes this many Events at once, and then one every `REFILL`.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(30);
const UPDATE_INTERVAL: Duration = Duration::from_mins(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(10);
/// The API server's limit.
const MAX_MESSAGE_BYTES: usize = 1024;

const COMPONENT: &str = "proxywatch";

#[derive(PartialEq, Eq, Hash)]
enum EventKey {
    /// All requests with the same pod or node, sender, kind of target and cause.
    Finding(Option<String>, SourceKind, Option<String>, Option<Kind>, Fault, Cause),
    /// The flaw in the annotation of the pod with this UID.
    BadRules(String),
}

struct AggregatedEvent {
    event: Event,
    created: bool,
    unsent: bool,
    not_before: Instant,
}

/// Writes an Event for the findings that arrive, and for each pod whose own allow rules are bad, for as
/// long as it is polled.
pub async fn publish(
    client: Client,
    node: String,
    mut findings: mpsc::Receiver<Sighting>,
    mut snapshots: watch::Receiver<Snapshot>,
) {
    let mut told_flaws = HashSet::new();
    snapshots.mark_changed();
    let mut aggregates = BoundedLru::<EventKey, AggregatedEvent>::new(MAX_EVENTS, usize::MAX);
    // The time at which the whole burst is available again.
    let (mut refilled, mut failing) = (Instant::now(), false);
    let mut paused_until = Instant::now();
    loop {
        let now = Instant::now();
        let has_token = refilled.saturating_duration_since(now) <= REFILL * (BURST - 1);
        // An Event that has never been written goes before an update of one that has.
        let due = aggregates
            .values_mut()
            .filter(|aggregate| aggregate.unsent && aggregate.not_before <= now)
            .min_by_key(|aggregate| aggregate.created);
        if let Some(aggregate) = due.filter(|_| has_token && paused_until <= now) {
            let result = tokio::time::timeout(TIMEOUT, aggregate.send(&client))
                .await
                .unwrap_or_else(|late| Err(late.into()));
            if let (Err(error), false) = (&result, failing) {
                warn!("cannot write an Event: {}", describe(error));
            }
            failing = result.is_err();
            if result.is_err_and(|error| !is_refusal(&error)) {
                // An outage holds every Event back alike, and must not use up the burst.
                aggregate.not_before = now + RETRY_INTERVAL * 2;
                paused_until = Instant::now() + RETRY_INTERVAL;
            } else {
                // Retrying a refused one, as for a deleted namespace, would starve the others for ever.
                refilled = refilled.max(now) + REFILL;
                (aggregate.unsent, aggregate.not_before) = (false, now + UPDATE_INTERVAL);
            }
            continue;
        }
        let waiting = aggregates.values().any(|aggregate| aggregate.unsent);
        tokio::select! {
            finding = findings.recv() => match finding {
                Some(finding) => note(&mut aggregates, &finding, &node),
                None => return std::future::pending().await,
            },
            Ok(()) = snapshots.changed() => {
                note_flaws(&mut aggregates, &snapshots.borrow_and_update().pods, &mut told_flaws, &node);
            }
            () = tokio::time::sleep(RETRY_INTERVAL), if waiting => {}
        }
    }
}

fn note(aggregates: &mut BoundedLru<EventKey, AggregatedEvent>, sighting: &Sighting, node: &str) {
    let finding = &sighting.finding;
    let source = &finding.source;
    let uid = source.pod_uid.clone().filter(|_| source.pod.is_some());
    let sender = if uid.is_some() {
        source.container.clone()
    } else {
        source.workload.as_ref().map(ToString::to_string)
    };
    let target_kind = finding.target.as_ref().map(|target| target.kind);
    let key = EventKey::Finding(
        uid,
        source.kind,
        sender,
        target_kind,
        finding.fault,
        finding.diagnosis.cause,
    );
    let reason = match finding.fault {
        Fault::Misroute => "ProxyMisroute",
        Fault::Bypass => "ProxyBypass",
        Fault::ProxyFailure => "ProxyFailure",
    };
    let mut aggregate =
        aggregates.remove(&key).unwrap_or_else(|| event(source, reason, finding.time, node).into());
    let (event, more) = (&mut aggregate.event, finding.count.try_into().unwrap_or(i32::MAX));
    event.count = Some(event.count.unwrap_or(0).saturating_add(more));
    event.message = Some(Card::message(&sighting.into(), MAX_MESSAGE_BYTES));
    event.last_timestamp = Some(Time(finding.time));
    aggregate.unsent = true;
    aggregates.cache(key, aggregate, 0);
}

/// `told` has the UIDs and the flaws that have their Event.
fn note_flaws(
    aggregates: &mut BoundedLru<EventKey, AggregatedEvent>,
    pods: &Pods,
    told: &mut HashSet<(String, String)>,
    node: &str,
) {
    let before = std::mem::take(told);
    for (pod, flaw) in pods.iter().filter_map(|pod| Some((pod, pod.rules.flaw()?))) {
        let entry = (pod.uid.clone(), flaw.to_owned());
        if !before.contains(&entry) {
            let [namespace, name, pod_uid] =
                [&pod.namespace, &pod.name, &pod.uid].map(|it| Some(it.clone()));
            let source = Source { namespace, pod: name, pod_uid, ..Source::default() };
            let mut event = event(&source, "InvalidAllowRule", Timestamp::now(), node);
            event.message = Some(flaw[..flaw.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned());
            (event.count, event.last_timestamp) = (Some(1), event.first_timestamp.clone());
            aggregates.cache(EventKey::BadRules(pod.uid.clone()), event.into(), 0);
        }
        told.insert(entry);
    }
}

fn event(source: &Source, reason: &str, time: Timestamp, node: &str) -> Event {
    // As the kubelet does, a node goes by its name and a static pod by its manifest's hash.
    let (kind, name, uid) = source
        .pod
        .as_deref()
        .map_or(("Node", node, Some(node.to_owned())), |pod| ("Pod", pod, source.pod_uid.clone()));
    let prefix = name.get(..200).unwrap_or(name).trim_end_matches(['-', '.']);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{prefix}.{:016x}", fastrand::u64(..))),
            namespace: source.namespace.clone().or_else(|| Some("default".into())),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some(kind.into()),
            namespace: source.namespace.clone(),
            name: Some(name.into()),
            uid,
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        first_timestamp: Some(Time(time)),
        source: Some(EventSource { component: Some(COMPONENT.into()), host: Some(node.into()) }),
        reporting_component: Some(COMPONENT.into()),
        reporting_instance: Some(node.into()),
        ..Event::default()
    }
}

impl From<Event> for AggregatedEvent {
    fn from(event: Event) -> Self {
        Self { event, created: false, unsent: true, not_before: Instant::now() }
    }
}

impl AggregatedEvent {
    async fn send(&mut self, client: &Client) -> Result<()> {
        let Event { metadata, count, message, last_timestamp, .. } = &self.event;
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let events = Api::<Event>::namespaced(client.clone(), namespace);
        if self.created {
            let update = serde_json::json!({
                "count": count,
                "message": message,
                "lastTimestamp": last_timestamp,
            });
            let name = metadata.name.as_deref().unwrap_or_default();
            match events.patch(name, &PatchParams::default(), &Patch::Merge(update)).await {
                // Events expire after an hour.
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                result => return Ok(result.map(drop)?),
            }
        }
        let result = events.create(&PostParams::default(), &self.event).await;
        // An attempt that timed out may have got through.
        self.created = result
            .as_ref()
            .map_or_else(|error| matches!(error, kube::Error::Api(s) if s.code == 409), |_| true);
        Ok(result.map(drop)?)
    }
}
