//! A cluster of workloads and stored findings, for `proxywatch report`.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use stand_in_api::stored;

use crate::api_server::{ApiServer, Lists, Objects};
use crate::{Rig, UNWATCHED, provided};

/// What a stand-in API server is to hold.
#[derive(Default)]
pub struct Fleet {
    lists: Lists,
    objects: Objects,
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

    /// Adds a node whose agent has stored these `findings`, each in an object of its own.
    pub fn add_node(&mut self, node: &str, findings: &[Value]) {
        self.add_record(stored::coverage(node));
        for (finding, n) in findings.iter().zip(0..) {
            self.add_fault(stored::fault(&format!("{node}-{n}"), node, finding));
        }
    }

    /// Adds a node that has this `record`.
    pub fn add_record(&mut self, record: Value) {
        self.add("nodes", json!({"metadata": record["metadata"]}));
        self.add_at(stored::COVERAGES, record);
    }

    /// Adds a `ProxyFault`.
    pub fn add_fault(&mut self, fault: Value) {
        let namespace = fault["metadata"]["namespace"].as_str().unwrap_or_default();
        self.add_at(&stored::faults_in(namespace), fault.clone());
        self.add_at(stored::FAULTS, fault);
    }

    /// Adds `object` to the list at this `path`.
    pub fn add_at(&mut self, path: &str, object: Value) {
        self.lists.entry(path.to_owned()).or_default().push(object);
    }

    /// Answers this `path` with that `status`.
    pub fn refuse(&mut self, path: &str, status: u16) {
        self.objects.insert(path.to_owned(), status.into());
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
        self.add_at("/apis/apps/v1/deployments", object);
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

/// `proxywatch report`, which finds `server` as kubectl would, and by default looks back for years.
pub fn report(rig: &Rig, server: &ApiServer) -> Result<Command> {
    let mut command = rig.command(provided("RIG_AGENT")?, &rig.node, UNWATCHED)?;
    command.args(["report", "--service-cidr", "10.45.0.0/16", "--pod-cidr", "10.44.0.0/16"]);
    command.env("PROXYWATCH_SINCE", "9999d").env("KUBECONFIG", &server.kubeconfig);
    Ok(command)
}
