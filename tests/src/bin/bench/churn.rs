//! Whether short-lived processes with long lists all get their cause.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};

use crate::PROXY;
use crate::figures::{header, row};
use crate::footprint::accounted_for;
use crate::load::Load;

const PROCESSES: u32 = 5000;
const INTERVAL: Duration = Duration::from_millis(2);
/// One start can take many times the interval, so starts must overlap to keep the pace.
const STARTERS: u32 = 16;

/// A list of 9 KiB, whose first entry tells it from the other variants.
fn long_list(variant: u32) -> String {
    let entries = (0..420).map(|n| format!("host-{n:03}.corp.example"));
    [format!("v{variant}")].into_iter().chain(entries).collect::<Vec<_>>().join(",")
}

/// Starts the processes from inside their cgroup, since moving each one there would take too long.
pub fn start_all(variants: u32) -> Result<()> {
    let (program, start) = (std::env::current_exe()?, Instant::now());
    let start_one = |n: u32| {
        std::thread::sleep((INTERVAL * n).saturating_sub(start.elapsed()));
        let (mut client, list) = (Command::new(&program), long_list(n % variants));
        client.env("NO_PROXY", &list).env("no_proxy", &list);
        Load::start_as(&mut client, PROXY.parse()?, 0)?.slice(1).map(drop)
    };
    std::thread::scope(|scope| {
        let share = |first| (first..PROCESSES).step_by(STARTERS as usize).try_for_each(start_one);
        let starters: Vec<_> = (0..STARTERS).map(|it| scope.spawn(move || share(it))).collect();
        starters.into_iter().try_for_each(|starter| starter.join().expect("a starter panicked"))
    })
}

pub fn run() -> Result<()> {
    let columns = ["Processes a second", "Cause unknown", "Of those, counted", "Events lost"];
    header("5,000 processes with 9 KiB lists", &columns);
    for (what, variants) in [("One list", 1), ("100 lists", 100), ("Each its own", PROCESSES)] {
        let rig = Rig::new("ebpf")?;
        let agent = rig.agent("--service-cidr 10.45.0.0/16")?;
        let _proxy = StandIn::answering(&rig.node, PROXY, Some(200))?;
        let mut starter = rig.command(std::env::current_exe()?, &rig.node, CLIENTS)?;
        let start = Instant::now();
        let ended = starter.args(["starter", &variants.to_string()]).status()?;
        ensure!(ended.success(), "the load has failed");
        let rate = f64::from(PROCESSES) / start.elapsed().as_secs_f64();
        let metrics = accounted_for(&agent, PROCESSES.into())?;
        let counted = ["processes", "diagnoses"]
            .map(|table| metrics.sum(&format!(r#"folded_total{{table="{table}"}}"#)));
        let figures = [
            metrics.sum(r#"misrouted_requests_total{cause="unknown"}"#),
            counted.iter().sum(),
            metrics.sum("events_lost_total"),
        ];
        row(what, [format!("{rate:.0}")].into_iter().chain(figures.map(|it| it.to_string())));
    }
    Ok(())
}
