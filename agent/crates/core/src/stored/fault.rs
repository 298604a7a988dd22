//! One workload's fault with one cause, as all the agents that have seen it put it together.

use std::collections::HashSet;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use proxywatch_dialects::{Cause, Environment, Fault};
use serde::{Deserialize, Serialize};
use serde_with::{FromInto, serde_as, skip_serializing_none};

use super::mending::is_mended_by;
use crate::cluster::{DiscoverySource, Facts, Snapshot, Workload};
use crate::diagnostic::{Severity, digest, long_digest};
use crate::predict::list_for_newcomer;
use crate::render::json::WrittenFinding;
use crate::traffic::classify::Layout;
use crate::traffic::finding::{Finding, FoundTarget, Sighting, to_the_second};

/// A few more than a report names, so that it can tell that there are more.
const MAX_FINDINGS: usize = 24;
const MAX_FINDING_BYTES: usize = 64 << 10;
const MAX_NODES: usize = 50;
const MAX_RANGES: usize = 32;
const MAX_LIST_BYTES: usize = 2 << 10;
/// After this long, a failure counts half towards how much is failing now.
const HALF_LIFE: SignedDuration = SignedDuration::from_mins(10);

/// The content of a `ProxyFault`.
#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProxyFault {
    workload: Workload,
    container: Option<String>,
    fault: Fault,
    cause: Cause,
    severity: Severity,
    /// That of the latest finding.
    target: Option<String>,
    count: u64,
    /// The count as it weighed at `last_seen`.
    recent_count: u64,
    #[serde(serialize_with = "to_the_second")]
    first_seen: Timestamp,
    /// When its latest request was sent.
    #[serde(serialize_with = "to_the_second")]
    pub last_seen: Timestamp,
    /// The nodes that wrote it last, the latest first.
    pub nodes: Vec<String>,
    #[serde(default)]
    has_more_nodes: bool,
    /// For readers who may see only this namespace.
    #[serde(default)]
    pub cluster: ClusterRanges,
    /// One for each target, the latest first. Of those with the same digests, only the first has the
    /// new values.
    #[serde_as(as = "Vec<FromInto<WrittenFinding>>")]
    findings: Vec<Sighting>,
}

/// The cluster's ranges and domain, as the last writer knew them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterRanges {
    service_ranges: Vec<IpNet>,
    pod_ranges: Vec<IpNet>,
    domain: Option<String>,
    /// The list for a process that has none.
    no_proxy: Option<String>,
}

impl ClusterRanges {
    /// Those of an agent that has been told `configured`, and has discovered `snapshot`.
    pub fn new(configured: &Layout, snapshot: &Snapshot) -> Self {
        let layout = configured.with(snapshot);
        // An administrator's report knows nothing of one node's own interfaces either.
        let snapshot = &Snapshot { host: Arc::default(), ..snapshot.clone() };
        let few = |all| Some(IpNet::aggregate(all)).filter(|it| it.len() <= MAX_RANGES);
        Self {
            service_ranges: few(&layout.service_ranges).unwrap_or_default(),
            pod_ranges: few(&layout.pod_ranges).unwrap_or_default(),
            domain: layout.domain.clone(),
            no_proxy: Some(list_for_newcomer(configured, snapshot))
                .filter(|it| it.len() <= MAX_LIST_BYTES),
        }
    }
}

impl From<ClusterRanges> for Snapshot {
    fn from(ClusterRanges { service_ranges, pod_ranges, domain, no_proxy }: ClusterRanges) -> Self {
        let facts = Facts { service_ranges, pod_ranges, domain, ..Facts::default() };
        let facts = Arc::new([(DiscoverySource::ServiceCidrs, facts)].into());
        Self { facts, list_of_agent: no_proxy, ..Self::default() }
    }
}

impl ProxyFault {
    /// The name of the object that `finding` belongs in. Every node arrives at the same.
    pub fn name_for(Finding { source, fault, diagnosis, .. }: &Finding) -> String {
        let (workload, cause) = (source.owning_workload(), diagnosis.cause);
        let container = source.container.as_deref().unwrap_or_default();
        let fault: &str = fault.into();
        let hash = long_digest(&format!(
            "{workload}\n{container}\n{fault}\n{cause}\n{}",
            source.by_kubelet
        ));
        let start: String = workload.name().chars().take(40).collect();
        let readable = format!("{start}-{cause}").to_ascii_lowercase();
        let words =
            readable.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        words.chain([&hash[..10]]).collect::<Vec<_>>().join("-")
    }

    /// What the agent on `node` has seen.
    pub fn new(node: &str, sighting: Sighting) -> Self {
        let finding = &sighting.finding;
        Self {
            workload: finding.source.owning_workload(),
            container: finding.source.container.clone(),
            fault: finding.fault,
            cause: finding.diagnosis.cause,
            severity: finding.severity,
            target: place(finding),
            count: finding.count,
            recent_count: finding.count,
            first_seen: finding.time,
            last_seen: finding.time,
            nodes: vec![node.to_owned()],
            has_more_nodes: false,
            cluster: ClusterRanges::default(),
            findings: vec![sighting],
        }
    }

    /// Makes it stand for what was written `earlier` too, as far as that was seen after `horizon`.
    pub fn absorb(&mut self, earlier: &Self, horizon: Timestamp) {
        if earlier.last_seen < horizon {
            return;
        }
        let last_seen = self.last_seen.max(earlier.last_seen);
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
        let recent = (self.failing_at(last_seen) + earlier.failing_at(last_seen)).round() as u64;
        (self.recent_count, self.last_seen) = (recent, last_seen);
        self.count = self.count.saturating_add(earlier.count);
        self.first_seen = self.first_seen.min(earlier.first_seen);

        let mut named = HashSet::new();
        self.nodes.extend_from_slice(&earlier.nodes);
        self.nodes.retain(|node| named.insert(node.clone()));
        self.has_more_nodes |= earlier.has_more_nodes || self.nodes.len() > MAX_NODES;
        self.nodes.truncate(MAX_NODES);

        let is_kept = |it: &Sighting| it.finding.time >= horizon;
        self.keep(self.each().chain(earlier.each().filter(is_kept)).collect());
    }

    fn keep(&mut self, mut all: Vec<Sighting>) {
        all.sort_by_key(|it| std::cmp::Reverse(it.finding.time));
        self.findings.clear();
        for mut sighting in all {
            if let Some(later) = self.findings.iter_mut().find(|it| is_repeat(it, &sighting)) {
                later.finding.count = later.finding.count.saturating_add(sighting.finding.count);
            } else if self.findings.len() < MAX_FINDINGS && self.size() < MAX_FINDING_BYTES {
                if self.with_values_for(&sighting).is_some() {
                    sighting.changes.clear();
                }
                self.findings.push(sighting);
            }
        }
        self.findings.shrink_to_fit();
        self.severity =
            self.findings.iter().map(|it| it.finding.severity).min().unwrap_or(self.severity);
        self.target = self.findings.first().and_then(|it| place(&it.finding));
    }

    fn with_values_for(&self, sighting: &Sighting) -> Option<&Sighting> {
        let has_them = |it: &&Sighting| it.digests == sighting.digests && !it.changes.is_empty();
        self.findings.iter().find(has_them).filter(|_| !sighting.digests.is_empty())
    }

    fn each(&self) -> impl Iterator<Item = Sighting> {
        self.findings.iter().map(|it| Sighting {
            changes: self.with_values_for(it).unwrap_or(it).changes.clone(),
            ..it.clone()
        })
    }

    /// Its findings. The requests for targets that there was no room for are counted with the oldest.
    pub fn sightings(&self) -> Vec<Sighting> {
        let mut all: Vec<_> = self.each().collect();
        let rest = all.iter().fold(self.count, |rest, it| rest.saturating_sub(it.finding.count));
        if let Some(oldest) = all.last_mut() {
            oldest.finding.count = oldest.finding.count.saturating_add(rest);
        }
        all
    }

    /// Its count, in which each request weighs less the longer it was sent before `now`.
    #[expect(clippy::cast_precision_loss, reason = "it only ranks")]
    pub fn failing_at(&self, now: Timestamp) -> f64 {
        let age = now.duration_since(self.last_seen).max(SignedDuration::ZERO);
        self.recent_count as f64 * 0.5_f64.powf(age.div_duration_f64(HALF_LIFE))
    }

    /// Whether a sender that has these `settings` has other ones than those that failed, and would
    /// repeat none of its findings.
    pub fn is_mended_by(&self, settings: &Environment) -> bool {
        self.findings.iter().all(|Sighting { finding, digests, .. }| {
            let have_changed =
                digests.iter().any(|(name, had)| digest(&settings.text_of(name)) != *had);
            have_changed
                && !finding.diagnosis.fix.edits.is_empty()
                && is_mended_by(finding, settings)
        })
    }

    /// Roughly how many bytes its findings hold.
    pub fn size(&self) -> usize {
        let size = |Sighting { finding, changes, .. }: &Sighting| {
            let values: usize = changes.iter().map(|it| it.value.len()).sum();
            size_of::<Sighting>() + finding.source.text_bytes() + finding.diagnosis.size() + values
        };
        self.findings.iter().map(size).sum()
    }
}

fn place(finding: &Finding) -> Option<String> {
    finding.target.as_ref().and_then(FoundTarget::place)
}

fn is_repeat(a: &Sighting, b: &Sighting) -> bool {
    let origin = |it: &Finding| it.origin.as_ref().map(|it| (it.kind, it.name.clone()));
    let key = |it: &Finding| (place(it), it.severity, it.proxy, origin(it));
    a.digests == b.digests && key(&a.finding) == key(&b.finding)
}
