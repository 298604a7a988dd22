//! What `report` and `audit` say of workloads that work.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::report::report;
use crate::agent::Agent;
use crate::lab::{CURL, Lab, PROXY_URL};
use crate::objects::{container, server, service, workload};

const NAMESPACE: &str = "healthy";
const LIST: &str =
    "localhost,127.0.0.1,10.96.0.0/12,10.244.0.0/16,10.50.0.0/24,.svc,.cluster.local";

fn deployment(name: &str, script: &str, list: &str) -> Value {
    let proxies =
        ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|it| (it, PROXY_URL));
    let variables = proxies.into_iter().chain([("no_proxy", list), ("NO_PROXY", list)]);
    let mut app = container("app", script);
    app["image"] = CURL.into();
    app["env"] = variables.map(|(name, value)| json!({"name": name, "value": value})).collect();
    workload("Deployment", name, &[app])
}

/// The exit statuses of `report` and `audit`, and the report.
fn verdict(lab: &Lab) -> Result<([Option<i32>; 2], Value)> {
    let (code, report) = report(lab, NAMESPACE)?;
    let plugin = lab.path("run/kubectl-proxywatch");
    let audit = ["exec", &plugin.to_string_lossy(), "audit", "--cluster", "-n", NAMESPACE];
    Ok(([code, lab.command(&audit).output()?.status.code()], report))
}

pub fn the_usual_list_is_green_with_one_node_and_with_two_hundred(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    let mut backend = server();
    backend["env"] = Value::Null;
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "own"}});
    lab.populate(
        NAMESPACE,
        &[account, service("shop", 80), workload("Deployment", "shop", &[backend])],
    )?;
    let script = "until curl -sf -m 1 $SHOP_SERVICE_HOST; do sleep 1; done; sleep 3600";
    let [plain, mut with_account] =
        ["plain", "with-account"].map(|name| deployment(name, script, LIST));
    let spec = &mut with_account["spec"]["template"]["spec"];
    (spec["serviceAccountName"], spec["automountServiceAccountToken"]) =
        ("own".into(), true.into());
    lab.create(NAMESPACE, &[plain, with_account])?;
    for name in ["plain", "with-account"] {
        lab.await_output(NAMESPACE, name, "ok")?;
    }
    let is_green = || {
        let (codes, report) = verdict(lab)?;
        ensure!(codes == [Some(0); 2] && report["not_judged"] == json!([]), "{codes:?} {report:#}");
        Ok(())
    };
    is_green()?;

    let node = |n| {
        let metadata = json!({"name": format!("worker-{n}"), "labels": {"made-up": "yes"}});
        // No DaemonSet makes a pod for a node with this label.
        let mut node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
        node["metadata"]["labels"]["type"] = "virtual-kubelet".into();
        node["spec"] = json!({"unschedulable": true, "podCIDR": format!("10.244.200.{n}/32")});
        node["status"] =
            json!({"addresses": [{"type": "InternalIP", "address": format!("10.51.0.{n}")}]});
        node
    };
    lab.create(NAMESPACE, &(1..=200).map(node).collect::<Vec<_>>())?;
    let with_many = is_green().and_then(|()| {
        lab.create(NAMESPACE, &[deployment("useless", "sleep 3600", ".corp.example")])?;
        let (codes, report) = verdict(lab)?;
        let edits = report["items"][0]["edits"].to_string();
        ensure!(codes == [Some(1); 2] && edits.contains("10.96.0.0/12"), "{codes:?} {report:#}");
        ensure!(!edits.contains("worker-") && !edits.contains("10.51.0."), "{edits}");
        Ok(())
    });
    lab.kubectl("delete --raw /api/v1/nodes?labelSelector=made-up")?;
    lab.kubectl(&format!("delete deployments -n {NAMESPACE} --all"))?;
    with_many
}
