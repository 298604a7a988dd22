//! Makes the Kubernetes objects that scenarios create.

use serde_json::{Value, json};

use crate::lab::{BUSYBOX, PROXY_URL};

/// A container that has `http_proxy` set and runs `script`.
pub fn container(name: &str, script: &str) -> Value {
    json!({
        "name": name,
        "image": BUSYBOX,
        "command": ["sh", "-c", script],
        "env": [{"name": "http_proxy", "value": PROXY_URL}],
    })
}

/// A container that asks for `target` in its first instant, and then idles.
pub fn fetcher(name: &str, target: &str) -> Value {
    container(name, &format!("wget -q http://{target}/; sleep 3600"))
}

/// A container that answers HTTP on port 8080.
pub fn server() -> Value {
    let mut server = container("server", "echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp");
    server["ports"] = json!([{"name": "web", "containerPort": 8080}]);
    server
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"name": name, "labels": {"app": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn pod_spec(containers: &[Value], restart: &str) -> Value {
    json!({
        "containers": containers,
        "restartPolicy": restart,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
    })
}

pub fn pod(name: &str, containers: &[Value]) -> Value {
    object("v1", "Pod", name, &pod_spec(containers, "Never"))
}

/// A `Deployment`, `StatefulSet` or `DaemonSet` of one pod.
pub fn workload(kind: &str, name: &str, containers: &[Value]) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(containers, "Always")});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", kind, name, &spec)
}

pub fn job(name: &str, container: Value) -> Value {
    object("batch/v1", "Job", name, &json!({"template": {"spec": pod_spec(&[container], "Never")}}))
}

/// A Service that leads from `port` to the server in the pod of the same name.
pub fn service(name: &str, port: u16) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": port, "targetPort": 8080}]});
    object("v1", "Service", name, &spec)
}

/// A definition with the name of another project's, which takes any content.
pub fn definition(group: &str, version: &str, kind: &str, plural: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({
        "group": group,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [{
            "name": version,
            "served": true,
            "storage": true,
            "schema": {"openAPIV3Schema": schema},
        }],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.{group}"),
        &spec,
    )
}
