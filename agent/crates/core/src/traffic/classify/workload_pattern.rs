//! A workload as an operator writes one: in kubectl's spellings, or as an alert names it.

use std::convert::Infallible;
use std::str::FromStr;

use crate::cluster::Workload;

/// Kubernetes' own kinds, each with kubectl's short name for it.
const SHORT_NAMES: [(&str, &str); 8] = [
    ("cronjob", "cj"),
    ("daemonset", "ds"),
    ("deployment", "deploy"),
    ("job", "job"),
    ("pod", "po"),
    ("replicaset", "rs"),
    ("replicationcontroller", "rc"),
    ("statefulset", "sts"),
];

/// `name`, `kind/name`, `namespace/name` or `namespace/kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkloadPattern {
    namespace: Option<String>,
    /// In lower case, and without its API group.
    kind: Option<String>,
    /// In `rollout/web` and `shop/web`, nothing tells a custom kind from a namespace.
    kind_may_be_namespace: bool,
    name: String,
}

impl WorkloadPattern {
    /// The name that a workload or a pod must have.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn matches(
        &self,
        namespace: Option<&str>,
        workload: Option<&Workload>,
        pod: Option<&str>,
    ) -> bool {
        let has_name = workload.is_some_and(|workload| workload.name() == self.name);
        let is_in = |wanted: &str| namespace == Some(wanted);
        self.namespace.as_deref().is_none_or(is_in)
            && self.kind.as_deref().map_or(has_name, |kind| {
                let is_of_kind = workload.is_some_and(|workload| is_of_kind(workload, kind));
                (has_name && (is_of_kind || (self.kind_may_be_namespace && is_in(kind))))
                    || (kind == "pod" && pod == Some(&self.name))
            })
    }
}

fn is_of_kind(workload: &Workload, written: &str) -> bool {
    let kind = match workload {
        Workload::Object { kind, .. } => kind,
        Workload::StaticPod(_) => "StaticPod",
        Workload::LonePod | Workload::Named(_) => return false,
    };
    [written, written.strip_suffix('s').unwrap_or(written)]
        .iter()
        .any(|spelling| kind.eq_ignore_ascii_case(spelling))
}

impl FromStr for WorkloadPattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let (namespace, written, name) = match text.splitn(3, '/').collect::<Vec<_>>()[..] {
            [namespace, kind, name] => (Some(namespace), Some(kind), name),
            [kind, name] => (None, Some(kind), name),
            _ => (None, None, text),
        };
        let kind = written.and_then(|kind| kind.split('.').next()).map(str::to_ascii_lowercase);
        let built_in = SHORT_NAMES.iter().find(|(long, short)| {
            kind.as_deref()
                .is_some_and(|it| it == *short || it.strip_suffix('s').unwrap_or(it) == *long)
        });
        Ok(Self {
            kind_may_be_namespace: namespace.is_none()
                && built_in.is_none()
                && written == kind.as_deref(),
            namespace: namespace.map(str::to_owned),
            kind: built_in.map(|(long, _)| (*long).to_owned()).or(kind),
            name: name.to_owned(),
        })
    }
}
