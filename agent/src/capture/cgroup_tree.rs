//! Finds a cgroup by its id in the file system, for when the kernel did not give its path.

use std::path::PathBuf;

use proxywatch_core::attribute::{CgroupOwners, Owner};
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::budget::TimeBudget;
use walkdir::{DirEntryExt, WalkDir};

/// The cgroups below one directory.
#[derive(Debug)]
pub struct CgroupTree {
    root: PathBuf,
    owners: BoundedLru<u64, Option<Owner>>,
    searches: TimeBudget<10>,
}

impl CgroupTree {
    /// The tree at `root`.
    pub fn new(root: PathBuf) -> Self {
        Self { root, owners: BoundedLru::new(1024, usize::MAX), searches: TimeBudget::default() }
    }
}

impl CgroupOwners for CgroupTree {
    fn owner(&mut self, id: u64) -> Option<Owner> {
        if let Some(known) = self.owners.touch(&id) {
            return known.clone();
        }
        // A cgroup's id is the inode number of its directory.
        let mut entries = WalkDir::new(&self.root).into_iter().flatten();
        let found = self.searches.run(super::now, || {
            entries.find(|entry| entry.file_type().is_dir() && entry.ino() == id)
        })?;
        let owner = found.map(|entry| Owner::of(&entry.path().to_string_lossy()));
        self.owners.cache(id, owner.clone(), 0);
        owner
    }
}
