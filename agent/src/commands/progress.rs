//! Shows on a terminal how far long work has come.

use std::io::{self, IsTerminal, Write};

const ERASE_LINE: &str = "\r\x1b[K";

/// One line of stderr, which is erased when this is dropped.
pub(super) struct Progress {
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        Self { is_shown: io::stderr().is_terminal() && !is_dumb }
    }

    /// The cursor goes back to the start, so that a log line overwrites this one.
    pub fn show(&self, text: &str) {
        if self.is_shown {
            let _ = write!(io::stderr(), "{ERASE_LINE}{text}\r");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
