//! Objects as agents store them.

use serde_json::{Value, json};

/// Where the nodes' records are listed.
pub const COVERAGES: &str = "/apis/proxywatch.io/v1alpha1/nodecoverages";
/// Where the faults of all namespaces are.
pub const FAULTS: &str = "/apis/proxywatch.io/v1alpha1/proxyfaults";

/// Where those of one `namespace` are.
pub fn faults_in(namespace: &str) -> String {
    format!("/apis/proxywatch.io/v1alpha1/namespaces/{namespace}/proxyfaults")
}

/// The record of a `node` that has long been watched without a gap.
pub fn coverage(node: &str) -> Value {
    json!({
        "metadata": {"name": node},
        "watchedSince": "2026-01-01T00:00:00Z",
        "validUntil": "2999-01-01T00:00:00Z",
        "backend": "ebpf",
        "ready": true,
        "bypassWatch": "watching",
        "knowsRanges": true,
        "requests": 10,
    })
}

/// A fault called `name` that holds one `finding` of this `node`.
pub fn fault(name: &str, node: &str, finding: &Value) -> Value {
    let namespace = finding["source"]["namespace"].as_str().unwrap_or("proxywatch");
    json!({
        "metadata": {"namespace": namespace, "name": name},
        "workload": finding["source"]["workload"].as_str().unwrap_or("unknown"),
        "fault": finding["fault"],
        "cause": finding["diagnosis"]["cause"],
        "severity": finding["severity"],
        "count": finding["count"],
        "recentCount": finding["count"],
        "firstSeen": finding["time"],
        "lastSeen": finding["time"],
        "nodes": [node],
        "findings": [finding],
    })
}
