//! `proxywatch report` on two real nodes. The scenario that has the second node runs these steps.

use anyhow::{Context, Result, ensure};
use rig::{eventually, provided};
use serde_json::{Value, json};

use crate::agent::{fits, text};
use crate::lab::{CURL, Lab, NODE, PROXY_URL};
use crate::objects::{container, service, workload};
use crate::second_node::SECOND_NODE;

const NAMESPACE: &str = "reported";
/// Each workload's kind and name, its node if it has one, and the short name that it asks for.
const WORKLOADS: [(&str, &str, &str, &str); 3] = [
    ("Deployment", "web", NODE, "db"),
    ("Deployment", "cart", SECOND_NODE, "queue"),
    ("DaemonSet", "search", "", "index"),
];

pub fn report(lab: &Lab, namespace: &str) -> Result<(Option<i32>, Value)> {
    report_with(lab, &format!("-n {namespace}"))
}

/// Runs the report on the node, through kubectl, and returns its exit status and its JSON.
pub fn report_with(lab: &Lab, flags: &str) -> Result<(Option<i32>, Value)> {
    let plugin = lab.path("run/kubectl-proxywatch");
    if !plugin.exists() {
        std::fs::copy(provided("RIG_AGENT")?, &plugin)?;
    }
    let script = format!("PATH=$PATH:{} kubectl proxywatch {flags}", lab.path("run").display());
    let output = lab.command(&["exec", "sh", "-c", &script]).output()?;
    ensure!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = serde_json::from_slice(&output.stdout);
    Ok((output.status.code(), report.with_context(|| format!("{output:?}"))?))
}

/// Waits until the report has this exit status, and one item, which fits `want`.
fn await_only_item(lab: &Lab, code: i32, want: &Value) -> Result<Value> {
    eventually(|| {
        let (status, report) = report(lab, NAMESPACE)?;
        let is_alone = report["items"].as_array().is_some_and(|items| items.len() == 1);
        ensure!(status == Some(code) && is_alone && fits(&report["items"][0], want), "{report:#}");
        Ok(report)
    })
}

fn await_answers(lab: &Lab, want: &str) -> Result<()> {
    WORKLOADS.iter().try_for_each(|(_, name, ..)| {
        eventually(|| {
            let said = lab.kubectl(&format!("logs -n {NAMESPACE} --selector app={name}"))?;
            ensure!(!said.is_empty() && said.lines().all(|it| it == want), "{name} says: {said}");
            Ok(())
        })
    })
}

pub fn one_command_mends_three_workloads_also_after_the_agents_are_replaced(
    lab: &Lab,
) -> Result<()> {
    let mut objects = WORKLOADS
        .map(|(kind, name, node, host)| {
            // It prints what the proxy answered, or 000 if the request went direct.
            let script =
                format!(r"curl -s -m 1 -o /dev/null -w '%{{http_code}}\n' {host}; sleep 3600");
            let mut app = container("app", &script);
            (app["image"], app["env"]) = (CURL.into(), Value::Null);
            app["envFrom"] = json!([{"configMapRef": {"name": "egress"}}]);
            let mut object = workload(kind, name, &[app]);
            object["spec"]["template"]["spec"]["nodeName"] = node.into();
            object
        })
        .to_vec();
    let data = json!({"http_proxy": PROXY_URL, "https_proxy": PROXY_URL, "no_proxy": "localhost"});
    objects.insert(0, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "egress"}, "data": data}));
    objects.splice(..0, WORKLOADS.map(|(.., host)| service(host, 80)));
    lab.populate(NAMESPACE, &objects)?;
    await_answers(lab, "403")?;

    let want = json!({
        "edit": {"kind": "config_map", "namespace": NAMESPACE, "name": "egress"},
        "state": "seen",
        "nodes": [NODE, SECOND_NODE],
    });
    let with_all_targets = || {
        let report = await_only_item(lab, 1, &want)?;
        let targets = &report["items"][0]["problems"][0]["targets"];
        ensure!(*targets == json!(["db:80", "index:80", "queue:80"]), "{report:#}");
        ensure!(report["items"][0]["problems"][0]["count"] == 4, "{report:#}");
        ensure!(report["agents"] == 2 && report["not_asked"] == json!([]), "{report:#}");
        Ok(report)
    };
    let asked = eventually(with_all_targets)?;
    let faults = lab.get(&format!("proxyfaults -n {NAMESPACE}"))?["items"].take();
    let on_both = |it: &&Value| it["workload"] == "DaemonSet/search" && it["nodes"][1].is_string();
    ensure!(
        faults.as_array().is_some_and(|it| it.len() == 3 && it.iter().filter(on_both).count() == 1),
        "{faults:#}"
    );
    for what in ["proxyfaults -A", "nodecoverages -o wide"] {
        println!("{}", lab.kubectl(&format!("get {what}"))?);
    }

    lab.kubectl("delete pods -n proxywatch --all")?;
    lab.kubectl(&format!("delete events -n {NAMESPACE} --all"))?;
    lab.kubectl("rollout status -n proxywatch daemonset/proxywatch --timeout 60s")?;
    let cut_off = lab.cut_off_kubelets()?;
    let later = with_all_targets()?;
    ensure!(later["items"] == asked["items"], "{asked:#}\n{later:#}");
    drop(cut_off);

    let commands = asked["items"][0]["commands"].as_array().context("no commands")?;
    lab.run(&["exec", "sh", "-ec", &commands.iter().map(text).collect::<Vec<_>>().join("\n")])?;
    await_answers(lab, "000")?;
    let mended = await_only_item(lab, 0, &json!({"state": "mended"}))?;
    ensure!(mended["items"][0]["affected"].as_array().map(Vec::len) == Some(3), "{mended:#}");
    lab.kubectl(&format!("delete deployments,daemonsets -n {NAMESPACE} --all")).map(drop)
}
