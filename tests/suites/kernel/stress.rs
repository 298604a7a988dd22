//! Floods, stalls and kills: traffic is unharmed, memory is bounded, and everything is accounted for.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;

use anyhow::{Result, ensure};
use rig::agent::Agent;
use rig::process::Signal;
use rig::script::{Script, Step, connect, send};
use rig::stand_in::{StandIn, listen};
use rig::{CLIENTS, Rig, eventually};

use crate::{EXTERNAL, LOCAL_PROXY, LOST, MISROUTED, UNREADABLE, USUAL};

on_every_backend!(
    many_targets_stay_bounded_and_counted,
    idle_connections_and_endless_heads_stay_bounded,
    a_stopped_agent_harms_nothing_and_accounts_for_everything,
    kills_and_restarts_under_load_harm_nothing_and_leave_nothing,
    two_agents_do_not_disturb_each_other,
);

/// Far above what is measured, and far below what any of these floods would take without a bound.
const MEMORY_BOUND: u64 = 96 << 20;

fn setup(rig: &Rig) -> Result<(Agent<'_>, StandIn)> {
    Ok((rig.agent(USUAL)?, StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?))
}

/// Plays `total` connections in batches that the agent is known to have room for.
fn paced(
    agent: &Agent<'_>,
    total: u64,
    batch: u64,
    mut play: impl FnMut(u64) -> Result<u32>,
) -> Result<()> {
    for done in (0..total).step_by(batch.try_into()?) {
        play(done)?;
        agent.counts(&[("requests_total", done + batch)])?;
    }
    Ok(())
}

fn printed(findings: &[serde_json::Value]) -> u64 {
    findings.iter().filter_map(|finding| finding["count"].as_u64()).sum()
}

fn many_targets_stay_bounded_and_counted(rig: &Rig) -> Result<()> {
    let (mut agent, proxy) = setup(rig)?;
    paced(&agent, 100_000, 2000, |done| {
        let requests: Vec<_> = (0..100)
            .map(|n| format!("GET http://h{done}-{{n}}-{n}.svc/ HTTP/1.1\r\n\r\n"))
            .collect();
        let mut client = rig.client("flood", &rig.node, CLIENTS)?;
        let answers = "HTTP/1.1 403 Stand-in\r\nContent-Length: 4\r\n\r\ndone".len() as u64 * 100;
        Script::new(proxy.address, [send(requests.concat()), Step::Take(answers)])
            .times(20)
            .run(client.env("http_proxy", LOCAL_PROXY))
    })?;
    let metrics = agent.counts(&[
        ("misrouted_requests_total", 100_000),
        (r#"folded_total{table="findings"}"#, 100_000 - 256),
        (LOST, 0),
    ])?;
    assert!(metrics.select("misroute_last_seen_timestamp_seconds").count() <= 2, "{metrics:?}");
    assert!(agent.memory("VmHWM")? < MEMORY_BOUND);
    let findings = agent.stop()?;
    assert!(findings.len() < 275, "{} lines", findings.len());
    assert_eq!(printed(&findings), 100_000);
    Ok(())
}

#[test]
fn many_process_names_stay_bounded_and_hide_no_other_workload() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (mut agent, proxy) = setup(&rig)?;
    paced(&agent, 10_000, 1000, |done| {
        rig.play(&Script {
            rename: Some(format!("p{done}-{{n}}")),
            ..Script::new(proxy.address, connect("a.svc:1")).times(1000)
        })
    })?;
    Script::new(proxy.address, connect("db.svc:1")).run(&mut rig.client(
        "quiet",
        &rig.node,
        "watched/quiet.service",
    )?)?;
    let workload = |name| format!(r#"misrouted_requests_total{{source_workload="{name}"}}"#);
    let metrics = agent.counts(&[
        (&workload("quiet.service"), 1),
        (&workload("_overflow"), 9800),
        (r#"folded_total{table="series"}"#, 9800),
    ])?;
    assert!(
        metrics.select("misrouted_requests_total").count() == 202
            && agent.memory("VmHWM")? < MEMORY_BOUND
    );
    let findings = agent.stop()?;
    assert!(
        findings.len() < 600
            && findings.iter().any(|finding| finding["target"]["host"] == "db.svc")
    );
    assert_eq!(printed(&findings), 10_001);
    Ok(())
}

fn idle_connections_and_endless_heads_stay_bounded(rig: &Rig) -> Result<()> {
    rig::process::raise_file_limit()?;
    let agent = rig.agent(USUAL)?;
    let listener = listen(&rig.node, LOCAL_PROXY)?;
    let (mut held, mut clients) = (Vec::new(), Vec::new());
    let idle = "GET http://vendor.example/ HTTP/1.1\r\n\r\n".to_owned();
    let endless = format!("{idle}GET http://vendor.example/{}", "a".repeat(15_000));
    for (batches, size, text) in [(10, 1000, &idle), (40, 40, &endless)] {
        for _ in 0..batches {
            let script = Script::new(listener.local_addr()?, [send(text), Step::Keep]).times(size);
            clients.push(script.start(&mut rig.client("app", &rig.node, CLIENTS)?)?);
            for stream in listener.incoming().take(size.try_into()?) {
                held.push(stream?);
            }
            agent.counts(&[(EXTERNAL, held.len() as u64)])?;
        }
    }
    let metrics = agent.counts(&[(LOST, 0), (UNREADABLE, 0)])?;
    assert!(
        metrics.sum(r#"folded_total{table="connections"}"#) > 1000
            && agent.memory("VmHWM")? < MEMORY_BOUND,
        "{metrics:?}"
    );
    Ok(())
}

fn a_stopped_agent_harms_nothing_and_accounts_for_everything(rig: &Rig) -> Result<()> {
    const CONNECTIONS: u64 = 30_000;
    let (agent, proxy) = setup(rig)?;
    agent.process.signal(Signal::STOP)?;
    rig.play(&Script::new(proxy.address, connect("vendor.example:443")).times(CONNECTIONS))?;
    agent.process.signal(Signal::CONT)?;
    eventually(|| {
        let metrics = agent.metrics()?;
        let (seen, lost) = (metrics.sum(EXTERNAL), metrics.sum(LOST));
        // netfilter loses packets, several a connection.
        let accounted = if rig.backend == "ebpf" {
            seen + lost == CONNECTIONS
        } else {
            seen + lost >= CONNECTIONS
        };
        ensure!(seen > 0 && lost > 0 && accounted, "{seen} seen, {lost} lost");
        Ok(())
    })?;
    rig.play(&Script::new(proxy.address, connect("localhost:1")))?;
    agent.counts(&[(MISROUTED, 1)]).map(drop)
}

#[test]
fn a_flood_that_overflows_the_ring_hides_no_other_workload() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (agent, proxy) = setup(&rig)?;
    for (round, flood) in (1..).zip(["vendor.example:443", "10.44.0.9:443"]) {
        let lost = agent.metrics()?.sum(LOST);
        agent.process.signal(Signal::STOP)?;
        rig.play(&Script::new(proxy.address, connect(flood)).times(10_000))?;
        let mut quiet = rig.client("quiet", &rig.node, "watched/quiet.service")?;
        Script::new(proxy.address, connect("db.svc:1"))
            .run(quiet.env("https_proxy", LOCAL_PROXY))?;
        agent.process.signal(Signal::CONT)?;
        let selector = r#"misrouted_requests_total{source_workload="quiet.service",cause="no_proxy_unset",outcome="denied"}"#;
        agent.counts(&[(selector, round)])?;
        eventually(|| {
            ensure!(agent.metrics()?.sum(LOST) > lost);
            Ok(())
        })?;
    }
    Ok(())
}

fn kills_and_restarts_under_load_harm_nothing_and_leave_nothing(rig: &Rig) -> Result<()> {
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(200))?;
    let steps = [connect("10.45.0.1:443"), vec![Step::Fill(9000), Step::Take(9000)]].concat();
    let mut random = fastrand::Rng::with_seed(1);
    let socket = rig.path("status.sock");
    let flags = format!("{USUAL} --status-socket {}", socket.display());
    for _ in 0..100 {
        let mut agent = rig.launch(&flags)?.start()?;
        // Sometimes while it is starting, and sometimes at work.
        if random.bool() {
            eventually(|| {
                ensure!(agent.get("/readyz")?.0 == 200);
                Ok(())
            })?;
        }
        let [first, second] =
            [(); 2].map(|()| Script::new(proxy.address, steps.clone()).times(random.u64(1..300)));
        let load = first.start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
        rig.play(&second)?;
        agent.process.signal(Signal::KILL)?;
        agent.process.wait()?;
        load.finish()?;
    }
    eventually(|| {
        ensure!(rig.installed()?.is_empty() && rig.node.sh("ss -Hlxu")?.is_empty());
        Ok(())
    })?;
    let mut agent = rig.agent(&flags)?;
    agent.socket.clone_from(&socket);
    assert!(agent.status("text")?.contains("ready"));
    Ok(())
}

fn two_agents_do_not_disturb_each_other(rig: &Rig) -> Result<()> {
    let (first, proxy) = setup(rig)?;
    let mut second = rig.agent(&format!("{USUAL} --status-socket {}", first.socket.display()))?;
    let script = Script::new(proxy.address, connect("localhost:1")).times(500);
    rig.play(&script)?;
    second.counts(&[(MISROUTED, 500), ("requests_total", 500), (UNREADABLE, 0)])?;
    second.terminate()?;
    rig.play(&script)?;
    first.counts(&[(MISROUTED, 1000), ("requests_total", 1000), (UNREADABLE, 0)])?;
    assert!(first.status("text")?.contains("localhost:1"));
    Ok(())
}

#[test]
fn a_blocked_or_closed_stdout_stops_neither_capture_nor_shutdown() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for close in [false, true] {
        let mut launch = rig.launch(USUAL)?;
        launch.command.stdout(Stdio::piped());
        let mut agent = launch.ready()?;
        agent.process.0.stdout.take_if(|_| close);
        paced(&agent, 5000, 500, |done| {
            Script::new(proxy.address, connect("h{n}.svc:1")).times(500).run(&mut rig.client(
                "app",
                &rig.node,
                &format!("watched/{done}.service"),
            )?)
        })?;
        agent.terminate()?;
    }
    Ok(())
}

#[test]
fn slow_oversized_and_very_many_scrapes_stop_nothing() -> Result<()> {
    rig::process::raise_file_limit()?;
    let rig = Rig::new("ebpf")?;
    let (agent, proxy) = setup(&rig)?;
    let address = agent.address()?;
    let _open = rig.node.enter(|| {
        let mut streams =
            (0..2000).map(|_| TcpStream::connect(&address)).collect::<Result<Vec<_>, _>>()?;
        for (n, stream) in streams.iter_mut().enumerate() {
            let filler = "a".repeat(if n % 100 == 0 { 1 << 20 } else { 1 });
            stream.set_nonblocking(true)?;
            // The agent may have hung up already.
            let _ = stream.write(format!("GET /metrics HTTP/1.1\r\nX: {filler}").as_bytes());
        }
        Ok(streams)
    })?;
    rig.play(&Script::new(proxy.address, connect("localhost:1")).times(100))?;
    for _ in 0..500 {
        assert_eq!(agent.get("/metrics")?.0, 200);
    }
    assert!(agent.memory("VmHWM")? < MEMORY_BOUND);
    agent.counts(&[(MISROUTED, 100)]).map(drop)
}

#[test]
fn a_capture_thread_that_is_stuck_takes_readiness_and_liveness_with_it() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    agent.freeze_thread("capture")?;
    eventually(|| {
        ensure!(agent.get("/healthz")?.0 == 503 && agent.get("/readyz")?.1.contains("stuck"));
        Ok(())
    })?;
    agent.counts(&[("capture_up", 0)]).map(drop)
}
