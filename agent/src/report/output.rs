//! Writes findings to stdout, without ever letting a slow reader hold up the capture.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::time::{Duration, Instant};

use proxywatch_core::finding::Finding;
use serde::Serialize;
use tracing::warn;

use super::{Printer, text};
use crate::config::Format;

const QUEUED_LINES: usize = 1024;
/// How long a shutdown waits for a reader.
const PATIENCE: Duration = Duration::from_secs(2);

/// A finding of this node, with its line ending.
pub fn line(format: Format, finding: &Finding, node: Option<&str>) -> String {
    #[serde_with::skip_serializing_none]
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        finding: &'a Finding,
        node: Option<&'a str>,
    }
    match format {
        Format::Text => text::finding(finding),
        Format::Json => serde_json::to_string(&Line { finding, node }).unwrap_or_default() + "\n",
    }
}

/// Stdout behind a bounded queue and a thread of its own.
pub struct QueuedStdout {
    format: Format,
    node: String,
    queue: Option<SyncSender<String>>,
    /// Disconnects when the thread has written everything.
    written: Receiver<()>,
    deadline: Option<Instant>,
}

impl QueuedStdout {
    /// Starts the thread.
    pub fn spawn(format: Format, node: String) -> io::Result<Self> {
        let (queue, lines) = mpsc::sync_channel::<String>(QUEUED_LINES);
        let (writing, written) = mpsc::channel();
        std::thread::Builder::new().name("stdout".into()).spawn(move || {
            let mut failing = false;
            for line in lines {
                let result = io::stdout().write_all(line.as_bytes());
                if let (Err(error), false) = (&result, failing) {
                    warn!("cannot write findings to stdout ({error}); metrics and status go on");
                }
                failing = result.is_err();
            }
            drop(writing);
        })?;
        Ok(Self { format, node, queue: Some(queue), written, deadline: None })
    }
}

impl Printer for QueuedStdout {
    fn print(&mut self, finding: &Finding) -> bool {
        let Some(queue) = &self.queue else { return false };
        let mut line = line(self.format, finding, Some(&self.node));
        loop {
            match queue.try_send(line) {
                Err(TrySendError::Full(back))
                    if self.deadline.is_some_and(|end| Instant::now() < end) =>
                {
                    line = back;
                    std::thread::sleep(Duration::from_millis(1));
                }
                result => return result.is_ok(),
            }
        }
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
