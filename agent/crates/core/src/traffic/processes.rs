//! What is remembered of the processes that connected to a proxy, most of which are gone at once.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::RandomState;
use proxywatch_dialects::{Environment, ListBound, ListedHosts, Program, printable};

use crate::bounded::{BoundedLru, FairLru};
use crate::traffic::attribute::{CgroupOwner, Lineage};
use crate::traffic::observation::{ConnectionOrigin, Process};

/// The least recently active is read again when it next connects. A request in between is judged
/// without its sender's settings.
const MAX_IMAGES: usize = 2048;
const MAX_BYTES: usize = 3 << 20;

/// Proxy settings. The processes of one workload have the same, and share one copy.
#[derive(Debug)]
pub(crate) struct ProcessSettings {
    pub environment: Arc<Environment>,
    pub hash: u64,
    size: usize,
    listed: OnceLock<ListedHosts>,
}

impl ProcessSettings {
    /// What its lists mean. Most processes never ask a proxy for anything, so it is made on demand.
    pub fn listed(&self) -> &ListedHosts {
        self.listed.get_or_init(|| ListedHosts::of(&self.environment))
    }
}

#[derive(Debug)]
pub(crate) struct ProcessInfo {
    pub lineage: Lineage,
    pub program: Program,
    /// `None` if reading them is switched off.
    pub settings: Option<Arc<ProcessSettings>>,
}

impl ProcessInfo {
    /// One holder's part of the memory that its settings take.
    pub fn share(self: &Arc<Self>) -> usize {
        let others = |count: usize| (count - 1).max(1);
        self.settings.as_ref().map_or(0, |settings| {
            settings.size / others(Arc::strong_count(settings)) / others(Arc::strong_count(self))
        })
    }

    pub fn environment(&self) -> Option<&Environment> {
        self.settings.as_ref().map(|settings| &*settings.environment)
    }
}

#[derive(Debug)]
pub(crate) struct Processes {
    /// Reading one marks it as used, which changes nothing that is known.
    images: RefCell<FairLru<u64, Arc<ProcessInfo>>>,
    shared: BoundedLru<u64, Arc<ProcessSettings>>,
    hasher: RandomState,
}

impl Default for Processes {
    fn default() -> Self {
        Self {
            images: RefCell::new(FairLru::new(MAX_IMAGES, MAX_BYTES)),
            shared: BoundedLru::new(128, 1 << 20),
            hasher: RandomState::default(),
        }
    }
}

impl Processes {
    /// Returns the images that were forgotten to make room.
    pub fn learn(&mut self, image: u64, process: Process) -> Vec<u64> {
        let settings = process.settings.map(|strings| {
            let hash = self.hasher.hash_one((&strings, process.extent));
            let settings = self.shared.touch(&hash).cloned().unwrap_or_else(|| {
                let read = Environment::read(ListBound::Agent, strings, process.extent);
                let environment = Arc::new(read);
                let size = environment.size() + ListedHosts::size_for(&environment);
                Arc::new(ProcessSettings { environment, hash, size, listed: OnceLock::new() })
            });
            self.shared.cache(hash, Arc::clone(&settings), settings.size);
            settings
        });
        let parent = process.parent.map(|name| printable(&name));
        let owner = CgroupOwner::of(&process.cgroup_path);
        // Only in a pod can it be a probe, so elsewhere the arguments are dropped unread.
        let entry = process.entry.filter(|_| owner.pod_uid.is_some());
        let arguments =
            entry.as_ref().and_then(|entry| entry.arguments.as_ref()).map_or(0, Vec::len);
        let known = Arc::new(ProcessInfo {
            lineage: Lineage { owner, entry, parent },
            program: process.program,
            settings,
        });
        let bytes = known.share() + arguments;
        let tenant = self.hasher.hash_one(&process.cgroup_path);
        self.images.get_mut().insert(tenant, image, known, bytes)
    }

    pub fn get(&self, origin: &ConnectionOrigin) -> Option<Arc<ProcessInfo>> {
        self.images.borrow_mut().touch(&origin.caller?.image).cloned()
    }
}
