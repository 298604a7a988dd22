//! What each command prints of one broken workload. `UPDATE_EXPECT=1` rewrites the snapshots.

use std::path::Path;
use std::sync::Arc;

use expect_test::expect_file;
use jiff::Timestamp;
use proxywatch::config::Output;
use proxywatch::export::status::{StatusSocket, query};
use proxywatch::export::{Health, line};
use proxywatch_core::render::Card;
use proxywatch_core::traffic::classify::Layout;
use serde_json::{Value, json};

use crate::api_server::serve;
use crate::fed_agent::{Deed, Witness, pod, witness};
use crate::{proxywatch, run};

const RANGES: &str = "--service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16";
const VARIABLES: [(&str, &str); 4] = [
    ("HTTP_PROXY", "http://198.51.100.1:3128"),
    ("HTTPS_PROXY", "http://198.51.100.1:3128"),
    ("NO_PROXY", "localhost;127.0.0.1"),
    ("no_proxy", "localhost;127.0.0.1"),
];

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots");
    expect_file![folder.join(name)].assert_eq(text);
}

fn pretty(json: &str) -> String {
    format!("{:#}\n", serde_json::from_str::<Value>(json).unwrap())
}

fn container() -> Value {
    json!({"name": "app", "command": ["curl"], "envFrom": [{"configMapRef": {"name": "egress"}}]})
}

fn config_map() -> Value {
    let data: Value = VARIABLES.into_iter().collect();
    json!({"kind": "ConfigMap", "metadata": {"name": "egress", "namespace": "shop", "resourceVersion": "9"}, "data": data})
}

fn agent(now: Timestamp) -> Witness {
    let layout =
        Layout { service_ranges: vec!["10.96.0.0/12".parse().unwrap()], ..Layout::default() };
    let deeds = [
        Deed::Asks("10.96.0.1", "curl/8.5.0"),
        Deed::Asks("db.shop.svc", "curl/8.5.0"),
        Deed::GoesDirect,
    ];
    witness(layout, &container(), &VARIABLES, &deeds, now)
}

#[test]
fn run_and_events() {
    let sightings = agent("2026-01-02T03:04:05Z".parse().unwrap()).sightings;
    let lines = |format| sightings.iter().map(move |it| line(format, it, Some("n1")));
    assert_snapshot("run.txt", &lines(Output::Text).collect::<String>());
    assert_snapshot("run.json", &lines(Output::Json).map(|it| pretty(&it)).collect::<String>());
    let messages = sightings.iter().map(|it| Card::message(&it.into(), 1024) + "\n");
    assert_snapshot("events.txt", &messages.collect::<String>());
}

#[tokio::test]
async fn status() {
    // A time that is yet to come stays "just now", however slowly this runs.
    let Witness { ledger, metrics, .. } = agent("2999-01-01T00:00:00Z".parse().unwrap());
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("status.sock");
    let (socket, health) =
        (StatusSocket::bind(&path).unwrap(), Health::new("ebpf", Arc::clone(&metrics)));
    health.set_ready(Ok(()));
    let ask = move || {
        let mut answer = anstream::StripStream::new(Vec::new());
        query(&path, Output::Text, |piece| Ok(std::io::Write::write_all(&mut answer, piece)?))
            .unwrap();
        String::from_utf8(answer.into_inner()).unwrap()
    };
    let text = tokio::select! {
        never = socket.serve("n1", &health, &ledger) => match never {},
        text = tokio::task::spawn_blocking(ask) => text.unwrap(),
    };
    assert_snapshot("status.txt", &text);
}

#[test]
fn explain() {
    let mut explain = proxywatch("explain http://www.example.com/ --client curl --output text");
    assert_snapshot("explain.txt", &run(explain.envs(VARIABLES)).stdout);
}

#[test]
fn check() {
    let (folder, mut pod) = (tempfile::tempdir().unwrap(), pod(&container()));
    pod["kind"] = "Pod".into();
    std::fs::write(folder.path().join("web.json"), format!("{pod:#}")).unwrap();
    std::fs::write(folder.path().join("egress.json"), format!("{:#}", config_map())).unwrap();
    std::fs::write(folder.path().join("proxy.sh"), "export no_proxy=$(hostname)\n").unwrap();
    let check = |format| {
        run(proxywatch(&format!("check . {RANGES} --output {format}")).current_dir(&folder)).stdout
    };
    assert_snapshot("check.txt", &check("text"));
    assert_snapshot("check.json", &pretty(&check("json")));
    assert_snapshot(
        "check.sarif",
        &pretty(&check("sarif")).replace(env!("CARGO_PKG_VERSION"), "VERSION"),
    );
}

#[test]
fn audit_and_report() {
    let (kubeconfig, _urls) = serve(json!({
        "/api/v1/pods": [pod(&container())],
        "/api/v1/namespaces/shop/configmaps/egress": config_map(),
    }));
    let server = std::fs::read_to_string(&kubeconfig).unwrap();
    let port = server.split_once("127.0.0.1:").unwrap().1.split('"').next().unwrap();
    let ask = |command: &str| {
        let printed =
            run(proxywatch(&format!("{command} {RANGES}")).env("KUBECONFIG", kubeconfig.path()))
                .stdout;
        let is_now = |word: &&str| word.parse::<Timestamp>().is_ok();
        let now = printed.split([' ', '"', '.']).find(is_now).unwrap_or("NOW");
        let mut printed = printed.replace(now, "NOW").replace(port, "PORT");
        if let Some((start, rest)) = printed.split_once("It was made on ") {
            printed = format!("{start}It was made on DATE{}", rest.split_once(" UTC").unwrap().1);
        }
        // In JSON, the second time is that from which the report looks on.
        if let Some(since) = printed.clone().split('"').find(is_now) {
            printed = printed.replace(since, "SINCE");
        }
        printed
    };
    assert_snapshot("audit.txt", &ask("audit --cluster --output text"));
    assert_snapshot("report.txt", &ask("report --output text"));
    assert_snapshot("report.md", &ask("report --output markdown"));
    assert_snapshot("report.json", &pretty(&ask("report --output json")));
    let page = ask("report --output html");
    assert_snapshot(
        "report-body.html",
        &page[page.find("<body>").unwrap()..].replace("><", ">\n<"),
    );
}
