//! The most memory that the agent takes: with long lists, and with every table full at once.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rig::agent::Agent;
use rig::dns::StandInDns;
use rig::long_lists::misroute_with_long_list;
use rig::process::Signal;
use rig::script::{Client, Script, Step, connect, send};
use rig::stand_in::{StandIn, listen};
use rig::{CLIENTS, Rig, provided};

use crate::figures::{header, real, row};
use crate::{PROXY, cluster};

/// A proxy that takes connections, and never answers.
const SILENT_PROXY: &str = "127.0.0.1:3129";
/// Leaves diagnoses enough of the time for none to be skipped.
const PAUSE: Duration = Duration::from_millis(100);

pub fn run() -> Result<()> {
    rig::process::raise_file_limit()?;
    let columns = ["Agent's peak", "`status` itself", "Kernel", "Together", "Findings", "Answer"];
    header("Memory, MiB", &columns);
    row("2,000 findings with 30 KiB lists", long_lists()?);
    for backend in ["ebpf", "netfilter"] {
        row(&format!("Every table full, {backend}"), everything(backend)?);
    }
    Ok(())
}

fn long_lists() -> Result<Vec<String>> {
    let rig = Rig::new("ebpf")?;
    let mut launch = rig.launch(&format!("--proxy {PROXY}"))?;
    launch.command.stdout(Stdio::null());
    let agent = launch.ready()?;
    let proxy = StandIn::answering(&rig.node, PROXY, Some(403))?;
    for unit in 0..200 {
        misroute_with_long_list(&rig, proxy.address, unit, 0)?;
        std::thread::sleep(PAUSE);
    }
    agent.counts(&[("misrouted_requests_total", 2000)])?;
    figures(&rig, &agent, kernel_bytes(&agent)?)
}

fn everything(backend: &'static str) -> Result<Vec<String>> {
    let rig = Rig::new(backend)?;
    let api = cluster::serve(&rig, 10_000, 1000)?;
    let flags = format!(
        "--proxy {PROXY},{SILENT_PROXY} --kubernetes-events false --kubeconfig {}",
        api.kubeconfig.display()
    );
    let mut launch = rig.launch(&flags)?;
    // Nobody reads it, so its queue fills.
    launch.command.stdout(Stdio::piped());
    let agent = launch.ready()?;
    agent.counts(&[(r#"discovery_up{source="services"}"#, 1)])?;
    let proxy = StandIn::start(&rig.node, PROXY, |line| {
        Some(if line.contains(".example") { 403 } else { 200 })
    })?;

    fill_findings(&rig, proxy.address)?;
    fill_names(&rig, proxy.address)?;
    let _connections = fill_connections(&rig)?;
    let _scrapes = unread_scrapes(&rig, &agent)?;

    // These fill the kernel's buffers, and then the table of tunnels.
    let flood = Script::new(proxy.address, connect("db:443"));
    rig.play(&flood.clone().times(40_000))?;
    agent.process.signal(Signal::STOP)?;
    rig.play(&flood.times(30_000))?;
    let kernel = kernel_bytes(&agent)?;
    agent.process.signal(Signal::CONT)?;
    std::thread::sleep(Duration::from_secs(1));
    let _waiting = fill_waiting(&rig)?;
    figures(&rig, &agent, kernel)
}

/// Misroutes and faults of many units, each with a long list of its own, and many other processes.
fn fill_findings(rig: &Rig, proxy: SocketAddr) -> Result<()> {
    let refused = format!("{0}.{0}.{0}.h{{n}}.vendor.example:443", "x".repeat(60));
    for unit in 0..500 {
        misroute_with_long_list(rig, proxy, unit, unit)?;
        let mut client = rig.client("app", &rig.node, &format!("watched/app-{unit}.service"))?;
        Script::new(proxy, connect(&refused)).times(3).run(&mut client)?;
        if rig.backend == "ebpf" {
            std::thread::sleep(PAUSE);
        }
    }
    (0..4096).try_for_each(|_| rig.play(&Script::new(proxy, connect("db:443"))).map(drop))
}

fn fill_names(rig: &Rig, proxy: SocketAddr) -> Result<()> {
    let _dns = StandInDns::start(&rig.node, |n| Some(Ipv4Addr::from_bits(0x0b00_0000 + n)))?;
    let lookup = Some(format!("h{{n}}.{}.example", "x".repeat(50)));
    rig.play(&Script { lookup, ..Script::new(proxy, connect("db:443")).times(9000) }).map(drop)
}

/// Connections that stay open in the middle of a request's head.
fn fill_connections(rig: &Rig) -> Result<(Vec<Client>, Vec<TcpStream>)> {
    let listener = listen(&rig.node, SILENT_PROXY)?;
    let (mut clients, mut accepted) = (Vec::new(), Vec::new());
    let head = format!(
        "GET http://vendor.example/ HTTP/1.1\r\n\r\nGET http://vendor.example/{}",
        "a".repeat(400)
    );
    for _ in 0..17 {
        let script = Script::new(listener.local_addr()?, [send(&head), Step::Keep]).times(1000);
        clients.push(script.start(&mut rig.client("app", &rig.node, CLIENTS)?)?);
        accepted.extend(listener.incoming().take(1000).collect::<Result<Vec<_>, _>>()?);
    }
    Ok((clients, accepted))
}

/// Misrouted requests that get no answer.
fn fill_waiting(rig: &Rig) -> Result<(Client, std::net::TcpListener)> {
    let listener = listen(&rig.node, SILENT_PROXY)?;
    let request = format!(
        "GET http://{}/ HTTP/1.1\r\nUser-Agent: {}\r\n\r\n",
        "d".repeat(60),
        "u".repeat(99)
    );
    let script =
        Script::new(listener.local_addr()?, [send(request.repeat(50)), Step::Keep]).times(180);
    let mut client = script.start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
    client.paused()?;
    Ok((client, listener))
}

fn unread_scrapes(rig: &Rig, agent: &Agent<'_>) -> Result<Vec<TcpStream>> {
    let address = agent.address()?;
    let scrape = |_| {
        let mut stream = TcpStream::connect(&address)?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        Ok(stream)
    };
    rig.node.enter(|| (0..64).map(scrape).collect())
}

/// What the kernel holds for the agent: its maps and programs, and what waits in netlink sockets.
fn kernel_bytes(agent: &Agent<'_>) -> Result<u64> {
    let process = format!("/proc/{}", agent.process.0.id());
    let mut objects = std::collections::BTreeMap::new();
    for descriptor in fs::read_dir(format!("{process}/fdinfo"))? {
        let info = fs::read_to_string(descriptor?.path()).unwrap_or_default();
        let line = |start: &str| info.lines().find(|line| line.starts_with(start));
        if let Some(bytes) = line("memlock:").and_then(|line| line.split_whitespace().nth(1)) {
            // Several descriptors may stand for one object.
            let id = line("map_id:").or(line("prog_id:")).map(str::to_owned);
            objects.insert(id, bytes.parse::<u64>()?);
        }
    }
    let sockets = fs::read_to_string(format!("{process}/net/netlink"))?;
    let queued =
        sockets.lines().filter_map(|line| line.split_whitespace().nth(4)?.parse::<u64>().ok());
    Ok(objects.into_values().chain(queued).sum())
}

/// Asks for the status in both formats, and returns a row of the table.
fn figures(rig: &Rig, agent: &Agent<'_>, kernel: u64) -> Result<Vec<String>> {
    let (answer, mut client) = (rig.path("answer"), 0);
    for format in ["text", "json"] {
        let mut status = Command::new("time");
        status.args(["--format", "%M"]).arg(provided("RIG_AGENT")?);
        status.args(["status", "--output", format, "--status-socket"]).arg(&agent.socket);
        let said = String::from_utf8(status.stdout(fs::File::create(&answer)?).output()?.stderr)?;
        client = client.max(said.trim().parse::<u64>().with_context(|| said.clone())? << 10);
    }
    let (peak, answer) = (agent.memory("VmHWM")?, fs::read_to_string(answer)?);
    let mebibytes = |bytes| format!("{:.1}", real(bytes) / real(1 << 20));
    let mut cells = [peak, client, kernel, peak + client + kernel].map(mebibytes).to_vec();
    cells.extend([
        answer.matches(r#""diagnosis":"#).count().to_string(),
        mebibytes(answer.len() as u64),
    ]);
    Ok(cells)
}
