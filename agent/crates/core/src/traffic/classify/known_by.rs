//! Says on whose word a target is internal.

use std::sync::Arc;

use proxywatch_dialects::Target;
use serde::{Deserialize, Serialize};

use super::{Classifier, Kind, Layout};
use crate::cluster::Snapshot;

/// Why a target is internal. Where several fit, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownBy {
    /// It is internal in every cluster.
    WellKnown,
    /// The operator has said so.
    Flag,
    /// The API server has.
    Cluster,
    /// The node's own files or interfaces have.
    HostFile,
    /// It is the sender's `KUBERNETES_SERVICE_HOST`.
    SenderEnvironment,
    /// An entry of the sender's own list means it.
    SenderList,
}

/// Classifiers that each know more than the one before. The first to agree with a verdict has the
/// reason for it.
#[derive(Debug)]
pub struct Witnesses {
    well_known: Classifier,
    flags: Classifier,
    cluster: Classifier,
}

impl Witnesses {
    /// The witnesses for the verdicts of `classifier`.
    pub fn new(classifier: &Classifier) -> Self {
        let told = |snapshot| Classifier::new(classifier.configured.clone(), snapshot);
        Self {
            well_known: Classifier::new(Layout::default(), Snapshot::default()),
            flags: told(Snapshot::default()),
            cluster: told(without_host(classifier.snapshot())),
        }
    }

    /// Takes a newer snapshot.
    pub fn update(&mut self, snapshot: &Snapshot) {
        self.cluster.update(without_host(snapshot));
    }

    /// Why `target` is of this `kind`.
    pub fn of(&self, target: &Target, kind: Kind) -> KnownBy {
        let witnesses = [
            (&self.well_known, KnownBy::WellKnown),
            (&self.flags, KnownBy::Flag),
            (&self.cluster, KnownBy::Cluster),
        ];
        let agreeing = witnesses.into_iter().find(|(it, _)| it.classify(target) == Some(kind));
        agreeing.map_or(KnownBy::HostFile, |(_, known_by)| known_by)
    }
}

fn without_host(snapshot: &Snapshot) -> Snapshot {
    Snapshot { host: Arc::default(), ..snapshot.clone() }
}
