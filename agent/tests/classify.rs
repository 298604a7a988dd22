//! Which targets are internal, and what they are.

use std::sync::Arc;

use proxywatch::config::values::host_and_port;
use proxywatch_core::cluster::{DiscoverySource, Facts, Node, Service, Snapshot};
use proxywatch_core::traffic::classify::{Classifier, Layout, parse_range};
use proxywatch_dialects::Target;

fn kinds(classifier: &Classifier, cases: &[(&str, &[&str])]) {
    for (want, targets) in cases {
        for target in *targets {
            let kind = classifier.classify(&Target::parse(target.as_bytes()));
            assert_eq!(kind.map_or("external", Into::into), *want, "{target}");
        }
    }
}

#[test]
fn the_first_kind_that_fits_counts() {
    let ranges = |texts: &[&str]| texts.iter().map(|text| parse_range(text).unwrap()).collect();
    let layout = Layout {
        service_ranges: ranges(&["10.45.0.0/16", "fd12::/108"]),
        pod_ranges: ranges(&["10.0.0.0/9"]),
        node_ranges: ranges(&["10.1.0.0/24"]),
        api_servers: [
            "https://api.corp.example",
            "10.1.0.5:6443",
            "127.0.0.1:6443",
            "192.0.2.1:6443",
        ]
        .map(|text| host_and_port(text).unwrap())
        .into(),
        domain: Some("k8s.example".into()),
        internal: [".inside.example", "192.0.2.0/24", "intranet"]
            .map(|text| text.parse().unwrap())
            .into(),
        nodes: Vec::new(),
    };
    kinds(
        &Classifier::new(layout, Snapshot::default()),
        &[
            ("unix_socket", &["unix:///run/a.sock", "UNIX:a.sock"]),
            (
                "loopback",
                &[
                    "127.0.0.1:6443",
                    "127.9.9.9",
                    "[::1]:1",
                    "[::ffff:127.0.0.1]:1",
                    "LOCALHOST.",
                    "a.localhost",
                    "0.0.0.0",
                    "[::]:1",
                    ":80",
                    "",
                ],
            ),
            (
                "api_server",
                &[
                    "10.45.0.1:80",
                    "[10.45.0.1]:443",
                    "fd12::1:443",
                    "kubernetes",
                    "Kubernetes.Default.",
                    "kubernetes.default.svc",
                ],
            ),
            (
                "api_server",
                &[
                    "kubernetes.default.svc.k8s.example",
                    "api.corp.example:8",
                    "10.1.0.5:6443",
                    "192.0.2.1:22",
                ],
            ),
            (
                "service",
                &["10.45.0.2", "[fd12::2]:1", "db.prod.svc", "db-0.db.prod.svc.k8s.example."],
            ),
            ("node", &["10.1.0.5:10250", "10.1.0.5", "10.1.0.6:6443"]),
            ("pod", &["10.44.0.1", "10-44-0-1.prod.pod.k8s.example"]),
            (
                "link_local",
                &[
                    "169.254.169.254",
                    "[fe80::1%25eth0]:1",
                    "metadata.google.internal",
                    "[fd00:ec2::254]:80",
                ],
            ),
            ("internal", &["inside.example", "a.b.inside.example", "192.0.2.9", "intranet"]),
            ("short_name", &["db:5432", "DB.", "svc"]),
            (
                "external",
                &[
                    "10.200.0.1",
                    "fd13::1",
                    "notinside.example",
                    "a.svc.vendor.example",
                    "localhost.vendor.example",
                    "kubernetes.io",
                ],
            ),
            ("external", &["db.prod.svc.cluster.local", "db.prod", "k8s.example"]),
        ],
    );
}

#[test]
fn what_is_said_of_a_target_does_not_grow_with_the_number_of_ranges() {
    let service_ranges =
        (0..=255).map(|n| parse_range(&format!("10.{n}.0.0/24")).unwrap()).collect();
    let classifier =
        Classifier::new(Layout { service_ranges, ..Layout::default() }, Snapshot::default());
    let target = Target::parse(b"10.9.0.1:443");
    assert_eq!(
        classifier
            .identify(&target.host, classifier.classify(&target).unwrap(), None)
            .aliases
            .len(),
        4
    );
}

#[test]
fn discovered_objects_are_internal_and_named() {
    let service = |name: &str, addresses: &[[u8; 4]]| Service {
        name: name.into(),
        addresses: addresses.iter().map(|&a| a.into()).collect(),
        ..Service::default()
    };
    let services = [
        service("kubernetes.default", &[[10, 96, 0, 1]]),
        service("web.dev", &[[10, 97, 0, 1]]),
        service("db.dev", &[]),
    ];
    let facts = [
        (
            DiscoverySource::ServiceCidrs,
            Facts {
                service_ranges: vec![parse_range("10.97.0.0/16").unwrap()],
                ..Facts::default()
            },
        ),
        (
            DiscoverySource::Nodes,
            Facts {
                nodes: vec![Node {
                    platform: None,
                    name: "n1".into(),
                    hosts: vec!["n1".into(), "10.1.0.5".into()],
                }],
                ..Facts::default()
            },
        ),
        (
            DiscoverySource::ApiEndpoints,
            Facts { api_servers: vec![("10.1.0.5".into(), Some(8443))], ..Facts::default() },
        ),
        (
            DiscoverySource::Certificate,
            Facts {
                api_servers: vec![("n1".into(), None), ("lb.example".into(), None)],
                ..Facts::default()
            },
        ),
    ];
    let mut classifier = Classifier::new(Layout::default(), Snapshot::default());
    classifier.update(Snapshot {
        facts: Arc::new(facts.into()),
        services: Arc::new(services.into_iter().collect()),
        ..Snapshot::default()
    });
    kinds(
        &classifier,
        &[
            ("api_server", &["10.96.0.1:443", "n1:8443", "10.1.0.5:8443", "lb.example:443"]),
            ("node", &["n1:443", "10.1.0.5:10250"]),
            ("service", &["10.97.0.1:443", "web.dev", "db-0.db.dev"]),
            ("external", &["go.dev", "www.web.dev", "web.dev.svc.vendor.example"]),
        ],
    );
    for (target, object) in [
        ("10.97.0.1", "Service dev/web"),
        ("web.dev.svc.cluster.local", "Service dev/web"),
        ("web", "Service dev/web"),
        ("10.1.0.5:22", "Node n1"),
    ] {
        let target = Target::parse(target.as_bytes());
        let identity =
            classifier.identify(&target.host, classifier.classify(&target).unwrap(), Some("dev"));
        assert_eq!(identity.object.as_deref(), Some(object));
    }
}

#[test]
fn a_headless_service_has_members_but_captures_no_public_name() {
    let headless = |name: &str| Service { name: name.into(), ..Service::default() };
    let alias = Service { is_alias: true, ..headless("billing.shop") };
    let services = ["kafka.apm", "io.apm", "com.apm", "corp.apm", "quay.io"].map(headless);
    let services = Arc::new(services.into_iter().chain([alias]).collect());
    kinds(
        &Classifier::new(Layout::default(), Snapshot { services, ..Snapshot::default() }),
        &[
            ("service", &["kafka-0.kafka:9092", "leader.kafka", "quay.io.svc", "io-2.io"]),
            (
                "external",
                &["quay.io", "cdn.quay.io", "github.com", "wiki.corp", "a.b.kafka", "api.billing"],
            ),
        ],
    );
}
