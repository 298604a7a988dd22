//! Writes the commands' results to stdout.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Writes a command's result.
pub(super) fn print(text: &str) -> Result<()> {
    print_to(io::stdout(), text)
}

/// Writes text whose colours are kept only on a terminal, and only without `NO_COLOR`.
pub(super) fn print_styled(text: &str) -> Result<()> {
    print_to(anstream::stdout(), text)
}

fn print_to(mut stdout: impl Write, text: &str) -> Result<()> {
    written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Writes one line of JSON, without holding all of it.
pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    let result = serde_json::to_writer(&mut stdout, value).map_err(io::Error::from);
    written(result.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()))
}

/// A reader that has had enough, such as `head`, is no error.
pub(crate) fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
