//! What is remembered of the processes that connected to a proxy, most of which are gone at once.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use proxywatch_dialects::Environment;

use crate::attribute::{Lineage, Owner};
use crate::bounded::BoundedLru;
use crate::observation::{ConnectionOrigin, Process};

const MAX_IMAGES: usize = 4096;
const MAX_BYTES: usize = 3 << 20;

#[derive(Debug)]
pub(super) struct ProcessInfo {
    pub lineage: Lineage,
    /// Its proxy settings and a hash of them, unless reading them is switched off.
    pub environment: Option<(Arc<Environment>, u64)>,
}

impl ProcessInfo {
    pub fn settings(&self) -> Option<&Environment> {
        self.environment.as_ref().map(|(environment, _)| &**environment)
    }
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
    /// Returns the images that were forgotten to make room.
    pub fn learn(&mut self, image: u64, process: Process) -> Vec<u64> {
        let environment = process.settings.map(|settings| {
            let hash = self.hasher.hash_one((&settings, process.extent));
            let shared = self.environments.touch(&hash).cloned();
            let environment =
                shared.unwrap_or_else(|| Arc::new(Environment::read(settings, process.extent)));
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
        let known = ProcessInfo { lineage: Lineage { owner, entry }, environment };
        self.images.insert(image, Arc::new(known), bytes);
        std::iter::from_fn(|| self.images.pop_excess()).map(|(image, _)| image).collect()
    }

    pub fn get(&mut self, origin: &ConnectionOrigin) -> Option<Arc<ProcessInfo>> {
        self.images.touch(&origin.caller?.image).cloned()
    }
}
