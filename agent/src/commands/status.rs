//! `proxywatch status`: asks the running agent what it has found.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::{Definition, Found};
use crate::config::{Format, Layers, options};
use crate::report::status;

pub const COMMAND: Definition = Definition {
    name: "status",
    about: "Show what the running agent has found",
    flags: &[&[options::STATUS_SOCKET.flag]],
    argument: None,
    examples: &["sudo proxywatch status", "sudo proxywatch status --output json"],
    handler: |layers| run(&StatusSettings::new(&layers)?),
};

struct StatusSettings {
    socket: PathBuf,
    output: Format,
}

impl StatusSettings {
    fn new(layers: &Layers<'_>) -> Result<Self> {
        Ok(Self { socket: layers.status_socket()?, output: layers.output()? })
    }
}

fn run(settings: &StatusSettings) -> Result<Found> {
    // One stream takes all pieces, since one may end inside a colour's code.
    let mut stdout = anstream::stdout();
    status::query(&settings.socket, settings.output, |piece| {
        super::written(stdout.write_all(piece))
    })?;
    Ok(Found(false))
}
