//! What becomes one item, and when it counts as mended.

use anyhow::Result;
use rig::fleet::{Fleet, misroute};
use serde_json::{Value, json};
use stand_in_api::stored;

use crate::{FULL_LIST, ago, from_egress, pull, run_json, variables};

fn outline(report: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {} {}", it["edit"]["kind"], it["edit"]["name"], it["severity"], it["state"])
    };
    report["items"].as_array().into_iter().flatten().map(|it| line(it).replace('"', "")).collect()
}

fn two_teams() -> Fleet {
    let mut fleet = Fleet::default();
    fleet.add_config_map("shop", &variables("localhost,added.since"));
    fleet.add_config_map("billing", &variables("localhost"));
    for (namespace, name) in
        [("shop", "web"), ("shop", "cart"), ("shop", "idle"), ("billing", "ledger")]
    {
        fleet.add_pod(namespace, name, name, &from_egress());
    }
    fleet.add_node("n1", &[misroute("shop", "web", "web", "db"), pull()]);
    fleet.add_node("n2", &[misroute("shop", "cart", "cart", "queue"), pull()]);
    fleet
}

#[test]
fn what_was_seen_and_what_is_predicted_are_joined_by_the_thing_to_edit() -> Result<()> {
    let (code, report) = run_json(two_teams(), "")?;
    let want = [
        "unit containerd.service error seen",
        "config_map egress error seen",
        "config_map egress error predicted",
    ];
    assert_eq!((code, outline(&report)), (1, want.map(String::from).to_vec()));
    let shared = &report["items"][1];
    assert_eq!(
        (shared["affected"].as_array().map(Vec::len), &shared["nodes"]),
        (Some(3), &json!(["n1", "n2"]))
    );
    assert_eq!(
        (&shared["problems"][0]["count"], &shared["problems"][0]["targets"]),
        (&json!(6), &json!(["db:80", "queue:80"]))
    );
    assert_eq!(shared["last_seen"], "2026-01-02T03:04:05Z");
    let value = shared["changes"][0]["value"].as_str().unwrap_or_default();
    for entry in ["localhost", "added.since", "db", "queue", ".svc", "10.45.0.0/16"] {
        assert_eq!(value.split(',').filter(|it| *it == entry).count(), 1, "{entry} in {value}");
    }
    assert_eq!(shared["changes"][0]["value"], shared["changes"][1]["value"]);
    assert_eq!((&report["agents"], &report["requests"]), (&json!(2), &json!(20)));
    Ok(())
}

#[test]
fn a_team_gets_only_its_own_part() -> Result<()> {
    let (_, report) = run_json(two_teams(), "-n billing")?;
    assert_eq!(outline(&report), ["config_map egress error predicted"]);
    assert!(!report.to_string().contains("shop"), "{report}");
    Ok(())
}

#[test]
fn a_finding_is_mended_only_when_its_pod_has_gone_and_the_spec_would_not_repeat_it() -> Result<()> {
    let (mended, from_secret) =
        (format!("{FULL_LIST},db"), json!({"envFrom": [{"secretRef": {"name": "egress"}}]}));
    for (list, uid, container, want, want_code) in [
        (&*mended, "new", from_egress(), "none mended", 0),
        (&*mended, "old", from_egress(), "error seen", 1),
        (FULL_LIST, "new", from_egress(), "error seen", 1),
        (&*mended, "new", from_secret, "warning replaced", 0),
    ] {
        let mut fleet = Fleet::default();
        fleet.add_config_map("shop", &variables(list));
        fleet.add_pod("shop", "web", uid, &container);
        fleet.add_node("n1", &[misroute("shop", "web", "old", "db")]);
        let (code, report) = run_json(fleet, "")?;
        assert_eq!(
            (code, outline(&report)),
            (want_code, vec![format!("config_map egress {want}")]),
            "{report:#}"
        );
    }
    Ok(())
}

#[test]
fn a_proxy_that_is_down_for_everyone_is_one_item() -> Result<()> {
    let mut fleet = Fleet::default();
    for name in ["a", "b", "c"] {
        let mut fault = misroute(name, name, name, "");
        (fault["fault"], fault["proxy"], fault["target"]) =
            ("proxy_failure".into(), "198.51.100.1:3128".into(), Value::Null);
        fault["diagnosis"] = json!({"cause": "proxy_unreachable", "certain": true, "summary": "s"});
        fleet.add_pod(name, name, name, &json!({}));
        fleet.add_node(name, &[fault]);
    }
    assert_eq!(outline(&run_json(fleet, "")?.1), ["proxy 198.51.100.1:3128 error seen"]);
    Ok(())
}

#[test]
fn a_cause_names_20_targets_and_says_if_there_are_more() -> Result<()> {
    for (count, has_more) in [(20, false), (21, true)] {
        let mut fleet = Fleet::default();
        fleet.add_config_map("shop", &variables(FULL_LIST));
        fleet.add_pod("shop", "web", "web", &from_egress());
        let findings = (0..count).map(|n| misroute("shop", "web", "web", &format!("db-{n}")));
        fleet.add_node("n1", &findings.collect::<Vec<_>>());
        let problem = &run_json(fleet, "")?.1["items"][0]["problems"][0];
        assert_eq!(problem["targets"].as_array().map(Vec::len), Some(20), "{problem}");
        assert_eq!(problem["has_more_targets"] == true, has_more, "{problem}");
    }
    Ok(())
}

#[test]
fn a_deleted_workload_is_history_and_one_whose_pod_has_only_ended_is_not() -> Result<()> {
    let failed = json!({"metadata": {"namespace": "shop", "name": "p", "ownerReferences": [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "uid": "j", "controller": true}
    ]}, "status": {"phase": "Failed"}});
    for (workload, pod, can_list, want) in [
        ("Job/migrate", None, true, "gone"),
        ("Job/migrate", Some(&failed), true, "seen"),
        ("Job/migrate", None, false, "seen"),
        ("Workflow/build", None, true, "seen"),
    ] {
        let (mut fleet, mut finding) = (Fleet::default(), misroute("shop", "", "old", "db"));
        finding["source"]["workload"] = workload.into();
        fleet.add_node("n1", &[finding]);
        if let Some(pod) = pod {
            fleet.add("pods", pod.clone());
        }
        if !can_list {
            fleet.refuse("/apis/batch/v1/jobs", 403);
        }
        let (code, report) = run_json(fleet, "")?;
        assert_eq!((code, &report["items"][0]["state"]), ((want == "seen").into(), &json!(want)));
    }
    Ok(())
}

#[test]
fn a_unit_is_mended_once_every_node_has_seen_it_mended() -> Result<()> {
    let (before, after) = (Some("2026-01-02T03:00:00Z"), Some("2026-01-02T04:00:00Z"));
    for (mended, want, nodes) in [
        ([None, None], "seen", &["n1", "n2"][..]),
        ([after, None], "seen", &["n2"]),
        ([after, before], "mended", &["n1", "n2"]),
        // It has failed again, and that node's record is still to come.
        ([before, before], "seen", &["n1"]),
    ] {
        let mut fleet = Fleet::default();
        fleet.add_fault(stored::fault("pull", "n1", &pull()));
        for (node, mended) in ["n1", "n2"].into_iter().zip(mended) {
            let mut record = stored::coverage(node);
            record["faults"] = json!([
                {"namespace": "proxywatch", "name": "pull", "lastSeen": "2026-01-02T02:00:00Z", "mendedAt": mended}
            ]);
            fleet.add_record(record);
        }
        let item = run_json(fleet, "")?.1["items"][0].take();
        assert_eq!((&item["state"], &item["nodes"]), (&json!(want), &json!(nodes)), "{mended:?}");
    }
    Ok(())
}

#[test]
fn the_nodes_come_first_and_then_what_is_failing_now_as_far_back_as_was_asked() -> Result<()> {
    let order = |flags| -> Result<Vec<Value>> {
        let (mut fleet, mut findings) = (Fleet::default(), vec![ago(pull(), "5 hours")]);
        for (name, count, age) in
            [("a", 9000, "3 hours"), ("b", 5, "1 min"), ("c", 50, "2 min"), ("d", 1, "25 hours")]
        {
            fleet.add_pod(name, "web", name, &json!({}));
            let mut finding = ago(misroute(name, "web", name, "db"), age);
            finding["count"] = count.into();
            findings.push(finding);
        }
        fleet.add_node("n1", &findings);
        let items = run_json(fleet, flags)?.1["items"].as_array().cloned().unwrap_or_default();
        Ok(items.iter().map(|it| it["affected"][0]["namespace"].clone()).collect())
    };
    assert_eq!(json!(order("--since 24h")?), json!([null, "c", "b", "a"]));
    assert_eq!(json!(order("--since 1h")?), json!(["c", "b"]));
    Ok(())
}

#[test]
fn a_pod_that_was_never_named_is_history_once_it_has_gone() -> Result<()> {
    for (uid, flags, want) in
        [("web", "", "seen"), ("old", "", "gone"), ("web", "-n proxywatch", "seen")]
    {
        let (mut fleet, mut finding) = (Fleet::default(), misroute("", "", "", "db"));
        finding["source"] = json!({"kind": "pod", "process": "curl", "pod_uid": uid});
        fleet.add_pod("shop", "web", "web", &json!({}));
        fleet.add_node("n1", &[finding]);
        assert_eq!(run_json(fleet, flags)?.1["items"][0]["state"], want, "{uid} {flags}");
    }
    Ok(())
}
