//! Keeps what discovery has learned in a file, for an agent that restarts while the API server is down.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use proxywatch_core::cluster::{DiscoverySource, Facts, Service, Snapshot};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tracing::{info, warn};

/// Every release must read every earlier version; `tests/cases` holds a file of each.
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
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
        match self.read() {
            Ok(snapshot) => {
                info!("starting from what was last learned, in {}", self.path.display());
                snapshot
            }
            Err(error) => {
                if error
                    .downcast_ref::<io::Error>()
                    .is_none_or(|error| error.kind() != io::ErrorKind::NotFound)
                {
                    warn!("not using {}: {error}", self.path.display());
                }
                Snapshot::default()
            }
        }
    }

    fn read(&self) -> Result<Snapshot> {
        let file = BufReader::new(File::open(&self.path)?.take(MAX_BYTES));
        let stored: Stored<BTreeMap<DiscoverySource, Facts>, Service> =
            serde_json::from_reader(file)?;
        ensure!(
            stored.version == VERSION,
            "its format, version {}, is from a later release",
            stored.version
        );
        ensure!(stored.cluster == self.cluster, "it is about another cluster");
        Ok(Snapshot {
            facts: Arc::new(stored.facts),
            services: Arc::new(stored.services.into_iter().collect()),
            ..Snapshot::default()
        })
    }

    /// Replaces the file in one step.
    pub fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let (cluster, services) = (self.cluster.clone(), snapshot.services.iter().collect());
        let draft = self.path.with_extension(format!("{}.new", std::process::id()));
        let mut file = BufWriter::new(
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?,
        );
        let stored = Stored { version: VERSION, cluster, facts: &snapshot.facts, services };
        let result = serde_json::to_writer(&mut file, &stored)
            .map_err(io::Error::from)
            .and_then(|()| file.flush())
            .and_then(|()| fs::rename(&draft, &self.path));
        Ok(result.inspect_err(|_| drop(fs::remove_file(&draft)))?)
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
            if let Err(error) = self.save(&snapshot)
                && !std::mem::replace(&mut warned, true)
            {
                warn!(
                    "a restart will begin without what was learned: cannot write {}: {error}",
                    self.path.display()
                );
            }
        }
    }
}
