//! The metrics that an agent exposes once it has had something for each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proxywatch::export::{Health, Metrics};
use proxywatch::ledger::{Bookkeeper, Outlets, SharedLedger};
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::analysis::Recorder;
use proxywatch_core::traffic::finding::{Finding, Sighting};
use serde_json::json;

fn finding(fault: &str) -> Finding {
    let finding = json!({
        "fault": fault, "severity": "error", "time": "2026-01-02T03:04:05Z", "count": 1,
        "outcome": "denied", "target": {"kind": "service"}, "source": {"kind": "pod"},
        "diagnosis": {"cause": "unknown", "certain": false, "summary": ""},
    });
    Sighting::from(serde_json::from_value::<WrittenFinding>(finding).unwrap()).finding
}

/// The labels of each metric, by its name.
pub fn labels() -> BTreeMap<String, BTreeSet<String>> {
    let (metrics, (printer, _)) =
        (Arc::new(Metrics::new().unwrap()), tokio::sync::mpsc::channel(1));
    let mut bookkeeper =
        Bookkeeper::new(metrics.clone(), SharedLedger::default(), Outlets::new(printer));
    bookkeeper.misrouted(finding("misroute"), 0);
    bookkeeper.faulted(finding("bypass"), 0);
    metrics.set_discovery_up("nodes", true);
    let exposition = Health::new("ebpf", metrics).metrics().render().unwrap();
    let labels = |line: &str| {
        let mut words = line.split(['{', ',', ' ']);
        let name = words.next().unwrap().to_owned();
        (name, words.filter_map(|word| Some(word.split_once('=')?.0.to_owned())).collect())
    };
    exposition.lines().filter(|line| !line.starts_with('#')).map(labels).collect()
}
