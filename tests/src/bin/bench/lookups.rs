//! What a DNS answer costs the agent.

use std::net::Ipv4Addr;

use anyhow::Result;
use rig::Rig;
use rig::dns::StandInDns;
use rig::script::Script;

use crate::PROXY;
use crate::figures::{Rounds, header, real, row};
use crate::watcher::cpu_at_rest;

const LOOKUPS: u64 = 40_000;

pub fn run() -> Result<()> {
    header("DNS answers", &["Agent's CPU an answer, µs"]);
    for (what, name, addresses) in [
        ("One name", "registry.example.com", 1),
        ("Each a new name and address", "host-{n}.example.com", u32::MAX),
    ] {
        let rig = Rig::new("ebpf")?;
        let _agent = rig.agent(&format!("--proxy {PROXY}"))?;
        let address = move |n| Some(Ipv4Addr::from_bits(0x0b00_0000 + n % addresses));
        let _dns = StandInDns::start(&rig.node, address)?;
        // The connection is refused on loopback, of which the agent hears nothing.
        let script = Script::in_vain("127.0.0.1:9".parse()?, Some(name)).times(LOOKUPS);
        let mut rounds = Rounds::default();
        for _ in 0..5 {
            let before = cpu_at_rest(&rig)?;
            rig.play(&script)?;
            rounds.0.push((cpu_at_rest(&rig)? - before) / real(LOOKUPS));
        }
        row(what, [rounds.show()]);
    }
    Ok(())
}
