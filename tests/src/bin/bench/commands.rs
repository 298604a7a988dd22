//! Time and memory of the commands that judge settings, at two sizes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rig::api_server::{ApiServer, Lists};
use rig::fleet::{Fleet, misroute};
use rig::{Rig, UNWATCHED, provided};
use serde_json::{Value, json};

use crate::figures::{Rounds, header, row};

const ROUNDS: usize = 3;
const RANGES: [&str; 4] = ["--service-cidr", "10.45.0.0/16", "--pod-cidr", "10.128.0.0/12"];
const LIST: &str = "localhost,127.0.0.1,10.45.0.1,.svc,.cluster.local,10.45.0.0/16,10.128.0.0/12";

/// `check` of one file and of a tree, in which each `ConfigMap` has a list of its own and serves four Deployments.
pub fn check() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    header("check", &["Seconds", "Peak MiB"]);
    for documents in [5000, 500] {
        let document = |n: u32| {
            let team = n / 5;
            let object = if n.is_multiple_of(5) { config_map(team) } else { deployment(n, team) };
            format!("---\n{object:#}\n")
        };
        let file = rig.file("manifests.yaml", (0..documents).map(document).collect::<String>())?;
        measure(&rig, &format!("{documents} documents"), |it| it.arg("check").arg(&file))?;
    }
    let tree = rig.path("tree");
    for n in 0..50_000_u32 {
        let (team, folder) = (n / 10, tree.join(format!("{}/team-{}", n / 1000, n / 10)));
        let (name, text) = match n % 10 {
            0 => ("egress.json".to_owned(), format!("{:#}", config_map(team))),
            1..=4 => (format!("app-{n}.json"), format!("{:#}", deployment(n, team))),
            5 => ("Dockerfile".to_owned(), "FROM debian\nARG https_proxy\nRUN make\n".to_owned()),
            _ => (format!("source-{n}.go"), "func main() { serve(\":8080\") }\n".repeat(200)),
        };
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(name), text)?;
    }
    measure(&rig, "a tree of 50000 files", |it| it.arg("check").arg(&tree))?;
    Ok(())
}

/// `audit` of pods that all differ, ten to a workload and fifty to a team's `ConfigMap`.
pub fn audit() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    header("audit", &["Seconds", "Peak MiB"]);
    for pods in [20_000, 2000] {
        let path = |team| format!("/api/v1/namespaces/team-{team}/configmaps/egress");
        let objects = (0..pods / 50).map(|team| (path(team), config_map(team))).collect();
        let lists = Lists::from([("/api/v1/pods".into(), (0..pods).map(pod).collect())]);
        let server = ApiServer::with_objects(&rig, lists, objects)?;
        measure(&rig, &format!("{pods} pods"), |it| {
            it.args(["audit", "--kubeconfig"]).arg(&server.kubeconfig)
        })?;
    }
    Ok(())
}

/// `report` of nodes that each have two workloads with a stored fault apiece.
pub fn report() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    header("report", &["Seconds", "Peak MiB"]);
    for nodes in [5000, 50] {
        let mut fleet = Fleet::default();
        for node in 0..nodes {
            let team = format!("team-{}", node / 25);
            let findings = [0, 1].map(|n| {
                let (workload, uid) = (format!("app-{node}-{n}"), format!("{node}-{n}"));
                let container = json!({"envFrom": [{"configMapRef": {"name": "egress"}}]});
                fleet.add_pod(&team, &workload, &uid, &container);
                misroute(&team, &workload, &uid, &format!("db-{n}"))
            });
            fleet.add_node(&format!("node-{node}"), &findings);
            fleet.add_config_map(
                &team,
                &json!({"http_proxy": "http://proxy:3128", "no_proxy": "localhost"}),
            );
        }
        let server = fleet.serve(&rig)?;
        let answer: Value =
            serde_json::from_slice(&rig::fleet::report(&rig, &server)?.output()?.stdout)?;
        ensure!(
            answer["agents"] == nodes && answer["items"][0]["state"] == "seen",
            "not all was read"
        );
        measure(&rig, &format!("{nodes} nodes, {} faults", nodes * 2), |it| {
            it.args(["report", "--since=9999d", "--kubeconfig"]).arg(&server.kubeconfig)
        })?;
    }
    Ok(())
}

/// Runs the agent with the arguments that `complete` adds. It must find something.
fn measure(rig: &Rig, name: &str, complete: impl Fn(&mut Command) -> &mut Command) -> Result<()> {
    let (mut seconds, mut mebibytes, log) =
        (Rounds::default(), Rounds::default(), rig.path("peak"));
    for _ in 0..ROUNDS {
        let mut command = rig.command("/usr/bin/time", &rig.node, UNWATCHED)?;
        command.args(["--quiet", "--format=%M", "--output"]).arg(&log).arg(provided("RIG_AGENT")?);
        let start = Instant::now();
        let output = complete(&mut command).args(RANGES).stdout(Stdio::null()).output()?;
        seconds.0.push(start.elapsed().as_secs_f64());
        ensure!(output.status.code() == Some(1), "{}", String::from_utf8_lossy(&output.stderr));
        let kibibytes: f64 = fs::read_to_string(&log)?.trim().parse().context("no peak")?;
        mebibytes.0.push(kibibytes / 1024.0);
    }
    row(name, [seconds.show(), mebibytes.show()]);
    Ok(())
}

fn metadata(name: &str, team: u32) -> Value {
    json!({"name": name, "namespace": format!("team-{team}"), "labels": {"app": name}})
}

/// Every other team's list lacks the cluster.
fn config_map(team: u32) -> Value {
    let list =
        format!("{},.team-{team}.example", if team.is_multiple_of(2) { LIST } else { "localhost" });
    let proxy = "http://egress.corp.example:3128";
    json!({
        "kind": "ConfigMap",
        "metadata": metadata("egress", team),
        "data": {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": list, "NO_PROXY": list},
    })
}

fn deployment(n: u32, team: u32) -> Value {
    json!({
        "kind": "Deployment",
        "metadata": metadata(&format!("app-{n}"), team),
        "spec": {"template": {"spec": pod_spec(n)}},
    })
}

fn pod(n: u32) -> Value {
    let mut metadata = metadata(&format!("app-{n}"), n / 50);
    metadata["ownerReferences"] = json!([{
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "name": format!("app-{}", n / 10),
        "uid": "u",
        "controller": true,
    }]);
    json!({"metadata": metadata, "spec": pod_spec(n)})
}

/// No two are alike.
fn pod_spec(n: u32) -> Value {
    let variable = |at| json!({"name": format!("SETTING_{at}"), "value": format!("value-{n}")});
    json!({"containers": [{
        "name": "app",
        "image": "registry.corp.example/app:1",
        "env": (0..20).map(variable).collect::<Vec<_>>(),
        "envFrom": [{"configMapRef": {"name": "egress"}}],
        "readinessProbe": {"exec": {"command": ["curl", "http://localhost:8080/"]}},
    }]})
}
