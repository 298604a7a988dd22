//! What a team that may read one namespace gets, and whose allow rules hold.

use anyhow::Result;
use rig::Rig;
use rig::fleet::{Fleet, misroute, report};
use serde_json::{Value, json};
use stand_in_api::stored;

use crate::{from_egress, run, run_json, variables};

fn failing(namespace: &str) -> Fleet {
    let mut fleet = Fleet::default();
    fleet.add_config_map(namespace, &variables("localhost"));
    fleet.add_pod(namespace, "web", "u", &from_egress());
    fleet.add_node("n1", &[misroute(namespace, "web", "u", "db")]);
    fleet
}

#[test]
fn a_user_who_may_not_list_all_gets_the_contexts_namespace_and_one_line_about_the_rest()
-> Result<()> {
    let mut fleet = failing("default");
    for path in
        ["/api/v1/pods", "/api/v1/services", "/api/v1/nodes", stored::FAULTS, stored::COVERAGES]
    {
        fleet.refuse(path, 403);
    }
    let waiting = json!([{"name": "app", "image": "", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "ImagePullBackOff"}}}]);
    fleet.add(
        "pods",
        json!({
            "metadata": {"namespace": "default", "name": "new"},
            "spec": {"nodeName": "n1", "containers": []},
            "status": {"containerStatuses": waiting},
        }),
    );
    let rig = Rig::new("ebpf")?;
    let server = fleet.serve(&rig)?;
    let output = report(&rig, &server)?.output()?;
    let answer: Value = serde_json::from_slice(&output.stdout)?;
    assert_eq!(String::from_utf8(output.stderr)?, "");
    assert_eq!(
        [&answer["namespace"], &answer["items"][0]["state"], &answer["cluster"]["context"]],
        ["default", "seen", "c"]
    );
    assert_eq!(answer["not_read"].as_array().map(Vec::len), Some(1), "{answer:#}");
    assert_eq!(answer["failed_pulls"], json!([{"node": "n1", "workload": "Pod/new"}]));
    assert_eq!(report(&rig, &server)?.arg("-A").output()?.status.code(), Some(2));
    Ok(())
}

#[test]
fn a_namespace_that_does_not_exist_is_an_error() -> Result<()> {
    let mut fleet = failing("shop");
    fleet.refuse("/api/v1/namespaces/shpo", 404);
    let (code, error) = run(fleet, "-n shpo")?;
    assert!(code == 2 && error.contains("has no namespace `shpo`"), "{error}");
    Ok(())
}

/// A cluster whose agents have this `config`, and run in so many `pods` on the nodes' network.
fn with_chart(config: &str, pods: u32) -> Fleet {
    let (mut fleet, volumes) =
        (failing("shop"), json!([{"name": "config", "configMap": {"name": "egress"}}]));
    fleet.add_config_map("proxywatch", &json!({"config.yaml": config}));
    fleet.add_at("/apis/apps/v1/daemonsets", json!({
        "metadata": {"namespace": "proxywatch", "name": "proxywatch"},
        "spec": {"template": {"spec": {"hostNetwork": true, "volumes": volumes, "containers": []}}},
        "status": {"currentNumberScheduled": pods},
    }));
    fleet
}

#[test]
fn the_charts_rules_cover_predictions_and_what_was_stored_before_them() -> Result<()> {
    let rule = "allow: [{reason: meant, source: {namespace: shop}}]";
    assert_eq!(run_json(with_chart(rule, 1), "")?.1["items"], json!([]));
    assert_eq!(run_json(with_chart(rule, 0), "")?.1["items"][0]["state"], "seen");
    Ok(())
}

#[test]
fn with_findings_off_the_report_says_that_it_only_predicts() -> Result<()> {
    let (_, report) = run_json(with_chart("findings: false", 1), "")?;
    assert_eq!(report["items"][0]["state"], "predicted");
    assert_eq!(report["only_predicts_because"], "the chart's findings.enabled is false");
    Ok(())
}

#[test]
fn a_report_reaches_back_no_further_than_faults_are_kept() -> Result<()> {
    let text = run(with_chart("findings-retention: 2d", 1), "-o text --since 30d")?.1;
    assert!(text.contains("the last 48h"), "{text}");
    Ok(())
}

#[test]
fn records_that_have_outlived_the_chart_are_no_all_clear() -> Result<()> {
    for (pods, is_said) in [(0, true), (1, false)] {
        let report = run_json(with_chart("{}", pods), "")?.1;
        assert_eq!(report["not_read"].to_string().contains("uninstalled"), is_said, "{report}");
    }
    Ok(())
}
