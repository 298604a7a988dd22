//! Puts findings where `kubectl describe` shows them: as Warning Events, aggregated and rate-limited.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::render::Card;
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::attribute::SourceKind;
use proxywatch_core::traffic::classify::Kind;
use proxywatch_core::traffic::finding::{Finding, Sighting};
use proxywatch_dialects::{Cause, Fault};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;

use crate::discovery::{describe, is_refusal};
use crate::ledger::Printer;

const MAX_EVENTS: usize = 256;
/// A node writes this many Events at once, and then one every `REFILL`.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(30);
const UPDATE_INTERVAL: Duration = Duration::from_mins(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(10);
/// The API server's limit.
const MAX_MESSAGE_BYTES: usize = 1024;

/// A longer finding goes without its new values, or else is left out.
const MAX_ANNOTATION_BYTES: usize = 8 << 10;

/// The source that every Event names.
pub const COMPONENT: &str = "proxywatch";
/// Holds an Event's latest finding as JSON, for when its agent cannot be asked.
pub const FINDING_ANNOTATION: &str = "proxywatch/finding";

/// One Event stands for all requests with the same pod or node, sender, kind of target and cause.
type EventKey = (Option<String>, SourceKind, Option<String>, Option<Kind>, Fault, Cause);

struct AggregatedEvent {
    event: Event,
    created: bool,
    unsent: bool,
    not_before: Instant,
}

impl Printer for mpsc::Sender<Sighting> {
    fn print(&mut self, sighting: &Sighting) -> bool {
        let mut sighting = sighting.clone();
        // Values that no Event has room for must not fill the queue.
        if sighting.changes.iter().map(|it| it.value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
            sighting.changes.clear();
        }
        self.try_send(sighting).is_ok()
    }

    fn has_room(&self) -> bool {
        self.capacity() > 0
    }
}

/// Writes an Event for the findings that arrive, for as long as it is polled.
pub async fn publish(client: Client, node: String, mut findings: mpsc::Receiver<Sighting>) {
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
    let key = (uid, source.kind, sender, target_kind, finding.fault, finding.diagnosis.cause);
    let mut aggregate = aggregates.remove(&key).unwrap_or_else(|| AggregatedEvent {
        event: event(finding, node),
        created: false,
        unsent: true,
        not_before: Instant::now(),
    });
    let (event, more) = (&mut aggregate.event, finding.count.try_into().unwrap_or(i32::MAX));
    event.count = Some(event.count.unwrap_or(0).saturating_add(more));
    event.message = Some(Card::new(&sighting.into(), None).message(MAX_MESSAGE_BYTES));
    event.last_timestamp = Some(Time(finding.time));
    event.metadata.annotations =
        annotation(sighting).map(|json| [(FINDING_ANNOTATION.to_owned(), json)].into());
    aggregate.unsent = true;
    aggregates.cache(key, aggregate, 0);
}

fn annotation(sighting: &Sighting) -> Option<String> {
    let fitting = |it: Sighting| {
        let json = serde_json::to_string(&WrittenFinding::from(it)).ok();
        json.filter(|json| json.len() <= MAX_ANNOTATION_BYTES)
    };
    fitting(sighting.clone())
        .or_else(|| fitting(Sighting { changes: Vec::new(), ..sighting.clone() }))
}

fn event(finding: &Finding, node: &str) -> Event {
    let source = &finding.source;
    // As the kubelet does, a node goes by its name and a static pod by its manifest's hash.
    let (kind, name, uid) = source
        .pod
        .as_deref()
        .map_or(("Node", node, Some(node.to_owned())), |pod| ("Pod", pod, source.pod_uid.clone()));
    let prefix = name.get(..200).unwrap_or(name).trim_end_matches(['-', '.']);
    let reason = match finding.fault {
        Fault::Misroute => "ProxyMisroute",
        Fault::Bypass => "ProxyBypass",
        Fault::ProxyFailure => "ProxyFailure",
    };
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
        first_timestamp: Some(Time(finding.time)),
        source: Some(EventSource { component: Some(COMPONENT.into()), host: Some(node.into()) }),
        reporting_component: Some(COMPONENT.into()),
        reporting_instance: Some(node.into()),
        ..Event::default()
    }
}

impl AggregatedEvent {
    async fn send(&mut self, client: &Client) -> Result<()> {
        let Event { metadata, count, message, last_timestamp, .. } = &self.event;
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let events = Api::<Event>::namespaced(client.clone(), namespace);
        if self.created {
            let update = serde_json::json!({
                "metadata": {"annotations": metadata.annotations},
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
