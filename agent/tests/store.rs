//! What agents keep in the cluster, against a stand-in API server on a clock that only waiting moves.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::Method;
use jiff::{SignedDuration, Timestamp};
use proxywatch::store::{NodeState, StoreSettings, StoreWriter, budget, expire};
use proxywatch_core::diagnostic::digests;
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::stored::{ClusterRanges, NodeCoverage, ProxyFault};
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_dialects::Environment;
use serde::Deserialize;
use serde_json::{Value, json};
use stand_in_api::Store;
use stand_in_api::stored::{COVERAGES, FAULTS, faults_in};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

type UnitSettings = Option<(Arc<Environment>, Timestamp)>;

#[derive(Clone)]
struct Node {
    start: Instant,
    unit: Arc<Mutex<UnitSettings>>,
}

impl NodeState for Node {
    fn now(&self) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0) + self.start.elapsed()
    }

    fn coverage(&self) -> NodeCoverage {
        NodeCoverage { requests: 7, ..NodeCoverage::default() }
    }

    fn ranges(&self) -> ClusterRanges {
        ClusterRanges::default()
    }

    fn settings_of(&self, _: &str, _: &str) -> UnitSettings {
        self.unit.lock().unwrap().clone()
    }
}

struct Cluster {
    store: Store,
    node: Node,
    nodes: watch::Sender<Option<u32>>,
}

struct Agent {
    sightings: mpsc::Sender<Sighting>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Agent {
    async fn see(&self, sighting: Sighting) {
        self.sightings.send(sighting).await.unwrap();
    }

    async fn stop(self) {
        drop(self.stop);
        self.task.await.unwrap();
    }
}

impl Cluster {
    fn new(nodes: u32, refusal: fn(u64, &str) -> Option<u16>) -> Self {
        fastrand::seed(1);
        let node = Node { start: Instant::now(), unit: Arc::default() };
        Self { store: Store::new(refusal), node, nodes: watch::Sender::new(Some(nodes)) }
    }

    fn settings(&self, node: &str) -> StoreSettings {
        StoreSettings {
            client: kube::Client::new(self.store.service(), "agents"),
            node: node.to_owned(),
            nodes: self.nodes.subscribe(),
            retention: SignedDuration::from_hours(24),
        }
    }

    fn agent(&self, node: &str) -> Agent {
        let ((sightings, queue), (stop, stopped)) = (mpsc::channel(8), oneshot::channel());
        let mut writer = StoreWriter::new(self.settings(node), self.node.clone(), queue);
        let task = tokio::spawn(async move {
            tokio::select! {
                never = writer.run() => match never {},
                _ = stopped => writer.finish().await,
            }
        });
        Agent { sightings, stop, task }
    }

    fn sweeper(&self) {
        let node = self.node.clone();
        tokio::spawn(expire(self.settings("other"), move || node.now()));
    }

    /// A request for `host` by a pod of this `workload`, just now.
    fn misroute(&self, namespace: &str, workload: &str, host: &str) -> Sighting {
        let source = json!({"kind": "pod", "namespace": namespace, "workload": format!("Deployment/{workload}")});
        self.sighting(&source, &Value::Null, host)
    }

    fn sighting(&self, source: &Value, origin: &Value, host: &str) -> Sighting {
        let written: WrittenFinding = serde_json::from_value(json!({
            "fault": "misroute",
            "severity": "error",
            "time": self.node.now(),
            "count": 1,
            "outcome": "denied",
            "target": {"kind": "service", "host": host, "port": 80},
            "source": source,
            "diagnosis": {
                "cause": "entry_missing",
                "certain": true,
                "summary": "s",
                "edits": [{"op": "add", "variable": "no_proxy", "entry": host}],
                "changes": [{"variable": "no_proxy", "value": format!("localhost,{host}")}],
                "origin": origin,
            },
        }))
        .unwrap();
        let mut sighting = Sighting::from(written);
        sighting.digests =
            digests(&sighting.finding.diagnosis, &Environment::with_proxy_and_list("localhost"));
        sighting
    }
}

async fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn agents_that_all_see_one_fault_at_once_make_one_object_within_the_budget() {
    for nodes in [200, 5000] {
        let cluster = Cluster::new(nodes, |_, _| None);
        let agents: Vec<_> = (0..nodes).map(|n| cluster.agent(&format!("n{n}"))).collect();
        for agent in &agents {
            agent.see(cluster.misroute("shop", "web", "db")).await;
        }
        let mut seconds = 0;
        while cluster.store.list(&faults_in("shop")).first().is_none_or(|it| it["count"] != nodes) {
            pass(10).await;
            seconds += 10;
            assert!(
                seconds <= budget::turn(nodes).as_secs() * 10,
                "{:?}",
                cluster.store.list(FAULTS)
            );
        }
        let [fault] = &cluster.store.list(FAULTS)[..] else { panic!("there are several") };
        assert_eq!(
            (fault["nodes"].as_array().unwrap().len(), &fault["hasMoreNodes"]),
            (50, &json!(true))
        );

        let exchanges = cluster.store.exchanges();
        let writes: Vec<_> = exchanges.iter().filter(|it| it.method != Method::GET).collect();
        let within_a_minute = |at: usize| {
            writes[at..]
                .partition_point(|it| it.time.saturating_sub(writes[at].time).as_secs() < 60)
        };
        let most = (0..writes.len()).map(within_a_minute).max().unwrap();
        let conflicts = writes.iter().filter(|it| it.status == 409).count();
        println!(
            "{nodes} agents: whole in {seconds} s, at most {most} writes a minute, {conflicts} of {} in conflict",
            writes.len()
        );
        assert!(most <= 60 * budget::WRITES_A_SECOND as usize * 11 / 10);
        assert!(exchanges.len() <= 3 * writes.len() + 10);
        for agent in &agents {
            agent.task.abort();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn writes_follow_an_outage_a_throttle_or_a_refusal_and_nothing_is_lost() {
    type Refusal = fn(u64, &str) -> Option<u16>;
    let refusals: [Refusal; 4] = [
        |second, _| (second < 3600).then_some(503),
        |second, _| (second < 3600).then_some(429),
        |second, _| (second < 3600).then_some(403),
        |second, _| (second < 3600).then_some(404),
    ];
    for refusal in refusals {
        let cluster = Cluster::new(1, refusal);
        let agent = cluster.agent("n1");
        for host in ["db", "queue", "db"] {
            agent.see(cluster.misroute("shop", "web", host)).await;
        }
        pass(3600).await;
        assert!(cluster.store.exchanges().len() < 150);
        pass(660).await;
        let fault = cluster.store.list(FAULTS).remove(0);
        assert_eq!((&fault["count"], fault["findings"].as_array().unwrap().len()), (&json!(3), 2));
        assert_eq!(cluster.store.list(COVERAGES)[0]["unstoredFaults"], 0);
    }
}

#[tokio::test(start_paused = true)]
async fn no_namespace_crowds_out_another_in_the_backlog_or_in_the_cluster() {
    let cluster = Cluster::new(1, |_, path| path.contains("/closed/").then_some(403));
    let agent = cluster.agent("n1");
    for n in 0..4000 {
        agent
            .see(cluster.misroute(
                ["flood", "flood", "flood", "closed"][n % 4],
                &format!("w{n}"),
                "db",
            ))
            .await;
    }
    agent.see(cluster.misroute("shop", "web", "db")).await;
    pass(5).await;
    assert_eq!(cluster.store.list(&faults_in("shop")).len(), 1);
    pass(900).await;
    assert_eq!(cluster.store.list(&faults_in("flood")).len(), 500);
    assert_ne!(cluster.store.list(COVERAGES)[0]["unstoredFaults"], 0);

    agent.task.abort();
    cluster.sweeper();
    pass(700).await;
    assert_eq!([&faults_in("flood"), FAULTS].map(|it| cluster.store.list(it).len()), [400, 401]);
}

#[tokio::test(start_paused = true)]
async fn another_agent_removes_what_has_passed_its_retention() {
    let cluster = Cluster::new(1, |_, _| None);
    cluster.sweeper();
    for workload in ["old", "new"] {
        let agent = cluster.agent("gone");
        agent.see(cluster.misroute("shop", workload, "db")).await;
        agent.stop().await;
        pass(3600).await;
    }
    for (wait, left) in [(21 * 3600, 2), (5400, 1), (3600, 0)] {
        pass(wait).await;
        assert_eq!(cluster.store.list(FAULTS).len(), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_holds_24_targets_with_the_new_values_once_and_counts_all() {
    let cluster = Cluster::new(1, |_, _| None);
    let agent = cluster.agent("n1");
    for n in 0..30 {
        agent.see(cluster.misroute("shop", "web", &format!("db-{n}"))).await;
        pass(2).await;
    }
    let object = cluster.store.list(FAULTS).remove(0);
    assert_eq!(
        (object.to_string().matches("localhost,").count(), &object["target"]),
        (1, &json!("db-29:80"))
    );
    let sightings = serde_json::from_value::<ProxyFault>(object).unwrap().sightings();
    assert_eq!((sightings.len(), sightings.iter().map(|it| it.finding.count).sum()), (24, 30_u64));
    assert!(sightings.iter().all(|it| it.changes.len() == 1));
}

#[tokio::test(start_paused = true)]
async fn a_unit_is_mended_by_settings_that_end_its_fault_also_after_a_restart() {
    let cluster = Cluster::new(1, |_, _| None);
    let source = json!({"kind": "host", "process": "curl", "workload": "sync.service", "unit": "sync.service"});
    let failure = || {
        cluster.sighting(&source, &json!({"kind": "unit", "name": "sync.service"}), "db.shop.svc")
    };
    let record = || cluster.store.list(COVERAGES).remove(0);
    let first = cluster.agent("n1");
    first.see(failure()).await;
    pass(60).await;
    first.stop().await;
    assert_eq!(cluster.store.list(&faults_in("agents")).len(), 1);
    let before = record();

    let agent = cluster.agent("n1");
    for (list, is_mended) in
        [("localhost", false), ("localhost,.other", false), ("localhost,db.shop.svc", true)]
    {
        let settings = Arc::new(Environment::with_proxy_and_list(list));
        *cluster.node.unit.lock().unwrap() = Some((settings, cluster.node.now()));
        pass(10).await;
        assert_eq!(
            record()["faults"][0]["mendedAt"].is_string(),
            is_mended,
            "{list}: {}",
            record()
        );
    }
    assert_eq!(
        (&record()["watchedSince"], &record()["requests"]),
        (&before["watchedSince"], &json!(14))
    );

    agent.see(failure()).await;
    pass(10).await;
    assert!(record()["faults"][0]["mendedAt"].is_null());
    agent.stop().await;
    pass(32).await;
    let _later = cluster.agent("n1");
    pass(10).await;
    assert_ne!(record()["watchedSince"], before["watchedSince"]);
}

#[test]
fn the_objects_of_the_first_version_open_whole_and_keep_their_names() {
    let objects: Vec<Value> =
        serde_json::from_str(include_str!("cases/objects-v1alpha1.json")).unwrap();
    assert_eq!(objects.len(), 3);
    for mut object in objects {
        let [metadata, kind, _] = ["metadata", "kind", "apiVersion"]
            .map(|it| object.as_object_mut().unwrap().remove(it).unwrap());
        let again = if kind == "ProxyFault" {
            let fault = ProxyFault::deserialize(&object).unwrap();
            assert_eq!(ProxyFault::name_for(&fault.sightings()[0].finding), metadata["name"]);
            json!(fault)
        } else {
            json!(NodeCoverage::deserialize(&object).unwrap())
        };
        assert_eq!(again, object);
    }
}
