//! Shows on a terminal how far long work has come, in one line of stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

const ERASE_LINE: &str = "\r\x1b[K";

static IS_SHOWN: LazyLock<bool> = LazyLock::new(|| {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
});

/// The cursor goes back to the start, so that a log line overwrites this one.
pub(super) fn show(text: &str) {
    if *IS_SHOWN {
        let _ = write!(io::stderr(), "{ERASE_LINE}{text}\r");
    }
}

pub(super) fn clear() {
    show("");
}
