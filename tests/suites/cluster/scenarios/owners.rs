//! What `report` says of settings that something else writes, and what comes of following it.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rig::eventually;
use serde_json::{Value, json};

use super::report::report;
use crate::agent::{Agent, fits, text};
use crate::lab::{CURL, Lab, PROXY_URL};
use crate::objects::{container, definition, object, workload};

/// It prints what the proxy answered, or 000 if the request went direct.
const SCRIPT: &str = r"curl -s -m 1 -o /dev/null -w '%{http_code}\n' db.shop.svc; sleep 3600";

fn variables(list: &str) -> Value {
    json!([{"name": "http_proxy", "value": PROXY_URL}, {"name": "no_proxy", "value": list}])
}

fn deployment(name: &str, env: Value) -> Value {
    let mut app = container("app", SCRIPT);
    (app["image"], app["env"]) = (CURL.into(), env);
    workload("Deployment", name, &[app])
}

/// Waits until the open items are those whose `edit` fits these, and each has been seen.
fn await_items(lab: &Lab, namespace: &str, edits: &[Value]) -> Result<Vec<Value>> {
    eventually(|| {
        let (_, report) = report(lab, namespace)?;
        let mut open = report["items"].as_array().context("no items")?.clone();
        open.retain(|item| item["severity"] != "none");
        let item_for = |edit| {
            let want = json!({"edit": edit, "state": "seen"});
            open.iter()
                .find(|item| fits(item, &want))
                .cloned()
                .with_context(|| format!("{report:#}"))
        };
        ensure!(open.len() == edits.len(), "{report:#}");
        edits.iter().map(item_for).collect()
    })
}

/// `localhost`, with what `item` adds to `no_proxy`. It must have no command.
fn advised_list(item: &Value) -> Result<String> {
    ensure!(item["commands"] == json!([]), "{item:#}");
    let edits = item["edits"].as_array().into_iter().flatten();
    let added = edits.filter(|edit| edit["op"] == "add" && edit["variable"] == "no_proxy");
    Ok(added.fold("localhost".to_owned(), |list, edit| format!("{list},{}", text(&edit["entry"]))))
}

fn clean_up(lab: &Lab, namespace: &str) -> Result<()> {
    lab.kubectl(&format!("delete deployments -n {namespace} --all")).map(drop)
}

pub fn a_helm_release_is_named_and_can_be_upgraded_and_rolled_back_afterwards(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    lab.populate("charted", &[])?;
    let chart = lab.path("run/shop-chart");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
    let template = deployment("web", variables("{{ .Values.noProxy }}"));
    fs::write(chart.join("templates/web.yaml"), format!("{template:#}"))?;
    let upgrade = |list: &str| {
        let values = lab.file(&json!({"noProxy": list}))?;
        let (chart, values) = (chart.to_string_lossy(), values.path().to_string_lossy());
        lab.run(&["helm", "upgrade", "--install", "-n", "charted", "shop", &chart, "-f", &values])
    };
    upgrade("localhost")?;
    lab.await_output("charted", "web", "403")?;

    let release = json!({"kind": "helm_release", "namespace": "charted", "name": "shop"});
    let list = advised_list(&await_items(lab, "charted", &[release])?[0])?;
    upgrade(&list)?;
    lab.await_output("charted", "web", "000")?;
    upgrade(&format!("{list},.later.example"))?;
    lab.run(&["helm", "rollback", "-n", "charted", "shop", "2"])?;
    eventually(|| {
        let (code, report) = report(lab, "charted")?;
        let mut items = report["items"].as_array().into_iter().flatten();
        ensure!(code == Some(0) && items.any(|it| it["state"] == "mended"), "{report:#}");
        Ok(())
    })?;
    clean_up(lab, "charted")
}

fn policy(list: &str) -> Value {
    let variable = |name, value| format!(r#"{{"name": "{name}", "value": "{value}"}}"#);
    let env = [variable("http_proxy", PROXY_URL), variable("no_proxy", list)].join(", ");
    let expression =
        format!(r#"[JSONPatch{{op: "add", path: "/spec/containers/0/env", value: [{env}]}}]"#);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "admitted"}});
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    object("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "add-proxy", &spec)
}

/// Applies the policy, and waits until it gives a new pod this `list`.
fn admit_with(lab: &Lab, list: &str) -> Result<()> {
    let file = lab.file(&policy(list))?;
    lab.kubectl(&format!("apply -f {}", file.path().display()))?;
    eventually(|| {
        let pod =
            lab.kubectl(&format!("run -n admitted trial --image {CURL} --dry-run=server -o json"))?;
        ensure!(pod.contains(&format!("\"{list}\"")), "{pod}");
        Ok(())
    })
}

pub fn pods_that_a_policy_changes_are_one_item(lab: &Lab, agent: &mut Agent) -> Result<()> {
    agent.restart(json!({}))?;
    let version = "admissionregistration.k8s.io/v1beta1";
    let binding = object(
        version,
        "MutatingAdmissionPolicyBinding",
        "add-proxy",
        &json!({"policyName": "add-proxy"}),
    );
    lab.populate("admitted", &[binding])?;
    admit_with(lab, "localhost")?;
    let names = ["web", "cart"];
    lab.create("admitted", &names.map(|name| deployment(name, Value::Null)))?;
    names.iter().try_for_each(|name| lab.await_output("admitted", name, "403"))?;

    let admission = json!({"kind": "admission", "name": "policy add-proxy"});
    let item = await_items(lab, "admitted", &[admission])?.remove(0);
    ensure!(item["affected"].as_array().map(Vec::len) == Some(2), "{item:#}");
    admit_with(lab, &advised_list(&item)?)?;
    lab.kubectl("rollout restart -n admitted deployment")?;
    names.iter().try_for_each(|name| lab.await_output("admitted", name, "000"))?;
    eventually(|| {
        let (code, report) = report(lab, "admitted")?;
        ensure!(code == Some(0), "{report:#}");
        Ok(())
    })?;
    lab.kubectl("delete mutatingadmissionpolicy,mutatingadmissionpolicybinding add-proxy")?;
    clean_up(lab, "admitted")
}

/// The operator, Argo CD and Flux do not run here. The objects have the marks that those leave.
pub fn an_operator_and_gitops_sources_are_named(lab: &Lab, agent: &mut Agent) -> Result<()> {
    agent.restart(json!({}))?;
    lab.define(&[definition("shop.example", "v1", "Store", "stores")])?;
    lab.populate("kept", &[object("shop.example/v1", "Store", "main", &json!({}))])?;
    let uid = lab.field("store/main", "/metadata/uid")?;
    let [mut operated, mut of_argo, mut of_flux, applied] =
        ["operated", "of-argo", "of-flux", "applied"]
            .map(|it| deployment(it, variables("localhost")));
    operated["metadata"]["ownerReferences"] = json!([{"apiVersion": "shop.example/v1", "kind": "Store", "name": "main", "uid": uid, "controller": true}]);
    of_argo["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:kept/of-argo"});
    of_flux["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    lab.create("kept", &[operated, of_argo, of_flux])?;
    let file = lab.file(&applied)?;
    lab.kubectl(&format!(
        "apply -n kept --server-side --field-manager pipeline -f {}",
        file.path().display()
    ))?;

    let owners = [
        json!({"kind": "operator", "name": "Store/main"}),
        json!({"kind": "gitops_source", "tool": "argo_cd", "name": "shop"}),
        json!({"kind": "gitops_source", "tool": "flux", "namespace": "flux-system", "name": "apps"}),
        json!({"kind": "gitops_source", "name": "pipeline"}),
    ];
    for item in await_items(lab, "kept", &owners)? {
        ensure!(advised_list(&item)?.contains(",.svc"), "{item:#}");
    }
    clean_up(lab, "kept")
}

pub fn a_command_changes_nothing_once_someone_else_has_edited_its_object(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    let data = json!({"http_proxy": PROXY_URL, "no_proxy": "localhost"});
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "egress"}, "data": data});
    let mut mapped = deployment("mapped", Value::Null);
    mapped["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "egress"}}]);
    lab.populate("edited", &[config_map, mapped, deployment("inline", variables("localhost"))])?;
    let edits = [json!({"kind": "config_map"}), json!({"kind": "workload"})];
    let run = |item: &Value| lab.run(&["exec", "sh", "-ec", &text(&item["commands"][0])]);
    let lists = || {
        let in_env = "/spec/template/spec/containers/0/env/1/value";
        let of_map = lab.field("-n edited configmap/egress", "/data/no_proxy")?;
        Ok::<_, anyhow::Error>([of_map, lab.field("-n edited deployment/inline", in_env)?])
    };

    let before = await_items(lab, "edited", &edits)?;
    // The API server keeps times in whole seconds, and the edit must be later than the creation.
    thread::sleep(Duration::from_secs(1));
    let since = "localhost,.added.example";
    lab.kubectl(&format!(
        "patch -n edited configmap/egress -p {}",
        json!({"data": {"no_proxy": since}})
    ))?;
    lab.kubectl(&format!("set env -n edited deployment/inline no_proxy={since}"))?;
    for item in &before {
        ensure!(item["commands"][0].is_string() && run(item).is_err(), "{item:#}");
    }
    ensure!(lists()? == [since; 2]);

    lab.kubectl("rollout status -n edited deployment/inline")?;
    await_items(lab, "edited", &edits)?.iter().try_for_each(|item| run(item).map(drop))?;
    ensure!(lists()?.iter().all(|list| list.starts_with(since)), "{:?}", lists()?);
    ["mapped", "inline"].iter().try_for_each(|name| lab.await_output("edited", name, "000"))?;
    clean_up(lab, "edited")
}
