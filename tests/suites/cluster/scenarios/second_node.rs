//! A cluster of two nodes, each with its own agent.

use anyhow::{Context, Result, ensure};
use rig::eventually;
use serde_json::{Value, json};

use super::report;
use crate::agent::{Agent, fits};
use crate::lab::{Lab, NODE};
use crate::objects::{fetcher, pod};
use crate::second_node::SECOND_NODE;

const NAMESPACE: &str = "two-nodes";
const NODES: [&str; 2] = [NODE, SECOND_NODE];

/// The host that only the pod on `node` asks for.
fn target(node: &str) -> String {
    format!("from-{node}.{NAMESPACE}.svc")
}

/// A pod that runs on `node` and has its name.
fn misrouting_pod(node: &str) -> Value {
    let mut pod = pod(node, &[fetcher("app", &target(node))]);
    pod["spec"]["nodeName"] = node.into();
    pod
}

/// What the agent on `node` says when it is asked through the API server.
fn status(lab: &Lab, node: &str) -> Result<Value> {
    let pods = format!("pods -n proxywatch --field-selector spec.nodeName={node}");
    let agent = lab.field(&pods, "/items/0/metadata/name")?;
    let exec = format!("exec -n proxywatch {agent} -- /proxywatch status --output json");
    Ok(serde_json::from_str(&lab.kubectl(&exec)?)?)
}

fn await_own_finding(lab: &Lab, node: &str) -> Result<()> {
    let want = json!({
        "status": 403,
        "source": {"namespace": NAMESPACE, "pod": node},
        "target": {"host": target(node)},
    });
    eventually(|| {
        let status = status(lab, node)?;
        let findings = status["findings"].as_array().context("no list of findings")?;
        ensure!(findings.iter().any(|it| fits(it, &want)), "wanted {want}\n   got {status}");
        Ok(())
    })
}

pub fn each_agent_sees_only_its_own_node(lab: &Lab, agent: &mut Agent) -> Result<()> {
    // An earlier scenario may have given the API server a proxy, which keeps it from the kubelets.
    lab.run(&["stop", "apiserver"])?;
    lab.start_api_server(&[])?;
    agent.restart(json!({}))?;
    let second_node = lab.join()?;

    lab.populate(NAMESPACE, &NODES.map(misrouting_pod))?;
    for node in NODES {
        await_own_finding(lab, node)?;
    }
    for (node, other) in [(NODE, SECOND_NODE), (SECOND_NODE, NODE)] {
        let status = status(lab, node)?.to_string();
        ensure!(!status.contains(&target(other)), "{node} has seen {other}: {status}");
    }

    let cut_off = lab.cut_off_kubelets()?;
    for node in NODES {
        let error = status(lab, node).err().with_context(|| format!("{node} is not cut off"))?;
        ensure!(error.to_string().contains(":10250: connect: connection refused"), error);
    }
    drop(cut_off);
    for node in NODES {
        ensure!(status(lab, node)?["node"] == node, "another agent answers for {node}");
    }

    report::one_command_mends_three_workloads_also_after_the_agents_are_replaced(lab)?;

    drop(second_node);
    let left = lab.kubectl("get nodes,pods --all-namespaces --output wide")?;
    ensure!(!left.contains(SECOND_NODE), "the second node has not left:\n{left}");
    eventually(|| lab.refused(&["kubectl", "get", "nodecoverage", SECOND_NODE]))?;
    agent.await_new_pod()?;
    lab.kubectl(&format!("delete pods -n {NAMESPACE} --all")).map(drop)
}
