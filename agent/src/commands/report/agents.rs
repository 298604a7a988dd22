//! Asks each node's agent for its status, through the API server and with the caller's own rights.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{AttachParams, ListParams};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::report::{NodeGap, ReportBuilder};
use proxywatch_core::traffic::analysis::{BypassState, BypassWatch};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::AsyncReadExt;

use crate::commands::progress;
use crate::discovery::{describe, each};

const CONTAINER: &str = "proxywatch";
const STATUS: [&str; 4] = ["/proxywatch", "status", "--output", "json"];
const AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(15);
/// When this many have failed and none has answered, the fault is not the nodes'.
const HOPELESS: usize = 2 * AT_ONCE;
const MAX_STATUS_BYTES: u64 = 32 << 20;
const PAGE: u32 = 250;

/// As much of an agent's status as a report needs.
#[derive(Deserialize)]
struct AgentStatus {
    not_ready_because: Option<String>,
    events_lost: u64,
    requests: u64,
    known_ranges: BTreeMap<String, u64>,
    findings: Vec<WrittenFinding>,
    faults: Vec<WrittenFinding>,
    bypass_watch: BypassWatch,
    unreadable: Vec<IgnoredAny>,
}

impl AgentStatus {
    /// What the agent may have missed.
    fn reservations(&self) -> Vec<String> {
        if let Some(why) = &self.not_ready_because {
            return vec![format!("it is not ready: {why}")];
        }
        let lacks_ranges = self.known_ranges.values().any(|&count| count == 0);
        let bypasses = match self.bypass_watch.state {
            BypassState::Watching => None,
            BypassState::Off => Some("it does not watch traffic that skips the proxy"),
            BypassState::NoProxyKnown => {
                Some("it knows no proxy, so it does not report a process that lacks one")
            }
            BypassState::DirectAccessWorks => Some(
                "direct access works there, so it does not report a process that lacks a proxy",
            ),
        };
        let reservations = [
            lacks_ranges.then_some("it does not know the ranges of Services or pods"),
            (self.events_lost > 0).then_some("it has lost events since it started"),
            (!self.unreadable.is_empty())
                .then_some("it could not read some connections to a proxy"),
            bypasses,
        ];
        reservations.into_iter().flatten().map(str::to_owned).collect()
    }
}

/// An agent's pod.
struct AgentPod {
    namespace: String,
    name: String,
    is_running: bool,
}

/// Adds what every agent has to `report`, and returns the nodes whose agents answered.
pub(super) async fn ask_all(
    client: &Client,
    selector: &str,
    report: &mut ReportBuilder<'_>,
) -> BTreeSet<String> {
    let agents = match agents_by_node(client, selector).await {
        Ok(agents) if !agents.is_empty() => agents,
        listed => {
            let why = listed.err().map_or_else(
                || format!("no pod of a DaemonSet has the label {selector}; install the chart, or pass --agent-selector"),
                |error| describe(&error),
            );
            report.coverage.not_read.push(format!("the agents: {why}"));
            return BTreeSet::new();
        }
    };
    note_nodes_without(&agents, client, report).await;

    let (mut answered, failures_in_vain) = (BTreeSet::new(), Cell::new(0));
    let questions = agents.iter().map(|(node, agent)| {
        let is_hopeless = failures_in_vain.get() >= HOPELESS;
        async move { (node, agent, ask(client, agent, is_hopeless).await) }
    });
    let mut answers = stream::iter(questions).buffer_unordered(AT_ONCE).enumerate();
    while let Some((done, (node, agent, answer))) = answers.next().await {
        progress::show(&format!("Asking agents: {done} of {}", agents.len()));
        let gap = |reason| NodeGap { node: node.clone(), reason };
        match answer {
            Ok(status) => {
                let coverage = &mut report.coverage;
                coverage.in_doubt.extend(status.reservations().into_iter().map(gap));
                coverage.requests = coverage.requests.saturating_add(status.requests);
                coverage.agents += 1;
                for finding in status.findings.into_iter().chain(status.faults) {
                    report.add_sighting(node, finding.into());
                }
                answered.insert(node.clone());
            }
            Err(error) => report.coverage.not_asked.push(gap(describe(&error))),
        }
        let failures = failures_in_vain.get() + usize::from(agent.is_running);
        failures_in_vain.set(if answered.is_empty() { failures } else { 0 });
    }
    answered
}

/// Any tenant can give a pod the label, but hardly the node's network as well.
async fn agents_by_node(client: &Client, selector: &str) -> Result<BTreeMap<String, AgentPod>> {
    let mut agents = BTreeMap::<String, AgentPod>::new();
    let listing = ListParams::default().labels(selector).limit(PAGE);
    each(&Api::<Pod>::all(client.clone()), listing, |pod| {
        let is_of_daemon_set = pod.owner_references().iter().any(|owner| owner.kind == "DaemonSet");
        let spec =
            pod.spec.as_ref().filter(|spec| is_of_daemon_set && spec.host_network == Some(true));
        let Some(node) = spec.and_then(|spec| spec.node_name.clone()) else { return };
        let is_running = pod.status.as_ref().and_then(|it| it.phase.as_deref()) == Some("Running");
        if agents.get(&node).is_none_or(|other| !other.is_running) {
            let namespace = pod.namespace().unwrap_or_default();
            agents.insert(node, AgentPod { namespace, name: pod.name_any(), is_running });
        }
    })
    .await?;
    Ok(agents)
}

async fn note_nodes_without(
    agents: &BTreeMap<String, AgentPod>,
    client: &Client,
    report: &mut ReportBuilder<'_>,
) {
    let (nodes, coverage) =
        (Api::<PartialObjectMeta<Node>>::all(client.clone()), &mut report.coverage);
    let listed = each(&nodes, ListParams::default().limit(PAGE), |node| {
        let node = Some(node.name_any()).filter(|name| !agents.contains_key(name));
        coverage
            .not_asked
            .extend(node.map(|node| NodeGap { node, reason: "it has no agent".into() }));
    });
    if let Err(error) = listed.await {
        coverage.not_read.push(format!("which nodes have no agent: {}", describe(&error)));
    }
}

async fn ask(client: &Client, agent: &AgentPod, is_hopeless: bool) -> Result<AgentStatus> {
    ensure!(agent.is_running, "its agent is not running");
    ensure!(!is_hopeless, "it was not tried, since the first {HOPELESS} agents all failed");
    let answer = tokio::time::timeout(PATIENCE, run_status(client, agent)).await;
    let bytes =
        answer.map_err(|_| anyhow!("no answer came in {} seconds", PATIENCE.as_secs()))??;
    // The parser's message would quote the answer.
    serde_json::from_slice(&bytes).map_err(|_| {
        anyhow!("its answer cannot be read; it may be of another version than this program")
    })
}

async fn run_status(client: &Client, agent: &AgentPod) -> Result<Vec<u8>> {
    let pods = Api::<Pod>::namespaced(client.clone(), &agent.namespace);
    let streams =
        AttachParams::default().container(CONTAINER).stderr(false).max_stdout_buf_size(64 << 10);
    let mut process = match pods.exec(&agent.name, STATUS, &streams).await {
        Err(kube::Error::Api(status)) if status.code == 403 => {
            bail!("you may not exec in the agents' pods, in namespace {}", agent.namespace)
        }
        // Its message names the node, which would keep those with one cause apart.
        Err(kube::Error::Api(status)) if status.code >= 500 => {
            bail!("the API server cannot reach its kubelet, or the agent's container is down")
        }
        started => started?,
    };
    let (stdout, mut bytes) = (process.stdout().context("no stdout")?, Vec::new());
    stdout.take(MAX_STATUS_BYTES + 1).read_to_end(&mut bytes).await?;
    process.abort();
    ensure!(
        bytes.len() as u64 <= MAX_STATUS_BYTES,
        "its answer is over {} MiB",
        MAX_STATUS_BYTES >> 20
    );
    ensure!(
        !bytes.is_empty(),
        "`proxywatch status` fails there, or the API server cannot reach its kubelet"
    );
    Ok(bytes)
}
