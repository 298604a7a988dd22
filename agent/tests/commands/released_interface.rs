//! Nothing that was released goes missing. `cases/released-interface.yaml` lists it.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use proxywatch::commands::RunSettings;
use proxywatch::config::{Format, Layers};
use proxywatch::report::status::{StatusSocket, query};
use proxywatch::report::{Health, Metrics, Outlets, Reporter, SharedLedger, http, line};
use proxywatch_core::analysis::Recorder;
use proxywatch_core::attribute::Source;
use proxywatch_core::audit::{Audit, AuditSubject, Survey, Unjudged};
use proxywatch_core::classify::Layout;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::decode::Unreadable;
use proxywatch_core::finding::Finding;
use proxywatch_dialects::{Environment, OriginKind, SettingOrigin};
use serde_json::{Value, json};

use crate::{file, proxywatch, run};

static RELEASED: LazyLock<Value> =
    LazyLock::new(|| yaml(include_str!("../cases/released-interface.yaml")));

fn json_status(socket: &std::path::Path) -> anyhow::Result<String> {
    let mut answer = Vec::new();
    query(socket, Format::Json, |piece| Ok(std::io::Write::write_all(&mut answer, piece)?))?;
    Ok(String::from_utf8(answer)?)
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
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
    let metrics = Metrics::new().unwrap();
    for (name, labels) in entries("metrics") {
        let metric = metrics.descriptions().iter().find(|it| it.fq_name == *name).expect(name);
        assert_eq!(json!(metric.variable_labels), *labels, "{name}");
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
            let finding: Finding = serde_json::from_value(released.clone()).unwrap();
            assert_eq!(yaml(&line(Format::Json, &finding, Some("n1"))), released);
        }
    }
}

#[test]
fn explain_and_audit_have_their_fields() {
    let explained = run(&mut proxywatch("explain http://db/ --client node-undici"));
    has_fields(&explained.lines()[0], "explain_fields");
    let mut skipping = proxywatch("explain http://example.com/ --client curl");
    has_fields(&run(skipping.env("HTTP_PROXY", "http://p")).lines()[0], "explain_bypass_fields");

    let subject = AuditSubject {
        source: Source { pid: Some(1), ..Source::default() },
        environment: Environment::new(["http_proxy=http://p", "no_proxy=a;b"], true),
        origin: Some(SettingOrigin { kind: OriginKind::Unit, name: Some("a.service".into()) }),
    };
    let not_judged = vec![Unjudged { source: Source::default(), reason: "why".into() }];
    let survey = Survey { subjects: vec![subject], not_judged, ..Survey::default() };
    let audit = Audit::new(survey, &Layout::default(), &Snapshot::default(), &[]);
    has_fields(&json!(audit), "audit_fields");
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
    let mut reporter = Reporter::new(metrics.clone(), ledger.clone(), Outlets::new(printer));
    let finding: Finding = serde_json::from_value(RELEASED["finding"].clone()).unwrap();
    reporter.unreadable(Unreadable::Tls, Source::default(), finding.proxy.unwrap(), finding.time);
    reporter.misrouted(finding, 0);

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
