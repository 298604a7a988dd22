//! What a command tells the command line of itself.

use anyhow::Result;
use clap::Arg;

use crate::config::Layers;
use crate::config::options::Flag;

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
