//! What Prometheus makes of the agent's metrics.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::agent::{Agent, EXTERNAL};
use crate::lab::{Lab, NODE};
use crate::objects::{fetcher, workload};
use crate::prometheus::{await_alerts, await_data};

const DASHBOARD: &str = include_str!("../../../../deploy/chart/files/dashboard.json");

pub fn an_external_request_is_counted_and_fires_nothing(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let external = agent.metrics()?.sum(EXTERNAL) + 1;
    lab.populate(
        "fetch",
        &[workload("Deployment", "outside", &[fetcher("main", "www.example.com")])],
    )?;
    agent.await_metric(EXTERNAL, external)?;
    let labels = format!(r#"namespace="proxywatch",pod="{}",node="{NODE}""#, agent.pod);
    let scraped =
        format!(r#"proxywatch_requests_total{{verdict="external",{labels}}} == {external}"#);
    await_data(lab, &scraped)?;
    // Once a later request has fired its alert, the rules have seen the earlier one.
    lab.create("fetch", &[workload("Deployment", "inside", &[fetcher("main", "inside.svc")])])?;
    let alerts = [("ProxywatchInternalTrafficMisrouted", "Deployment/inside")];
    await_alerts(lab, r#"source_namespace="fetch""#, &alerts)
}

pub fn every_query_of_the_dashboard_returns_data(lab: &Lab, _: &mut Agent) -> Result<()> {
    lab.ask_proxy("dashboard.svc:80", &[])?;
    lab.ask_proxy("refused.example.com:80", &[])?;
    let dashboard: Value = serde_json::from_str(DASHBOARD)?;
    let panels = dashboard["panels"].as_array().into_iter().flatten();
    let targets = panels.filter_map(|panel| panel["targets"].as_array()).flatten();
    let queries: Vec<_> = targets.filter_map(|target| target["expr"].as_str()).collect();
    let written = DASHBOARD.matches(r#""expr""#).count();
    ensure!(written > 0 && queries.len() == written, "found {} of {written}", queries.len());
    for query in queries {
        let query = query.replace("$node", ".*").replace("$source_namespace", ".*");
        await_data(lab, &query.replace("$__rate_interval", "1m"))?;
    }
    // A refusal may be policy.
    let events = lab.kubectl("get events --all-namespaces")?;
    ensure!(!events.contains("refused.example.com"), events);
    Ok(())
}
