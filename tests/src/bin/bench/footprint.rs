//! The agent's own needs: time to start, memory, idle CPU, and how they grow with the cluster.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rig::agent::Agent;
use rig::api_server::ApiServer;
use rig::metrics::Metrics;
use rig::{Rig, eventually};

use crate::figures::{Rounds, header, real, row};
use crate::watcher::{Watcher, cpu, cpu_at_rest};
use crate::{PROXY, cluster, load, traffic};

const FLOOD: u64 = 500_000;
const IDLE: Duration = Duration::from_secs(20);

fn mebibytes(agent: &Agent<'_>, figure: &str) -> Result<String> {
    Ok(format!("{:.1}", real(agent.memory(figure)?) / real(1 << 20)))
}

/// An agent that has read all of `api`, and was told `more` ranges besides the usual one, and as
/// many allow rules for other targets.
fn informed<'a>(rig: &'a Rig, api: &ApiServer, more: u32) -> Result<Agent<'a>> {
    // With gaps between them, so that they cannot be merged.
    let ranges: Vec<_> =
        (0..more).map(|n| format!("{}/24", Ipv4Addr::from_bits(0x0b00_0000 + (n << 9)))).collect();
    let rule = |range| format!("{{reason: meant, source: {{process: bench}}, target: {range}}}");
    let config = format!(
        "kubeconfig: {}\nservice-cidr: 10.45.0.0/16,{}\nallow: [{}]",
        api.kubeconfig.display(),
        ranges.join(","),
        ranges.iter().map(rule).collect::<Vec<_>>().join(",")
    );
    let agent = rig.agent(&format!(
        "--proxy {PROXY} --kubernetes-events false --config {}",
        rig.file("config.yaml", config)?.display()
    ))?;
    agent.counts(&[
        (r#"discovery_up{source="services"}"#, 1),
        (r#"discovery_up{source="nodes"}"#, 1),
    ])?;
    Ok(agent)
}

/// The agent's metrics, once it has counted each of these requests or a loss in its place.
pub fn accounted_for(agent: &Agent<'_>, requests: u64) -> Result<Metrics> {
    eventually(|| {
        let metrics = agent.metrics()?;
        let seen = metrics.sum("requests_total") + metrics.sum("events_lost_total");
        ensure!(seen >= requests, metrics.0);
        Ok(metrics)
    })
}

pub fn run() -> Result<()> {
    let [ebpf, netfilter] = [measure("ebpf")?, measure("netfilter")?];
    header("The agent", &["ebpf", "netfilter"]);
    for ((name, ebpf), (_, netfilter)) in ebpf.into_iter().zip(netfilter) {
        row(name, [ebpf, netfilter]);
    }
    Ok(())
}

fn measure(backend: &'static str) -> Result<Vec<(&'static str, String)>> {
    let rig = Rig::new(backend)?;
    let proxy = traffic::server(&rig.node, PROXY)?;
    let mut starts = Rounds::default();
    for _ in 0..9 {
        let start = Instant::now();
        let watcher = Watcher::start(&rig, backend)?;
        starts.0.push(start.elapsed().as_secs_f64() * 1e3);
        watcher.stop()?;
    }
    let mut figures = vec![("Start to ready, ms", starts.show())];

    let small = cluster::serve(&rig, 100, 10)?;
    let agent = informed(&rig, &small, 0)?;
    load::connect(&rig, proxy.address, 20_000)?;
    let before = cpu_at_rest(&rig)?;
    std::thread::sleep(IDLE);
    figures.push((
        "Idle CPU, millicores",
        format!("{:.2}", (cpu(&rig)? - before) / IDLE.as_secs_f64() / 1e3),
    ));
    figures.push((
        "Resident, steady, with 100 Services and 10 nodes, MiB",
        mebibytes(&agent, "VmRSS")?,
    ));
    drop(agent);

    let large = cluster::serve(&rig, 10_000, 1000)?;
    let agent = informed(&rig, &large, 0)?;
    let rate = 1e6 / load::connect(&rig, proxy.address, FLOOD.try_into()?)?;
    let metrics = accounted_for(&agent, FLOOD)?;
    figures.push(("Flood of 500,000: connections a second", format!("{rate:.0}")));
    figures.push((
        "Flood: counted, lost",
        format!(
            "{}, {}",
            metrics.sum("misrouted_requests_total"),
            metrics.sum("events_lost_total")
        ),
    ));
    figures.push((
        "Resident, peak from start to the flood's end, with 10,000 Services and 1,000 nodes, MiB",
        mebibytes(&agent, "VmHWM")?,
    ));
    Ok(figures)
}

pub fn scaling() -> Result<()> {
    const REQUESTS: u32 = 15_000;
    let rig = Rig::new("ebpf")?;
    let proxy = traffic::server(&rig.node, PROXY)?;
    let sizes = [10, 100, 1000, 10_000];
    let mut results = sizes.map(|_| Rounds::default());
    for _ in 0..3 {
        for (size, rounds) in sizes.iter().zip(&mut results) {
            let api = cluster::serve(&rig, *size, 10)?;
            let agent = informed(&rig, &api, *size)?;
            let before = cpu_at_rest(&rig)?;
            load::connect(&rig, proxy.address, REQUESTS)?;
            rounds.0.push((cpu_at_rest(&rig)? - before) / f64::from(REQUESTS));
            agent.counts(&[("misrouted_requests_total", REQUESTS.into())])?;
        }
    }
    header("Ranges, Services and allow rules", &["10", "100", "1,000", "10,000"]);
    row("Agent's CPU a request, µs", results.iter().map(Rounds::show));
    Ok(())
}
