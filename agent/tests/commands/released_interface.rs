//! Nothing that was released goes missing. `cases/released-interface.yaml` lists it.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use proxywatch::commands::RunSettings;
use proxywatch::config::{Layers, Output};
use proxywatch::export::status::{StatusSocket, query};
use proxywatch::export::{Health, Metrics, http, line};
use proxywatch::ledger::{Bookkeeper, Outlets, SharedLedger};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::predict::{ClusterList, Predictions, Subject, Survey};
use proxywatch_core::render::json::{self, WrittenFinding};
use proxywatch_core::traffic::analysis::Recorder;
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::classify::Exemptions;
use proxywatch_core::traffic::classify::Layout;
use proxywatch_core::traffic::decode::Unreadable;
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_dialects::Environment;
use serde_json::{Value, json};

use crate::{file, proxywatch, run};

static RELEASED: LazyLock<Value> =
    LazyLock::new(|| yaml(include_str!("../cases/released-interface.yaml")));

fn json_status(socket: &std::path::Path) -> anyhow::Result<String> {
    let mut answer = Vec::new();
    query(socket, Output::Json, |piece| Ok(std::io::Write::write_all(&mut answer, piece)?))?;
    Ok(String::from_utf8(answer)?)
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn sighting(finding: &Value) -> Sighting {
    serde_json::from_value::<WrittenFinding>(finding.clone()).unwrap().into()
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap())
}

fn entries(section: &str) -> impl Iterator<Item = (&'static String, &'static Value)> {
    RELEASED[section].as_object().unwrap().iter()
}

#[track_caller]
fn has_fields(output: &Value, section: &str) {
    for pointer in names(&RELEASED[section]) {
        assert!(output.pointer(pointer).is_some(), "{pointer} is missing from {output}");
    }
}

#[test]
fn every_flag_is_there_with_its_variable_and_its_config_key() {
    let program = proxywatch::cli::command();
    let mut config = json!({"allow": [RELEASED["allow_rule"]]});
    for (name, flags) in entries("commands") {
        let command = program.find_subcommand(name).expect(name);
        for flag in names(flags) {
            let argument = command.get_arguments().find(|it| it.get_long() == Some(flag));
            let variable = format!("PROXYWATCH_{}", flag.to_uppercase().replace('-', "_"));
            assert_eq!(argument.expect(flag).get_env(), Some(variable.as_ref()));
            config[flag] = Value::Null;
        }
    }
    config.as_object_mut().unwrap().remove("config");
    let config = file(config.to_string());
    let matches =
        program.get_matches_from(["", "run", "--config", config.path().to_str().unwrap()]);
    RunSettings::new(Layers::new(matches.subcommand().unwrap().1).unwrap()).unwrap();
}

#[test]
fn every_chart_value_has_a_default_and_passes_the_schema() {
    let defaults = yaml(include_str!("../../../deploy/chart/values.yaml"));
    let schema = yaml(include_str!("../../../deploy/chart/values.schema.json"));
    for value in names(&RELEASED["chart_values"]) {
        let pointer = format!(".{value}");
        assert!(defaults.pointer(&pointer.replace('.', "/")).is_some(), "{value}");
        assert!(schema.pointer(&pointer.replace('.', "/properties/")).is_some(), "{value}");
    }
}

#[test]
fn every_metric_has_its_labels() {
    let exposed = crate::exposed::labels();
    for (name, labels) in entries("metrics") {
        assert_eq!(exposed[name], names(labels).map(str::to_owned).collect(), "{name}");
    }
}

#[test]
fn every_alert_is_there() {
    let rules = yaml(include_str!("../../../deploy/chart/files/alerts.yaml"));
    let rules = rules["groups"][0]["rules"].as_array().unwrap();
    for alert in names(&RELEASED["alerts"]) {
        let rule = rules.iter().find(|rule| rule["alert"] == alert).expect(alert);
        assert!(rule["labels"]["severity"].is_string(), "{alert}");
    }
}

#[test]
fn a_finding_is_read_from_its_json_and_written_again_whole() {
    for (pointer, values) in entries("finding_values") {
        let usual = RELEASED["finding"].pointer(pointer).unwrap();
        for value in values.as_array().unwrap().iter().chain([usual]) {
            let mut released = RELEASED["finding"].clone();
            *released.pointer_mut(pointer).unwrap() = value.clone();
            let mut written = yaml(&line(Output::Json, &sighting(&released), Some("n1")));
            // The sentences are made anew from the edits.
            assert!(
                written["diagnosis"]["fix"].as_str().unwrap().starts_with("Add e to NO_PROXY. r")
            );
            written["diagnosis"]["fix"] = "f".into();
            assert_eq!(written, released);
        }
    }
}

#[test]
fn explain_and_audit_have_their_fields() {
    let explained = run(&mut proxywatch("explain http://db/ --client node-undici"));
    has_fields(&explained.lines()[0], "explain_fields");
    let mut skipping = proxywatch("explain http://example.com/ --client curl");
    has_fields(&run(skipping.env("HTTP_PROXY", "http://p")).lines()[0], "explain_bypass_fields");

    let source = Source { pid: Some(1), unit: Some("a.service".into()), ..Source::default() };
    let subject = Subject::of_process(
        source,
        Environment::new(["http_proxy=http://p", "no_proxy=a;b"], true),
    );
    let (mut survey, layout, snapshot) =
        (Survey::default(), &Layout::default(), &Snapshot::default());
    survey.cannot_judge(&subject, "why");
    survey.add(subject);
    let predictions = Predictions::new(survey, None, layout, snapshot, &Exemptions::default());
    let list = ClusterList::new(layout, snapshot, [].into_iter());
    has_fields(&json!(json::audit(&predictions, &list)), "audit_fields");
}

#[test]
fn check_has_its_fields() {
    let checked = run(&mut proxywatch("check tests/cases/settings/shared-config-map.yaml"));
    has_fields(&checked.lines()[0], "check_fields");
}

#[tokio::test]
async fn status_has_its_fields() {
    let (metrics, ledger) = (Arc::new(Metrics::new().unwrap()), SharedLedger::default());
    let (printer, _printed) = tokio::sync::mpsc::channel(1);
    let mut bookkeeper = Bookkeeper::new(metrics.clone(), ledger.clone(), Outlets::new(printer));
    let finding = sighting(&RELEASED["finding"]).finding;
    bookkeeper.unreadable(Unreadable::Tls, Source::default(), finding.proxy.unwrap(), finding.time);
    bookkeeper.misrouted(finding, 0);

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("status.sock");
    let (socket, health) = (StatusSocket::bind(&path).unwrap(), Health::new("ebpf", metrics));
    let status = tokio::select! {
        never = socket.serve("n1", &health, &ledger) => match never {},
        status = tokio::task::spawn_blocking(move || json_status(&path)) => status,
    };
    has_fields(&yaml(&status.unwrap().unwrap()), "status_fields");
}

#[tokio::test]
async fn every_route_answers() {
    let listener = http::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let address = listener.local_addr().unwrap();
    let health = Health::new("ebpf", Arc::new(Metrics::new().unwrap()));
    health.set_ready(Ok(()));
    tokio::spawn(http::serve(listener, Arc::new(health)));
    let ask = move || {
        for route in names(&RELEASED["routes"]) {
            let (mut stream, mut answer) =
                (std::net::TcpStream::connect(address).unwrap(), String::new());
            write!(stream, "GET {route} HTTP/1.0\r\n\r\n").unwrap();
            stream.read_to_string(&mut answer).unwrap();
            assert!(answer.starts_with("HTTP/1.0 200"), "{route}: {answer}");
        }
    };
    tokio::task::spawn_blocking(ask).await.unwrap();
}
