//! An upgrade from the oldest released chart. The present image stands in for the released one.

use anyhow::{Result, ensure};
use rig::provided;
use serde_json::json;

use crate::agent::{Agent, CHART, SOURCES};
use crate::lab::{Lab, PROXY};

pub fn the_released_chart_upgrades_with_its_values_file(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    install_released(lab, agent)?;
    agent.helm(&["upgrade", &format!("--values={}/values.yaml", released_chart()?)])?;
    expect_upgraded(lab, agent)
}

pub fn the_released_chart_upgrades_with_reused_values(lab: &Lab, agent: &mut Agent) -> Result<()> {
    install_released(lab, agent)?;
    lab.run(&["helm", "upgrade", "proxywatch", CHART, "--namespace=proxywatch", "--reuse-values"])?;
    expect_upgraded(lab, agent)
}

fn released_chart() -> Result<String> {
    Ok(provided("RIG_RELEASED_CHART")?.display().to_string())
}

fn install_released(lab: &Lab, agent: &mut Agent) -> Result<()> {
    agent.reinstall(&released_chart()?, json!({"proxy": PROXY, "internal": "corp.test"}))?;
    // An uninstall leaves the definitions, which that release never had.
    lab.kubectl("delete crd proxyfaults.proxywatch.io nodecoverages.proxywatch.io").map(drop)
}

fn expect_upgraded(lab: &Lab, agent: &mut Agent) -> Result<()> {
    agent.await_new_pod()?;
    agent.await_ready()?;
    lab.kubectl("rollout status -n proxywatch daemonset/proxywatch --timeout 60s")?;
    // The released roles do not allow all of these.
    agent.await_sources(&SOURCES, 1)?;
    // The released chart has no affinity, and a pod's own is replaced by the name of its node.
    let template = &lab.get("daemonset -n proxywatch proxywatch")?["spec"]["template"]["spec"];
    let affinity = template["affinity"].to_string();
    ensure!(affinity.contains("fargate"), "it is not upgraded: {template}");
    agent.expect_verdicts(&[("git.corp.test", "internal")])?;
    lab.field("nodecoverages", "/items/0/backend")?;
    // The scenarios that follow expect the default values.
    agent.restart(json!({}))
}
