//! The thread that drains the back end into the pipeline. Nothing else that the agent does can delay it.

use std::collections::BTreeSet;
use std::io::{self, PipeReader, PipeWriter};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::traffic::analysis::Pipeline;
use proxywatch_core::traffic::observation::Time;
use proxywatch_core::traffic::proxies::{Endpoint, Proxies};
use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::{oneshot, watch};
use tracing::{info, warn};

use crate::capture::{self, Backend, Backlog, Reach, self_test};
use crate::export::{Health, KnownRanges};
use crate::ledger::Bookkeeper;

const TICK: Duration = Duration::from_millis(500);
/// Letting events gather this long turns a wake-up a request into one a batch.
const GATHER: Duration = Duration::from_millis(10);
const PROOF_RETRY: Duration = Duration::from_secs(2);

/// How long discovery has to find the ranges before the log says that they are missing.
const RANGES_PATIENCE: Duration = Duration::from_secs(10);

const NO_PROXY_KNOWN: &str = "no proxy is known, and none can be found without reading processes; \
    pass --proxy (in the chart, `proxy`) with its address or its port";

/// What the thread shares with the agent's other tasks.
pub struct Links {
    pub proxies: watch::Receiver<Proxies>,
    pub snapshots: watch::Receiver<Snapshot>,
    /// Whether the back end finds proxies by itself.
    pub finds_proxies: watch::Sender<bool>,
    /// Those that it has found. At first, those that an earlier run had.
    pub found_proxies: watch::Sender<BTreeSet<SocketAddr>>,
    /// Whether there is an API server that may yet tell of ranges.
    pub has_discovery: bool,
}

/// A handle on the thread.
pub struct CaptureLoop {
    /// Closing it stops the thread.
    running: PipeWriter,
    ended: oneshot::Receiver<Result<()>>,
}

impl CaptureLoop {
    pub fn spawn(
        backend: Box<dyn Backend>,
        pipeline: Pipeline<Bookkeeper>,
        health: Arc<Health>,
        mut links: Links,
    ) -> Result<Self> {
        let (stop, running) = io::pipe()?;
        let (send_end, ended) = oneshot::channel();
        links.proxies.mark_changed();
        let watched = BTreeSet::new();
        let patience = if links.has_discovery { RANGES_PATIENCE } else { Duration::ZERO };
        let mut worker = Worker {
            ranges_due: capture::now() + patience,
            logged_gap: None,
            backend,
            pipeline,
            health,
            links,
            watched,
            proof: Ok(()),
            next_proof: Some(Time::ZERO),
        };
        std::thread::Builder::new().name("capture".into()).spawn(move || {
            let result = worker.run(&stop);
            drop(worker.backend);
            worker.pipeline.finish();
            let _ = send_end.send(result);
        })?;
        Ok(Self { running, ended })
    }

    /// Waits for the thread to fail.
    pub async fn ended(&mut self) -> Result<()> {
        (&mut self.ended).await?
    }

    /// Detaches, and waits for the last findings to be printed.
    pub async fn stop(self) -> Result<()> {
        drop(self.running);
        self.ended.await?
    }
}

struct Worker {
    backend: Box<dyn Backend>,
    pipeline: Pipeline<Bookkeeper>,
    health: Arc<Health>,
    links: Links,
    watched: BTreeSet<Endpoint>,
    proof: Result<(), String>,
    /// When missing ranges become worth a warning, and the last such warning.
    ranges_due: Time,
    logged_gap: Option<String>,
    /// When to try again to show that the agent sees; `None` once that is shown.
    next_proof: Option<Time>,
}

impl Worker {
    fn run(&mut self, stop: &PipeReader) -> Result<()> {
        let mut next_tick = Time::ZERO;
        self.pipeline.set_finds_bypasses(self.backend.finds_bypasses());
        self.pipeline.recall_proxies(&self.links.found_proxies.borrow(), capture::now());
        loop {
            // Taken before draining: all that happened until now is then known.
            let now = capture::now();
            if self.links.snapshots.has_changed().unwrap_or(false) {
                let snapshot = self.links.snapshots.borrow_and_update().clone();
                self.pipeline.set_snapshot(snapshot, now);
                self.note_ranges(now);
            }
            if now >= next_tick {
                self.tick(now)?;
                next_tick = now + TICK;
            }
            let backlog = self.backend.drain(&mut self.pipeline)?;
            if backlog != Backlog::Unfinished {
                self.pipeline.expire(now);
            }
            let wake = self.pipeline.next_deadline().map_or(next_tick, |at| at.min(next_tick));
            let (watch_backend, timeout) = match backlog {
                Backlog::Empty => (true, wake.saturating_sub(now)),
                Backlog::Light => (false, GATHER),
                Backlog::Heavy | Backlog::Unfinished => (false, Duration::ZERO),
            };
            let mut fds = [
                PollFd::new(stop, PollFlags::IN),
                PollFd::from_borrowed_fd(self.backend.readable(), PollFlags::IN),
            ];
            match poll(&mut fds[..=usize::from(watch_backend)], Some(&timeout.try_into()?)) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error).context("cannot wait for events"),
            }
            if !fds[0].revents().is_empty() {
                return self.backend.drain(&mut self.pipeline).map(drop);
            }
        }
    }

    fn tick(&mut self, now: Time) -> Result<()> {
        self.pipeline.set_epoch(Timestamp::now().saturating_sub(capture::now())?);
        if self.links.proxies.has_changed()? {
            self.pipeline.set_proxies(self.links.proxies.borrow_and_update().clone());
        }
        self.watch()?;
        if self.next_proof.is_some_and(|at| at <= now) {
            self.proof = self.prove();
            self.next_proof = self.proof.is_err().then_some(now + PROOF_RETRY);
        }
        self.note_ranges(now);
        let readiness = self.readiness();
        match (self.health.set_ready(readiness.clone()), readiness) {
            (true, Ok(())) => info!("ready"),
            (true, Err(reason)) => warn!("not ready: {reason}"),
            (false, _) => {}
        }
        let lost = self.backend.maintain(&mut self.pipeline)?;
        self.health.metrics().set_lost(lost);
        self.pipeline.tick(now);
        self.health.beat();
        Ok(())
    }

    fn watch(&mut self) -> Result<()> {
        let endpoints = self.pipeline.endpoints();
        if endpoints != self.watched {
            self.backend.watch(&endpoints)?;
            let names: Vec<_> = endpoints.iter().map(ToString::to_string).collect();
            info!(
                "watching {}",
                if names.is_empty() { "no proxy".into() } else { names.join(", ") }
            );
            self.watched = endpoints;
            let found = self.pipeline.found_proxies();
            if *self.links.found_proxies.borrow() != found {
                self.links.found_proxies.send_replace(found);
            }
        }
        Ok(())
    }

    fn note_ranges(&mut self, now: Time) {
        let ranges = KnownRanges::of(self.pipeline.classifier());
        self.health.metrics().set_ranges(ranges);
        let gap = ranges.gap();
        if now >= self.ranges_due && gap != self.logged_gap {
            if let Some(gap) = &gap {
                warn!("{gap}");
            } else {
                info!("the ranges of Services and pods are known now");
            }
            self.logged_gap = gap;
        }
    }

    fn readiness(&self) -> Result<(), String> {
        self.proof.clone()?;
        if self.watched.is_empty() && !*self.links.finds_proxies.borrow() {
            return Err(NO_PROXY_KNOWN.into());
        }
        Ok(())
    }

    fn prove(&mut self) -> Result<(), String> {
        match self.backend.reach() {
            Reach::TooNarrow(reason) => Err(reason),
            Reach::OthersOnly => {
                info!("skipping the self-test: the agent is outside the cgroup that it watches");
                Ok(())
            }
            Reach::AgentAndOthers => {
                let proof = self_test(&mut *self.backend, &self.watched, &mut self.pipeline)
                    .map_err(|error| format!("the self-test failed: {error:#}"))?;
                self.pipeline
                    .set_finds_bypasses(proof.names_processes && self.backend.finds_bypasses());
                if !proof.names_processes && self.links.finds_proxies.send_replace(false) {
                    warn!(
                        "the kernel lets no process be read, so senders and causes are unknown, and \
                         no allow rule on a process matches"
                    );
                }
                info!("the self-test's request was captured");
                Ok(())
            }
        }
    }
}
