//! Minutes of failures that nobody should be woken for, and then one that somebody should.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rig::stand_in::listen;
use rig::{eventually, provided, within};
use serde_json::{Value, json};

use crate::agent::{Agent, text};
use crate::company::{Company, REGISTRY, SQUID, SQUID_WITH_PASSWORD};
use crate::lab::{CURL, Lab, NODE};
use crate::objects::{container, pod, workload};
use crate::prometheus::{await_alerts, query};

const SOAK: Duration = Duration::from_mins(3);
const PROBER: &str = "lab.invalid/prober:1";
const LIST: &str = "localhost,127.0.0.1,.svc,.cluster.local,10.0.0.0/8,.acme.example";

/// A workload, its proxy, what it does every few seconds, and whether that is worth a warning.
const HARMLESS: [(&str, Option<&str>, &str, bool); 9] = [
    (
        "steady",
        Some(SQUID),
        "for _ in 1 2 3 4 5 6 7 8; do curl --retry 5 --retry-connrefused www.example.com; sleep .5; done",
        false,
    ),
    ("allowed", None, "curl allowed.example.com", false),
    ("site-down", Some(SQUID), "curl down.example.net", false),
    (
        "slow-login",
        Some(SQUID_WITH_PASSWORD),
        "curl --rate 24/m www.example.com --next -U operator:correcthorse9 www.example.com",
        false,
    ),
    ("telemetry", None, "curl https://telemetry.example.io; curl https://203.0.113.7", true),
    ("stale-database", Some(SQUID), "nc old-db.example.net 5432", true),
    ("company-host", Some(SQUID), "curl https://wiki.acme.example", true),
    (
        "envoy",
        Some(SQUID),
        "ln -sf /bin/curl /tmp/envoy; /tmp/envoy --noproxy '*' https://203.0.113.7",
        true,
    ),
    (
        "prober",
        Some(SQUID),
        "wget -Y off 'http://127.0.0.1:9115/probe?module=tcp&target=203.0.113.7:443' -O /dev/null",
        true,
    ),
];
const START_PROBER: &str = "echo 'modules: {tcp: {prober: tcp}}' >/tmp/modules
    prometheus-blackbox-exporter --config.file /tmp/modules &";

fn deployment(name: &str, proxy: Option<&str>, script: &str) -> Value {
    let (image, start) = if name == "prober" { (PROBER, START_PROBER) } else { (CURL, "") };
    let mut app = container(
        "app",
        &format!("{start}\nfor _ in $(seq 150); do {script}; sleep 3; done; sleep 600"),
    );
    let settings = proxy.into_iter().flat_map(|proxy| {
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let proxies = proxies.map(|name| json!({"name": name, "value": format!("http://{proxy}")}));
        proxies
            .into_iter()
            .chain(["no_proxy", "NO_PROXY"].map(|it| json!({"name": it, "value": LIST})))
    });
    (app["image"], app["env"]) = (image.into(), settings.collect());
    let mut deployment = workload("Deployment", name, &[app]);
    Company::serve_names_to(&mut deployment["spec"]["template"]["spec"]);
    deployment
}

/// The workloads of this scenario for which alerts with this `severity` fire.
fn alerted(lab: &Lab, severity: &str) -> Result<BTreeSet<String>> {
    let alerts = |labels| format!(r#"ALERTS{{alertstate="firing",severity{severity},{labels}}}"#);
    let own = [
        r#"source_namespace="soak""#,
        r#"source_workload=~"soak-helm|containerd""#,
        r#"cause=~"proxy_.*",source_workload="""#,
    ];
    let firing = query(lab, &own.map(alerts).join(" or "))?;
    Ok(firing.iter().map(|it| text(&it["metric"]["source_workload"])).collect())
}

pub fn harmless_failures_wake_nobody_and_a_runtime_without_a_proxy_does(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let mut company = Company::around(lab)?;
    let prober = provided("RIG_ROOT")?.join("usr/bin/prometheus-blackbox-exporter");
    lab.run(&["image", PROBER, &prober.to_string_lossy()])?;
    agent.restart(json!({}))?;
    lab.populate(
        "soak",
        &HARMLESS.map(|(name, proxy, script, _)| deployment(name, proxy, script)),
    )?;
    let result = soak(lab, agent, &mut company).and_then(|()| pull(lab, agent, &company));
    lab.kubectl("delete deployments,pods -n soak --all")?;
    result
}

fn soak(lab: &Lab, agent: &Agent, company: &mut Company) -> Result<()> {
    // Go does not take `.acme.example` to cover `acme.example`, which is right for a public site.
    let (helm, list) = (lab.path("run/soak-helm"), format!("NO_PROXY={LIST}"));
    lab.run(&["exec", "sh", "-c", r#"ln -sf "$(command -v helm)" "$0""#, &helm.to_string_lossy()])?;
    let (helm, proxy) = (helm.to_string_lossy(), format!("HTTP_PROXY=http://{SQUID}"));
    let ask_public_site =
        ["exec", &proxy, &list, &helm, "repo", "add", "x", "http://acme.example/"];
    let pass = |time: Duration| -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < time {
            // The site has no charts.
            lab.refused(&ask_public_site)?;
            let woken = alerted(lab, r#"!="info""#)?;
            ensure!(woken.is_empty(), "alerts fire for {woken:?}:\n{}", agent.metrics()?.0);
            std::thread::sleep(Duration::from_secs(3));
        }
        Ok(())
    };
    let seen_once = |workload: &str, fault: &str| {
        let source = json!({"namespace": "soak", "workload": workload});
        agent.finding(&json!({"fault": fault, "source": source}), &json!({"severity": "error"}))
    };
    // Nothing answers at this address, so the pod is still connecting when it is deleted.
    let killed = container("app", "echo connecting; exec nc 203.0.113.99 443");
    lab.create("soak", &[pod("killed", &[killed])])?;
    pass(SOAK / 6)?;
    lab.kubectl("delete pod -n soak killed")?;
    company.stop_squid();
    let noticed = seen_once("Deployment/steady", "proxy_failure");
    company.start_squid()?;
    noticed?;
    pass(SOAK * 5 / 6)?;

    seen_once("Pod", "bypass")?;
    let doubtful = HARMLESS.iter().filter(|it| it.3).map(|it| format!("Deployment/{}", it.0));
    let (want, suspected) =
        (doubtful.chain(["soak-helm".into()]).collect(), alerted(lab, r#"="info""#)?);
    ensure!(suspected == want, "the info alert fires for {suspected:?}, not for {want:?}");
    Ok(())
}

fn pull(lab: &Lab, agent: &Agent, company: &Company) -> Result<()> {
    // No process of the node has shown yet which proxy the node is meant to use.
    let proxy = ["http_proxy", "https_proxy"].map(|name| format!("{name}=http://{SQUID}"));
    lab.run(&["exec", &proxy[0], &proxy[1], "curl", "-sS", "www.example.com"])?;
    let puller =
        |name| pod(name, &[json!({"name": "app", "image": "registry.example.org/shop/app:1"})]);
    let mut looped =
        container("app", "for _ in $(seq 60); do wget -q http://www.example.com/; sleep 5; done");
    looped["env"][0]["value"] = "http://127.0.0.1:3128".into();
    lab.create("soak", &[puller("first"), workload("Deployment", "looped", &[looped])])?;
    let finding = agent.finding(
        &json!({"fault": "bypass", "source": {"process": "containerd"}}),
        &json!({
            "severity": "error",
            "outcome": "no_such_name",
            "target": {"host": "registry.example.org"},
            "diagnosis": {"cause": "proxy_unset"},
        }),
    )?;
    lab.await_warning(&format!("node {NODE}"), "ProxyBypass", "the process has no proxy setting")?;
    agent.finding(
        &json!({"fault": "proxy_failure", "source": {"workload": "Deployment/looped"}}),
        &json!({"diagnosis": {"cause": "proxy_on_loopback", "origin": {"kind": "env", "name": "app"}}}),
    )?;
    lab.await_warning("pods -n soak --selector app=looped", "ProxyFailure", "own loopback")?;
    // The kubelet pulls again after 10, 30, 70 and 150 seconds.
    let bypassed = [("ProxywatchProxyBypassed", "containerd")];
    within(Duration::from_mins(3), || {
        await_alerts(lab, r#"alertname="ProxywatchProxyBypassed""#, &bypassed)
    })?;
    let unusable = [("ProxywatchProxyUnusable", "Deployment/looped")];
    await_alerts(lab, r#"source_namespace="soak",severity="warning""#, &unusable)?;

    let changes = finding["diagnosis"]["changes"].as_array().context("no changes")?;
    let assignment = |it: &Value| format!("{}={}", text(&it["variable"]), text(&it["value"]));
    let variables: Vec<_> = changes.iter().map(assignment).collect();
    let registry = listen(&company.network, REGISTRY)?;
    registry.set_nonblocking(true)?;
    lab.run(
        &["restart", "containerd"]
            .into_iter()
            .chain(variables.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    )?;
    lab.create("soak", &[puller("second")])?;
    let reached = eventually(|| Ok(registry.accept().map(drop)?));
    lab.run(&["restart", "containerd"])?;
    reached.context("the pull does not reach the registry through the proxy")
}
