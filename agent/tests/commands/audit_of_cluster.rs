//! `proxywatch audit --cluster`, against a stand-in API server.

use serde_json::{Value, json};

use crate::api_server::serve;
use crate::{Ran, file, proxywatch, run};

const LIST: &str = "localhost,127.0.0.1,10.96.0.1,.svc,.cluster.local,10.96.0.0/12,10.244.0.0/16";
const RANGES: &str = "--service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16";
const PODS: &str = "/api/v1/pods";
const CONFIG_MAP: &str = "/api/v1/namespaces/ci/configmaps/egress";
const PROXY: &str = "http://me:SESAME@egress:3128";

fn audit(objects: Value, options: &str) -> Ran {
    let (kubeconfig, _urls) = serve(objects);
    let ran =
        run(proxywatch(&format!("audit --cluster {options}")).env("KUBECONFIG", kubeconfig.path()));
    assert!(ran.code < 2 && !ran.stdout.contains("SESAME"), "{}{}", ran.stdout, ran.stderr);
    ran
}

/// A pod whose only container has these fields.
fn pod(name: &str, mut container: Value) -> Value {
    container["name"] = "main".into();
    json!({"metadata": {"name": name, "namespace": "ci"}, "spec": {"containers": [container]}})
}

fn env(variables: &[(&str, &str)]) -> Value {
    variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

fn from_config_map(name: &str) -> Value {
    pod(name, json!({"envFrom": [{"configMapRef": {"name": "egress"}}]}))
}

fn config_map(list: &str) -> Value {
    json!({"metadata": {}, "data": {"HTTPS_PROXY": PROXY, "no_proxy": list, "NO_PROXY": list}})
}

fn workloads(ran: &Ran, section: &str) -> Vec<String> {
    let report = ran.lines().remove(0);
    let name = |it: &Value| it["source"]["workload"].as_str().unwrap().to_owned();
    report[section].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn it_waits_for_a_long_list_of_services() {
    let service = |n: u32| {
        let (name, address) = match n {
            0 => ("kubernetes".to_owned(), "10.96.0.1".to_owned()),
            _ => (format!("s{n}"), format!("10.96.{}.{}", 1 + n / 200, n % 200)),
        };
        json!({"metadata": {"name": name, "namespace": "default"}, "spec": {"clusterIPs": [address]}})
    };
    let objects = json!({
        PODS: [from_config_map("a")],
        CONFIG_MAP: config_map("localhost,127.0.0.1,.svc,.cluster.local"),
        "/api/v1/services": (0..1000).map(service).collect::<Value>(),
    });
    let ran = audit(objects, "");
    let report = ran.lines().remove(0);
    assert_eq!(
        (ran.code, &report["findings"][0]["misroutes"][0]["host"]),
        (0, &json!("10.96.0.1"))
    );
    assert!(!report["not_read"].to_string().contains("cluster's services"));
}

#[test]
fn workloads_that_share_a_config_map_are_one_item_whose_change_mends_them() {
    let objects = |list: &str| json!({PODS: (["a", "b", "c"].map(from_config_map)), CONFIG_MAP: config_map(list)});
    let text = audit(objects(".corp.example"), &format!("{RANGES} --output text")).stdout;
    assert_eq!(text.matches("ConfigMap ci/egress: error").count(), 1, "{text}");
    assert!(text.contains("(container main), Pod/b in ci (container main), Pod/c"), "{text}");
    let is_pasted = |line: &str| line.split_whitespace().count() == 1 && line.contains('=');
    assert!(text.lines().all(|line| line.len() <= 80 || is_pasted(line)), "{text}");

    let finding = audit(objects(".corp.example"), RANGES).lines().remove(0)["findings"][0].take();
    assert_eq!(finding["origin"], json!({"kind": "config_map", "name": "egress"}));
    let mended = finding["changes"][0]["value"].as_str().unwrap();
    assert!(mended.starts_with(".corp.example,"));
    let ran = audit(objects(mended), &format!("{RANGES} --strict"));
    assert_eq!((ran.code, workloads(&ran, "findings")), (0, vec![]));
}

#[test]
fn each_workload_that_cannot_be_judged_is_named() {
    let started = |name, time| {
        let mut pod = from_config_map(name);
        pod["status"] = json!({"containerStatuses": [{"name": "main", "state": {"running": {"startedAt": time}}}]});
        pod
    };
    let manager = |time, field: &str| json!({"time": time, "fieldsV1": {field: {}}});
    let mut edited = config_map(LIST);
    edited["metadata"]["managedFields"] = json!([
        manager("2026-01-02T00:00:00Z", "f:data"),
        manager("2026-01-09T00:00:00Z", "f:metadata")
    ]);
    let objects = json!({
        PODS: [
            pod("image", json!({})),
            started("new", "2026-01-03T00:00:00Z"),
            started("old", "2026-01-02T00:00:00Z"),
            pod("secret", json!({"envFrom": [{"secretRef": {"name": "egress"}}]})),
        ],
        CONFIG_MAP: edited,
    });
    let ran = audit(objects.clone(), RANGES);
    assert_eq!(workloads(&ran, "not_judged"), ["Pod/old", "Pod/secret"]);
    assert_eq!(ran.lines()[0]["without_proxy"], 1);
    let strict = audit(objects.clone(), &format!("{RANGES} --strict --output text"));
    assert_eq!((ran.code, strict.code), (0, 1));
    for part in ["Not judged:", "Secret egress", "before ConfigMap egress", "  Pod/old in ci"] {
        assert!(strict.stdout.contains(part), "{part}: {}", strict.stdout);
    }
    let config = file("allow: [{reason: known, source: {workload: [old, secret]}}]");
    let options = format!("{RANGES} --strict --config {}", config.path().display());
    assert_eq!(audit(objects, &options).code, 0);
}

#[test]
fn it_neither_clears_nor_accuses_wrongly() {
    let running =
        |program: &str, variable| json!({"command": [program], "env": env(&[(variable, PROXY)])});
    let mut optional = from_config_map("optional");
    let key = json!({"configMapKeyRef": {"name": "egress", "key": "MORE", "optional": true}});
    optional["spec"]["containers"][0]["env"] = json!([{"name": "NO_PROXY", "valueFrom": key}]);
    let job = |name, suspend| {
        let template = pod(name, running("app", "HTTPS_PROXY"));
        json!({"metadata": template["metadata"], "spec": {"suspend": suspend, "template": template}})
    };
    let objects = json!({
        PODS: [
            pod("java", running("java", "HTTPS_PROXY")),
            pod("java-lower-case", running("java", "https_proxy")),
            pod("kubelet", running("kubelet", "http_proxy")),
            optional,
        ],
        CONFIG_MAP: config_map(LIST),
        "/apis/batch/v1/jobs": [job("done", false), job("waiting", true)],
    });
    let found = workloads(&audit(objects.clone(), RANGES), "findings");
    assert_eq!(found, ["Job/waiting", "Pod/java", "Pod/java-lower-case"]);
    let config = file("allow: [{reason: for debugging, source: {workload: Pod}}]");
    let options = format!("{RANGES} --config {}", config.path().display());
    assert_eq!(workloads(&audit(objects, &options), "findings"), ["Job/waiting"]);
}

#[test]
fn the_list_covers_every_node_and_keeps_the_operators_entries() {
    let node = |n: u32| {
        let addresses = [format!("172.22.{}.{}", n / 100, n % 100), format!("n{n}.ec2.internal")];
        json!({
            "metadata": {"name": addresses[1]},
            "spec": {"providerID": "aws:///zone/id"},
            "status": {"addresses": (addresses.map(|it| json!({"type": "", "address": it})))},
        })
    };
    let objects = |nodes: u32, list: &str| {
        json!({
            PODS: [from_config_map("a")],
            CONFIG_MAP: config_map(list),
            "/api/v1/nodes": (0..nodes).map(node).collect::<Value>(),
        })
    };
    let list_of =
        |nodes, own: &str| audit(objects(nodes, own), RANGES).lines().remove(0)["no_proxy"].take();
    let list = list_of(200, "*,.corp.example,.svc");
    let value = list["value"].as_str().unwrap();
    let entries: Vec<_> = value.split(',').collect();
    for entry in ["::1", "172.22.0.0/23", ".ec2.internal", "169.254.170.23", ".corp.example"] {
        assert!(entries.contains(&entry), "{entry}: {value}");
    }
    assert!(entries.len() < 20 && list["kept"] == json!([".corp.example"]), "{list}");
    assert!(list["jvm"].as_str().unwrap().contains("|172.22.1.*|"), "{list}");
    assert!(list["notes"][0].as_str().unwrap().contains("short name"));

    let proposing = |list: &str| audit(objects(200, "a"), &format!("{RANGES} --no-proxy {list}"));
    assert_eq!(proposing(value).code, 0);
    let narrow = proposing(&value.replace("172.22.0.0/23", "172.22.0.0/24"));
    assert_eq!((narrow.code, workloads(&narrow, "findings")), (1, vec!["--no-proxy".into()]));

    let has_address =
        |nodes| list_of(nodes, "")["value"].as_str().unwrap().contains("172.22.0.31,");
    assert_eq!([32, 33].map(has_address), [true, false]);
    let too_many = audit(objects(200, LIST), &format!("{RANGES} --max-nodes 10"));
    assert!(too_many.lines()[0]["not_read"].to_string().contains("more than 10"));
}

#[test]
fn a_namespace_needs_no_right_to_list_the_others() {
    let objects = json!({
        PODS: 403,
        "/api/v1/namespaces/ci/pods": [from_config_map("a")],
        CONFIG_MAP: config_map(""),
    });
    assert_eq!(workloads(&audit(objects, "-n ci"), "findings"), ["Pod/a"]);
    run(&mut proxywatch("audit -n ci")).is_error(&["--cluster"]);
    run(&mut proxywatch("audit --cluster -n a/b")).is_error(&["--namespace"]);
}

#[test]
fn no_fix_makes_up_the_address_of_a_proxy_that_is_in_a_secret() {
    let mut variables = env(&[("no_proxy", LIST), ("NO_PROXY", LIST)]);
    let key = json!({"secretKeyRef": {"name": "egress", "key": "url"}});
    variables.as_array_mut().unwrap().push(json!({"name": "HTTP_PROXY", "valueFrom": key}));
    let ran =
        audit(json!({PODS: [pod("a", json!({"command": ["curl"], "env": variables}))]}), RANGES);
    let bypass = &ran.lines()[0]["bypasses"][0];
    let fix = bypass["fix"].as_str().unwrap();
    assert!(fix.contains("Set http_proxy to the value of HTTP_PROXY."), "{fix}");
    assert_eq!(bypass["edits"], json!([]));
    assert_eq!(bypass["changes"], Value::Null);
}
