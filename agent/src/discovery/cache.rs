//! Keeps what discovery has learned in a file, for an agent that restarts while the API server is down.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use proxywatch_core::cluster::{DiscoverySource, Facts, Service, Snapshot};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tracing::info;

use super::stored;

/// Every release must read every earlier version; `tests/cases` holds a file of each.
const VERSION: u32 = 1;
/// Sources answer in a burst, and one write should follow it.
const SETTLE: Duration = Duration::from_secs(1);
const LONGEST_SETTLE: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
struct Stored<F, S> {
    version: u32,
    /// The API server's URL. What was learned from another is of no use.
    cluster: String,
    facts: F,
    services: Vec<S>,
}

/// The file, and the cluster that it is about.
#[derive(Clone, Debug)]
pub struct SnapshotCache {
    /// Where it is.
    pub path: PathBuf,
    /// The API server's URL.
    pub cluster: String,
}

impl SnapshotCache {
    /// What was last learned, or nothing.
    pub fn load(&self) -> Snapshot {
        let take = |stored: Stored<BTreeMap<DiscoverySource, Facts>, Service>| {
            stored::ensure_version(stored.version, VERSION)?;
            ensure!(stored.cluster == self.cluster, "it is about another cluster");
            info!("starting from what was last learned, in {}", self.path.display());
            Ok(Snapshot {
                facts: Arc::new(stored.facts),
                services: Arc::new(stored.services.into_iter().collect()),
                ..Snapshot::default()
            })
        };
        stored::load(&self.path, take).unwrap_or_default()
    }

    /// Replaces the file in one step.
    pub fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let (cluster, services) = (self.cluster.clone(), snapshot.services.iter().collect());
        let content = Stored { version: VERSION, cluster, facts: &snapshot.facts, services };
        stored::save(&self.path, &content)
    }

    /// Writes each change, at most about once a minute, for as long as it is polled.
    pub async fn keep_current(self, mut snapshots: watch::Receiver<Snapshot>) {
        // Weak, so that a part which has been replaced is not kept alive for the comparison.
        let parts = |s: &Snapshot| (Arc::downgrade(&s.facts), Arc::downgrade(&s.services));
        let (mut written, mut settle, mut warned) = (parts(&Snapshot::default()), SETTLE, false);
        let differs = |s: &Snapshot, (facts, services): &(_, _)| {
            let now = parts(s);
            !now.0.ptr_eq(facts) || !now.1.ptr_eq(services)
        };
        while snapshots.wait_for(|snapshot| differs(snapshot, &written)).await.is_ok() {
            tokio::time::sleep(settle).await;
            settle = LONGEST_SETTLE.min(settle * 2);
            let snapshot = snapshots.borrow().clone();
            written = parts(&snapshot);
            stored::warn_once(self.save(&snapshot), &self.path, &mut warned);
        }
    }
}
