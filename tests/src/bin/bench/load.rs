//! The loads. Each runs in a process of its own, a bounded slice at a time.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rig::netns::Netns;
use rig::process::Running;
use rig::{CLIENTS, Rig};

const REQUEST: &[u8] = b"CONNECT 10.45.0.1:443 HTTP/1.1\r\nHost: 10.45.0.1:443\r\nUser-Agent: Go-http-client/1.1\r\n\r\n";

const EXTERNAL_REQUEST: &[u8] = b"CONNECT pkg.mirror.example.org:443 HTTP/1.1\r\nHost: pkg.mirror.example.org:443\r\nUser-Agent: Go-http-client/1.1\r\n\r\n";
/// If a load has this variable, it asks the proxy for an external target.
const EXTERNAL: &str = "LOAD_IS_EXTERNAL";
/// How most connections on a node begin. The stand-in echoes all that follows it.
const TLS_HELLO: &[u8] = b"\x16\x03\x01\x00\x10a stand-in hello";

/// A client whose list lacks its target.
pub struct Load {
    process: Running,
    results: BufReader<ChildStdout>,
}

impl Load {
    /// An operation echoes `bytes` on one connection, or with none opens and closes one.
    pub fn start(
        rig: &Rig,
        netns: &Netns,
        cgroup: &str,
        server: SocketAddr,
        bytes: usize,
    ) -> Result<Self> {
        let mut client = rig.command(std::env::current_exe()?, netns, cgroup)?;
        client.env("NO_PROXY", "localhost,127.0.0.1,.corp.example");
        Self::start_as(&mut client, server, bytes)
    }

    /// A client that opens tunnels to an external target, with a list of 4 KiB.
    pub fn start_external(rig: &Rig, server: SocketAddr) -> Result<Self> {
        let entries =
            (0..75).map(|n| format!("host-{n}.corp.example,.zone-{n}.example.net,10.{n}.0.0/16"));
        let list = entries.collect::<Vec<_>>().join(",") + ",*.svc,db-*.corp.example,172.16.*";
        let mut client = rig.command(std::env::current_exe()?, &rig.node, CLIENTS)?;
        Self::start_as(client.env("NO_PROXY", list).env(EXTERNAL, "1"), server, 0)
    }

    /// Starts a load in a command for this program that already has its list.
    pub fn start_as(client: &mut Command, server: SocketAddr, bytes: usize) -> Result<Self> {
        client.env("HTTPS_PROXY", format!("http://{}", crate::PROXY));
        client.args(["load", &bytes.to_string(), &server.to_string()]);
        let mut process = Running::start(client.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        Ok(Self { results: BufReader::new(process.0.stdout.take().context("no stdout")?), process })
    }

    /// Returns the microseconds that each of this many operations took.
    pub fn slice(&mut self, operations: u32) -> Result<f64> {
        writeln!(self.process.0.stdin.as_mut().context("no stdin")?, "{operations}")?;
        let mut line = String::new();
        self.results.read_line(&mut line)?;
        line.trim().parse().context("the load has failed")
    }
}

/// Makes this many connections from the watched node, as fast as one client can.
pub fn connect(rig: &Rig, server: SocketAddr, connections: u32) -> Result<f64> {
    Load::start(rig, &rig.node, CLIENTS, server, 0)?.slice(connections)
}

/// Keeps the calling thread, and those it starts, on the first core.
///
/// With client and server on one core, a figure is the kernel's work and not the scheduler's luck.
pub fn pin() -> Result<()> {
    let allowed = rustix::thread::sched_getaffinity(None)?;
    let mut first = rustix::thread::CpuSet::new();
    first.set((0..rustix::thread::CpuSet::MAX_CPU).find(|&core| allowed.is_set(core)).unwrap_or(0));
    Ok(rustix::thread::sched_setaffinity(None, &first)?)
}

/// The load's own process.
pub fn generate(bytes: &str, address: &str) -> Result<()> {
    pin()?;
    let (address, mut buffer): (SocketAddr, _) = (address.parse()?, vec![b'x'; bytes.parse()?]);
    let request = if std::env::var_os(EXTERNAL).is_some() { EXTERNAL_REQUEST } else { REQUEST };
    let opening = if address == crate::PROXY.parse()? { request } else { TLS_HELLO };
    let open = || -> Result<TcpStream> {
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(opening)?;
        ensure!(stream.read(&mut [0; 256])? > 0, "no answer");
        Ok(stream)
    };
    let mut tunnel = (!buffer.is_empty()).then(open).transpose()?;
    tunnel.iter().try_for_each(|stream| stream.set_nodelay(true))?;
    for line in std::io::stdin().lines() {
        let (operations, start) = (line?.parse::<u32>()?, Instant::now());
        for _ in 0..operations {
            match &mut tunnel {
                Some(stream) => {
                    stream.write_all(&buffer).and_then(|()| stream.read_exact(&mut buffer))?;
                }
                None => drop(open()?),
            }
        }
        println!("{}", start.elapsed().as_secs_f64() * 1e6 / f64::from(operations));
    }
    Ok(())
}
