//! Serves the lists of a large cluster, so that the agent's memory can be measured with one known.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rig::Rig;
use rig::stand_in::listen;
use serde_json::{Value, json};

/// A listening API server. It stops accepting on drop.
pub struct ApiServer {
    pub kubeconfig: PathBuf,
    listener: TcpListener,
}

impl ApiServer {
    pub fn start(rig: &Rig, services: u32, nodes: u32) -> Result<Self> {
        let listener = listen(&rig.node, "127.0.0.1:0")?;
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{
                "name": "c",
                "cluster": {"server": format!("http://{}", listener.local_addr()?)},
            }],
        });
        let accepting = listener.try_clone()?;
        std::thread::spawn(move || {
            while let Ok((stream, _)) = accepting.accept() {
                std::thread::spawn(move || while answer(&stream, services, nodes).is_ok() {});
            }
        });
        Ok(Self { kubeconfig: rig.file("kubeconfig", kubeconfig.to_string())?, listener })
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn answer(mut stream: &TcpStream, services: u32, nodes: u32) -> Result<()> {
    let head: Vec<_> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let url = head.first().and_then(|line| line.split(' ').nth(1)).context("no request")?;
    let parameter = |name: &str| {
        url.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.parse::<u32>().ok())
    };
    if url.contains("watch=true") {
        return Ok(stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?);
    }
    let (total, object): (_, fn(u32) -> Value) = match url.split('?').next() {
        Some("/api/v1/services") => (services, service),
        Some("/api/v1/nodes") if !url.contains("fieldSelector") => (nodes, node),
        _ => (0, node),
    };
    let first = parameter("continue=").unwrap_or(0);
    let end = total.min(first + parameter("limit=").unwrap_or(total));
    let mut metadata = json!({"resourceVersion": "1"});
    if end < total {
        // Without `remainingItemCount` the agent does not wait minutes for its turn among a thousand.
        metadata["continue"] = end.to_string().into();
    }
    let body = json!({"metadata": metadata, "items": (first..end).map(object).collect::<Vec<_>>()})
        .to_string();
    Ok(stream.write_all(
        format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?)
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
