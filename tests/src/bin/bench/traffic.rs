//! What each watcher costs the traffic, and what it costs itself.
//!
//! A shared machine drifts by more than these costs. So each slice of load is paired with the same
//! slice in a second namespace and cgroup, which no watcher sees, a few milliseconds apart.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use anyhow::Result;
use rig::netns::Netns;
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig, UNWATCHED};

use crate::PROXY;
use crate::figures::{Rounds, header, row};
use crate::load::{self, Load};
use crate::watcher::{NAMES, Watcher, cpu_at_rest};

const PAIRS: u32 = 24;
const OTHER: &str = "127.0.0.1:8080";
/// A public address on a web port, where every connection may be a bypass. It is on loopback.
const PUBLIC: &str = "203.0.113.1:443";
const CONNECTIONS: u32 = 150;

/// A name, a server, the bytes that an operation echoes, and the operations in a slice.
const LOADS: [(&str, &str, usize, u32); 6] = [
    ("Unrelated connection", OTHER, 0, CONNECTIONS),
    ("The same, to a public web server", PUBLIC, 0, CONNECTIONS),
    ("Unrelated round trip, 64 B", OTHER, 64, 300),
    ("Unrelated bulk, 32 KiB each way", OTHER, 32 << 10, 200),
    ("Bulk in a tunnel, 32 KiB each way", PROXY, 32 << 10, 200),
    ("Proxied connection", PROXY, 0, CONNECTIONS),
];

/// A stand-in on the load's core.
pub fn server(netns: &Netns, address: &str) -> Result<StandIn> {
    netns.enter(|| load::pin().and_then(|()| StandIn::answering(netns, address, Some(200))))
}

/// The watcher's microseconds for each request that must be tried against its sender's list.
fn cpu_for_external_requests(rig: &Rig) -> Result<f64> {
    let (proxy, before) = (server(&rig.node, PROXY)?, cpu_at_rest(rig)?);
    let mut load = Load::start_external(rig, proxy.address)?;
    load.slice(PAIRS * CONNECTIONS)?;
    Ok((cpu_at_rest(rig)? - before) / f64::from(PAIRS * CONNECTIONS))
}

pub fn run() -> Result<()> {
    measure(15, &NAMES)
}

/// The same in fewer rounds and without the slowest watchers, for tuning.
pub fn quick() -> Result<()> {
    measure(5, &["none", "empty pair", "ebpf", "netfilter", "tcpdump"])
}

/// The first two of the `names` have no process whose CPU could be measured.
fn measure(rounds: usize, names: &[&'static str]) -> Result<()> {
    let (rig, control) = (Rig::new("ebpf")?, Netns::new()?);
    for netns in [&rig.node, &control] {
        netns.add_to_loopback(*PUBLIC.parse::<SocketAddrV4>()?.ip())?;
    }
    let (mut plain, mut added, mut cpu) =
        (BTreeMap::<_, Rounds>::new(), BTreeMap::<_, Rounds>::new(), BTreeMap::<_, Rounds>::new());
    let mut external_cpu = BTreeMap::<_, Rounds>::new();
    for round in 0..rounds {
        for name in names.iter().copied().cycle().skip(round).take(names.len()) {
            let watcher = Watcher::start(&rig, name)?;
            for (what, address, bytes, operations) in LOADS {
                let before =
                    ((address, bytes) == (PROXY, 0)).then(|| cpu_at_rest(&rig)).transpose()?;
                // One server can be a few percent faster than another for as long as it lives.
                let _servers = [server(&control, address)?, server(&rig.node, address)?];
                let mut loads = [
                    Load::start(&rig, &control, UNWATCHED, address.parse()?, bytes)?,
                    Load::start(&rig, &rig.node, CLIENTS, address.parse()?, bytes)?,
                ];
                let mut sides = [Rounds::default(), Rounds::default()];
                for side in [0, 1, 1, 0].into_iter().cycle().take(2 * PAIRS as usize) {
                    sides[side].0.push(loads[side].slice(operations)?);
                }
                plain.entry(what).or_default().0.push(sides[0].median());
                added
                    .entry((what, name))
                    .or_default()
                    .0
                    .push(sides[1].against(&sides[0], |a, b| (a / b - 1.0) * 100.0).median());
                if let Some(before) = before {
                    cpu.entry(name)
                        .or_default()
                        .0
                        .push((cpu_at_rest(&rig)? - before) / f64::from(PAIRS * operations));
                }
            }
            external_cpu.entry(name).or_default().0.push(cpu_for_external_requests(&rig)?);
            if let Watcher::Agent(agent) = &watcher {
                let cause = if name.starts_with("ebpf") { "entry_missing" } else { "unknown" };
                agent.counts(&[(
                    &format!(r#"misrouted_requests_total{{cause="{cause}"}}"#),
                    u64::from(PAIRS * CONNECTIONS) + 1,
                )])?;
            }
            watcher.stop()?;
        }
    }
    header("Time added, %", &[&["µs unwatched"][..], names].concat());
    for (what, ..) in LOADS {
        row(
            what,
            [plain[what].show()]
                .into_iter()
                .chain(names.iter().map(|&name| added[&(what, name)].show())),
        );
    }
    header("Watcher's CPU a request", &names[2..]);
    for (what, cpu) in [("Misrouted", cpu), ("External, with a 4 KiB list", external_cpu)] {
        let ratio = |name: &&str| cpu[name].against(&cpu["tcpdump"], |a, b| a / b).show();
        row(&format!("{what}, µs"), names[2..].iter().map(|name| cpu[name].show()));
        row("Ratio to tcpdump", names[2..].iter().map(ratio));
    }
    Ok(())
}
