//! Where bypasses and proxy failures go, what stays private, and what a flood of them costs.

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use rig::dns::StandInDns;
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use rig::{Rig, eventually, scripted_faults};
use serde_json::json;

use crate::{LOCAL_PROXY, LOST, MISROUTED, USUAL};

#[test]
fn every_fault_is_printed_unless_only_misroutes_are_asked_for() -> Result<()> {
    for (flags, printed) in [
        ("", 4),
        ("--print misroutes", 0),
        ("--output text", 4),
        ("--output text --print misroutes", 0),
    ] {
        let rig = Rig::new("ebpf")?;
        let mut agent = rig.agent(&format!("{USUAL} {flags}"))?;
        for fault in &scripted_faults::ALL {
            assert_eq!(fault.play(&rig, &agent)?["diagnosis"]["cause"], fault.cause);
        }
        let status = agent.status("text")?;
        let is_value = |line: &&str| line.starts_with("    ") && line.contains('=');
        assert!(status.lines().filter(|it| !is_value(it)).all(|it| it.len() <= 80), "{status}");
        agent.terminate()?;
        let findings = agent.stdout().lines().filter(|line| !line.starts_with(' ')).count();
        assert_eq!(findings, printed, "{flags}: {}", agent.stdout());
    }
    Ok(())
}

#[test]
fn a_containerd_without_variables_gets_a_drop_in_with_a_list() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let fault = scripted_faults::ALL[0].play(&rig, &agent)?;
    let target = json!({"kind": "external", "host": "registry.example.com", "address": "203.0.113.7", "port": 443});
    assert_eq!((&fault["fault"], &fault["target"]), (&json!("bypass"), &target));
    let diagnosis = &fault["diagnosis"];
    assert_eq!(diagnosis["origin"], json!({"kind": "unit", "name": "containerd.service"}));
    let said = diagnosis.to_string();
    for part in [
        "in unit containerd.service: in its EnvironmentFile=",
        "HTTPS_PROXY",
        "http://127.0.0.1:3128",
        "10.45.0.0/16",
    ] {
        assert!(said.contains(part), "{part}: {said}");
    }
    let labels = r#"fault="bypass",cause="proxy_unset",source_kind="host",source_workload="containerd.service""#;
    let metrics = agent.counts(&[(&format!("faults_total{{{labels}}}"), 1)])?;
    assert_eq!(
        metrics.select(&format!("fault_last_seen_timestamp_seconds{{{labels}}}")).count(),
        1
    );
    Ok(())
}

#[test]
fn an_allow_rule_covers_a_fault_only_if_it_names_it() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let rules = "allow:
        - {reason: by name, fault: bypass, target: registry.example.com}
        - {reason: misroutes only, source: {process: curl}}
        - {reason: by proxy, fault: [proxy_failure], proxy: 3182}";
    let config = rig.file("config.yaml", rules)?;
    let mut agent = rig.agent(&format!("{USUAL} --config {}", config.display()))?;
    for fault in &scripted_faults::ALL {
        fault.cause_it(&rig)?;
    }
    agent.terminate()?;
    let causes: Vec<_> =
        agent.printed()?.iter().map(|it| it["diagnosis"]["cause"].clone()).collect();
    assert_eq!(causes, ["variable_not_read", "certificate_rejected"]);
    Ok(())
}

#[test]
fn a_name_leaves_only_in_a_fault_of_the_cgroup_that_looked_it_up() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    rig.node.add_to_loopback(Ipv4Addr::new(203, 0, 113, 1))?;
    let mut agent = rig.agent(&format!("{USUAL} --log-level trace"))?;
    let _dns = StandInDns::start(&rig.node, |_| Some(Ipv4Addr::new(203, 0, 113, 7)))?;
    let run = |unit: &str, server: &str, name| {
        Script::in_vain(server.parse()?, name).run(&mut rig.client(
            "app",
            &rig.node,
            &format!("watched/{unit}"),
        )?)
    };
    run("private.service", "203.0.113.7:5432", Some("sesame.example.com"))?;
    run("other.service", "203.0.113.7:443", None)?;
    let target = json!({"kind": "external", "address": "203.0.113.7", "port": 443});
    assert_eq!(agent.fault_of("other.service")?["target"], target);
    let said = agent.status("json")? + &agent.status("text")? + &agent.metrics()?.0;
    agent.terminate()?;
    assert!(!(said + &agent.stdout() + &agent.stderr()).contains("sesame"));
    Ok(())
}

#[test]
fn a_flood_of_failures_and_lookups_is_accounted_for_and_hides_nobody_else() -> Result<()> {
    const FLOOD: u64 = 20_000;
    let rig = Rig::new("ebpf")?;
    rig.node.add_to_loopback(Ipv4Addr::new(203, 0, 113, 1))?;
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let dns = StandInDns::start(&rig.node, |n| Some(Ipv4Addr::from_bits(0x0b00_0000 + n)))?;
    let flood =
        Script::in_vain("203.0.113.7:443".parse()?, Some("host-{n}.example.com")).times(FLOOD);
    let flood = flood.start(&mut rig.client("scanner", &rig.node, "watched/flood.service")?)?;
    rig.play(&Script::new(proxy.address, connect("db.svc:443")).times(100))?;
    flood.finish()?;
    drop(dns);
    eventually(|| {
        let metrics = agent.metrics()?;
        ensure!(metrics.sum("faults_total") + metrics.sum(LOST) == FLOOD, metrics.0);
        Ok(())
    })?;
    agent.counts(&[(MISROUTED, 100)])?;
    scripted_faults::ALL[2].play(&rig, &agent).map(drop)
}
