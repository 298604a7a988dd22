//! Fixes, made where the agent says to make them.

use anyhow::{Result, ensure};
use rig::eventually;
use serde_json::{Value, json};

use crate::agent::{Agent, fits, text};
use crate::lab::{CURL, Lab, PROXY_URL};
use crate::objects::{container, workload};

/// It prints what the proxy answered to each request, or 000 for one that went direct.
const SCRIPT: &str = r"for host in a.origins.svc 10.244.9.9 db; do
    curl -s -m 1 -o /dev/null -w '%{http_code} ' $host; done; echo done; sleep 3600";

fn with_variables(kind: &str, name: &str, variables: &Value) -> Value {
    let field = if kind == "Secret" { "stringData" } else { "data" };
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: variables})
}

pub fn each_origin_is_named_and_the_fix_made_there_ends_every_finding(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    let variables = json!({"http_proxy": PROXY_URL, "no_proxy": "localhost"});
    let cases = [
        ("inline", "env", "app", None),
        ("mapped", "config_map", "egress", Some("configMapRef")),
        ("secret", "secret", "egress-auth", Some("secretRef")),
        ("baked", "outside_pod_spec", "app", None),
    ];
    let deployments = cases.map(|(name, kind, object, reference)| {
        let entry_point = if kind == "outside_pod_spec" {
            format!("export http_proxy={PROXY_URL};")
        } else {
            String::new()
        };
        let mut app = container("app", &(entry_point + SCRIPT));
        app["image"] = CURL.into();
        if kind != "env" {
            app["env"] = Value::Null;
        }
        app["envFrom"] = json!(reference.map(|reference| [json!({reference: {"name": object}})]));
        workload("Deployment", name, &[app])
    });
    let objects = [
        with_variables("ConfigMap", "egress", &variables),
        with_variables("Secret", "egress-auth", &variables),
    ];
    lab.populate("origins", &[&objects[..], &deployments].concat())?;

    let await_answers = |name: &str, want: &str| {
        eventually(|| {
            let said = lab.kubectl(&format!("logs -n origins --selector app={name}"))?;
            ensure!(said.trim() == want, "{name} says: {said}");
            Ok(())
        })
    };
    for (name, kind, object, _) in cases {
        await_answers(name, "403 403 403 done")?;
        let which =
            json!({"source": {"workload": format!("Deployment/{name}")}, "target": {"host": "db"}});
        let finding = agent.finding(&which, &json!({}))?;
        let diagnosis = &finding["diagnosis"];
        ensure!(fits(&diagnosis["origin"], &json!({"kind": kind, "name": object})), "{finding}");
        // A Secret gets no values, so its owner makes the edits.
        let by_hand = json!([{"variable": "no_proxy", "value": "localhost,.svc,10.244.9.9,db"}]);
        ensure!(diagnosis["changes"].is_null() == (kind == "secret"), "{finding}");
        for change in diagnosis["changes"].as_array().or(by_hand.as_array()).into_iter().flatten() {
            let (variable, value) = (text(&change["variable"]), text(&change["value"]));
            lab.kubectl(&match kind {
                "config_map" => format!(
                    "patch -n origins configmap/{object} -p {}",
                    json!({"data": {variable: value}})
                ),
                "secret" => format!(
                    "patch -n origins secret/{object} -p {}",
                    json!({"stringData": {variable: value}})
                ),
                _ => format!("set env -n origins deployment/{name} {variable}={value}"),
            })?;
        }
        lab.kubectl(&format!("rollout restart -n origins deployment/{name}"))?;
    }
    cases.iter().try_for_each(|(name, ..)| await_answers(name, "000 000 000 done"))?;
    lab.kubectl("delete deployments -n origins --all").map(drop)
}
