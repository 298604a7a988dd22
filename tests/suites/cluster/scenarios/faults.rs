//! Traffic that skips the proxy, and a proxy that cannot be used.

use std::time::Duration;

use anyhow::{Result, ensure};
use rig::within;
use serde_json::json;

use crate::agent::Agent;
use crate::lab::{Lab, NODE};
use crate::objects::{container, pod, workload};
use crate::prometheus::await_alerts;

pub fn a_pull_without_a_proxy_and_a_proxy_on_loopback_have_their_events_and_alerts(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    // This shows the agent that the node has a proxy, and is refused, which raises nothing.
    lab.ask_proxy("refused.example.com:80", &[])?;
    let puller = json!({"name": "app", "image": "203.0.113.7/shop/app:1"});
    let mut looped =
        container("app", "for _ in $(seq 60); do wget -q http://www.example.com/; sleep 5; done");
    looped["env"][0]["value"] = "http://127.0.0.1:3128".into();
    lab.populate(
        "faults",
        &[pod("puller", &[puller]), workload("Deployment", "looped", &[looped])],
    )?;

    agent.finding(
        &json!({"fault": "bypass"}),
        &json!({
            "outcome": "refused",
            "target": {"kind": "external", "address": "203.0.113.7", "port": 443},
            "source": {"kind": "host", "process": "containerd"},
            "diagnosis": {"cause": "proxy_unset"},
        }),
    )?;
    lab.await_warning(&format!("node {NODE}"), "ProxyBypass", "the process has no proxy setting")?;
    let of_bypass = r#"alertname="ProxywatchProxyBypassed""#;
    await_alerts(lab, of_bypass, &[])?;
    // The kubelet pulls again after 10, 30, 70 and 150 seconds.
    within(Duration::from_mins(3), || {
        await_alerts(lab, of_bypass, &[("ProxywatchProxyBypassed", "containerd")])
    })?;

    agent.finding(
        &json!({"fault": "proxy_failure", "source": {"workload": "Deployment/looped"}}),
        &json!({
            "proxy": "127.0.0.1:3128",
            "diagnosis": {"cause": "proxy_on_loopback", "origin": {"kind": "env", "name": "app"}},
        }),
    )?;
    lab.await_warning("pods -n faults --selector app=looped", "ProxyFailure", "own loopback")?;
    await_alerts(
        lab,
        r#"source_namespace="faults""#,
        &[("ProxywatchProxyUnusable", "Deployment/looped")],
    )?;

    agent.finding(
        &json!({"fault": "proxy_failure", "diagnosis": {"cause": "proxy_denied"}}),
        &json!({"status": 403}),
    )?;
    let events = lab.kubectl("get events --all-namespaces")?;
    ensure!(!events.contains("refused.example.com"), events);
    lab.kubectl("delete deployments,pods -n faults --all").map(drop)
}
