//! Makes up a large cluster, so that the agent's memory can be measured with one known.

use std::net::Ipv4Addr;

use anyhow::Result;
use rig::Rig;
use rig::api_server::{ApiServer, Lists};
use serde_json::{Value, json};

/// An API server that has this many Services and nodes.
pub fn serve(rig: &Rig, services: u32, nodes: u32) -> Result<ApiServer> {
    let lists = Lists::from([
        ("/api/v1/services".into(), (0..services).map(service).collect()),
        ("/api/v1/nodes".into(), (0..nodes).map(node).collect()),
    ]);
    ApiServer::start(rig, lists)
}

/// With as much bookkeeping as `kubectl apply` leaves on an object.
fn metadata(name: &str, namespace: &str) -> Value {
    let fields: serde_json::Map<_, _> =
        (0..30).map(|n| (format!("f:field-{n}"), json!({}))).collect();
    json!({
        "name": name,
        "namespace": namespace,
        "labels": {"app": name},
        "annotations": {"last-applied": "x".repeat(500)},
        "managedFields": [{"manager": "kubectl", "fieldsV1": fields}],
    })
}

fn service(n: u32) -> Value {
    let address = Ipv4Addr::from_bits(0x0a2d_0002 + n);
    json!({
        "metadata": metadata(&format!("service-number-{n}"), &format!("namespace-{}", n / 50)),
        "spec": {
            "clusterIPs": [address],
            "ports": [{"name": "http", "port": 80}, {"name": "metrics", "port": 9090}],
        },
    })
}

fn node(n: u32) -> Value {
    let names = (0..50).map(|n| format!("registry.example/image-{n}@sha256:{n:064}"));
    let images: Vec<_> = names.map(|name| json!({"names": [name], "sizeBytes": 1})).collect();
    let addresses = json!([
        {"type": "InternalIP", "address": Ipv4Addr::from_bits(0xac16_0001 + n)},
        {"type": "Hostname", "address": format!("node-{n}")},
    ]);
    json!({
        "metadata": metadata(&format!("node-{n}"), ""),
        "status": {"addresses": addresses, "images": images},
        "spec": {"podCIDRs": [format!("{}/24", Ipv4Addr::from_bits(0x0a80_0000 + (n << 9)))]},
    })
}
