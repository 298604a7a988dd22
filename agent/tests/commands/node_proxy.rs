//! Which proxy the agent advises for a process that has none, and whom it blames for a refusal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use proxywatch::export::Metrics;
use proxywatch::ledger::{Bookkeeper, Outlets, SharedLedger};
use proxywatch_core::cluster::{Pod, Snapshot};
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::analysis::Pipeline;
use proxywatch_core::traffic::classify::{Classifier, Layout};
use proxywatch_core::traffic::decode::Outcome;
use proxywatch_core::traffic::observation::{
    Caller, ConnectionOrigin, DirectActivity, Failure, Process, Sink, Time,
};
use proxywatch_dialects::Extent;
use serde_json::{Value, json};

use crate::fed_agent::converse;

/// A unit or a namespace, its variable, and the server that this leads to. A pod without a server has
/// the variable in its spec, and sends nothing.
type User = (&'static str, &'static str, &'static str);

fn uid(n: u64) -> String {
    format!("0a1b2c3d-0000-4000-8000-{n:012}")
}

/// Each user's request gets this `status`, and then a unit without a proxy fails to connect. Every
/// pod has a container of this `name`. Returns the first finding, or null.
fn first_finding(users: &[User], status: u16, name: &str) -> Value {
    let pod = |(n, (namespace, variable, server)): (u64, &User)| {
        let env = variable.split_once('=').filter(|_| server.is_empty());
        let env = Vec::from_iter(env.map(|(name, value)| json!({"name": name, "value": value})));
        let metadata = json!({"namespace": namespace, "name": "p", "uid": uid(n)});
        let object =
            json!({"metadata": metadata, "spec": {"containers": [{"name": name, "env": env}]}});
        Pod::new(&serde_json::from_value(object).unwrap())
    };
    let snapshot =
        Snapshot { pods: Arc::new((0..).zip(users).map(pod).collect()), ..Snapshot::default() };
    let (printer, mut sightings) = tokio::sync::mpsc::channel(16);
    let bookkeeper = Bookkeeper::new(
        Arc::new(Metrics::new().unwrap()),
        SharedLedger::default(),
        Outlets::new(printer),
    );
    let classifier = Classifier::new(Layout::default(), snapshot);
    let mut pipeline = Pipeline::new(classifier, Vec::new(), None, bookkeeper, Time::default);
    pipeline.set_finds_bypasses(true);
    let newcomer = ("new.service", "", "203.0.113.7:443");
    for (image, &(who, variable, server)) in (0..).zip(users.iter().chain([&newcomer])) {
        if server.is_empty() {
            continue;
        }
        let cgroup_path =
            if who.contains('.') { who.to_owned() } else { format!("kubepods/pod{}", uid(image)) };
        let settings = Some(vec![variable.as_bytes().to_vec()]);
        pipeline.describe(
            image,
            Process { cgroup_path, settings, extent: Extent::Whole, ..Process::default() },
        );
        let (server, caller): (SocketAddr, _) =
            (server.parse().unwrap(), Some(Caller { pid: 1, name: [b'a'; 16], image }));
        let origin =
            ConnectionOrigin { server, client: None, on_host: false, cgroup: Some(image), caller };
        if variable.is_empty() {
            let failure = Failure { outcome: Outcome::Refused, waited: Duration::ZERO };
            pipeline.observe_direct(DirectActivity::Failed(failure), &origin, Time::ZERO);
        } else {
            converse(
                &mut pipeline,
                image,
                origin,
                "CONNECT www.example.com:443 HTTP/1.1\r\n\r\n",
                status,
            );
        }
    }
    pipeline.finish();
    json!(sightings.try_recv().ok().map(WrittenFinding::from))
}

#[test]
fn an_address_is_advised_only_on_the_word_of_the_node_or_of_most_of_several_namespaces() {
    let real = |who| (who, "https_proxy=http://proxy.corp.example:3128", "198.51.100.1:3128");
    let own_server = |who| (who, "https_proxy=http://10.244.0.9:8888", "10.244.0.9:8888");
    let private_name = |who| (who, "https_proxy=http://egress:3128", "198.51.100.1:3128");
    let advised = Some("http://proxy.corp.example:3128");
    for (users, want) in [
        (&[own_server("a")][..], None),
        (&[real("a"), real("a")], None),
        (&[real("a"), own_server("b")], None),
        (&[private_name("a"), private_name("b")], None),
        (&[real("a"), real("b"), own_server("c"), own_server("d")], None),
        (&[real("x.service"), own_server("y.service")], None),
        (&[real("a"), real("b"), own_server("c")], advised),
        (&[real("a"), real("b"), private_name("c")], advised),
        (&[real("containerd.service"), own_server("a"), own_server("b")], advised),
    ] {
        let diagnosis = &first_finding(users, 200, "app")["diagnosis"];
        assert_eq!(diagnosis["cause"], "proxy_unset");
        assert_eq!(diagnosis["edits"][0]["value"].as_str(), want, "{users:?}");
    }
}

#[test]
fn a_proxy_that_only_a_spec_names_is_one_to_skip_and_one_on_loopback_is_not() {
    let on_loopback = "https_proxy=http://127.0.0.1:3128";
    for (user, cause) in [
        (("a", "https_proxy=http://proxy.corp.example:3128", ""), Some("proxy_unset")),
        (("a", on_loopback, ""), None),
        (("a", on_loopback, "127.0.0.1:3128"), None),
    ] {
        let finding = first_finding(&[user], 200, "app");
        assert_eq!(finding["diagnosis"]["cause"].as_str(), cause, "{user:?}");
    }
}

#[test]
fn the_proxys_owners_are_asked_only_about_its_own_refusal() {
    let user = [("a", "https_proxy=http://198.51.100.1:3128", "198.51.100.1:3128")];
    for (status, container, phrase) in [
        (403, "istio-proxy", "proxy's owners"),
        (404, "istio-proxy", "ServiceEntry"),
        (404, "app", "proxy's log"),
    ] {
        let fix = first_finding(&user, status, container)["diagnosis"]["fix"].to_string();
        assert!(fix.contains(phrase) && fix.contains("owners") == (status == 403), "{fix}");
    }
}
