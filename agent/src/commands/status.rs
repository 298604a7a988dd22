//! `proxywatch status`: asks the running agent what it has found.

use std::io::Write;

use anyhow::Result;

use super::{Definition, Found};
use crate::config::{Layers, options};
use crate::export::status;

pub const COMMAND: Definition = Definition {
    name: "status",
    about: "Show what the running agent has found",
    flags: &[&[options::STATUS_SOCKET.flag]],
    argument: None,
    examples: &["sudo proxywatch status", "sudo proxywatch status --output json"],
    handler: |layers| run(&layers),
};

fn run(layers: &Layers<'_>) -> Result<Found> {
    // One stream takes all pieces, since one may end inside a colour's code.
    let mut stdout = anstream::stdout();
    status::query(&layers.status_socket()?, layers.output()?, |piece| {
        super::written(stdout.write_all(piece))
    })?;
    Ok(Found(false))
}
