//! The printed commands, run in a real shell against a `kubectl` that only records.

use std::process::Command;

use anyhow::Result;
use rig::fleet::{Fleet, misroute};
use rig::process::output;
use serde_json::{Value, json};

use crate::{FULL_LIST, from_egress, run_json, variables};

/// Each call's words between bars.
fn calls(fleet: Fleet, flags: &str) -> Result<Vec<String>> {
    let recorders = r#"kubectl() { (IFS='|'; echo "$*"); };"#;
    let (_, report) = run_json(fleet, flags)?;
    let lines =
        report["items"][0]["commands"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let script: Vec<_> = [recorders].into_iter().chain(lines).collect();
    let said = output(Command::new("bash").args(["-ec", &script.join("\n")]))?;
    Ok(said.lines().map(str::to_owned).collect())
}

#[test]
fn a_variable_is_set_under_the_key_that_feeds_it() -> Result<()> {
    let key = |name: &str, key: &str| json!({"name": name, "valueFrom": {"configMapKeyRef": {"name": "egress", "key": key}}});
    let mut fleet = Fleet::default();
    fleet.add_config_map("shop", &json!({"url": "http://proxy:3128", "direct": FULL_LIST}));
    let env = [
        key("http_proxy", "url"),
        key("https_proxy", "url"),
        key("no_proxy", "direct"),
        key("NO_PROXY", "direct"),
    ];
    fleet.add_pod("shop", "web", "old", &json!({"command": ["curl"], "env": env}));
    fleet.add_node("n1", &[misroute("shop", "web", "old", "db")]);
    let patch = json!({"metadata": {"resourceVersion": "9"}, "data": {"direct": format!("{FULL_LIST},db")}});
    assert_eq!(
        calls(fleet, "--context c")?,
        [
            format!(
                "--context=c|--namespace=shop|patch|configmap/egress|--type=merge|--patch|{patch}"
            ),
            "--context=c|--namespace=shop|rollout|restart|deployment/web".to_owned(),
        ]
    );
    Ok(())
}

#[test]
fn a_config_map_gets_no_list_that_would_hide_a_neighbours_own() -> Result<()> {
    let proxy = "http://proxy:3128";
    for (own, has_values) in [(FULL_LIST.to_owned(), true), (format!("{FULL_LIST},.team"), false)] {
        let mut fleet = Fleet::default();
        let data = json!({"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": FULL_LIST});
        fleet.add_config_map("shop", &data);
        let (mut web, mut neighbour) = (from_egress(), from_egress());
        (web["command"], neighbour["command"]) = (json!(["curl"]), json!(["python3"]));
        neighbour["env"] = json!([{"name": "NO_PROXY", "value": own}]);
        fleet.add_pod("shop", "web", "web", &web);
        fleet.add_pod("shop", "b", "b", &neighbour);
        let item = run_json(fleet, "")?.1["items"][0].take();
        assert_eq!(item["edit"]["kind"], "config_map");
        assert_eq!(item["changes"] != json!([]), has_values);
        assert_eq!(item["commands"], json!([]), "the fix sets a proxy");
    }
    Ok(())
}

/// A cluster whose `finding` is of a Deployment that has its variables in its `env`.
fn with_own_env(name: &str, mut finding: Value) -> Fleet {
    finding["diagnosis"]["origin"] = json!({"kind": "env", "name": "app"});
    let all = variables(FULL_LIST);
    let env =
        all.as_object().into_iter().flatten().map(|(name, it)| json!({"name": name, "value": it}));
    let mut fleet = Fleet::default();
    fleet.add_pod(name, name, "u", &json!({"command": ["curl"], "env": env.collect::<Vec<_>>()}));
    fleet.add_node("n1", &[finding]);
    fleet
}

#[test]
fn names_from_the_cluster_stay_single_words() -> Result<()> {
    let name = "a'; echo $(echo b) `echo c` \"d";
    let calls = calls(with_own_env(name, misroute(name, name, "u", "db")), "")?;
    let want = format!("--namespace={name}|patch|deployment/{name}|--type=json|--patch|[{{");
    assert!(calls.len() == 1 && calls[0].starts_with(&want), "{calls:?}");
    Ok(())
}

#[test]
fn an_edit_that_is_no_plain_entry_gets_no_command() -> Result<()> {
    let add = |variable, entry| json!({"op": "add", "variable": variable, "entry": entry});
    for (edit, commands) in [
        (add("no_proxy", "db"), 1),
        (add("no_proxy", "db TOKEN=x"), 0),
        (add("no_proxy", "$(TOKEN)"), 0),
        (add("LD_PRELOAD", "a.so"), 0),
    ] {
        let mut finding = misroute("shop", "shop", "u", "db");
        finding["diagnosis"]["edits"] = json!([edit]);
        assert_eq!(calls(with_own_env("shop", finding), "")?.len(), commands, "{edit}");
    }
    Ok(())
}

#[test]
fn a_command_that_cannot_make_the_whole_fix_says_so() -> Result<()> {
    for (remarks, is_partial) in [(json!([]), false), (json!(["Mend the URL."]), true)] {
        let mut finding = misroute("shop", "shop", "u", "db");
        finding["diagnosis"]["remarks"] = remarks;
        let text = crate::run(with_own_env("shop", finding), "-o text")?.1;
        assert!(text.contains(" patch ") && text.contains("only a part") == is_partial, "{text}");
    }
    Ok(())
}
