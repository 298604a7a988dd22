//! Findings are dated rightly whatever clock the agent itself is given, and however slow the proxy is.

use std::sync::{Mutex, mpsc};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig, eventually};

use crate::{LOCAL_PROXY, USUAL, outcome};

on_every_backend!(a_time_namespace_shifts_nothing, status_tells_how_a_slow_tunnel_ended);

fn a_time_namespace_shifts_nothing(rig: &Rig) -> Result<()> {
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let now = || SystemTime::UNIX_EPOCH.elapsed().map(|since| since.as_secs_f64());
    let unshare = ["unshare", "--time", "--monotonic=86400", "--fork", "--kill-child"];
    let agent = rig.launch_through(&unshare, "watched/agent", USUAL)?.ready()?;
    let before = now()?;
    rig.play(&Script::new(proxy.address, connect("10.45.0.1:443")))?;
    let metrics = agent.counts(&[(&outcome("denied"), 1)])?;
    let gauge = metrics.select("misroute_last_seen_timestamp_seconds").next();
    let dated: f64 = gauge.and_then(|line| line.rsplit(' ').next()).context("no gauge")?.parse()?;
    assert!((before - 60.0..now()? + 60.0).contains(&dated), "{dated} is not near {before}");
    Ok(())
}

fn status_tells_how_a_slow_tunnel_ended(rig: &Rig) -> Result<()> {
    let agent = rig.agent(USUAL)?;
    let (go, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let proxy = StandIn::start(&rig.node, LOCAL_PROXY, move |_| {
        let _ = gate.lock().map(|gate| gate.recv());
        Some(503)
    })?;
    let script = Script::new(proxy.address, connect("10.44.0.9:443"));
    let client = script.start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
    assert_eq!(agent.finding_for("10.44.0.9")?["outcome"], "no_answer");
    drop(go);
    client.finish()?;
    eventually(|| {
        let words = agent.status("text")?.split_whitespace().collect::<Vec<_>>().join(" ");
        let ending = "which did not answer within two seconds, and then could not reach it (503)";
        ensure!(words.contains(ending), words);
        Ok(())
    })
}
