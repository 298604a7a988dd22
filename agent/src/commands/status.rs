//! `proxywatch status`: asks the running agent what it has found.

use super::Definition;
use crate::config::options;

pub const COMMAND: Definition = Definition {
    name: "status",
    about: "Show what the running agent has found",
    flags: &[&[options::STATUS_SOCKET.flag]],
    argument: None,
    examples: &["sudo proxywatch status", "sudo proxywatch status --output json"],
    #[cfg(target_os = "linux")]
    handler: |layers| run(&layers).map(|()| super::Found(false)),
    #[cfg(not(target_os = "linux"))]
    handler: |_| {
        anyhow::bail!("`status` needs Linux, since it asks the agent on this machine; use `report`")
    },
};

#[cfg(target_os = "linux")]
fn run(layers: &crate::config::Layers<'_>) -> anyhow::Result<()> {
    use std::io::Write;

    // One stream takes all pieces, since one may end inside a colour's code.
    let mut stdout = anstream::stdout();
    crate::export::status::query(&layers.status_socket()?, layers.output()?, |piece| {
        super::written(stdout.write_all(piece))
    })
}
