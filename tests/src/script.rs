//! A client that sends exactly the bytes it is told to, under any name and environment.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::netns::Netns;
use crate::process::Running;
use crate::{CLIENTS, Rig, sibling};

/// One thing that a client does on a connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// One write, a character a byte. `{n}` stands for the connection's number.
    Send(String),
    /// Writes this many bytes of filler.
    Fill(usize),
    /// Waits for any reply, or for the connection to close.
    Reply,
    /// Reads until this text has come.
    Until(String),
    /// Reads exactly this many bytes.
    Take(u64),
    /// Shuts down the sending side.
    HalfClose,
    /// Waits until the test says to go on.
    Pause,
    /// Leaves the connection open until the client ends, and pauses after the last.
    Keep,
}

/// Shorthand for [`Step::Send`].
pub fn send(text: impl Into<String>) -> Step {
    Step::Send(text.into())
}

/// A `CONNECT`, and waiting for its answer.
pub fn connect(target: &str) -> Vec<Step> {
    vec![send(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")), Step::Reply]
}

/// What a client does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    /// Where it connects.
    pub server: SocketAddr,
    /// How many times, one after another.
    pub connections: u64,
    /// What it does each time.
    pub steps: Vec<Step>,
    /// A name that the process takes before each connection; `{n}` stands for its number.
    pub rename: Option<String>,
    /// A name that it asks the stand-in DNS server about before each connection.
    pub lookup: Option<String>,
    /// Whether each attempt to connect must fail.
    pub in_vain: bool,
}

/// A client that has been started.
pub struct Client {
    /// Its process.
    pub process: Running,
    pauses: BufReader<ChildStdout>,
}

impl Script {
    /// One connection.
    pub fn new(server: SocketAddr, steps: impl Into<Vec<Step>>) -> Self {
        Self {
            server,
            connections: 1,
            steps: steps.into(),
            rename: None,
            lookup: None,
            in_vain: false,
        }
    }

    /// One attempt to connect that must fail, after a lookup of `name` if there is one.
    pub fn in_vain(server: SocketAddr, name: Option<&str>) -> Self {
        Self { lookup: name.map(str::to_owned), in_vain: true, ..Self::new(server, []) }
    }

    /// The same, this many times.
    #[must_use]
    pub fn times(self, connections: u64) -> Self {
        Self { connections, ..self }
    }

    /// Starts `client`, which [`Rig::client`] made, on this script.
    pub fn start(&self, client: &mut Command) -> Result<Client> {
        let mut process = Running::start(client.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let line = serde_json::to_string(self)? + "\n";
        process.0.stdin.as_mut().context("no stdin")?.write_all(line.as_bytes())?;
        let pauses = BufReader::new(process.0.stdout.take().context("no stdout")?);
        Ok(Client { process, pauses })
    }

    /// Runs `client` to its end, and returns the pid that it had.
    pub fn run(&self, client: &mut Command) -> Result<u32> {
        self.start(client)?.finish()
    }

    /// Plays the script in this process.
    pub fn play(&self) -> Result<()> {
        let mut kept = Vec::new();
        for n in 0..self.connections {
            if let Some(name) = &self.rename {
                std::fs::write("/proc/self/comm", name.replace("{n}", &n.to_string()))?;
            }
            if let Some(name) = &self.lookup {
                crate::dns::look_up(&name.replace("{n}", &n.to_string()))?;
            }
            if self.in_vain {
                ensure!(TcpStream::connect(self.server).is_err(), "connection {n} came about");
                continue;
            }
            let mut stream = TcpStream::connect(self.server)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(Duration::from_mins(1)))?;
            for step in &self.steps {
                step.play(&mut stream, n, &mut kept).with_context(|| format!("connection {n}"))?;
            }
        }
        if kept.is_empty() { Ok(()) } else { pause() }
    }
}

impl Step {
    fn play(&self, stream: &mut TcpStream, n: u64, kept: &mut Vec<TcpStream>) -> Result<()> {
        match self {
            Self::Send(text) => {
                let text = text.replace("{n}", &n.to_string());
                stream
                    .write_all(&text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>()?)?;
            }
            Self::Fill(length) => {
                let filler = vec![b'x'; (*length).min(1 << 20)];
                for done in (0..*length).step_by(filler.len()) {
                    stream.write_all(&filler[..filler.len().min(length - done)])?;
                }
            }
            Self::Reply => drop(stream.read(&mut [0; 4096])?),
            Self::Until(text) => {
                let (mut seen, mut byte) = (Vec::new(), [0]);
                while !seen.ends_with(text.as_bytes()) {
                    stream.read_exact(&mut byte)?;
                    seen.extend(byte);
                }
            }
            Self::Take(length) => {
                let taken = io::copy(&mut Read::take(stream, *length), &mut io::sink())?;
                ensure!(taken == *length, "only {taken} of {length} bytes came");
            }
            Self::HalfClose => stream.shutdown(Shutdown::Write)?,
            Self::Pause => pause()?,
            Self::Keep => kept.push(stream.try_clone()?),
        }
        Ok(())
    }
}

fn pause() -> Result<()> {
    println!("paused");
    io::stdin().read_line(&mut String::new())?;
    Ok(())
}

impl Client {
    /// Waits until it has reached a pause.
    pub fn paused(&mut self) -> Result<()> {
        ensure!(self.pauses.read_line(&mut String::new())? > 0, "the client has ended");
        Ok(())
    }

    /// Lets it go on past every pause, waits for its end, and returns the pid that it had.
    pub fn finish(mut self) -> Result<u32> {
        let status = self.process.0.wait()?;
        ensure!(status.success(), "the client failed: {status}");
        Ok(self.process.0.id())
    }
}

impl Rig {
    /// A scripted client whose process is called `name`.
    pub fn client(&self, name: &str, netns: &Netns, cgroup: &str) -> Result<Command> {
        let directory = self.path("bin");
        std::fs::create_dir(&directory)?;
        std::os::unix::fs::symlink(sibling("rig-client")?, directory.join(name))?;
        self.command(directory.join(name), netns, cgroup)
    }

    /// Plays `script` from the node, as a process called `app`.
    pub fn play(&self, script: &Script) -> Result<u32> {
        script.run(&mut self.client("app", &self.node, CLIENTS)?)
    }
}
