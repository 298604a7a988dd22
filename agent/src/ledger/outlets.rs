//! Where findings go, and what each of those places is still owed. None can hold up another.

use jiff::{SignedDuration, Timestamp};
use proxywatch_core::traffic::finding::{Finding, Sighting};
use proxywatch_dialects::Cause;
use tokio::sync::mpsc;

use crate::config::Printed;

/// A finding whose new values are longer is queued with its edits alone.
const MAX_QUEUED_VALUE_BYTES: usize = 20 << 10;

/// Takes findings.
pub trait Printer: Send {
    /// Prints a finding, or returns false if that would mean waiting.
    fn print(&mut self, sighting: &Sighting) -> bool;

    /// Whether a finding would be taken now. One that has long values is costly to make in vain.
    fn has_room(&self) -> bool {
        true
    }

    /// From here on there is no later chance to print, so waiting a little is right.
    fn begin_shutdown(&mut self) {}
}

/// A queue for a task that writes to the API server.
impl Printer for mpsc::Sender<Sighting> {
    fn print(&mut self, sighting: &Sighting) -> bool {
        let mut sighting = sighting.clone();
        if sighting.changes.iter().map(|it| it.value.len()).sum::<usize>() > MAX_QUEUED_VALUE_BYTES
        {
            sighting.changes.clear();
        }
        self.try_send(sighting).is_ok()
    }

    fn has_room(&self) -> bool {
        self.capacity() > 0
    }
}

/// The places that are told of findings.
pub struct Outlets {
    /// Standard output.
    pub stdout: Box<dyn Printer>,
    /// Which findings go there.
    pub printed: Printed,
    /// Kubernetes Events, if they are written.
    pub events: Option<Box<dyn Printer>>,
    /// The objects in the cluster, if they are written.
    pub store: Option<Box<dyn Printer>>,
}

impl Outlets {
    /// Standard output alone.
    pub fn new(stdout: impl Printer + 'static) -> Self {
        Self { stdout: Box::new(stdout), printed: Printed::All, events: None, store: None }
    }
}

/// The requests of one finding that each outlet has not been told of.
#[derive(Default)]
pub(super) struct PendingOutput {
    stdout: OutletBacklog,
    events: OutletBacklog,
    store: OutletBacklog,
}

#[derive(Default)]
struct OutletBacklog {
    requests: u64,
    told_at: Option<Timestamp>,
}

impl PendingOutput {
    /// Counts `requests` of `finding` for each outlet that is to hear of it.
    pub fn add(&mut self, finding: &Finding, requests: u64, outlets: &Outlets) {
        if outlets.printed.includes(finding.fault) {
            self.stdout.requests += requests;
        }
        self.store.requests += requests;
        // A refusal may be the company's policy.
        if finding.diagnosis.cause != Cause::ProxyDenied {
            self.events.requests += requests;
        }
    }

    /// How many requests no line on stdout stands for.
    pub fn unprinted(&self) -> u64 {
        self.stdout.requests
    }

    /// Tells each outlet that has not heard of the finding for `gap`, or ever. What an outlet
    /// refuses stays owed, and is part of a later line.
    pub fn tell(
        &mut self,
        sighting: impl Fn() -> Sighting,
        now: Timestamp,
        gap: SignedDuration,
        to: &mut Outlets,
    ) {
        let with_count = |count| {
            let whole = sighting();
            Sighting { finding: Finding { count, ..whole.finding }, ..whole }
        };
        let events = to.events.as_mut().map(|printer| (&mut self.events, printer));
        let store = to.store.as_mut().map(|printer| (&mut self.store, printer));
        for (backlog, printer) in
            [(&mut self.stdout, &mut to.stdout)].into_iter().chain(events).chain(store)
        {
            if backlog.requests > 0
                && backlog.told_at.is_none_or(|at| now.duration_since(at).abs() >= gap)
                && printer.has_room()
                && printer.print(&with_count(backlog.requests))
            {
                *backlog = OutletBacklog { requests: 0, told_at: Some(now) };
            }
        }
    }
}
