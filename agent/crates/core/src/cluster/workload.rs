//! What owns a sender, under a name that stays the same from one run to the next.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use k8s_openapi::api::core::v1::Pod;
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// The characters that Kubernetes makes random suffixes of.
const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
/// A Job may make a pod this long after it was scheduled and still be taken for a `CronJob`'s.
const CRON_MINUTES: i64 = 366 * 24 * 60;

/// A workload. Its text is the value of the `source_workload` label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(SerializeDisplay, DeserializeFromStr)]
pub enum Workload {
    /// An object, written `Kind/name`.
    Object {
        /// Such as `Deployment`.
        kind: String,
        /// Its name, without generated parts.
        name: String,
    },
    /// A static pod, by the name in its manifest.
    StaticPod(String),
    /// A pod that stands alone, written `Pod`: its name would make an unbounded label.
    #[default]
    LonePod,
    /// A systemd unit, a process, or the kind of an object whose whole name is generated.
    Named(String),
}

impl Workload {
    /// The object of this kind and name.
    pub fn object(kind: &str, name: &str) -> Self {
        Self::Object { kind: kind.to_owned(), name: name.to_owned() }
    }

    /// Its name, without its kind.
    pub fn name(&self) -> &str {
        match self {
            Self::Object { name, .. } | Self::StaticPod(name) | Self::Named(name) => name,
            Self::LonePod => "Pod",
        }
    }

    /// What there is to edit for the pod called `pod`: a lone pod is its own workload.
    #[must_use]
    pub fn or_pod(self, pod: &str) -> Self {
        if self == Self::LonePod { Self::object("Pod", pod) } else { self }
    }

    /// The owner of a pod, from the pod alone: reading its owners would mean a request for each.
    pub fn of(pod: &Pod) -> Self {
        let meta = &pod.metadata;
        let has_hash = |label: &str, hash: &str| {
            meta.labels.as_ref().and_then(|all| all.get(label)).is_some_and(|value| value == hash)
        };
        let Some(owner) =
            meta.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
        else {
            return meta
                .generate_name
                .as_ref()
                .map_or(Self::LonePod, |prefix| stable("Pod", prefix, pod));
        };
        let is_schedule = |suffix: &str| {
            let created = meta.creation_timestamp.as_ref().map(|time| time.0.as_second() / 60);
            suffix.parse::<i64>().is_ok_and(|minute| {
                created.map_or(suffix.len() == 8, |now| {
                    (now - CRON_MINUTES..=now + 60).contains(&minute)
                })
            })
        };
        match (&*owner.kind, owner.name.rsplit_once('-')) {
            ("Node", _) => {
                let name = meta.name.as_deref().unwrap_or_default();
                let in_manifest = name.strip_suffix(&format!("-{}", owner.name)).unwrap_or(name);
                Self::StaticPod(in_manifest.to_owned())
            }
            ("ReplicaSet", Some((name, hash))) if has_hash("pod-template-hash", hash) => {
                Self::object("Deployment", name)
            }
            ("ReplicaSet", Some((name, hash))) if has_hash("rollouts-pod-template-hash", hash) => {
                Self::object("Rollout", name)
            }
            ("Job", Some((name, minute))) if is_schedule(minute) => Self::object("CronJob", name),
            (kind @ ("ReplicaSet" | "StatefulSet" | "DaemonSet" | "ReplicationController"), _) => {
                Self::object(kind, &owner.name)
            }
            ("Pod", _) => Self::LonePod,
            (kind, _) => stable(kind, &owner.name, pod),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object { kind, name } => write!(f, "{kind}/{name}"),
            Self::StaticPod(name) => write!(f, "StaticPod/{name}"),
            Self::LonePod | Self::Named(_) => f.write_str(self.name()),
        }
    }
}

impl FromStr for Workload {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.split_once('/') {
            Some(("StaticPod", name)) => Self::StaticPod(name.to_owned()),
            Some((kind, name)) => Self::object(kind, name),
            None if text == "Pod" => Self::LonePod,
            None => Self::Named(text.to_owned()),
        })
    }
}

/// One container of a workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContainerName {
    /// The workload's namespace. A manifest may leave it empty.
    pub namespace: String,
    /// The workload. A pod that stands alone is its own.
    pub workload: Workload,
    /// The container.
    pub container: String,
}

/// `kind/name` without the node's name, and without parts that are random, a hash or a last number.
fn stable(kind: &str, name: &str, pod: &Pod) -> Workload {
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref());
    let name = node.map_or_else(|| name.to_owned(), |node| name.replace(&format!("-{node}"), ""));
    let is_generated = |part: &str| {
        let random = part.len() == 5 && part.chars().all(|c| SUFFIX_ALPHABET.contains(c));
        random || part.len() >= 7 && part.bytes().all(|b| b.is_ascii_hexdigit())
    };
    // A first part such as `https` is somebody's choice.
    let mut parts: Vec<_> = name
        .split('-')
        .enumerate()
        .filter(|(at, part)| !is_generated(part) || (*at, part.len()) == (0, 5))
        .map(|(_, part)| part)
        .collect();
    while parts.pop_if(|last| last.bytes().all(|b| b.is_ascii_digit())).is_some() {}
    match kind {
        "Pod" if parts.is_empty() => Workload::LonePod,
        _ if parts.is_empty() => Workload::Named(kind.to_owned()),
        _ => Workload::object(kind, &parts.join("-")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Workload;

    #[test]
    fn a_pod_is_named_after_its_owner_without_generated_parts() {
        for (kind, owner, want) in [
            ("ReplicaSet", "web-5d8c7b9f6d", "Deployment/web"),
            ("ReplicaSet", "by-hand", "ReplicaSet/by-hand"),
            ("StatefulSet", "db-2", "StatefulSet/db-2"),
            ("DaemonSet", "logs", "DaemonSet/logs"),
            ("Job", "backup-29453760", "CronJob/backup"),
            ("Job", "migrate-20260101", "Job/migrate"),
            ("Job", "migrate-x7k2p", "Job/migrate"),
            ("Job", "load-table", "Job/load-table"),
            ("TaskRun", "build-x7k2p-fetch", "TaskRun/build-fetch"),
            ("Job", "3f9a1c0e3f9a1c0e", "Job"),
            ("Job", "kube-bench-cp-1", "Job/kube-bench"),
            ("Pod", "spark-driver", "Pod"),
            ("Node", "cp-1", "StaticPod/etcd"),
            ("Workflow", "build-0a1b2c3d-17", "Workflow/build"),
        ] {
            let pod = json!({
                "spec": {"nodeName": "cp-1", "containers": []},
                "metadata": {
                    "name": "etcd-cp-1",
                    "creationTimestamp": "2026-01-01T00:00:09Z",
                    "labels": {"pod-template-hash": "5d8c7b9f6d"},
                    "ownerReferences": [{
                        "apiVersion": "v1",
                        "kind": kind,
                        "name": owner,
                        "uid": "u",
                        "controller": true,
                    }],
                },
            });
            assert_eq!(Workload::of(&serde_json::from_value(pod).unwrap()).to_string(), want);
        }
    }

    #[test]
    fn a_pod_that_stands_alone_does_not_lend_its_name() {
        for (metadata, want) in
            [(json!({"name": "debug"}), "Pod"), (json!({"generateName": "runner-"}), "Pod/runner")]
        {
            assert_eq!(
                Workload::of(&serde_json::from_value(json!({"metadata": metadata})).unwrap())
                    .to_string(),
                want
            );
        }
    }
}
