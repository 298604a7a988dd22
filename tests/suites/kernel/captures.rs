//! Replay, set against tshark and against what tcpdump really records.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rig::process::{Running, Signal, output};
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use rig::topology::{PROXY, Topology};
use rig::{CLIENTS, Rig, UNWATCHED, eventually, provided};
use serde_json::Value;

/// How many requests went to each `host:port`.
fn replayed(file: &Path) -> Result<BTreeMap<String, u64>> {
    let flags = "replay --print misroutes --proxy 3128 --node-cidr 10.50.0.0/24 --pod-cidr 10.244.0.0/16 --service-cidr 10.96.0.0/12";
    let lines =
        Command::new(provided("RIG_AGENT")?).args(flags.split(' ')).arg(file).output()?.stdout;
    let mut counts = BTreeMap::new();
    for line in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>() {
        let line = line?;
        let target = format!(
            "{}:{}",
            line["target"]["host"].as_str().unwrap_or_default(),
            line["target"]["port"]
        );
        *counts.entry(target).or_default() += line["count"].as_u64().unwrap_or(0);
    }
    Ok(counts)
}

#[test]
fn recorded_captures_give_the_targets_and_counts_that_tshark_reads() -> Result<()> {
    let files = std::fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../agent/tests/cases/captures"),
    )?;
    let files = files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    assert!(!files.is_empty());
    for file in files {
        let uris = output(
            Command::new("tshark")
                .args(["-n", "-Y", "http.request", "-T", "fields", "-e", "http.request.uri", "-r"])
                .arg(&file),
        )?;
        let mut want = BTreeMap::new();
        for authority in
            uris.lines().filter_map(|uri| uri.trim_start_matches("http://").split('/').next())
        {
            *want
                .entry(if authority.contains(':') {
                    authority.to_owned()
                } else {
                    format!("{authority}:80")
                })
                .or_default() += 1;
        }
        assert!(!want.is_empty());
        assert_eq!(replayed(&file)?, want, "{}", file.display());
    }
    Ok(())
}

#[test]
fn what_tcpdump_records_on_every_interface_of_a_masquerading_bridge_counts_once() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let Topology { pod, corp } = Topology::new(&rig)?;
    rig.node.sh(
        "ip link add cni0 type bridge; ip addr flush dev to-pod; ip link set to-pod master cni0
         ip addr add 10.44.0.1/24 dev cni0; ip link set cni0 up
         nft 'add table nat; add chain nat out { type nat hook postrouting priority 100; }; add rule nat out masquerade'",
    )?;
    let proxy = StandIn::answering(&corp, &format!("{PROXY}:3128"), Some(403))?;
    let (file, log) = (rig.path("any.pcap"), rig.path("tcpdump.log"));
    let mut tcpdump = rig.command("tcpdump", &rig.node, UNWATCHED)?;
    tcpdump.args([
        "-i",
        "any",
        "-Z",
        "root",
        "-U",
        "--immediate-mode",
        "-s",
        "2048",
        "-w",
        "-",
        "port 3128",
    ]);
    let mut tcpdump = Running::start(
        tcpdump.stdout(std::fs::File::create(&file)?).stderr(std::fs::File::create(&log)?),
    )?;
    eventually(|| {
        ensure!(std::fs::read_to_string(&log)?.contains("listening"));
        Ok(())
    })?;
    Script::new(proxy.address, connect("db.prod.svc:5432"))
        .times(20)
        .run(&mut rig.client("app", &pod, CLIENTS)?)?;
    // On the pod's link, on the bridge, and on the way out.
    eventually(|| {
        ensure!(
            std::fs::read(&file)?.windows(8).filter(|bytes| bytes == b"CONNECT ").count() >= 60
        );
        Ok(())
    })?;
    tcpdump.signal(Signal::TERM)?;
    tcpdump.wait()?;
    assert_eq!(replayed(&file)?, [("db.prod.svc:5432".to_owned(), 20)].into());
    Ok(())
}
