//! Prints the findings of a replay, waiting for stdout's reader as long as it takes.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::mpsc::SyncSender;

use proxywatch_core::traffic::finding::Sighting;

use crate::commands::{progress, written};
use crate::config::Output;
use crate::export;
use crate::ledger::Printer;

pub(super) struct Stdout {
    format: Output,
    node: Option<String>,
    out: BufWriter<io::Stdout>,
    at_once: bool,
    /// Takes the first write that fails.
    failures: SyncSender<anyhow::Error>,
}

impl Stdout {
    pub fn new(
        format: Output,
        node: Option<String>,
        is_live: bool,
        failures: SyncSender<anyhow::Error>,
    ) -> Self {
        let at_once = is_live || io::stdout().is_terminal();
        Self { format, node, out: BufWriter::new(io::stdout()), at_once, failures }
    }

    fn write(&mut self, text: &str) {
        let mut result = self.out.write_all(text.as_bytes());
        if self.at_once {
            result = result.and_then(|()| self.out.flush());
        }
        if let Err(error) = written(result) {
            let _ = self.failures.try_send(error);
        }
    }
}

impl Printer for Stdout {
    fn print(&mut self, sighting: &Sighting) -> bool {
        progress::clear();
        self.write(&export::line(self.format, sighting, self.node.as_deref()));
        true
    }

    /// A buffer that is flushed only when it is dropped would hide a failure.
    fn begin_shutdown(&mut self) {
        self.at_once = true;
        self.write("");
    }
}
