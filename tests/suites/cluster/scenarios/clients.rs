//! Real programs, set up as in real incidents.

use anyhow::{Result, ensure};
use rig::{eventually, provided};
use serde_json::json;

use crate::agent::{Agent, text};
use crate::lab::{CURL, Lab, NODE, NODE_ADDRESS, PROXY_URL};
use crate::objects::{container, pod, server, service, workload};
use crate::prometheus::await_alerts;

pub fn helm_and_python_are_found_asking_for_the_api_server(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let (proxy, exempt) = (format!("HTTPS_PROXY={PROXY_URL}"), format!("NO_PROXY={NODE_ADDRESS}"));
    let python = provided("RIG_PYTHON")?;
    let script = "from kubernetes import client, config; config.load_kube_config(); \
                  client.CoreV1Api().list_namespace()";
    // The list is right: it works for helm.
    lab.run(&["exec", &proxy, &exempt, "helm", "list"])?;
    lab.refused(&["exec", &proxy, "no_proxy=", "helm", "list"])?;
    lab.refused(&["exec", &proxy, &exempt, &python.to_string_lossy(), "-c", script])?;

    for (process, cause) in [("helm", "no_proxy_unset"), ("python3", "client_ignores_no_proxy")] {
        let want = json!({
            "protocol": "http_connect",
            "status": 403,
            "target": {"kind": "api_server", "host": NODE_ADDRESS, "port": 6443},
            "diagnosis": {"cause": cause},
        });
        agent.finding(&json!({"source": {"kind": "host", "process": process}}), &want)?;
    }
    let alerts = ["helm", "python3"].map(|name| ("ProxywatchAPIServerTrafficMisrouted", name));
    await_alerts(lab, r#"source_workload=~"helm|python3""#, &alerts)
}

pub fn two_hundred_short_lived_curls_all_get_their_cause(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let faults = [
        ("no_proxy_unset", ""),
        ("entry_missing", "no_proxy=localhost"),
        ("syntax_unsupported", "no_proxy='*.svc'"),
        ("variable_shadowed", "no_proxy=localhost NO_PROXY=.svc"),
    ];
    let host = |cause: &str| format!("{}.curls.svc", cause.replace('_', "-"));
    let runs = faults.map(|(cause, list)| format!("{list} curl -so /dev/null {};", host(cause)));
    let script = format!("for _ in $(seq 50); do {} done; sleep 3600", runs.concat());
    let mut fetch = container("fetch", &script);
    fetch["image"] = CURL.into();
    let idle = container("idle", "sleep 3600");
    lab.populate("curls", &[workload("Deployment", "burst", &[idle, fetch])])?;

    let burst =
        r#"misrouted_requests_total{source_namespace="curls",source_workload="Deployment/burst""#;
    agent.await_metric(&format!("{burst}}}"), 200)?;
    for (cause, _) in faults {
        agent.await_metric(&format!(r#"{burst},cause="{cause}"}}"#), 50)?;
        let want = json!({"source": {"process": "curl"}, "diagnosis": {"cause": cause}});
        let finding = agent.finding(&json!({"target": {"host": host(cause)}}), &want)?;
        let fix = text(&finding["diagnosis"]["fix"]);
        ensure!(fix.contains("in Deployment/burst in curls (container fetch)"), "{fix}");
    }
    agent.await_metric("events_lost_total", 0)
}

pub fn an_audit_in_the_agents_pod_covers_the_workloads_of_its_node(
    lab: &Lab,
    _: &mut Agent,
) -> Result<()> {
    let mut idle = container("idle", "sleep 3600");
    idle["env"] = json!([{"name": "https_proxy", "value": "http://me:SESAME@egress:3128"}]);
    lab.populate("audited", &[workload("Deployment", "waiting", &[idle])])?;
    let audit =
        "kubectl exec -n proxywatch daemonset/proxywatch -- /proxywatch audit --output text";
    rig::eventually(|| {
        let said = lab.refused(&audit.split(' ').collect::<Vec<_>>())?;
        ensure!(said.contains("Deployment/waiting in audited (container idle): error"), said);
        ensure!(
            said.contains("predicted: requests for 10.96.0.1, ") && said.contains("10.244.0.0/16"),
            said
        );
        ensure!(said.contains("exit code 1") && !said.contains("SESAME"), said);
        Ok(())
    })
}

pub fn a_relayed_call_names_its_pod_and_the_fix_mends_it(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let call = "get --raw /api/v1/namespaces/relay/pods/web:8080/proxy/";
    lab.populate("relay", &[pod("web", &[server()])])?;
    eventually(|| lab.kubectl(call))?;
    let restart_with = |list: &str| {
        lab.run(&["restart", "apiserver", &format!("HTTP_PROXY={PROXY_URL}"), list]).map(drop)
    };
    restart_with(&format!("NO_PROXY=localhost,{NODE_ADDRESS}"))?;
    ensure!(lab.kubectl(call).is_err(), "the proxy is not in the way");
    let want = json!({
        "source": {"process": "kube-apiserver"},
        "target": {"kind": "pod", "port": 8080},
        "diagnosis": {"cause": "entry_missing", "certain": true},
    });
    let finding = agent.finding(&json!({"target": {"object": "Pod relay/web"}}), &want)?;
    let [variable, value] =
        ["variable", "value"].map(|key| text(&finding["diagnosis"]["changes"][0][key]));
    ensure!(value.split(',').any(|entry| entry == "10.244.0.0/16"), "{finding}");
    restart_with(&format!("{variable}={value}"))?;
    ensure!(eventually(|| lab.kubectl(call))? == "ok\n");
    Ok(())
}

/// It leaves the API server unable to reach the node, which only uninstalling can bear.
pub fn an_api_server_with_a_proxy_is_found_asking_for_nodes_and_services(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "gate"},
        "webhooks": [{
            "name": "gate.lab.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "hooks", "name": "gate"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "hooks"}},
            "rules": [{
                "operations": ["CREATE"],
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["secrets"],
            }],
        }],
    });
    lab.populate("hooks", &[service("gate", 443), webhook])?;
    agent.await_verdict("gate.hooks", "service Service hooks/gate")?;
    lab.run(&["stop", "apiserver"])?;
    lab.start_api_server(&[&format!("HTTPS_PROXY={PROXY_URL}")])?;

    lab.refused(&["kubectl", "logs", "-nproxywatch", &agent.pod])?;
    eventually(|| {
        lab.refused(&["kubectl", "create", "secret", "generic", "-nhooks", "s", "--dry-run=server"])
    })?;
    for (kind, host, port, object) in [
        ("node", NODE_ADDRESS, 10250, &*format!("Node {NODE}")),
        ("service", "gate.hooks.svc", 443, "Service hooks/gate"),
    ] {
        let want = json!({
            "source": {"kind": "host", "process": "kube-apiserver"},
            "target": {"kind": kind, "object": object},
            "diagnosis": {"cause": "no_proxy_unset"},
        });
        agent.finding(&json!({"target": {"host": host, "port": port}}), &want)?;
    }
    Ok(())
}
