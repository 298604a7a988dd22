//! What becomes one item, and when it counts as mended.

use anyhow::Result;
use rig::fleet::{Fleet, misroute, status};
use serde_json::{Value, json};

use crate::{FULL_LIST, from_egress, pull, run_json, variables};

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
    fleet.add_node("n1", status(&[misroute("shop", "web", "web", "db"), pull()]));
    fleet.add_node("n2", status(&[misroute("shop", "cart", "cart", "queue"), pull()]));
    fleet
}

#[test]
fn what_was_seen_and_what_is_predicted_are_joined_by_the_thing_to_edit() -> Result<()> {
    let (code, report) = run_json(two_teams(), "")?;
    let want = [
        "config_map egress error seen",
        "unit containerd.service error seen",
        "config_map egress error predicted",
    ];
    assert_eq!((code, outline(&report)), (1, want.map(String::from).to_vec()));
    let shared = &report["items"][0];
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
        fleet.add_node("n1", status(&[misroute("shop", "web", "old", "db")]));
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
        fleet.add_node(name, status(&[fault]));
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
        fleet.add_node("n1", status(&findings.collect::<Vec<_>>()));
        let problem = &run_json(fleet, "")?.1["items"][0]["problems"][0];
        assert_eq!(problem["targets"].as_array().map(Vec::len), Some(20), "{problem}");
        assert_eq!(problem["has_more_targets"] == true, has_more, "{problem}");
    }
    Ok(())
}
