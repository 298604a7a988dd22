//! Probes are told from the application that they share a container with.

use anyhow::Result;
use serde_json::{Value, json};

use crate::agent::{Agent, text};
use crate::lab::Lab;
use crate::objects::{container, pod, server, workload};
use crate::prometheus::await_alerts;

const WGET: &str = "wget -q -O /dev/null http://localhost:8080/";

fn probed(name: &str, script: &str, command: &[&str]) -> Value {
    let mut main = container("main", script);
    main["readinessProbe"] =
        json!({"exec": {"command": command}, "periodSeconds": 2, "timeoutSeconds": 5});
    workload("Deployment", name, &[main])
}

pub fn an_exec_probe_fires_the_probe_alert_and_the_application_does_not(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let words: Vec<_> = WGET.split(' ').collect();
    let deployments = [
        probed("plain", "sleep 3600", &words),
        probed("wrapped", "sleep 3600", &["sh", "-c", WGET]),
        probed("scripted", "sleep 3600", &["sh", "-c", &format!("{WGET} || exit 1")]),
        probed("both", &format!("{WGET}; sleep 3600"), &words),
    ];
    lab.populate("probes", &deployments)?;
    let workloads = ["plain", "wrapped", "scripted", "both"].map(|n| format!("Deployment/{n}"));
    for workload in &workloads {
        let finding = agent.finding(
            &json!({"source": {"workload": workload, "kind": "probe"}}),
            &json!({
                "source": {
                    "namespace": "probes",
                    "container": "main",
                    "probe": "readiness",
                    "process": "wget",
                },
                "target": {"kind": "loopback", "host": "localhost", "port": 8080},
                "outcome": "denied",
                "diagnosis": {"cause": "client_ignores_no_proxy"},
            }),
        )?;
        let pod = text(&finding["source"]["pod"]);
        let story = format!(
            "readiness probe, pod probes/{pod}, container main, {workload}) sent localhost:8080 (loopback)"
        );
        lab.await_event(&format!("pod -n probes {pod}"), &story)?;
    }
    agent.await_metric(
        r#"misrouted_requests_total{source_namespace="probes",source_kind="pod"}"#,
        1,
    )?;
    let mut alerts = vec![("ProxywatchInternalTrafficMisrouted", "Deployment/both")];
    alerts.extend(workloads.iter().map(|workload| ("ProxywatchProbeMisrouted", &**workload)));
    await_alerts(lab, r#"source_namespace="probes""#, &alerts)?;
    lab.kubectl("delete deployments -n probes --all").map(drop)
}

/// This kubelet sends its probes directly, so curl plays an older one.
pub fn an_http_probe_names_the_probed_pod(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let mut server = server();
    server["livenessProbe"] = json!({"httpGet": {"port": "web"}});
    lab.populate("probed", &[pod("web", &[server])])?;
    let address = lab.field("pod -n probed web", "/status/podIP")?;
    agent.await_verdict(&address, "pod Pod probed/web")?;
    lab.ask_proxy(&format!("{address}:8080"), &["--user-agent", "kube-probe/1.20"])?;
    let source = json!({
        "kind": "probe",
        "namespace": "probed",
        "pod": "web",
        "container": "server",
        "probe": "liveness",
    });
    agent
        .finding(&json!({"target": {"host": address, "port": 8080}}), &json!({"source": source}))?;
    lab.await_event("pod -n probed web", "liveness probe, pod probed/web")?;
    await_alerts(lab, r#"source_namespace="probed""#, &[("ProxywatchProbeMisrouted", "Pod")])
}

pub fn a_hook_is_a_probe_and_an_operators_command_is_not(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let mut main = container("main", "sleep 3600");
    let command = ["sh", "-c", "wget -q http://warm.svc/; true"];
    main["lifecycle"] = json!({"postStart": {"exec": {"command": command}}});
    lab.populate("hooked", &[pod("app", &[main, container("side", "sleep 3600")])])?;
    let source = json!({"kind": "probe", "probe": "post_start", "pod": "app", "container": "main"});
    agent.finding(&json!({"target": {"host": "warm.svc"}}), &json!({"source": source}))?;

    lab.refused(&[
        "kubectl",
        "exec",
        "-nhooked",
        "app",
        "-cmain",
        "--",
        "wget",
        "http://typed.svc/",
    ])?;
    let source = json!({"kind": "pod", "probe": null, "pod": "app", "container": "main"});
    agent.finding(&json!({"target": {"host": "typed.svc"}}), &json!({"source": source})).map(drop)
}
