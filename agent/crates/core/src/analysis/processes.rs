//! What is remembered of the processes that connected to a proxy, most of which are gone at once.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use proxywatch_dialects::Environment;

use crate::attribute::{Lineage, Owner};
use crate::bounded::BoundedLru;
use crate::observation::{ConnectionOrigin, Process};

/// Several times what the kernel remembers, so that it describes an image again before it is missed.
const MAX_IMAGES: usize = 4096;
const MAX_BYTES: usize = 3 << 20;

#[derive(Debug)]
pub(super) struct ProcessInfo {
    pub lineage: Lineage,
    /// Its proxy settings and a hash of them, unless reading them is switched off.
    pub environment: Option<(Arc<Environment>, u64)>,
}

#[derive(Debug)]
pub(super) struct Processes {
    images: BoundedLru<u64, Arc<ProcessInfo>>,
    /// Processes of one workload have the same settings, and share one copy.
    environments: BoundedLru<u64, Arc<Environment>>,
    hasher: RandomState,
}

impl Default for Processes {
    fn default() -> Self {
        Self {
            images: BoundedLru::new(MAX_IMAGES, MAX_BYTES),
            environments: BoundedLru::new(128, 1 << 20),
            hasher: RandomState::default(),
        }
    }
}

impl Processes {
    pub fn learn(&mut self, image: u64, process: Process) {
        let environment = process.settings.map(|settings| {
            let hash = self.hasher.hash_one((&settings, process.complete));
            let shared = self.environments.touch(&hash).cloned();
            let environment =
                shared.unwrap_or_else(|| Arc::new(Environment::new(settings, process.complete)));
            self.environments.cache(hash, Arc::clone(&environment), environment.size());
            (environment, hash)
        });
        let owner = Owner::of(&process.cgroup_path);
        // Only in a pod can it be a probe, so elsewhere the arguments are dropped unread.
        let entry = process.entry.filter(|_| owner.pod_uid.is_some());
        let share =
            environment.as_ref().map_or(0, |(e, _)| e.size() / (Arc::strong_count(e) - 1).max(1));
        let bytes =
            share + entry.as_ref().and_then(|entry| entry.arguments.as_ref()).map_or(0, Vec::len);
        self.images.cache(
            image,
            Arc::new(ProcessInfo { lineage: Lineage { owner, entry }, environment }),
            bytes,
        );
    }

    pub fn get(&mut self, origin: &ConnectionOrigin) -> Option<Arc<ProcessInfo>> {
        self.images.touch(&origin.caller?.image).cloned()
    }
}
