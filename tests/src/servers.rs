//! Real servers other than proxies.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::netns::Netns;
use crate::process::Running;
use crate::{Rig, UNWATCHED, eventually};

impl Rig {
    /// Starts a `CoreDNS` on `address` that has these `records`, and says that no other name exists.
    pub fn dns_server(&self, netns: &Netns, address: &str, records: &str) -> Result<Running> {
        let zone = format!("$TTL 30\n. SOA ns. admin. 1 60 60 60 30\n{records}");
        let zone = self.file("zone", zone)?;
        let settings = format!(". {{\nbind {address}\nfile {}\n}}\n", zone.display());
        let mut server = self.command("coredns", netns, UNWATCHED)?;
        server.arg("-conf").arg(self.file("Corefile", settings)?);
        self.start_server(&mut server, netns, &format!("{address}:53"))
    }

    /// Starts `server`, and waits until it is the `listener` in `netns`.
    pub fn start_server(
        &self,
        server: &mut Command,
        netns: &Netns,
        listener: &str,
    ) -> Result<Running> {
        let log = self.path("server.log");
        let running = Running::start(server.stdout(Stdio::null()).stderr(File::create(&log)?))?;
        eventually(|| {
            let is_up = netns.sh("ss -Hltn")?.contains(&format!("{listener} "));
            ensure!(is_up, "nothing listens on {listener}: {}", fs::read_to_string(&log)?);
            Ok(())
        })?;
        Ok(running)
    }
}
