//! The things that are compared, each told to look for the same requests.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rig::agent::Agent;
use rig::hooks::{OtherOwner, PACKETS};
use rig::process::{Running, Signal};
use rig::{Rig, eventually};

use crate::PROXY;

const EMPTY_PAIR: &str = "empty pair";
const NOT_FINDING: &str = "ebpf, not finding";
/// Those that have no process of their own come first.
pub const NAMES: [&str; 7] =
    ["none", EMPTY_PAIR, "ebpf", NOT_FINDING, "netfilter", "tcpdump", "tshark"];
/// The proxy's port, and a payload that starts with `CONN`, `GET ` or `HTTP`.
const FILTER: &str = "tcp port 3128 and (tcp[(tcp[12]>>4)*4:4] = 0x434f4e4e \
    or tcp[(tcp[12]>>4)*4:4] = 0x47455420 or tcp[(tcp[12]>>4)*4:4] = 0x48545450)";
const CGROUP: &str = "watched/agent";

pub enum Watcher<'a> {
    None,
    Agent(Agent<'a>),
    Sniffer(Running),
    /// Programs that do nothing on every packet: the least that any cgroup hook can cost.
    EmptyPair(OtherOwner),
}

impl<'a> Watcher<'a> {
    pub fn start(rig: &'a Rig, name: &str) -> Result<Self> {
        let arguments: &[&str] = match name {
            "none" => return Ok(Self::None),
            EMPTY_PAIR => {
                return Ok(Self::EmptyPair(OtherOwner::attach(&rig.watched()?, &PACKETS)?));
            }
            // With less buffer than this, tcpdump drops packets and so seems cheaper.
            "tcpdump" => &["-i", "lo", "-B", "65536", "-Z", "root", "-n", "-l", "-A", FILTER],
            "tshark" => &[
                "-i",
                "lo",
                "-B",
                "64",
                "-n",
                "-T",
                "fields",
                "-e",
                "http.request.uri",
                "-e",
                "http.response.code",
                "-f",
                FILTER,
            ],
            _ => {
                let backend = if name == NOT_FINDING { "ebpf --find-proxies false" } else { name };
                let flags =
                    format!("--proxy {PROXY} --service-cidr 10.45.0.0/16 --backend {backend}");
                return Ok(Self::Agent(rig.agent(&flags)?));
            }
        };
        let log = rig.path("log");
        let sniffer = Running::start(
            rig.command(name, &rig.node, CGROUP)?
                .args(arguments)
                .stdout(Stdio::null())
                .stderr(File::create(&log)?),
        )?;
        eventually(|| {
            let said = fs::read_to_string(&log)?;
            ensure!(said.contains("listening on") || said.contains("Capture started"), said);
            Ok(())
        })?;
        Ok(Self::Sniffer(sniffer))
    }

    pub fn stop(self) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::EmptyPair(programs) => programs.detach_all().map(drop),
            Self::Agent(mut agent) => agent.terminate(),
            Self::Sniffer(mut sniffer) => {
                sniffer.signal(Signal::TERM).and_then(|()| sniffer.wait()).map(drop)
            }
        }
    }
}

/// Microseconds of CPU that watchers have used so far, their children included.
pub fn cpu(rig: &Rig) -> Result<f64> {
    let stat = fs::read_to_string(rig.cgroup(CGROUP)?.join("cpu.stat"))?;
    Ok(stat
        .lines()
        .find_map(|line| line.strip_prefix("usage_usec "))
        .context("no usage")?
        .parse()?)
}

/// The same, once the watcher has worked off what it had waiting.
pub fn cpu_at_rest(rig: &Rig) -> Result<f64> {
    eventually(|| {
        let before = cpu(rig)?;
        // tshark takes its packets in batches, half a second apart.
        std::thread::sleep(Duration::from_millis(600));
        let after = cpu(rig)?;
        ensure!(after - before < 6000.0, "the watcher is busy");
        Ok(after)
    })
}
