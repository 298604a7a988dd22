//! The findings that agents keep in the cluster, and who may do what with them.

use anyhow::{Context, Result, ensure};
use rig::eventually;
use serde_json::{Value, json};

use super::report::{report, report_with};
use crate::agent::{Agent, fits};
use crate::lab::{CURL, Lab, NODE, PROXY_URL};
use crate::objects::{container, pod, service, workload};

const ALLOWED: &str = r#"requests_total{verdict="allowed"}"#;

/// A Deployment that keeps asking the proxy for the Service `db`.
fn failing(name: &str, namespace: &str) -> Value {
    let mut app = container(
        "app",
        &format!("for _ in $(seq 300); do curl -s -m 1 db.{namespace}.svc; sleep 1; done"),
    );
    app["image"] = CURL.into();
    workload("Deployment", name, &[app])
}

fn faults(lab: &Lab, flags: &str) -> Result<Vec<Value>> {
    lab.get(&format!("proxyfaults {flags}"))?["items"].as_array().cloned().context("no items")
}

fn await_faults(lab: &Lab, namespace: &str, count: usize) -> Result<Vec<Value>> {
    eventually(|| {
        let faults = faults(lab, &format!("-n {namespace}"))?;
        ensure!(faults.len() == count, "{faults:#?}");
        Ok(faults)
    })
}

/// The kubeconfig of a new service account that has this `role` in one `namespace`.
fn account(lab: &Lab, namespace: &str, role: &str) -> Result<Value> {
    lab.kubectl(&format!("create serviceaccount -n {namespace} {role}"))?;
    lab.kubectl(&format!("create rolebinding -n {namespace} {role} --clusterrole={role} --serviceaccount={namespace}:{role}"))?;
    let mut kubeconfig: Value =
        serde_json::from_str(&lab.kubectl("config view --raw --minify -o json")?)?;
    kubeconfig["users"][0]["user"] =
        json!({"token": lab.kubectl(&format!("create token -n {namespace} {role}"))?.trim()});
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
    Ok(kubeconfig)
}

pub fn a_team_reads_its_own_faults_gets_the_same_fix_and_cannot_forge_one(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    for team in ["team-a", "team-b"] {
        lab.populate(team, &[service("db", 80), failing("web", team)])?;
    }
    lab.create(
        "team-a",
        &[pod("new", &[json!({"name": "app", "image": "lab.invalid/missing:1"})])],
    )?;
    let mut forged = await_faults(lab, "team-a", 1)?.remove(0);
    await_faults(lab, "team-b", 1)?;
    let [viewer, editor] =
        [lab.file(&account(lab, "team-a", "view")?)?, lab.file(&account(lab, "team-a", "edit")?)?];
    let [viewer, editor] =
        [&viewer, &editor].map(|it| format!("--kubeconfig={}", it.path().display()));

    let own = eventually(|| {
        let (code, own) = report_with(lab, &viewer)?;
        ensure!(
            code == Some(1)
                && own["failed_pulls"] == json!([{"node": NODE, "workload": "Pod/new"}]),
            "{own:#}"
        );
        Ok(own)
    })?;
    let whole = report(lab, "team-a")?.1;
    let fix = |report: &Value| {
        ["edit", "state", "edits", "changes"].map(|it| report["items"][0][it].clone())
    };
    ensure!(fix(&own) == fix(&whole) && fix(&own)[1] == "seen", "{own:#}\n{whole:#}");
    ensure!(
        own["not_read"].as_array().map(Vec::len) == Some(1) && !own.to_string().contains("team-b"),
        "{own:#}"
    );
    ensure!(faults(lab, &viewer)?.len() == 1);

    let name = forged["metadata"]["name"].as_str().context("no name")?.to_owned();
    forged["metadata"] = json!({"name": "forged"});
    let forged = lab.file(&forged)?;
    for line in [
        format!("{viewer} get proxyfaults -n team-b"),
        format!("{viewer} get proxyfaults -A"),
        format!("{editor} create --validate=false -f {}", forged.path().display()),
        format!("{editor} label proxyfault {name} a=b"),
        format!("{editor} delete proxyfault {name}"),
    ] {
        let error = lab.kubectl(&line).err().with_context(|| format!("`{line}` works"))?;
        ensure!(error.to_string().contains("forbidden"), "{line}: {error}");
    }

    // A command from the administrator's page works for the team.
    let admin = lab.file(&serde_json::from_str(&lab.kubectl("config view --raw -o json")?)?)?;
    let plugin = lab.path("run/kubectl-proxywatch");
    let of_admin = format!("--kubeconfig={}", admin.path().display());
    let page = lab
        .command(&["exec", &plugin.to_string_lossy(), "-n", "team-a", "-o", "html", &of_admin])
        .output()?;
    drop(admin);
    let page = String::from_utf8(page.stdout)?;
    let command = page
        .split_once("</textarea>")
        .and_then(|it| it.0.rsplit('>').next())
        .context("no command")?;
    let command = command.replace("&quot;", "\"").replace("&amp;", "&");
    lab.run(&["exec", &editor.replace("--kubeconfig", "KUBECONFIG"), "sh", "-ec", &command])?;
    ensure!(lab.get("deployment -n team-a web")?["spec"].to_string().contains("no_proxy"), command);
    lab.kubectl("delete namespaces team-a team-b --wait=false").map(drop)
}

pub fn an_annotation_silences_one_workload_with_no_restart(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({}))?;
    lab.populate("exempt", &["meant", "mistyped"].map(|it| failing(it, "exempt")))?;
    await_faults(lab, "exempt", 2)?;
    ensure!(agent.metrics()?.sum(ALLOWED) == 0);
    for (name, rules) in
        [("meant", "- reason: It tests the proxy"), ("mistyped", "- raeson: So does this")]
    {
        let annotation = format!("proxywatch.io/allow={rules}");
        lab.run(&[
            "kubectl",
            "annotate",
            "pods",
            "-n",
            "exempt",
            "--selector",
            &format!("app={name}"),
            &annotation,
        ])?;
    }
    lab.await_warning(
        "pods -n exempt --selector app=mistyped",
        "InvalidAllowRule",
        "did you mean `reason`?",
    )?;
    let misroutes =
        |name| {
            Ok::<_, anyhow::Error>(agent.metrics()?.sum(&format!(
                r#"misrouted_requests_total{{source_workload="Deployment/{name}"}}"#
            )))
        };
    let await_allowed = |count| {
        eventually(|| {
            ensure!(agent.metrics()?.sum(ALLOWED) >= count, "too few are allowed");
            Ok([misroutes("meant")?, misroutes("mistyped")?])
        })
    };
    let (before, after) = (await_allowed(1)?, await_allowed(5)?);
    ensure!(after[0] == before[0] && after[1] > before[1], "{before:?} {after:?}");

    let report = report(lab, "exempt")?.1;
    let seen = report["items"].as_array().into_iter().flatten().filter(|it| it["state"] == "seen");
    ensure!(seen.map(|it| &it["edit"]["name"]).eq(["Deployment/mistyped"]), "{report:#}");
    lab.kubectl("delete namespace exempt --wait=false").map(drop)
}

/// Runs curl with this `list` in a cgroup that is named like a unit's.
fn run_unit(lab: &Lab, list: &str) -> Result<()> {
    let script = r#"unit=$(findmnt -nt cgroup2 -o TARGET | tail -1)$(sed -n s/^0:://p /proc/self/cgroup)/sync.service
        mkdir "$unit"
        sh -c 'echo $$ >"$0/cgroup.procs"; exec curl -s -m 2 http://10.96.0.1:443/' "$unit"
        rmdir "$unit""#;
    lab.run(&[
        "exec",
        &format!("http_proxy={PROXY_URL}"),
        &format!("no_proxy={list}"),
        "sh",
        "-c",
        script,
    ])
    .map(drop)
}

pub fn a_unit_that_was_mended_shows_as_mended_to_a_later_agent(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let await_state = |state: &str| {
        eventually(|| {
            let mut items =
                report_with(lab, "-A")?.1["items"].as_array().cloned().context("no items")?;
            items.retain(|it| it["edit"]["name"] == "sync.service");
            ensure!(
                matches!(&items[..], [it] if fits(it, &json!({"state": state, "nodes": [NODE]}))),
                "{items:#?}"
            );
            Ok(items.remove(0))
        })
    };
    agent.restart(json!({}))?;
    run_unit(lab, "localhost")?;
    let item = await_state("seen")?;
    agent.restart(json!({}))?;
    await_state("seen")?;
    run_unit(lab, item["changes"][0]["value"].as_str().context("no new list")?)?;
    await_state("mended").map(drop)
}

pub fn old_faults_expire_and_none_is_written_when_findings_are_off(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let await_own = |count| {
        eventually(|| {
            let own = faults(lab, "-n proxywatch")?
                .iter()
                .filter(|it| it["workload"] == "sync.service")
                .count();
            ensure!(own == count, "the unit has {own} faults");
            Ok(())
        })
    };
    agent.restart(json!({}))?;
    run_unit(lab, "localhost")?;
    await_own(1)?;
    agent.restart(json!({"findings": {"retention": "5s"}}))?;
    await_own(0)?;

    agent.restart(json!({"findings": {"enabled": false}}))?;
    let record = lab.get(&format!("nodecoverage {NODE}"))?;
    run_unit(lab, "localhost")?;
    agent.finding(&json!({"source": {"unit": "sync.service"}}), &json!({}))?;
    let why = report_with(lab, "-A")?.1["only_predicts_because"].take();
    ensure!(why == "the chart's findings.enabled is false", "{why}");
    ensure!(
        agent.logged("cannot write")?.is_empty()
            && lab.get(&format!("nodecoverage {NODE}"))? == record
    );
    agent.restart(json!({}))?;
    await_own(0)
}
