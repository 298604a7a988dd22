//! The agent's analysis, fed with what a back end would see of one process in a pod.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use proxywatch::export::Metrics;
use proxywatch::ledger::{Bookkeeper, Outlets, SharedLedger};
use proxywatch_core::cluster::{Pod, Snapshot};
use proxywatch_core::traffic::analysis::Pipeline;
use proxywatch_core::traffic::classify::{Classifier, Layout};
use proxywatch_core::traffic::decode::Outcome;
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_core::traffic::observation::{
    Activity, Caller, ConnectionOrigin, DirectActivity, Failure, Observation, Process, Sink, Time,
};
use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use proxywatch_dialects::{Extent, Host};
use serde_json::{Value, json};

const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1)), 3128);
const SITE: [u8; 4] = [203, 0, 113, 7];
const POD_UID: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";

/// Something that the process does.
#[derive(Clone, Copy, Debug)]
pub enum Deed {
    /// It asks the proxy for this host, with this `User-Agent`, and is refused.
    Asks(&'static str, &'static str),
    /// It sends the proxy this very request, and is answered with this status.
    Sends(&'static str, u16),
    /// It looks up `www.example.com`, and fails to connect to its port 80.
    GoesDirect,
    /// It fails to connect to port 3128 of its own loopback.
    TriesLoopback,
}

/// What the agent has after the deeds.
pub struct Witness {
    pub sightings: Vec<Sighting>,
    pub ledger: SharedLedger,
    pub metrics: Arc<Metrics>,
}

/// The pod of Deployment `shop/web` that has `container`.
pub fn pod(container: &Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-h", "uid": "u", "controller": true});
    json!({
        "metadata": {
            "namespace": "shop",
            "name": "web-h-x7k2p",
            "uid": POD_UID,
            "labels": {"pod-template-hash": "h"},
            "ownerReferences": [owner],
        },
        "spec": {"containers": [container]},
        "status": {"containerStatuses": [{"name": "app", "containerID": format!("containerd://{}", "c".repeat(64))}]},
    })
}

/// Shows `sink` one request, and its answer with this `status`.
pub fn converse(
    sink: &mut impl Sink,
    connection: u64,
    origin: ConnectionOrigin,
    request: &str,
    status: u16,
) {
    let answer = format!("HTTP/1.1 {status} Status\r\nContent-Length: 0\r\n\r\n");
    for activity in
        [Activity::ClientSent(0, request.as_bytes()), Activity::ProxySent(0, answer.as_bytes())]
    {
        sink.observe(&Observation { connection, time: Time::ZERO, origin, activity, last: false });
    }
}

/// Lets the program of `container` do `deeds` at the time `now`, with the `variables` that it gives.
pub fn witness(
    layout: Layout,
    container: &Value,
    variables: &[(&str, &str)],
    deeds: &[Deed],
    now: Timestamp,
) -> Witness {
    let (metrics, ledger) = (Arc::new(Metrics::new().unwrap()), SharedLedger::default());
    let (printer, mut sightings) = tokio::sync::mpsc::channel(16);
    let bookkeeper = Bookkeeper::new(Arc::clone(&metrics), ledger.clone(), Outlets::new(printer));
    let pods = Arc::new(
        [Pod::new(&serde_json::from_value(pod(container)).unwrap())].into_iter().collect(),
    );
    let classifier = Classifier::new(layout, Snapshot { pods, ..Snapshot::default() });
    let mut pipeline = Pipeline::new(classifier, Vec::new(), None, bookkeeper, Time::default);
    pipeline.set_epoch(now);
    pipeline.set_proxies(Proxies::new([Proxy::new(Host::Address(PROXY.ip()), PROXY.port())]));
    pipeline.set_finds_bypasses(true);

    let settings = variables.iter().map(|(name, value)| format!("{name}={value}").into_bytes());
    let process = Process {
        cgroup_path: format!("kubepods/pod{POD_UID}/{}", "c".repeat(64)),
        settings: Some(settings.collect()),
        extent: Extent::Whole,
        ..Process::default()
    };
    pipeline.describe(1, process);
    let (program, mut name) = (container["command"][0].as_str().unwrap(), [0; 16]);
    name[..program.len()].copy_from_slice(program.as_bytes());
    let caller = Some(Caller { pid: 4711, name, image: 1 });
    let to =
        |server| ConnectionOrigin { server, client: None, on_host: false, cgroup: Some(1), caller };
    let refused =
        DirectActivity::Failed(Failure { outcome: Outcome::Refused, waited: Duration::ZERO });

    for (connection, deed) in (0..).zip(deeds) {
        match deed {
            Deed::Asks(host, user_agent) => {
                let request =
                    format!("CONNECT {host}:443 HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n");
                converse(&mut pipeline, connection, to(PROXY), &request, 403);
            }
            Deed::Sends(request, status) => {
                converse(&mut pipeline, connection, to(PROXY), request, *status);
            }
            Deed::GoesDirect => {
                let question =
                    b"\0\0\x81\x80\0\x01\0\x01\0\0\0\0\x03www\x07example\x03com\0\0\x01\0\x01";
                let answer =
                    [&question[..], b"\xc0\x0c\0\x01\0\x01\0\0\0\x3c\0\x04", &SITE].concat();
                let resolver = to(([10, 96, 0, 10], 53).into());
                pipeline.observe_direct(DirectActivity::Answered(&answer), &resolver, Time::ZERO);
                pipeline.observe_direct(refused, &to((SITE, 80).into()), Time::ZERO);
            }
            Deed::TriesLoopback => {
                pipeline.observe_direct(refused, &to(([127, 0, 0, 1], 3128).into()), Time::ZERO);
            }
        }
    }
    pipeline.finish();
    Witness {
        sightings: std::iter::from_fn(|| sightings.try_recv().ok()).collect(),
        ledger,
        metrics,
    }
}
