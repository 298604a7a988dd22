//! The agent under test, as a user sees it: flags in; stdout, stderr and HTTP out.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::metrics::Metrics;
use crate::netns::Netns;
use crate::process::{Running, Signal, output};
use crate::{Rig, WATCHED, eventually, provided};

/// An agent that is about to be started. Its command can still be changed.
pub struct Launch<'a> {
    /// The command.
    pub command: Command,
    rig: &'a Rig,
    stdout: PathBuf,
    stderr: PathBuf,
    socket: PathBuf,
}

/// A running agent.
pub struct Agent<'a> {
    /// Its process.
    pub process: Running,
    /// Its status socket.
    pub socket: PathBuf,
    rig: &'a Rig,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Rig {
    /// Prepares `proxywatch run` with these flags, which white space separates.
    pub fn launch(&self, flags: &str) -> Result<Launch<'_>> {
        self.launch_through(&[], "watched/agent", flags)
    }

    /// The same, through a command such as `setpriv`, and in `cgroup`.
    pub fn launch_through(
        &self,
        wrapper: &[&str],
        cgroup: &str,
        flags: &str,
    ) -> Result<Launch<'_>> {
        let (stdout, stderr, socket) =
            (self.path("stdout"), self.path("stderr"), self.path("status.sock"));
        let pose = ["setarch", "--uname-2.6"].iter().filter(|_| self.poses_as_old);
        let mut words = pose.chain(wrapper).map(PathBuf::from).chain([provided("RIG_AGENT")?]);
        let mut command = self.command(words.next().unwrap_or_default(), &self.node, cgroup)?;
        command.args(words).args(["run", "--listen", "127.0.0.1:0", "--backend", self.backend]);
        // In a virtual machine the agent is left to find the root cgroup and the files by itself.
        if !self.owns_machine {
            command.arg("--cgroup").arg(self.cgroup(WATCHED)?);
            command.arg("--host-root").arg(self.host_root()?);
        }
        command.arg("--status-socket").arg(&socket).args(flags.split_whitespace());
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        Ok(Launch { command, rig: self, stdout, stderr, socket })
    }

    /// The programs on the watched cgroup and the nftables tables on the node, a line each.
    pub fn installed(&self) -> Result<String> {
        let programs =
            output(Command::new("bpftool").args(["cgroup", "show"]).arg(self.cgroup(WATCHED)?))?;
        Ok(programs.trim().to_owned() + &self.node.sh("nft list tables")?)
    }

    /// Whether the agent's netfilter rules renew a quota, which those for an old kernel cannot.
    pub fn rules_renew_quotas(&self) -> Result<bool> {
        let rules = self.node.sh("nft list ruleset")?;
        ensure!(rules.contains("chain renew"), "the agent has no netfilter rules: {rules}");
        Ok(rules.contains("delete @"))
    }

    /// Starts an agent and waits until it is ready.
    pub fn agent(&self, flags: &str) -> Result<Agent<'_>> {
        self.launch(flags)?.ready()
    }
}

impl<'a> Launch<'a> {
    /// Starts the agent.
    pub fn start(mut self) -> Result<Agent<'a>> {
        let process = Running::start(&mut self.command)?;
        Ok(Agent {
            process,
            socket: self.socket,
            rig: self.rig,
            stdout: self.stdout,
            stderr: self.stderr,
        })
    }

    /// Starts the agent and waits until it is ready.
    pub fn ready(self) -> Result<Agent<'a>> {
        let mut agent = self.start()?;
        let ended = eventually(|| {
            let ended = agent.process.0.try_wait()?;
            ensure!(
                ended.is_some() || agent.get("/readyz")?.0 == 200,
                "not ready: {}",
                agent.stderr()
            );
            Ok(ended)
        })?;
        ensure!(ended.is_none(), "the agent did not start: {}", agent.stderr());
        if agent.rig.poses_as_old {
            ensure!(!agent.rig.rules_renew_quotas()?, "the rules are not those for an old kernel");
        }
        Ok(agent)
    }

    /// Starts an agent that must fail with status 2, and returns its message.
    pub fn error(self) -> Result<String> {
        let mut agent = self.start()?;
        let status = agent.process.wait()?;
        ensure!(status.code() == Some(2), "{status}: {}", agent.stderr());
        Ok(agent.stderr())
    }
}

impl Agent<'_> {
    /// What it has printed.
    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap_or_default()
    }

    /// What it has logged.
    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap_or_default()
    }

    /// The address that it serves HTTP on.
    pub fn address(&self) -> Result<String> {
        let log = self.stderr();
        let (_, rest) =
            log.split_once("listening on ").with_context(|| format!("not listening: {log}"))?;
        Ok(rest.split_once([' ', '\n']).context("the line is unfinished")?.0.to_owned())
    }

    /// Fetches one of its routes.
    pub fn get(&self, path: &str) -> Result<(u16, String)> {
        http_get(&self.rig.node, &self.address()?, path)
    }

    /// Scrapes it.
    pub fn metrics(&self) -> Result<Metrics> {
        Ok(Metrics(self.get("/metrics")?.1))
    }

    /// Waits until one scrape gives exactly these sums.
    pub fn counts(&self, expected: &[(&str, u64)]) -> Result<Metrics> {
        eventually(|| {
            let metrics = self.metrics()?;
            for &(selector, want) in expected {
                let got = metrics.sum(selector);
                ensure!(got == want, "{selector} is {got}, not {want}:\n{}", metrics.0);
            }
            Ok(metrics)
        })
    }

    /// The misroutes that it has printed, which its status calls `findings` too.
    pub fn findings(&self) -> Result<Vec<Value>> {
        Ok(self.printed()?.into_iter().filter(|line| line["fault"] == "misroute").collect())
    }

    /// The findings of every fault that it has printed.
    pub fn printed(&self) -> Result<Vec<Value>> {
        self.stdout()
            .lines()
            .map(|line| serde_json::from_str(line).context(line.to_owned()))
            .collect()
    }

    /// Waits for a misroute that `wanted` picks.
    pub fn finding(&self, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(|| {
            self.findings()?
                .into_iter()
                .find(&wanted)
                .with_context(|| format!("not among:\n{}", self.stdout()))
        })
    }

    /// A figure such as `VmRSS` from the kernel's account of it, in bytes.
    pub fn memory(&self, name: &str) -> Result<u64> {
        self.process.memory(name)
    }

    /// Stops one of its threads, in a threaded cgroup of its own.
    pub fn freeze_thread(&self, name: &str) -> Result<()> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.0.id()))?;
        let is_named = |thread: &fs::DirEntry| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|comm| comm.trim() == name)
        };
        let thread = threads.flatten().find(is_named).context("no such thread")?;
        let cgroup = self.rig.cgroup("watched/agent/frozen")?;
        fs::write(cgroup.join("cgroup.type"), "threaded")?;
        fs::write(cgroup.join("cgroup.threads"), thread.file_name().as_encoded_bytes())?;
        Ok(fs::write(cgroup.join("cgroup.freeze"), "1")?)
    }

    /// Runs `proxywatch status`.
    pub fn status(&self, format: &str) -> Result<String> {
        let mut status = Command::new(provided("RIG_AGENT")?);
        output(status.args(["status", "--output", format, "--status-socket"]).arg(&self.socket))
    }

    /// The bypasses and proxy failures in its status, the latest first.
    pub fn faults(&self) -> Result<Vec<Value>> {
        let status: Value = serde_json::from_str(&self.status("json")?)?;
        status["faults"].as_array().cloned().context("no faults")
    }

    /// Waits for the fault of the sender in `unit`.
    pub fn fault_of(&self, unit: &str) -> Result<Value> {
        eventually(|| {
            let faults = self.faults()?;
            let found = faults.iter().find(|fault| fault["source"]["unit"] == unit).cloned();
            found.with_context(|| format!("{unit} has none of {faults:#?}"))
        })
    }

    /// The proxies in its status, each as `address origin requests`.
    pub fn proxies(&self) -> Result<Vec<String>> {
        let status: Value = serde_json::from_str(&self.status("json")?)?;
        let proxies = status["proxies"].as_array().context("no proxies")?.iter();
        let row = |it: &Value| format!("{} {} {}", it["address"], it["origin"], it["requests"]);
        Ok(proxies.map(|proxy| row(proxy).replace('"', "")).collect())
    }

    /// Waits until `row` is among [`Self::proxies`].
    pub fn await_proxy(&self, row: &str) -> Result<()> {
        eventually(|| {
            let rows = self.proxies()?;
            ensure!(rows.iter().any(|it| it == row), "{row} is not among {rows:?}");
            Ok(())
        })
    }

    /// Waits for the misroute whose target is `host`.
    pub fn finding_for(&self, host: &str) -> Result<Value> {
        self.finding(|finding| finding["target"]["host"] == host)
    }

    /// Sends SIGTERM, expects status 0, and returns every misroute that was printed.
    pub fn stop(&mut self) -> Result<Vec<Value>> {
        self.terminate()?;
        self.findings()
    }

    /// Sends SIGTERM and expects status 0.
    pub fn terminate(&mut self) -> Result<()> {
        self.process.signal(Signal::TERM)?;
        let status = self.process.wait()?;
        ensure!(status.success(), "{status}: {}", self.stderr());
        Ok(())
    }
}

/// Fetches a URL from inside `netns`, and returns the status and the body.
pub fn http_get(netns: &Netns, address: &str, path: &str) -> Result<(u16, String)> {
    let mut stream = netns.enter(|| Ok(TcpStream::connect(address)?))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").context("no answer")?;
    Ok((head.split(' ').nth(1).context("no status")?.parse()?, body.to_owned()))
}
