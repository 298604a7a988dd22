//! `proxywatch replay` against tshark, on a capture of 1 GiB.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use rig::process::{Running, Signal, output};
use rig::script::{Script, Step, connect};
use rig::stand_in::StandIn;
use rig::{Rig, UNWATCHED, eventually, provided};

use crate::PROXY;
use crate::figures::{Rounds, header, real, row};

const SIZE: u64 = 1 << 30;

pub fn run() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (file, log) = (rig.path("capture.pcap"), rig.path("log"));
    // Packets of an ordinary network's size, of tunnels that carry 16 KB each way.
    rig.node.sh("ip link set lo mtu 1500 gso_max_segs 1")?;
    let proxy = StandIn::answering(&rig.node, PROXY, Some(200))?;
    let mut tcpdump = rig.command("tcpdump", &rig.node, UNWATCHED)?;
    tcpdump.args(["-i", "lo", "-B", "262144", "-Z", "root", "-w", "-", "port 3128"]);
    let mut tcpdump =
        Running::start(tcpdump.stdout(File::create(&file)?).stderr(File::create(&log)?))?;
    eventually(|| {
        ensure!(fs::read_to_string(&log)?.contains("listening"));
        Ok(())
    })?;
    let steps = [connect("10.45.0.1:443"), vec![Step::Fill(16_000), Step::Take(16_000)]].concat();
    for _ in 0..100 {
        if fs::metadata(&file)?.len() < SIZE {
            rig.play(&Script::new(proxy.address, steps.clone()).times(500))?;
        }
    }
    tcpdump.signal(Signal::TERM)?;
    tcpdump.wait()?;

    let (mut ours, mut theirs, mut counts) = (Rounds::default(), Rounds::default(), [0; 2]);
    for _ in 0..3 {
        let start = Instant::now();
        let mut replay = Command::new(provided("RIG_AGENT")?);
        let lines = replay
            .args(["replay", "--proxy", PROXY, "--service-cidr", "10.45.0.0/16"])
            .args(["--print", "misroutes"])
            .arg(&file)
            .stderr(Stdio::null())
            .output()?
            .stdout;
        ours.0.push(start.elapsed().as_secs_f64());
        counts[0] = serde_json::Deserializer::from_slice(&lines)
            .into_iter::<serde_json::Value>()
            .flatten()
            .filter_map(|line| line["count"].as_u64())
            .sum();

        let start = Instant::now();
        let uris = output(
            Command::new("tshark")
                .args(["-n", "-Y", "http.request", "-T", "fields", "-e", "http.request.uri", "-r"])
                .arg(&file),
        )?;
        theirs.0.push(start.elapsed().as_secs_f64());
        counts[1] = uris.lines().count() as u64;
    }
    header(
        &format!("A capture of {:.2} GiB", real(fs::metadata(&file)?.len()) / real(SIZE)),
        &["replay", "tshark", "ratio"],
    );
    row("Seconds", [ours.show(), theirs.show(), theirs.against(&ours, |a, b| a / b).show()]);
    row("Requests found", [counts[0].to_string(), counts[1].to_string(), String::new()]);
    Ok(())
}
