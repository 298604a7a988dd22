//! What is known of the node, which every stage reads.

use std::time::Duration;

use super::attribute::{self, CgroupLookup, Source};
use super::classify::Classifier;
use super::observation::ConnectionOrigin;
use super::processes::{ProcessInfo, Processes};
use super::proxies::{ProxyTable, Suspect};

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

    pub fn suspect(&self, origin: &ConnectionOrigin) -> Suspect<'_> {
        Suspect { server: origin.server, cluster: &self.classifier }
    }

    /// Whether news of the pods may yet give `source` the names that it lacks.
    pub fn may_yet_name(&self, source: &Source) -> bool {
        source.lacks_names() && self.classifier.snapshot().pods_are_followed
    }
}
