//! The commands. Each module has one: its flags, its settings, and what it does with them.

mod audit;
mod explain;
mod processes;
mod replay;
mod run;
mod status;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Arg;

use crate::config::Layers;
use crate::config::options::Flag;

pub use run::RunSettings;

/// Every command, in the order of the help.
pub const ALL: [Definition; 5] =
    [run::COMMAND, status::COMMAND, replay::COMMAND, explain::COMMAND, audit::COMMAND];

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

/// Whether a command found a misroute.
#[derive(Clone, Copy, Debug)]
pub struct Found(pub bool);

/// Writes a command's result. A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
