//! A stand-in cluster with Deployment `shop/web`, and an agent that has watched its pod.

use jiff::Timestamp;
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::traffic::classify::Layout;
use serde_json::{Value, json};
use stand_in_api::stored;

use crate::api_server::serve;
use crate::fed_agent::{Deed, pod, witness};
use crate::{proxywatch, run};

pub const PROXY: &str = "http://198.51.100.1:3128";
/// A list that leaves nothing to predict.
pub const LIST: &str =
    "localhost,127.0.0.1,10.96.0.1,.svc,.cluster.local,10.96.0.0/12,10.244.0.0/16";

/// A proxy and `list`, in both letter cases.
pub fn variables(list: &str) -> Vec<(&'static str, &str)> {
    let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|it| (it, PROXY));
    proxies.into_iter().chain([("no_proxy", list), ("NO_PROXY", list)]).collect()
}

/// Container `app`, which runs curl with these `variables` in its `env`.
pub fn with_env(variables: &[(&str, &str)]) -> Value {
    let env: Vec<_> =
        variables.iter().map(|(name, it)| json!({"name": name, "value": it})).collect();
    json!({"name": "app", "command": ["curl"], "env": env})
}

/// The same, with its variables from the `ConfigMap` or the Secret called `egress`.
pub fn with_env_from(reference: &str) -> Value {
    json!({"name": "app", "command": ["curl"], "envFrom": [{reference: {"name": "egress"}}]})
}

pub struct WatchedCluster {
    pub deployment: Value,
    pub pods: Vec<Value>,
    pub config_map: Value,
    pub node: Value,
    pub findings: Vec<Value>,
}

impl WatchedCluster {
    /// Its pod and its template both have `container`, and its `ConfigMap` has `data`.
    pub fn new(container: &Value, data: &[(&str, &str)]) -> Self {
        let metadata = json!({"name": "web", "namespace": "shop", "uid": "d", "generation": 7});
        let spec = json!({"template": {"spec": {"containers": [container]}}});
        let mut running = pod(container);
        running["status"]["containerStatuses"][0]["state"] =
            json!({"running": {"startedAt": "2026-01-02T00:00:00Z"}});
        let of_map = json!({"name": "egress", "resourceVersion": "9", "creationTimestamp": "2026-01-01T00:00:00Z"});
        Self {
            deployment: json!({"metadata": metadata, "spec": spec}),
            pods: vec![running],
            config_map: json!({"metadata": of_map, "data": data.iter().copied().collect::<Value>()}),
            node: json!({"metadata": {"name": "n1"}}),
            findings: Vec::new(),
        }
    }

    /// Adds what the agent says when a process of the first pod, with `variables`, does `deeds`.
    #[must_use]
    pub fn seeing(mut self, variables: &[(&str, &str)], deeds: &[Deed]) -> Self {
        let container = &self.pods[0]["spec"]["containers"][0];
        let seen = witness(Layout::default(), container, variables, deeds, Timestamp::UNIX_EPOCH);
        self.findings.extend(seen.sightings.into_iter().map(|it| json!(WrittenFinding::from(it))));
        self
    }

    /// Adds a pod of another workload, with `container`.
    #[must_use]
    pub fn with_neighbour(mut self, container: &Value) -> Self {
        let metadata = json!({"name": "neighbour", "namespace": "shop", "uid": "n"});
        self.pods.push(json!({"metadata": metadata, "spec": {"containers": [container]}}));
        self
    }

    /// What `command` prints, on stdout and on stderr.
    pub fn ask(&self, command: &str) -> (String, String) {
        let faults =
            self.findings.iter().zip(0..).map(|(it, n)| stored::fault(&n.to_string(), "n1", it));
        let (kubeconfig, _urls) = serve(json!({
            "/api/v1/pods": self.pods,
            "/api/v1/nodes": [self.node],
            "/apis/apps/v1/deployments": [self.deployment],
            "/api/v1/namespaces/shop/configmaps/egress": self.config_map,
            stored::COVERAGES: [stored::coverage("n1")],
            stored::FAULTS: faults.collect::<Vec<_>>(),
        }));
        let mut command =
            proxywatch(&format!("{command} --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16"));
        let ran =
            run(command.env("PROXYWATCH_SINCE", "99999d").env("KUBECONFIG", kubeconfig.path()));
        (ran.stdout, ran.stderr)
    }

    pub fn items(&self) -> Vec<Value> {
        let (stdout, stderr) = self.ask("report");
        let mut report: Value = serde_json::from_str(&stdout).expect(&stderr);
        serde_json::from_value(report["items"].take()).unwrap()
    }

    #[track_caller]
    pub fn only_item(&self) -> Value {
        let mut items = self.items();
        assert_eq!(items.len(), 1, "{items:#?}");
        items.remove(0)
    }
}

/// All that the problems of `item` say to do.
pub fn words(item: &Value) -> String {
    item["problems"].as_array().unwrap().iter().filter_map(|it| it["fix"].as_str()).collect()
}
