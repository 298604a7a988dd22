//! `proxywatch audit`, on processes that the test starts among whatever else runs here.

use std::io::Read;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::{file, proxywatch, run};

const AUDIT: &str =
    "audit --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16 --api-server api.corp.example";

fn process(lists: &[(&str, &str)]) -> Child {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "echo; read -r _", "--token=SESAME"])
        .env_clear()
        .envs(lists.iter().copied())
        .env("TOKEN", "SESAME");
    shell.envs(["http_proxy", "https_proxy"].map(|name| (name, "http://me:SESAME@egress:3128")));
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

fn group<'a>(audit: &'a Value, child: &Child) -> Option<&'a Value> {
    let has_child = |group: &&Value| group["pids"].as_array().unwrap().contains(&child.id().into());
    audit["findings"].as_array().unwrap().iter().find(has_child)
}

/// The values that `name` has in one of a group's lists.
fn field<'a>(group: Option<&'a Value>, list: &str, name: &str) -> Vec<&'a str> {
    let items = group.unwrap()[list].as_array().unwrap();
    let mut values: Vec<_> = items.iter().map(|item| item[name].as_str().unwrap()).collect();
    values.dedup();
    values
}

#[test]
fn it_groups_what_would_misroute_and_its_own_list_mends_that() {
    let value =
        run(&mut proxywatch(AUDIT)).lines()[0]["no_proxy"]["value"].as_str().unwrap().to_owned();
    // The entries of whatever else runs here follow.
    let needed = "localhost,127.0.0.1,::1,10.96.0.1,169.254.169.254,api.corp.example,.svc,\
                  .cluster.local,10.96.0.0/12,10.244.0.0/16";
    assert!(value.starts_with(needed), "{value}");
    let mut children = [
        process(&[]),
        process(&[]),
        process(&[("no_proxy", &value), ("NO_PROXY", &value)]),
        process(&[("no_proxy", &value.replace(',', ";")), ("NO_PROXY", "other")]),
    ];
    let (ran, text) =
        (run(&mut proxywatch(AUDIT)), run(proxywatch(AUDIT).args(["--output", "text"])).stdout);
    let audit = &ran.lines()[0];
    let group = |child| group(audit, child);
    assert_eq!(ran.code, 1);
    assert_eq!(
        field(group(&children[0]), "misroutes", "kind"),
        ["api_server", "service", "pod", "loopback"]
    );
    assert_eq!(group(&children[0]), group(&children[1]));
    assert_eq!(group(&children[2]), None);
    assert_eq!(
        field(group(&children[3]), "flaws", "cause"),
        ["malformed_list", "variable_shadowed"]
    );
    assert!(
        text.contains("predicted: requests for 10.96.0.1, ") && text.contains("  busybox-wget: "),
        "{text}"
    );
    assert!(!(text + &ran.stdout).contains("SESAME"));
    for child in &mut children {
        child.wait().unwrap();
    }
}

#[test]
fn what_an_allow_rule_covers_is_left_out() {
    let mut child = process(&[]);
    let config = file(
        "allow:
          - {reason: meant, source: {process: sh}, kind: [pod, loopback]}
          - {reason: over, kind: service, expires: 2020-01-01}
          - {reason: another's, source: {process: other}, kind: api_server}
          - {reason: one proxy's, proxy: 8080}",
    );
    let audit = run(proxywatch(AUDIT).arg("--config").arg(config.path())).lines().remove(0);
    assert_eq!(field(group(&audit, &child), "misroutes", "kind"), ["api_server", "service"]);
    child.wait().unwrap();
}

#[test]
fn with_a_kubeconfig_it_judges_workloads_by_the_variables_that_the_kubelet_would_give() {
    let proxy = json!({"name": "HTTPS_PROXY", "value": "http://me:SESAME@egress:3128"});
    let usual = "localhost,127.0.0.1,.svc,.cluster.local";
    let list = |value: &str| json!({"name": "NO_PROXY", "value": format!("{usual},{value}")});
    let right = list("$(KUBERNETES_SERVICE_HOST),10.96.0.0/12");
    let spec = |env: Value, from: Value| {
        json!({
            "containers": [{"name": "main", "env": env, "envFrom": from}],
        })
    };
    let pod = |name: &str, spec: Value| {
        json!({
            "metadata": {"name": name, "namespace": "ci"},
            "spec": spec,
        })
    };
    let from_map = spec(json!([]), json!([{"configMapRef": {"name": "proxy"}}]));
    let nightly = json!({
        "schedule": "@daily",
        "jobTemplate": {"spec": {"template": {"spec": from_map}}},
    });
    let (kubeconfig, urls) = crate::api_server::serve(json!({
        "/api/v1/pods": [
            pod("right", spec(json!([proxy, right]), json!([]))),
            pod("wrong", spec(json!([proxy, list("")]), json!([{"secretRef": {"name": "db"}}]))),
            pod("direct", spec(json!([]), json!([]))),
        ],
        "/apis/batch/v1/cronjobs": [pod("nightly", nightly)],
        "/api/v1/namespaces/ci/configmaps/proxy": {
            "metadata": {},
            "data": {"https_proxy": "http://egress:3128"},
        },
        "/apis/networking.k8s.io/v1/servicecidrs": [{
            "metadata": {"name": "kubernetes"},
            "spec": {"cidrs": ["10.96.0.0/12"]},
        }],
        "/api/v1/nodes": 403,
    }));
    let ran = run(proxywatch("audit --kubeconfig")
        .arg(kubeconfig.path())
        .env("HTTPS_PROXY", "not a URL"));
    let audit = &ran.lines()[0];
    let workloads: Vec<_> = audit["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| &group["source"]["workload"])
        .collect();
    assert_eq!((ran.code, workloads), (1, vec![&json!("CronJob/nightly"), &json!("Pod/wrong")]));
    let not_read = audit["not_read"].to_string();
    assert!(
        not_read.contains("Secret ci/db") && not_read.contains("the cluster's nodes"),
        "{not_read}"
    );
    assert!(
        !(ran.stdout.clone() + &ran.stderr).contains("SESAME")
            && !urls.try_iter().any(|url| url.contains("secrets"))
    );
}

#[test]
fn what_would_skip_the_proxy_is_listed_apart_and_only_a_star_is_an_error() {
    let list = "localhost,127.0.0.1,.svc,.cluster.local";
    let pod = |name: &str, program: &str, variable: &str, list: &str| {
        let env =
            [(variable, "http://me:SESAME@egress:3128"), ("no_proxy", list), ("NO_PROXY", list)];
        let env = env.map(|(name, value)| json!({"name": name, "value": value}));
        json!({
            "metadata": {"name": name, "namespace": "ci"},
            "spec": {"containers": [{"name": "main", "command": [program], "env": env}]},
        })
    };
    let (kubeconfig, _urls) = crate::api_server::serve(json!({"/api/v1/pods": [
        pod("capitals", "curl", "HTTP_PROXY", list),
        pod("jvm", "java", "HTTPS_PROXY", list),
        pod("right", "app", "HTTPS_PROXY", list),
        pod("star", "app", "https_proxy", "*"),
    ]}));
    let audit = || {
        let mut command = proxywatch("audit --kubeconfig");
        command.arg(kubeconfig.path());
        command
    };
    let ran = run(&mut audit());
    let report = ran.lines().remove(0);
    let brief =
        |it: &Value| json!([it["source"]["workload"], it["cause"], it["severity"], it["likely"]]);
    let bypasses: Vec<_> = report["bypasses"].as_array().unwrap().iter().map(brief).collect();
    let want = [
        json!(["Pod/star", "list_too_broad", "error", false]),
        json!(["Pod/capitals", "variable_not_read", "warning", true]),
        json!(["Pod/jvm", "client_ignores_variables", "warning", false]),
    ];
    assert_eq!((ran.code, bypasses), (1, want.to_vec()), "{report}");
    let text = run(audit().args(["--output", "text"])).stdout;
    assert!(text.contains("would skip the proxy") && text.contains("Set http_proxy"), "{text}");
    assert!(!(text + &ran.stdout).contains("SESAME"));
}
