//! Measures where a real program sends a request, and learns why from control runs of the same
//! program. It shares no code with the model, and so can judge it.

mod cases;
mod request;

use std::collections::HashMap;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use cases::{Case, Coverage, Destination, Settings, Style};
pub use request::RecordedRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;

use crate::process::Running;
use crate::stand_in::listen;
use crate::{Rig, UNWATCHED};

/// Where the proxy listens. Like every address here, it is on the rig's loopback.
pub const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(198, 51, 100, 1), 3128);
/// The range of the Services.
pub const SERVICE_RANGE: &str = "10.45.0.0/16";
/// A host that belongs behind the proxy.
pub const EXTERNAL: &str = "www.outside.example";
const EXTERNAL_ADDRESS: &str = "203.0.113.7";
const ADDRESS: &str = "10.45.0.7";
const NAME: &str = "cart.shop.svc";
/// It differs from `ADDRESS`, because some clients look for a name's address in the list.
const NAME_ADDRESS: &str = "10.45.0.8";

/// How long a program may take to connect.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Where a program's first connection went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Went {
    /// To the proxy.
    Proxy,
    /// To the destination.
    Direct,
    /// To neither.
    Error,
}

/// One run of the program, which is ended on drop.
pub struct Run {
    /// Where it connected.
    pub went: Went,
    /// What the proxy received.
    pub request: Option<RecordedRequest>,
    _processes: ProcessGroup,
}

/// What control runs say of a request that went to the proxy.
#[derive(Clone, Debug, Serialize)]
pub struct Truth {
    /// Any one of these is right.
    pub causes: Vec<&'static str>,
    /// Whether some list short of `*` sends the request direct.
    pub a_list_can_help: bool,
}

/// Runs one program in a rig of its own.
pub struct Recorder<'a> {
    rig: &'a Rig,
    command: &'a [String],
    hosts: PathBuf,
    home: PathBuf,
    output: PathBuf,
    /// The routes measured so far, by settings, scheme and host.
    routes: HashMap<(Settings, &'static str, String), Went>,
}

impl<'a> Recorder<'a> {
    /// Prepares `rig` for `command`. The URL replaces `{url}` in it, or else is appended.
    pub fn new(rig: &'a Rig, command: &'a [String]) -> Result<Self> {
        for address in [&PROXY.ip().to_string(), EXTERNAL_ADDRESS, ADDRESS, NAME_ADDRESS] {
            rig.node.sh(&format!("ip addr add {address} dev lo"))?;
        }
        let hosts = format!(
            "127.0.0.1 localhost\n{NAME_ADDRESS} {NAME} {NAME}.\n{EXTERNAL_ADDRESS} {EXTERNAL}\n"
        );
        let (hosts, home) = (rig.file("hosts", hosts)?, rig.path("home"));
        fs::create_dir(&home)?;
        Ok(Self { rig, command, hosts, home, output: rig.path("output"), routes: HashMap::new() })
    }

    /// Runs the program in `cgroup` until it connects to the proxy or to the destination.
    pub fn run(&self, settings: &Settings, destination: &Destination, cgroup: &str) -> Result<Run> {
        // New listeners hold no connection that an earlier run left.
        let proxy = Listener(listen(&self.rig.node, &PROXY.to_string())?);
        let origin = Listener(listen(&self.rig.node, &format!("0.0.0.0:{}", destination.port))?);
        let mut processes = self.start(settings, destination, cgroup)?;
        let started = Instant::now();
        let (went, request) = loop {
            let is_over = processes.0.0.try_wait()?.is_some() || started.elapsed() > PATIENCE;
            let mut listeners = [&proxy, &origin].map(|it| PollFd::new(&it.0, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut listeners, Some(&POLL_INTERVAL)))?;
            match listeners.map(|listener| !listener.revents().is_empty()) {
                [true, _] => {
                    let cgroup = self.rig.cgroup(cgroup)?;
                    let request = RecordedRequest::refuse(&proxy.0.accept()?.0, &cgroup)?;
                    break (Went::Proxy, Some(request));
                }
                [_, true] => break (Went::Direct, None),
                _ if is_over => break (Went::Error, None),
                _ => {}
            }
        };
        Ok(Run { went, request, _processes: processes })
    }

    /// Where the program goes, unseen by an agent. What was measured before is not run again.
    pub fn route(&mut self, settings: &Settings, destination: &Destination) -> Result<Went> {
        let key = (settings.clone(), destination.scheme, destination.host.clone());
        if let Some(&went) = self.routes.get(&key) {
            return Ok(went);
        }
        let went = self.run(settings, destination, UNWATCHED)?.went;
        self.routes.insert(key, went);
        Ok(went)
    }

    /// Finds by control runs why `case` went to the proxy.
    pub fn truth(&mut self, style: Style, case: &Case) -> Result<Truth> {
        let Destination { host, port, .. } = &case.destination;
        let plain = host.trim_end_matches('.');
        let mut other_forms = vec![plain.to_owned(), format!("{host}:{port}")];
        if plain == ADDRESS {
            other_forms.extend([format!("{ADDRESS}/32"), SERVICE_RANGE.to_owned()]);
        } else if let Some((_, domain)) = host.split_once('.') {
            other_forms.extend([format!(".{domain}"), format!("*.{domain}")]);
        }
        for entry in [host.clone(), other_forms.join(style.separator())] {
            if self.route(&style.listing(&entry), &case.destination)? == Went::Direct {
                let mut causes = case.causes.to_vec();
                // If the request fails without the flaw too, the plain entry is also at fault.
                let flawless = Destination { host: plain.to_owned(), ..case.destination.clone() };
                if self.route(&style.listing(plain), &flawless)? != Went::Direct
                    && !causes.contains(&"syntax_unsupported")
                {
                    causes.push("syntax_unsupported");
                }
                return Ok(Truth { causes, a_list_can_help: true });
            }
        }
        Ok(Truth { causes: vec!["client_ignores_no_proxy"], a_list_can_help: false })
    }

    /// What the program printed in its latest run.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap_or_default()).into_owned()
    }

    fn start(
        &self,
        settings: &Settings,
        destination: &Destination,
        cgroup: &str,
    ) -> Result<ProcessGroup> {
        let url = destination.to_string();
        let has_place = self.command.iter().any(|word| word.contains("{url}"));
        let words = self.command.iter().map(|word| word.replace("{url}", &url));
        let output = File::create(&self.output)?;
        let mut command = self.rig.command("unshare", &self.rig.node, cgroup)?;
        command.args(["--mount", "sh", "-ec", "mount --bind \"$0\" /etc/hosts; exec \"$@\""]);
        command.arg(&self.hosts).args(words).args((!has_place).then_some(&url));
        command.env("HOME", &self.home).envs(settings.environment());
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0);
        Running::start(&mut command).map(ProcessGroup)
    }
}

/// Frees its port on drop, even while a child that another thread is starting holds a copy.
struct Listener(TcpListener);

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

/// A program and its children, which would go on retrying if they were not killed with it.
struct ProcessGroup(Running);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0.0), Signal::KILL);
    }
}
