//! Drives `tests/lab/lab.sh`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rig::netns::Netns;
use rig::process::output;
use rig::{eventually, provided};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

pub const NODE: &str = "lab-node";
pub const NODE_ADDRESS: &str = "10.50.0.10";
pub const PROXY: &str = "198.51.100.1:3128";
pub const PROXY_URL: &str = "http://198.51.100.1:3128";
pub const BUSYBOX: &str = "lab.invalid/busybox:1";
pub const CURL: &str = "lab.invalid/curl:1";

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/lab/lab.sh");

/// Takes the lab down when its input closes, so also when the suite is interrupted or killed.
struct Undertaker(Child);

impl Drop for Undertaker {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// A running lab.
pub struct Lab {
    /// The node's network namespace.
    pub node: Netns,
    _undertaker: Undertaker,
    state: TempDir,
}

impl Lab {
    /// Starts a cluster that has the agent's image, and one with curl.
    pub fn up() -> Result<Self> {
        let state = tempfile::Builder::new().prefix("proxywatch-lab-").tempdir()?;
        let run = |word| output(Command::new(SCRIPT).env("LAB_STATE", state.path()).arg(word));
        // It cleans up after its own failure, and a lab that was there already must stay.
        run("up")?;
        let mut down = Command::new("sh");
        down.args(["-c", r#"read -r _; exec "$0" down"#, SCRIPT]).env("LAB_STATE", state.path());
        let undertaker = Undertaker(down.stdin(Stdio::piped()).process_group(0).spawn()?);
        let status = run("status")?;
        let pid = status.lines().find_map(|line| line.strip_prefix("node ")).context("no node")?;
        let lab = Self { node: Netns::of(pid.parse()?)?, _undertaker: undertaker, state };
        lab.run(&["import", &provided("RIG_IMAGE")?.to_string_lossy()])?;
        lab.run(&["image", CURL, "/usr/bin/curl"])?;
        Ok(lab)
    }

    /// Takes the lab down, and returns where its logs stay.
    pub fn keep_logs(self) -> PathBuf {
        self.state.keep().join("log")
    }

    /// A path in the lab's state.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.state.path().join(relative)
    }

    /// A file that the node can read.
    pub fn file(&self, content: &Value) -> Result<NamedTempFile> {
        let file = NamedTempFile::new_in(self.path("run"))?;
        serde_json::to_writer(&file, content)?;
        Ok(file)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(SCRIPT);
        command.env("LAB_STATE", self.state.path()).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.command(arguments))
    }

    /// Runs what must fail, and returns its complaint.
    pub fn refused(&self, arguments: &[&str]) -> Result<String> {
        let error = self.run(arguments).err().with_context(|| format!("{arguments:?} worked"))?;
        Ok(error.to_string())
    }

    /// Runs kubectl with arguments that hold no spaces.
    pub fn kubectl(&self, line: &str) -> Result<String> {
        self.run(&["kubectl"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
    }

    pub fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(&format!("get --output json {what}"))?)?)
    }

    /// One field of an object, once it has a value.
    pub fn field(&self, what: &str, pointer: &str) -> Result<String> {
        eventually(|| {
            let text = self.get(what)?.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            text.with_context(|| format!("{what} has no {pointer}"))
        })
    }

    /// Creates objects; those that have a namespace, in this one.
    pub fn create(&self, namespace: &str, objects: &[Value]) -> Result<()> {
        let file = self.file(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?;
        self.kubectl(&format!(
            "create --validate=false -n {namespace} -f {}",
            file.path().display()
        ))
        .map(drop)
    }

    /// Adds kinds of object, and waits until they can be used.
    pub fn define(&self, definitions: &[Value]) -> Result<()> {
        self.create("default", definitions)?;
        self.kubectl("wait --for condition=Established customresourcedefinitions --all").map(drop)
    }

    /// Creates a namespace with objects in it.
    pub fn populate(&self, name: &str, objects: &[Value]) -> Result<()> {
        self.kubectl(&format!("create namespace {name}"))?;
        eventually(|| self.kubectl(&format!("get -n {name} serviceaccount/default")))?;
        if objects.is_empty() { Ok(()) } else { self.create(name, objects) }
    }

    /// Waits until all that the pods of the workload called `name` have printed is `want`.
    pub fn await_output(&self, namespace: &str, name: &str, want: &str) -> Result<()> {
        eventually(|| {
            let said = self.kubectl(&format!("logs -n {namespace} --selector app={name}"))?;
            ensure!(said.trim() == want, "{name} says: {said}");
            Ok(())
        })
    }

    /// Waits until `kubectl describe` of an object shows a Warning of the agent that holds `story`.
    pub fn await_event(&self, object: &str, story: &str) -> Result<()> {
        self.await_warning(object, "ProxyMisroute", story)
    }

    /// The same, for a Warning with another `reason`.
    pub fn await_warning(&self, object: &str, reason: &str, story: &str) -> Result<()> {
        eventually(|| {
            let text = self.kubectl(&format!("describe {object}"))?;
            let told = text.lines().any(|line| {
                line.split_whitespace().take(2).eq(["Warning", reason]) && line.contains(story)
            });
            ensure!(told, "no Event says `{story}`:\n{text}");
            Ok(())
        })
    }

    /// Has curl on the node ask the lab's proxy for `target`.
    pub fn ask_proxy(&self, target: &str, options: &[&str]) -> Result<()> {
        let (variable, url) = (format!("http_proxy={PROXY_URL}"), format!("http://{target}/"));
        let curl = ["exec", &variable, "curl", "-so", "/dev/null", "-w", "%{http_code}", &url];
        let status = self.run(&[&curl, options].concat())?;
        ensure!(status == "403", "{target} gave {status}");
        Ok(())
    }

    /// Starts the API server with these variables, and spares its clients their back-off.
    pub fn start_api_server(&self, variables: &[&str]) -> Result<()> {
        self.run(&[&["start", "apiserver"], variables].concat())?;
        for component in ["controller-manager", "scheduler", "kubelet", "kube-proxy"] {
            self.run(&["restart", component])?;
        }
        Ok(())
    }
}
