//! The agent as the chart runs it. It is read through the node, so also while the API server is down.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rig::agent::http_get;
use rig::eventually;
use rig::metrics::Metrics;
use serde_json::{Value, json};

use crate::lab::Lab;

pub const EXTERNAL: &str = r#"requests_total{verdict="external"}"#;
/// The sources that the lab has.
pub const SOURCES: [&str; 10] = [
    "api_endpoints",
    "certificate",
    "cluster_info",
    "ingresses",
    "kubeadm_config",
    "nodes",
    "own_node",
    "pods",
    "service_cidrs",
    "services",
];

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

/// The release, and its one pod.
pub struct Agent<'a> {
    lab: &'a Lab,
    values: Value,
    next_port: u16,
    /// The pod's name.
    pub pod: String,
    uid: String,
}

impl<'a> Agent<'a> {
    /// Installs the chart with only the image set.
    pub fn install(lab: &'a Lab) -> Result<Self> {
        let (pod, uid) = Default::default();
        let mut agent = Self { lab, values: json!({}), next_port: 20_000, pod, uid };
        lab.kubectl("create namespace proxywatch")?;
        agent.helm(&["install"])?;
        agent.await_new_pod()?;
        agent.await_ready().with_context(|| agent.last_words())?;
        Ok(agent)
    }

    /// Removes the release, installs `chart` with these values in its place, and waits until it
    /// captures.
    pub fn reinstall(&mut self, chart: &str, values: Value) -> Result<()> {
        self.lab.run(&["helm", "uninstall", "proxywatch", "--namespace=proxywatch"])?;
        self.values = values;
        self.helm_with(chart, &["install"])?;
        self.await_new_pod()?;
        self.await_ready()
    }

    /// Runs a helm command on the release, with its present values.
    pub fn helm(&self, command: &[&str]) -> Result<String> {
        self.helm_with(CHART, command)
    }

    fn helm_with(&self, chart: &str, command: &[&str]) -> Result<String> {
        let required = json!({"image": {"repository": "lab.invalid/proxywatch", "tag": "test"}});
        let files = [self.lab.file(&required)?, self.lab.file(&self.values)?];
        let [required, own] = files.each_ref().map(|f| format!("--values={}", f.path().display()));
        let release = ["proxywatch", chart, "--namespace=proxywatch", &required, &own];
        self.lab.run(&[&["helm"], command, &release].concat())
    }

    /// Gets a new pod that has these values besides the image. Where they differ from
    /// the last, it is the chart that must replace the pod.
    pub fn deploy(&mut self, values: Value) -> Result<()> {
        if self.values == values {
            self.lab.kubectl(&format!("delete pod -n proxywatch --wait=false {}", self.pod))?;
        } else {
            self.values = values;
            self.helm(&["upgrade"])?;
        }
        self.await_new_pod()
    }

    /// Like [`Self::deploy`], and waits until it captures and every source has answered.
    pub fn restart(&mut self, values: Value) -> Result<()> {
        self.deploy(values)?;
        self.await_ready()?;
        self.await_sources(&SOURCES, 1)
    }

    pub fn await_new_pod(&mut self) -> Result<()> {
        (self.pod, self.uid) = eventually(|| {
            let pods = self.lab.get("pods -n proxywatch")?;
            match pods["items"].as_array().map(Vec::as_slice) {
                Some([pod]) if pod["metadata"]["uid"] != *self.uid => {
                    Ok((text(&pod["metadata"]["name"]), text(&pod["metadata"]["uid"])))
                }
                _ => bail!("the pod {} has not been replaced", self.pod),
            }
        })?;
        Ok(())
    }

    pub fn await_ready(&self) -> Result<()> {
        // Until then, it could be its predecessor that answers.
        self.await_log("listening on")?;
        eventually(|| {
            let (status, reason) = self.get("/readyz")?;
            ensure!(status == 200, "not ready: {reason}");
            Ok(())
        })
    }

    pub fn await_sources(&self, sources: &[&str], up: u64) -> Result<()> {
        sources.iter().try_for_each(|source| {
            self.await_metric(&format!(r#"discovery_up{{source="{source}"}}"#), up)
        })
    }

    pub fn get(&self, path: &str) -> Result<(u16, String)> {
        http_get(&self.lab.node, "127.0.0.1:9873", path)
    }

    pub fn metrics(&self) -> Result<Metrics> {
        Ok(Metrics(self.get("/metrics")?.1))
    }

    pub fn await_metric(&self, selector: &str, want: u64) -> Result<()> {
        eventually(|| {
            let metrics = self.metrics()?;
            let lines: Vec<_> = metrics.select(selector).collect();
            ensure!(
                !lines.is_empty() && metrics.sum(selector) == want,
                "{selector} is not {want}: {lines:#?}"
            );
            Ok(())
        })
    }

    /// The file in which it keeps what it has learned.
    pub fn memory(&self) -> PathBuf {
        let volume = "volumes/kubernetes.io~empty-dir/run";
        self.lab.path(format!("var-lib/kubelet/pods/{}/{volume}/discovery.json", self.uid))
    }

    /// The whole lines that the container's latest run has written to `stream`.
    fn lines(&self, stream: &str) -> Result<Vec<String>> {
        let runs = format!("log/node/pods/proxywatch_{}_{}/proxywatch", self.pod, self.uid);
        let runs = fs::read_dir(self.lab.path(runs)).context("the container has not started")?;
        let log = fs::read_to_string(runs.flatten().map(|f| f.path()).max().context("no log")?)?;
        let marker = format!("Z {stream} F ");
        let lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        Ok(lines.filter_map(|line| Some(line.split_once(&marker)?.1.to_owned())).collect())
    }

    /// The lines of its log that hold `words`.
    pub fn logged(&self, words: &str) -> Result<Vec<String>> {
        Ok(self.lines("stderr")?.into_iter().filter(|line| line.contains(words)).collect())
    }

    pub fn await_log(&self, words: &str) -> Result<String> {
        eventually(|| self.logged(words)?.pop().with_context(|| format!("`{words}` is not logged")))
    }

    /// The end of its log, to explain a failure.
    pub fn last_words(&self) -> String {
        let lines = self.lines("stderr").unwrap_or_else(|error| vec![format!("{error:#}")]);
        format!("the agent's log ends:\n{}", lines[lines.len().saturating_sub(25)..].join("\n"))
    }

    fn find(&self, pattern: &Value) -> Result<Option<Value>> {
        let findings = self.lines("stdout")?.into_iter().map(|line| serde_json::from_str(&line));
        let fault = pattern["fault"].as_str().unwrap_or("misroute");
        let is_wanted = |finding: &Value| finding["fault"] == fault && fits(finding, pattern);
        Ok(findings.collect::<Result<Vec<Value>, _>>()?.into_iter().find(is_wanted))
    }

    /// Waits for the first finding that fits `which`, a misroute unless that names another `fault`.
    /// It must fit `want` too.
    pub fn finding(&self, which: &Value, want: &Value) -> Result<Value> {
        let finding =
            eventually(|| self.find(which)?.with_context(|| format!("no finding {which}")))?;
        ensure!(fits(&finding, want), "wanted {want}\n   got {finding}");
        Ok(finding)
    }

    /// What it takes `host` for, such as `node Node lab-node` or `external`.
    pub fn verdict(&mut self, host: &str) -> Result<String> {
        // On a port of its own, the request is no repeat and so is printed at once.
        self.next_port += 1;
        let which = json!({"target": {"host": host, "port": self.next_port}});
        let external = self.metrics()?.sum(EXTERNAL);
        self.lab.ask_proxy(&format!("{host}:{}", self.next_port), &[])?;
        eventually(|| match self.find(&which)? {
            Some(finding) => {
                let [kind, object] = ["kind", "object"].map(|key| text(&finding["target"][key]));
                Ok(format!("{kind} {object}").trim_end().to_owned())
            }
            None if self.metrics()?.sum(EXTERNAL) > external => Ok("external".to_owned()),
            None => bail!("the request for {host} was not seen"),
        })
    }

    /// Asks for each host once.
    pub fn expect_verdicts(&mut self, table: &[(&str, &str)]) -> Result<()> {
        for (host, want) in table {
            let verdict = self.verdict(host)?;
            ensure!(verdict == *want, "{host} is `{verdict}`, not `{want}`");
        }
        Ok(())
    }

    /// Asks until news of a change has reached the agent.
    pub fn await_verdict(&mut self, host: &str, want: &str) -> Result<()> {
        eventually(|| self.expect_verdicts(&[(host, want)]))
    }
}

/// A string's content, or nothing.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Whether `value` has every field that `pattern` has. A null stands for a field that is left out.
pub fn fits(value: &Value, pattern: &Value) -> bool {
    match pattern.as_object() {
        Some(fields) => fields.iter().all(|(name, pattern)| fits(&value[name], pattern)),
        None => value == pattern,
    }
}
