//! What the agent asks of a live source of observations.

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::Result;
use proxywatch_core::traffic::observation::Sink;
use proxywatch_core::traffic::proxies::Endpoint;

use super::scope::Reach;

/// What the back ends need to know.
#[derive(Clone, Copy, Debug)]
pub struct BackendOptions<'a> {
    /// The cgroup to watch, if not the root.
    pub cgroup: Option<&'a Path>,
    /// The prefixes of the variables and arguments to read, if any are to be.
    pub wanted: Option<&'a [&'a str]>,
    /// Whether to look for proxies that nothing names.
    pub find_proxies: bool,
    /// Whether to look for traffic that skips the proxy.
    pub find_bypasses: bool,
    /// The NFLOG group, if not a free one.
    pub nflog_group: Option<u16>,
}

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
