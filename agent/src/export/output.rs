//! Writes findings to stdout, without ever letting a slow reader hold up the capture.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::render::{Card, text};
use proxywatch_core::traffic::finding::Sighting;
use serde::Serialize;
use tracing::warn;

use crate::config::Output;
use crate::ledger::Printer;

/// Findings that find no room are printed later, folded. Lines of the log are dropped.
const QUEUED_LINES: usize = 1024;
const QUEUED_BYTES: usize = 1 << 20;
/// How long a shutdown waits for a reader.
const PATIENCE: Duration = Duration::from_secs(2);

/// A finding of this node, with its line ending.
pub fn line(format: Output, sighting: &Sighting, node: Option<&str>) -> String {
    #[serde_with::skip_serializing_none]
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        finding: WrittenFinding,
        node: Option<&'a str>,
    }
    if format == Output::Text {
        let card = text::card(&Card::new(&sighting.into(), None));
        return format!("{:.0} {}", sighting.finding.time, anstream::adapter::strip_str(&card));
    }
    serde_json::to_string(&Line { finding: sighting.clone().into(), node }).unwrap_or_default()
        + "\n"
}

/// A short line takes its share of the queue too, so that one sum holds both limits.
fn weigh(line: &str) -> usize {
    line.len().max(QUEUED_BYTES / QUEUED_LINES)
}

/// Stdout behind a bounded queue and a thread of its own.
pub struct QueuedStdout {
    format: Output,
    node: String,
    queue: Option<Sender<String>>,
    /// The sum of what the queued lines [`weigh`].
    queued: Arc<AtomicUsize>,
    /// Disconnects when the thread has written everything.
    written: Receiver<()>,
    deadline: Option<Instant>,
}

impl QueuedStdout {
    /// Starts the thread that writes to `stdout`.
    pub fn spawn(
        format: Output,
        node: String,
        mut stdout: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let (queue, lines) = mpsc::channel::<String>();
        let queued = Arc::new(AtomicUsize::new(0));
        let unwritten = Arc::clone(&queued);
        let (writing, written) = mpsc::channel();
        std::thread::Builder::new().name("stdout".into()).spawn(move || {
            let mut failing = false;
            for line in lines {
                let result = stdout.write_all(line.as_bytes());
                if let (Err(error), false) = (&result, failing) {
                    warn!("cannot write findings to stdout ({error}); metrics and status go on");
                }
                failing = result.is_err();
                unwritten.fetch_sub(weigh(&line), Ordering::Relaxed);
            }
            drop(writing);
        })?;
        Ok(Self { format, node, queue: Some(queue), queued, written, deadline: None })
    }

    fn is_full(&self) -> bool {
        self.queued.load(Ordering::Relaxed) >= QUEUED_BYTES
    }

    fn may_wait(&self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() < end)
    }
}

impl Printer for QueuedStdout {
    fn print(&mut self, sighting: &Sighting) -> bool {
        while self.is_full() && self.may_wait() {
            std::thread::sleep(Duration::from_millis(1));
        }
        let Some(queue) = self.queue.as_ref().filter(|_| !self.is_full()) else { return false };
        let line = line(self.format, sighting, Some(&self.node));
        self.queued.fetch_add(weigh(&line), Ordering::Relaxed);
        queue.send(line).is_ok()
    }

    fn has_room(&self) -> bool {
        !self.is_full() || self.may_wait()
    }

    fn begin_shutdown(&mut self) {
        self.deadline = Some(Instant::now() + PATIENCE);
    }
}

impl Drop for QueuedStdout {
    fn drop(&mut self) {
        self.queue = None;
        let left =
            self.deadline.map_or(PATIENCE, |end| end.saturating_duration_since(Instant::now()));
        let _ = self.written.recv_timeout(left);
    }
}
