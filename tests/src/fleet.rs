//! A cluster of stand-in agents and workloads, for `proxywatch report`.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api_server::{ApiServer, Lists, Objects};
use crate::{Rig, UNWATCHED, provided};

/// What a stand-in API server is to hold.
#[derive(Default)]
pub struct Fleet {
    lists: Lists,
    objects: Objects,
}

/// What a ready agent answers that has these `findings` of any fault.
pub fn status(findings: &[Value]) -> Value {
    let (misroutes, faults): (Vec<_>, Vec<_>) =
        findings.iter().partition(|it| it["fault"] == "misroute");
    json!({
        "requests": 10,
        "events_lost": 0,
        "known_ranges": {"service": 1, "pod": 1},
        "bypass_watch": {"state": "watching", "not_counted": 0},
        "unreadable": [],
        "findings": misroutes,
        "faults": faults,
    })
}

/// Three requests for `host` by container `app` of the pod with this `uid`, whose `no_proxy` was
/// `localhost` and came from the `ConfigMap` called `egress`.
pub fn misroute(namespace: &str, deployment: &str, uid: &str, host: &str) -> Value {
    let lists = ["no_proxy", "NO_PROXY"];
    json!({
        "fault": "misroute",
        "severity": "error",
        "time": "2026-01-02T03:04:05Z",
        "count": 3,
        "protocol": "http",
        "proxy": "198.51.100.1:3128",
        "outcome": "denied",
        "status": 403,
        "target": {"kind": "short_name", "host": host, "port": 80, "object": format!("Service {namespace}/{host}")},
        "source": {
            "kind": "pod",
            "namespace": namespace,
            "pod": format!("{deployment}-{uid}"),
            "pod_uid": uid,
            "workload": format!("Deployment/{deployment}"),
            "container": "app",
        },
        "diagnosis": {
            "cause": "entry_missing",
            "certain": true,
            "summary": format!("nothing in no_proxy covers {host}"),
            "edits": lists.map(|it| json!({"op": "add", "variable": it, "entry": host})),
            "changes": lists.map(|it| json!({"variable": it, "value": format!("localhost,{host}")})),
            "origin": {"kind": "config_map", "name": "egress"},
        },
    })
}

fn owner(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "u", "controller": true}])
}

impl Fleet {
    /// Adds `object` to the list of this `plural`, in the whole cluster and in its namespace.
    pub fn add(&mut self, plural: &str, object: Value) {
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            let path = format!("/api/v1/namespaces/{namespace}/{plural}");
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            self.objects.insert(format!("{path}/{name}"), object.clone());
            self.lists.entry(path).or_default().push(object.clone());
        }
        self.lists.entry(format!("/api/v1/{plural}")).or_default().push(object);
    }

    /// Adds a node whose agent gives this `answer`, or whose `exec` is refused with that status.
    pub fn add_node(&mut self, node: &str, answer: Value) {
        let name = format!("proxywatch-{node}");
        self.objects.insert(format!("/api/v1/namespaces/proxywatch/pods/{name}/exec"), answer);
        self.add("nodes", json!({"metadata": {"name": node}}));
        let metadata = json!({"namespace": "proxywatch", "name": name, "ownerReferences": owner("DaemonSet", "proxywatch")});
        let spec = json!({"nodeName": node, "hostNetwork": true, "containers": []});
        self.add(
            "pods",
            json!({"metadata": metadata, "spec": spec, "status": {"phase": "Running"}}),
        );
    }

    /// Adds a Deployment and its running pod, with one `container`, which is called `app`.
    pub fn add_pod(&mut self, namespace: &str, deployment: &str, uid: &str, container: &Value) {
        let mut container = container.clone();
        container["name"] = "app".into();
        let metadata = json!({
            "namespace": namespace,
            "name": format!("{deployment}-{uid}"),
            "uid": uid,
            "labels": {"pod-template-hash": "h"},
            "ownerReferences": owner("ReplicaSet", &format!("{deployment}-h")),
        });
        let status = json!({"phase": "Running", "startTime": "2026-01-01T00:00:00Z"});
        let spec = json!({"containers": [container]});
        self.add("pods", json!({"metadata": metadata, "spec": spec, "status": status}));
        let metadata =
            json!({"namespace": namespace, "name": deployment, "uid": "d", "generation": 7});
        let object = json!({"metadata": metadata, "spec": {"template": {"spec": spec}}});
        self.lists.entry("/apis/apps/v1/deployments".into()).or_default().push(object);
    }

    /// Adds the `ConfigMap` called `egress`.
    pub fn add_config_map(&mut self, namespace: &str, data: &Value) {
        self.add(
            "configmaps",
            json!({"metadata": {"namespace": namespace, "name": "egress", "resourceVersion": "9"}, "data": data}),
        );
    }

    /// Serves it all.
    pub fn serve(self, rig: &Rig) -> Result<ApiServer> {
        ApiServer::with_objects(rig, self.lists, self.objects)
    }
}

/// `proxywatch report`, which finds `server` as kubectl would.
pub fn report(rig: &Rig, server: &ApiServer) -> Result<Command> {
    let mut command = rig.command(provided("RIG_AGENT")?, &rig.node, UNWATCHED)?;
    command.args(["report", "--service-cidr", "10.45.0.0/16", "--pod-cidr", "10.44.0.0/16"]);
    command.env("KUBECONFIG", &server.kubeconfig);
    Ok(command)
}
