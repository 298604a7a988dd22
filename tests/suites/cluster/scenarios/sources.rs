//! Senders are named: namespace, pod, container and workload.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agent::{Agent, text};
use crate::lab::{Lab, NODE};
use crate::objects::{container, fetcher, job, object, pod, workload};

/// The one who asked for `host`, who must fit `want`.
fn sender(agent: &Agent, host: &str, want: &Value) -> Result<Value> {
    let finding = agent.finding(&json!({"target": {"host": host}}), &json!({"source": want}))?;
    Ok(finding["source"].clone())
}

pub fn a_static_pod_is_named_after_its_manifest(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let mut manifest = pod("keeper", &[fetcher("main", "static.svc")]);
    manifest["metadata"]["namespace"] = "kube-system".into();
    fs::rename(lab.file(&manifest)?.path(), lab.path("manifests/keeper.json"))?;
    let name = format!("keeper-{NODE}");
    let want = json!({
        "kind": "pod", "namespace": "kube-system", "pod": name, "container": "main",
        "workload": "StaticPod/keeper",
    });
    sender(agent, "static.svc", &want)?;
    lab.await_event(&format!("pod -n kube-system {name}"), "StaticPod/keeper) sent static.svc")
}

pub fn a_host_process_is_a_warning_on_the_node(lab: &Lab, agent: &mut Agent) -> Result<()> {
    lab.ask_proxy("host.svc:80", &[])?;
    sender(agent, "host.svc", &json!({"kind": "host", "workload": "curl", "namespace": null}))?;
    lab.await_event(&format!("node {NODE}"), "sent host.svc:80 (service) to proxy")?;
    let events = lab.get("events --show-managed-fields --field-selector reason=ProxyMisroute")?;
    let manager = &events["items"][0]["metadata"]["managedFields"][0]["manager"];
    ensure!(manager == "proxywatch", "the API server knows the agent as {manager}");
    Ok(())
}

pub fn pods_are_named_after_their_workloads(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let once = |target: &str| container("main", &format!("wget -q http://{target}/; true"));
    let template = json!({"spec": job("", once("nightly.svc"))["spec"]});
    let spec = json!({"schedule": "@hourly", "suspend": true, "jobTemplate": template});
    let objects = [
        workload("Deployment", "web", &[fetcher("main", "web.svc")]),
        workload("StatefulSet", "db", &[fetcher("main", "db.svc")]),
        workload("DaemonSet", "logs", &[fetcher("main", "logs.svc")]),
        job("migrate", once("migrate.svc")),
        object("batch/v1", "CronJob", "nightly", &spec),
    ];
    lab.populate("workloads", &objects)?;
    // A run that was missed is made up for at once, which spares the wait for the next minute.
    let missed = json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}});
    let patch = "patch -n workloads cronjob/nightly --type merge --patch";
    lab.kubectl(&format!("{patch} {missed} --subresource status"))?;
    lab.kubectl(&format!("{patch} {}", json!({"spec": {"suspend": false}})))?;

    for (kind, name) in [
        ("Deployment", "web"),
        ("StatefulSet", "db"),
        ("DaemonSet", "logs"),
        ("Job", "migrate"),
        ("CronJob", "nightly"),
    ] {
        let workload = format!("{kind}/{name}");
        let want = json!({
            "kind": "pod",
            "namespace": "workloads",
            "container": "main",
            "workload": workload,
        });
        let source = sender(agent, &format!("{name}.svc"), &want)?;
        let pod = lab.get(&format!("pod -n workloads {}", text(&source["pod"])))?;
        ensure!(pod["metadata"]["uid"] == source["pod_uid"], "{source} is another pod");
    }
    lab.kubectl("delete -n workloads deployments,statefulsets,daemonsets,cronjobs --all").map(drop)
}

pub fn containers_are_named_from_their_first_instant(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let mut trio = pod("trio", &[fetcher("left", "left.svc"), fetcher("right", "right.svc")]);
    trio["spec"]["initContainers"] = json!([container("setup", "wget -q http://setup.svc/; true")]);
    lab.populate("containers", &[trio])?;
    for name in ["setup", "left", "right"] {
        let want = json!({"namespace": "containers", "pod": "trio", "container": name});
        sender(agent, &format!("{name}.svc"), &want)?;
    }
    Ok(())
}

/// A forced deletion removes the object first, so the pod's last request comes when it is gone.
pub fn a_pod_that_is_deleted_at_once_is_named(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let script =
        "trap 'wget -q http://last.svc/; exit' TERM; wget -q http://first.svc/; sleep 3600 & wait";
    lab.populate("brief", &[pod("mayfly", &[container("main", script)])])?;
    let want =
        json!({"namespace": "brief", "pod": "mayfly", "container": "main", "workload": "Pod"});
    sender(agent, "first.svc", &want)?;
    lab.kubectl("delete pod -n brief mayfly --force --grace-period 0")?;
    sender(agent, "last.svc", &want).map(drop)
}
