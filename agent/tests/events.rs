//! The rate and the size of Events, against a stand-in API server on a clock that only waiting moves.

use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use proxywatch::export::events::publish;
use proxywatch_core::cluster::{Pod, Pods, Snapshot};
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::finding::Sighting;
use serde_json::json;
use stand_in_api::{Write, taking_writes};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

struct Publisher {
    findings: mpsc::Sender<Sighting>,
    snapshots: watch::Sender<Snapshot>,
    writes: Receiver<Write>,
}

impl Publisher {
    /// `status_at` gives the API server's answer in each second since the start.
    fn start(status_at: fn(u64) -> u16) -> Self {
        let (server, writes) = taking_writes(status_at);
        let (findings, receiver) = mpsc::channel(256);
        let snapshots = watch::Sender::default();
        tokio::spawn(publish(
            kube::Client::new(server, "default"),
            "n1".into(),
            receiver,
            snapshots.subscribe(),
        ));
        Self { findings, snapshots, writes }
    }

    async fn send(&self, pods: Range<u32>) {
        for pod in pods {
            self.findings.send(finding(pod)).await.unwrap();
        }
    }

    /// Lets time pass, and takes what has been written since the last call.
    async fn writes_within(&self, seconds: u64) -> Vec<Write> {
        sleep(Duration::from_secs(seconds)).await;
        self.writes.try_iter().collect()
    }
}

fn finding(pod: u32) -> Sighting {
    let name = format!("p{pod}");
    let finding = json!({
        "fault": "misroute",
        "severity": "error",
        "time": "2026-01-02T03:04:05Z",
        "count": 1,
        "outcome": "denied",
        "target": {"kind": "service", "host": "db.shop.svc"},
        "source": {"kind": "pod", "namespace": "shop", "pod": name, "pod_uid": name},
        "diagnosis": {"cause": "entry_missing", "certain": true, "summary": "s"},
    });
    serde_json::from_value::<WrittenFinding>(finding).unwrap().into()
}

fn seconds(writes: &[Write]) -> Vec<u64> {
    writes.iter().map(|write| write.second).collect()
}

#[tokio::test(start_paused = true)]
async fn twenty_five_are_written_at_once_and_then_one_every_thirty_seconds() {
    let publisher = Publisher::start(|_| 201);
    publisher.send(0..28).await;
    let want = [&[0; 25][..], &[30, 60, 90]].concat();
    assert_eq!(seconds(&publisher.writes_within(86_400).await), want);

    // A quiet day saves up no more than one burst.
    publisher.send(100..200).await;
    assert_eq!(publisher.writes_within(29).await.len(), 25);
}

#[tokio::test(start_paused = true)]
async fn repeats_become_one_update_after_five_minutes() {
    let publisher = Publisher::start(|_| 201);
    for _ in 0..4 {
        publisher.send(0..1).await;
    }
    let writes = publisher.writes_within(3600).await;
    let brief =
        |write: &Write| format!("{} {} {}", write.second, write.method, write.body["count"]);
    assert_eq!(writes.iter().map(brief).collect::<Vec<_>>(), ["0 POST 1", "300 PATCH 4"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_event_goes_before_an_update() {
    let publisher = Publisher::start(|_| 201);
    publisher.send(0..25).await;
    publisher.send(0..45).await;
    let writes = publisher.writes_within(3600).await;
    let methods: Vec<_> = writes.iter().map(|write| write.method.as_str()).collect();
    assert_eq!(methods, [&["POST"; 45][..], &["PATCH"; 25]].concat());
}

#[tokio::test(start_paused = true)]
async fn an_outage_gets_one_try_every_fifteen_seconds_and_leaves_the_burst_whole() {
    let publisher = Publisher::start(|second| if second < 60 { 503 } else { 201 });
    publisher.send(0..25).await;
    assert_eq!(seconds(&publisher.writes_within(59).await), [0, 15, 30, 45]);
    // The Event that was tried last waits a little longer than the others.
    let want = [&[60; 24][..], &[75]].concat();
    assert_eq!(seconds(&publisher.writes_within(3600).await), want);
}

#[tokio::test(start_paused = true)]
async fn a_refused_event_counts_and_is_not_tried_again() {
    let publisher = Publisher::start(|_| 403);
    publisher.send(0..26).await;
    let want = [&[0; 25][..], &[30]].concat();
    assert_eq!(seconds(&publisher.writes_within(3600).await), want);
}

#[tokio::test(start_paused = true)]
async fn a_pod_is_told_once_of_a_bad_rule_in_its_annotation() {
    let publisher = Publisher::start(|_| 201);
    let annotate = |rules: &str| {
        let pod = json!({"metadata": {"namespace": "shop", "name": "p", "uid": "u", "annotations": {"proxywatch.io/allow": rules}}});
        let pod = Pod::new(&serde_json::from_value(pod).unwrap());
        publisher.snapshots.send_modify(|it| it.pods = Pods::from_iter([pod]).into());
    };
    for (rules, told) in [("reason: meant", 0), ("target: db", 1), ("target: db", 0)] {
        annotate(rules);
        let writes = publisher.writes_within(3600).await;
        assert_eq!(writes.len(), told, "{rules}");
        for Write { body, .. } in writes {
            assert_eq!(
                [&body["reason"], &body["involvedObject"]["name"]],
                ["InvalidAllowRule", "p"]
            );
            assert!(body["message"].to_string().contains("it has no `reason`"), "{body}");
        }
    }
}
