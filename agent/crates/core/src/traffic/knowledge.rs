//! What is known of the node, which every stage reads.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;

use super::attribute::{self, CgroupLookup, Source};
use super::classify::Classifier;
use super::observation::ConnectionOrigin;
use super::processes::{ProcessInfo, Processes};
use super::proxies::{ProxyTable, Suspect};
use crate::cluster::Workload;

/// A container can send its first request before the API server has heard that it started.
pub(crate) const NAMING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Knowledge {
    pub classifier: Classifier,
    pub processes: Processes,
    pub proxies: ProxyTable,
    cgroups: Option<CgroupLookup>,
}

impl Knowledge {
    pub fn new(classifier: Classifier, cgroups: Option<CgroupLookup>) -> Self {
        Self {
            classifier,
            processes: Processes::default(),
            proxies: ProxyTable::default(),
            cgroups,
        }
    }

    pub fn sender(&mut self, origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> Source {
        let lineage = process.map(|it| &it.lineage);
        attribute::sender(origin, lineage, self.cgroups.as_mut(), &self.classifier)
    }

    /// Stands for the client's workload, which outlives its pods, or else for its tenant.
    pub fn workload(&self, origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> u64 {
        let pods = &self.classifier.snapshot().pods;
        let owner = process.map(|it| &it.lineage.owner);
        let uid = owner.and_then(|it| it.pod_uid.as_ref());
        let pod = uid.and_then(|uid| pods.sender(uid)).or_else(|| pods.by_address(origin.client?));
        let hasher = FixedState::default();
        match (pod, uid.or(owner.and_then(|it| it.unit.as_ref()))) {
            (Some(pod), _) if pod.workload != Workload::LonePod => {
                hasher.hash_one((&pod.namespace, &pod.workload))
            }
            (_, Some(pod_or_unit)) => hasher.hash_one(pod_or_unit),
            _ => origin.tenant(),
        }
    }

    pub fn suspect(&self, origin: &ConnectionOrigin) -> Suspect<'_> {
        Suspect { server: origin.server, cluster: &self.classifier }
    }

    /// Whether news of the pods may yet give `source` the names that it lacks.
    pub fn may_yet_name(&self, source: &Source) -> bool {
        source.lacks_names() && self.classifier.snapshot().pods_are_followed
    }
}
