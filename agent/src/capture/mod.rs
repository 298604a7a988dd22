//! Sees the bytes that clients and proxies exchange. Only this stage knows which back end runs.

mod cgroup_tree;
mod choice;
mod clock;
mod ebpf;
pub mod file;
mod kernel_version;
mod netfilter;
mod scope;
mod self_test;
mod start;
pub mod tcp;

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;

use anyhow::Result;
use proxywatch_core::observation::Sink;
use proxywatch_core::proxies::Endpoint;
use scope::Scope;

pub use cgroup_tree::CgroupTree;
pub use choice::{BackendChoice, BackendOptions};
pub use clock::now;
pub use scope::Reach;
pub use self_test::{Proof, self_test};

/// How much a back end had waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// Nothing.
    Empty,
    /// So little that more can be left to gather before the next call.
    Light,
    /// Enough to call again at once.
    Heavy,
    /// More than one call takes, so what was delivered ends before the present.
    Unfinished,
}

/// A live source of observations.
pub trait Backend: Send {
    /// The value of the `backend` label.
    fn name(&self) -> &'static str;

    /// Becomes readable when there is something to drain.
    fn readable(&self) -> BorrowedFd<'_>;

    /// Replaces the set of proxies.
    fn watch(&mut self, proxies: &BTreeSet<Endpoint>) -> Result<()>;

    /// Gives `sink` what has been seen, without waiting.
    fn drain(&mut self, sink: &mut dyn Sink) -> Result<Backlog>;

    /// Does the periodic chores, and returns how many events have been lost so far.
    fn maintain(&mut self, sink: &mut dyn Sink) -> Result<u64>;

    /// Whether it shows connections to proxies that it was not told of, with their clients' settings.
    fn finds_proxies(&self) -> bool;

    /// Whether it shows direct connections and DNS answers, with their clients' settings.
    fn finds_bypasses(&self) -> bool;

    /// Whose traffic the back end sees.
    fn reach(&self) -> Reach;
}
