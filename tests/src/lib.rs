//! A sealed place to run the real agent: network namespaces with no route out, and cgroups of its
//! own. Everything is undone on drop. The demonstration, the suites and the benchmark share it.

pub mod agent;
pub mod api_server;
pub mod cgroup;
pub mod dns;
pub mod firewalled;
pub mod fleet;
pub mod hooks;
pub mod incidents;
pub mod long_lists;
pub mod metrics;
pub mod netns;
pub mod process;
pub mod proxies;
pub mod recorder;
pub mod script;
pub mod scripted_faults;
mod servers;
pub mod stand_in;
pub mod topology;
pub mod unnamed_proxies;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cgroup::Cgroup;
use netns::Netns;
use tempfile::TempDir;

/// The cgroup that the agent watches, and those of the agent, the clients and the servers.
const WATCHED: &str = "watched";
/// Where clients run unless a test says otherwise.
pub const CLIENTS: &str = "watched/clients";
/// Where processes run that the agent must not see.
pub const UNWATCHED: &str = "unwatched";

/// One node.
pub struct Rig {
    /// The cgroups of every process that the rig starts.
    cgroups: Option<Cgroup>,
    /// The node's network namespace, at first with only loopback.
    pub node: Netns,
    /// The back end that agents are started with.
    pub backend: &'static str,
    /// Whether its agents take the kernel for Linux 2.6.
    pub poses_as_old: bool,
    owns_machine: bool,
    scratch: TempDir,
    files: AtomicUsize,
}

impl Rig {
    /// Makes a node whose agents use `backend`.
    pub fn new(backend: &'static str) -> Result<Self> {
        Self::with(backend, Some(Cgroup::new()?), false)
    }

    /// The same, with agents that take the kernel for an old one. Each is ready only once its
    /// netfilter rules are seen to be those for such a kernel.
    pub fn posing_as_old(backend: &'static str) -> Result<Self> {
        Ok(Self { poses_as_old: true, ..Self::new(backend)? })
    }

    /// The same in a virtual machine of its own, which may have no cgroup2.
    pub fn in_virtual_machine(backend: &'static str) -> Result<Self> {
        let marked = std::fs::read_to_string("/proc/cmdline")?.contains("RIG_GUEST=1");
        anyhow::ensure!(marked, "this runs only in the machines that `cargo xtask test vm` boots");
        Self::with(backend, Cgroup::new().ok(), true)
    }

    fn with(backend: &'static str, cgroups: Option<Cgroup>, owns_machine: bool) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("proxywatch-rig-").tempdir()?;
        Ok(Self {
            cgroups,
            node: Netns::new()?,
            backend,
            poses_as_old: false,
            owns_machine,
            scratch,
            files: AtomicUsize::new(0),
        })
    }

    /// The rig's cgroup at `relative`, made if need be.
    pub fn cgroup(&self, relative: &str) -> Result<PathBuf> {
        self.cgroups.as_ref().context("no cgroup2")?.child(relative)
    }

    /// The cgroup that its agents attach to.
    pub fn watched(&self) -> Result<PathBuf> {
        if self.owns_machine { Ok("/sys/fs/cgroup".into()) } else { self.cgroup(WATCHED) }
    }

    /// Where its agents read the node's files. It is empty until a test fills it.
    pub fn host_root(&self) -> Result<PathBuf> {
        let root = if self.owns_machine { "/".into() } else { self.scratch.path().join("host") };
        std::fs::create_dir_all(&root)?;
        Ok(root)
    }

    /// Writes one of the node's files.
    pub fn host_file(&self, relative: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.host_root()?.join(relative);
        std::fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(std::fs::write(path, content)?)
    }

    /// A path that is not yet used, and is removed with the rig.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(format!("{}-{name}", self.files.fetch_add(1, Ordering::Relaxed)))
    }

    /// Writes a scratch file.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// A command that runs in `netns` and `cgroup`, with no variable but `PATH`.
    pub fn command(
        &self,
        program: impl AsRef<OsStr>,
        netns: &Netns,
        cgroup: &str,
    ) -> Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let cgroup = self.cgroups.as_ref().map(|cgroups| cgroups.child(cgroup)).transpose()?;
        process::confine(&mut command, netns, cgroup.as_deref())?;
        Ok(command)
    }
}

/// A path that `cargo xtask` passes in a variable.
pub fn provided(variable: &str) -> Result<PathBuf> {
    let path = std::env::var_os(variable)
        .with_context(|| format!("{variable} is not set; run this through `cargo xtask`"))?;
    Ok(path.into())
}

/// A program of this package, which cargo puts beside the running one or a level up.
pub fn sibling(name: &str) -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    let mut places = own.ancestors().skip(1).take(2).map(|directory| Path::join(directory, name));
    places
        .find(|path| path.is_file())
        .with_context(|| format!("{name} is not built; run this through `cargo xtask`"))
}

/// Repeats `attempt` until it succeeds, for at most a minute.
pub fn eventually<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    within(Duration::from_mins(1), attempt)
}

/// Repeats `attempt` until it succeeds. After `limit`, returns its last error.
pub fn within<T>(limit: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < limit => {
                std::thread::sleep(
                    (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_secs(1)),
                );
            }
            result => return result.with_context(|| format!("still so after {limit:?}")),
        }
    }
}
