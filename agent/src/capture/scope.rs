//! The cgroup to watch, and whether it holds more than the agent itself.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const CGROUP2_SUPER_MAGIC: u64 = 0x6367_7270;

/// Where the chart mounts the host's cgroups, then where the host does; each on v2 and hybrid layouts.
const USUAL_PLACES: [&str; 4] = [
    "/host/sys/fs/cgroup",
    "/host/sys/fs/cgroup/unified",
    "/sys/fs/cgroup",
    "/sys/fs/cgroup/unified",
];

/// Whose traffic is seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The agent's and others'.
    AgentAndOthers,
    /// That of a cgroup which the operator named, and which the agent is outside of.
    OthersOnly,
    /// Too little, for this reason.
    TooNarrow(String),
}

/// An open cgroup2 directory.
#[derive(Debug)]
pub struct CgroupScope {
    path: PathBuf,
    pub(super) directory: File,
    named: bool,
}

impl CgroupScope {
    /// Opens `named`, or else the host's root cgroup.
    pub fn open(named: Option<&Path>) -> Result<Self> {
        let usual = || USUAL_PLACES.iter().map(Path::new).find(|path| is_cgroup2(path));
        let path = named.or_else(usual).context(
            "no cgroup2 file system at /sys/fs/cgroup or /sys/fs/cgroup/unified; mount one \
             (in a pod, the host's /sys/fs/cgroup at /host/sys/fs/cgroup) or pass --cgroup",
        )?;
        let remedy = "pass --cgroup a directory below a mount that `findmnt -t cgroup2` lists";
        let directory = File::open(path).map_err(|error| {
            anyhow::anyhow!("cannot open cgroup {}: {error}; {remedy}", path.display())
        })?;
        ensure!(is_cgroup2(path), "{} is not a cgroup2 directory; {remedy}", path.display());
        let path =
            path.canonicalize().with_context(|| format!("cannot resolve {}", path.display()))?;
        Ok(Self { path, directory, named: named.is_some() })
    }

    /// The directory's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds out whose traffic passes through this cgroup.
    pub fn reach(&self) -> Reach {
        // Only the root of the whole hierarchy lacks this file.
        if !self.path.join("cgroup.events").exists() {
            return Reach::AgentAndOthers;
        }
        // Pids are listed as this process sees them, so no namespace can mislead the search.
        let own = std::process::id().to_string();
        let members =
            |cgroup: &Path| fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
        let cgroups =
            || WalkDir::new(&self.path).into_iter().flatten().filter(|e| e.file_type().is_dir());
        let home = cgroups().find(|cgroup| members(cgroup.path()).lines().any(|pid| pid == own));
        let too_narrow = |what: &str| {
            Reach::TooNarrow(format!(
                "{} is {what}, so the node's traffic cannot be seen; mount the host's \
                 /sys/fs/cgroup at /host/sys/fs/cgroup, or pass --cgroup",
                self.path.display()
            ))
        };
        match home.map(|cgroup| cgroup.depth()) {
            Some(1..) => Reach::AgentAndOthers,
            Some(0) if self.named && !is_namespace_root() => {
                if cgroups().count() > 1 || members(&self.path).lines().count() > 1 {
                    Reach::AgentAndOthers
                } else {
                    too_narrow("a cgroup that holds only the agent")
                }
            }
            Some(0) => too_narrow("the cgroup of the agent's own container"),
            None if self.named => Reach::OthersOnly,
            None => too_narrow("neither the root cgroup nor above the agent"),
        }
    }
}

fn is_cgroup2(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|fs| u64::try_from(fs.f_type) == Ok(CGROUP2_SUPER_MAGIC))
}

fn is_namespace_root() -> bool {
    fs::read_to_string("/proc/self/cgroup")
        .is_ok_and(|text| text.lines().any(|line| line == "0::/"))
}
