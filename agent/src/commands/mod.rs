//! The commands. Each module has one: its flags, its settings, and what it does with them.

mod audit;
mod check;
mod explain;
mod processes;
mod progress;
mod replay;
mod report;
mod run;
mod status;
mod survey;

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use clap::Arg;
use serde::Serialize;

use crate::config::Layers;
use crate::config::options::Flag;

pub use run::RunSettings;

/// Every command, in the order of the help.
pub const ALL: [Definition; 7] = [
    report::COMMAND,
    run::COMMAND,
    status::COMMAND,
    replay::COMMAND,
    explain::COMMAND,
    audit::COMMAND,
    check::COMMAND,
];

/// A command.
pub struct Definition {
    /// The word that starts it.
    pub name: &'static str,
    /// What it does, in a line.
    pub about: &'static str,
    /// Its flags, apart from those that every command takes.
    pub flags: &'static [&'static [Flag]],
    /// Its positional argument, if it has one.
    pub argument: Option<fn() -> Arg>,
    /// Command lines for the help.
    pub examples: &'static [&'static str],
    /// Reads its settings and carries it out.
    pub handler: fn(Layers<'_>) -> Result<Found>,
}

/// Whether a command found something that its exit status is to show.
#[derive(Clone, Copy, Debug)]
pub struct Found(pub bool);

/// Writes a command's result.
fn print(text: &str) -> Result<()> {
    print_to(io::stdout(), text)
}

/// Writes text whose colours are kept only on a terminal, and only without `NO_COLOR`.
fn print_styled(text: &str) -> Result<()> {
    print_to(anstream::stdout(), text)
}

fn print_to(mut stdout: impl Write, text: &str) -> Result<()> {
    written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Writes one line of JSON, without holding all of it.
fn print_json(value: &impl Serialize) -> Result<()> {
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
