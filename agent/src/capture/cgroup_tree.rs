//! Finds a cgroup by its id in the file system, for when the kernel did not give its path.

use std::path::PathBuf;

use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::budget::TimeBudget;
use proxywatch_core::traffic::attribute::{CgroupLookup, CgroupOwner};
use walkdir::{DirEntryExt, WalkDir};

/// Looks among the cgroups below `root`.
pub fn cgroup_lookup(root: PathBuf) -> CgroupLookup {
    let mut owners = BoundedLru::<u64, Option<CgroupOwner>>::new(1024, usize::MAX);
    let mut searches = TimeBudget::<10>::default();
    Box::new(move |id| {
        if let Some(known) = owners.touch(&id) {
            return known.clone();
        }
        // A cgroup's id is the inode number of its directory.
        let mut entries = WalkDir::new(&root).into_iter().flatten();
        let found = searches.run(super::now, || {
            entries.find(|entry| entry.file_type().is_dir() && entry.ino() == id)
        })?;
        let owner = found.map(|entry| CgroupOwner::of(&entry.path().to_string_lossy()));
        owners.cache(id, owner.clone(), 0);
        owner
    })
}
