//! Proxies that the chart's values do not name, or name wrongly.

use anyhow::{Result, ensure};
use rig::eventually;
use rig::stand_in::StandIn;
use serde_json::json;

use crate::agent::Agent;
use crate::lab::{Lab, NODE_ADDRESS, PROXY};
use crate::objects::{container, definition, fetcher, object, pod};

const SECOND_PORT: u16 = 8118;

fn await_listed(lab: &Lab, address: &str, origin: &str) -> Result<()> {
    eventually(|| {
        let status = lab.kubectl(
            "exec -n proxywatch daemonset/proxywatch -- /proxywatch status --output text",
        )?;
        let is_row = |line: &str| line.split_whitespace().take(2).eq([address, origin]);
        ensure!(status.lines().any(is_row), "{address} is not {origin}:\n{status}");
        Ok(())
    })
}

pub fn a_wrong_proxy_and_a_second_one_hide_nothing(lab: &Lab, agent: &mut Agent) -> Result<()> {
    agent.restart(json!({"proxy": "198.51.100.7:3128"}))?;
    let second = format!("{NODE_ADDRESS}:{SECOND_PORT}");
    let _second = StandIn::answering(&lab.node, &second, Some(403))?;
    let mut other = fetcher("main", "second.svc");
    other["env"][0]["value"] = format!("http://{second}").into();
    lab.populate(
        "untold",
        &[pod("usual", &[fetcher("main", "first.svc")]), pod("other", &[other])],
    )?;
    for (host, proxy, pod) in [("first.svc", PROXY, "usual"), ("second.svc", &second, "other")] {
        let diagnosis = json!({"cause": "client_ignores_no_proxy"});
        let want = json!({"proxy": proxy, "source": {"pod": pod}, "diagnosis": diagnosis});
        agent.finding(&json!({"target": {"host": host}}), &want)?;
        await_listed(lab, proxy, "environment")?;
    }
    agent.await_log("198.51.100.7:3128 has had no request")?;
    lab.kubectl("delete pods -n untold --all").map(drop)
}

pub fn netfilter_takes_its_proxies_from_pod_specs_and_from_openshift(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let spec = json!({"httpsProxy": "http://me:SESAME@198.51.100.9:8080"});
    lab.define(&[definition("config.openshift.io", "v1", "Proxy", "proxies")])?;
    lab.create("default", &[object("config.openshift.io/v1", "Proxy", "cluster", &spec)])?;
    let retrying = container("main", "while :; do wget -q http://by-spec.svc/; sleep 1; done");
    lab.populate("by-spec", &[pod("client", &[retrying])])?;
    agent.restart(json!({"backend": "netfilter"}))?;
    await_listed(lab, PROXY, "cluster")?;
    await_listed(lab, "198.51.100.9:8080", "cluster")?;
    let want = json!({"proxy": PROXY, "source": {"pod": "client"}});
    let finding = agent.finding(&json!({"target": {"host": "by-spec.svc"}}), &want)?;
    let summary = finding["diagnosis"]["summary"].to_string();
    ensure!(summary.contains("rests on the pod's spec"), "{finding}");
    let stored = eventually(|| {
        let stored = std::fs::read_to_string(agent.memory())?;
        ensure!(stored.contains("198.51.100.9"), stored);
        Ok(stored)
    })?;
    ensure!(!stored.contains("SESAME") && agent.logged("SESAME")?.is_empty(), "a password leaks");
    lab.kubectl("delete pods -n by-spec --all")?;
    agent.restart(json!({}))
}
