//! `report` gives a value or a command only where that can do no harm.

use serde_json::{Value, json};

use crate::fed_agent::Deed::{self, Asks, GoesDirect, Sends, TriesLoopback};
use crate::watched_cluster::{LIST, WatchedCluster, variables, with_env, with_env_from, words};

const CURL: &str = "curl/8.5.0";
const ASKS_SERVICE: &[Deed] = &[Asks("db.shop.svc", CURL)];
const FORWARDED: Deed = Sends("CONNECT www.example.com:443 HTTP/1.1\r\n\r\n", 200);

fn command(item: &Value) -> &str {
    item["commands"][0].as_str().unwrap_or_default()
}

#[track_caller]
fn assert_only_edits(item: &Value) {
    assert!(item["edits"] != json!([]), "{item:#}");
    assert!(item["changes"] == json!([]) && item["commands"] == json!([]), "{item:#}");
}

#[test]
fn a_command_holds_only_for_the_version_that_was_read() {
    let given = variables("localhost");
    let inline =
        WatchedCluster::new(&with_env(&given), &[]).seeing(&given, ASKS_SERVICE).only_item();
    assert!(command(&inline).contains(r#"{"op":"test","path":"/metadata/generation","value":7}"#));
    let mapped =
        WatchedCluster::new(&with_env_from("configMapRef"), &given).seeing(&given, ASKS_SERVICE);
    let item = mapped.only_item();
    assert!(command(&item).contains(r#""resourceVersion":"9"}}' && kubectl"#), "{item:#}");
}

#[test]
fn a_process_that_overrides_its_variables_does_not_get_the_object_changed() {
    let with_company = format!("{LIST},.example.com");
    let mut on_loopback = variables(LIST);
    on_loopback[..4].iter_mut().for_each(|(_, value)| *value = "http://127.0.0.1:3128");
    for container in [with_env_from("configMapRef"), with_env(&variables(LIST))] {
        for (own, deeds) in [
            (variables("localhost"), ASKS_SERVICE),
            (variables(&with_company), &[GoesDirect]),
            (on_loopback.clone(), &[FORWARDED, TriesLoopback]),
        ] {
            let item =
                WatchedCluster::new(&container, &variables(LIST)).seeing(&own, deeds).only_item();
            let want = json!({"kind": "process", "name": "curl in Deployment/web in shop"});
            assert_eq!((&item["edit"], command(&item)), (&want, ""), "{item:#}");
        }
    }
}

#[test]
fn a_finding_from_an_old_pod_is_applied_to_the_present_value_and_no_edit_is_repeated() {
    let since = |list| {
        let mut cluster = WatchedCluster::new(&with_env_from("configMapRef"), &variables(list));
        cluster.config_map["metadata"]["creationTimestamp"] = "2026-01-03T00:00:00Z".into();
        cluster.seeing(&variables("localhost"), ASKS_SERVICE).only_item()
    };
    let item = since("localhost,.added.example");
    assert!(command(&item).contains(r#""no_proxy":"localhost,.added.example,"#), "{item:#}");
    let item = since(LIST);
    assert_eq!((&item["edits"], command(&item)), (&json!([]), ""));
    assert!(words(&item).contains("changed already, so restart the pods"), "{item:#}");
}

#[test]
fn a_value_that_cannot_be_replaced_gets_its_edits_alone() {
    let had = variables("10.0.0.7,localhost");
    let mut with_reference = with_env(&variables("$(NODE_IP),localhost"));
    let node_ip =
        json!({"name": "NODE_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}});
    with_reference["env"].as_array_mut().unwrap().insert(0, node_ip);
    let mut from_file = with_env(&had);
    let key = json!({"fileKeyRef": {"volumeName": "v", "path": "env", "key": "no_proxy"}});
    from_file["env"][4] = json!({"name": "no_proxy", "valueFrom": key});
    for container in [with_reference, from_file, with_env_from("secretRef")] {
        let cluster = WatchedCluster::new(&container, &[]).seeing(&had, ASKS_SERVICE);
        assert!(cluster.findings[0]["diagnosis"]["changes"].is_null(), "{container}");
        assert_only_edits(&cluster.only_item());
    }
    let mut immutable =
        WatchedCluster::new(&with_env_from("configMapRef"), &had).seeing(&had, ASKS_SERVICE);
    immutable.config_map["immutable"] = true.into();
    assert_only_edits(&immutable.only_item());
    assert!(words(&immutable.only_item()).contains("is immutable"));
}

#[test]
fn a_shared_list_gets_no_entry_on_one_workloads_word() {
    let (container, given) = (with_env_from("configMapRef"), variables(LIST));
    let alone = || WatchedCluster::new(&container, &given).seeing(&given, &[Asks("evil", CURL)]);
    assert!(command(&alone().only_item()).contains(",evil"));
    let item = alone().with_neighbour(&container).only_item();
    assert_eq!((&item["edits"], command(&item)), (&json!([]), ""));
    assert!(words(&item).contains("evil is not added"), "{item:#}");

    let mut calling = container.clone();
    calling["args"] = json!(["http://evil/"]);
    let item = WatchedCluster::new(&calling, &given).with_neighbour(&container).only_item();
    assert_eq!(item["edits"], json!([]), "{item:#}");

    let item =
        WatchedCluster::new(&container, &given).seeing(&given, &[Asks("com", CURL)]).only_item();
    assert_eq!(item["edits"], json!([]), "{item:#}");
}

#[test]
fn the_list_for_the_cluster_keeps_only_what_every_list_has() {
    let own = |entries| with_env(&variables(&format!("{LIST},{entries}")));
    let cluster = WatchedCluster::new(&own(".corp.example,.team.example"), &[])
        .with_neighbour(&own(".corp.example"));
    let audit: Value = serde_json::from_str(&cluster.ask("audit --cluster").0).unwrap();
    assert_eq!(audit["no_proxy"]["kept"], json!([".corp.example"]));
    assert!(!audit["no_proxy"]["value"].to_string().contains("team"));
}

#[test]
fn a_fix_that_turns_a_proxy_on_keeps_the_cluster_from_it() {
    let given = [("HTTP_PROXY", crate::watched_cluster::PROXY), ("no_proxy", "localhost")];
    let cluster = WatchedCluster::new(&with_env(&given), &[]).seeing(&given, &[GoesDirect]);
    let changes = cluster.findings[0]["diagnosis"]["changes"].to_string();
    assert!(changes.contains("http_proxy") && changes.contains(",.svc"), "{changes}");
}

#[test]
fn a_program_that_uses_the_proxy_for_other_hosts_is_offered_no_switch() {
    let given = variables(LIST);
    let cluster =
        WatchedCluster::new(&with_env(&given), &[]).seeing(&given, &[FORWARDED, GoesDirect]);
    assert!(words(&cluster.only_item()).starts_with("No variable changes that"));
}

#[test]
fn no_command_removes_an_entry_or_waits_for_a_paused_deployment() {
    let too_broad = format!("{LIST},.com");
    let item = WatchedCluster::new(&with_env(&variables(&too_broad)), &[]).only_item();
    assert!(item["edits"][0]["op"] == "remove" && command(&item).is_empty(), "{item:#}");
    let mut paused = WatchedCluster::new(&with_env(&variables("localhost")), &[]);
    paused.deployment["spec"]["paused"] = true.into();
    assert_eq!(command(&paused.only_item()), "");
}

#[test]
fn no_command_sends_more_to_a_proxy() {
    let given = [("HTTP_PROXY", crate::watched_cluster::PROXY), ("no_proxy", LIST)];
    let item =
        WatchedCluster::new(&with_env(&given), &[]).seeing(&given, &[GoesDirect]).only_item();
    assert!(item["changes"] != json!([]) && command(&item).is_empty(), "{item:#}");

    let given = [given[0], ("HTTPS_PROXY", given[0].1), ("no_proxy", "localhost;db")];
    let item = WatchedCluster::new(&with_env(&given), &[]).only_item();
    assert!(item["changes"].to_string().contains("http_proxy"), "{item:#}");
    assert!(command(&item).contains(".svc") && !command(&item).contains("http_proxy"), "{item:#}");
}

#[test]
fn no_command_hides_a_list_that_a_secret_may_have() {
    let given = variables("localhost");
    for (in_env, has_command) in [(&given[..], true), (&given[..4], false)] {
        let mut container = with_env(in_env);
        container["envFrom"] = json!([{"secretRef": {"name": "database"}}]);
        let cluster = WatchedCluster::new(&container, &[]).seeing(in_env, ASKS_SERVICE);
        assert_eq!(!command(&cluster.only_item()).is_empty(), has_command);
    }
}

#[test]
fn the_agent_says_when_it_guesses_which_object_has_a_variable() {
    let mut container = with_env_from("configMapRef");
    container["envFrom"] = json!([{"configMapRef": {"name": "a"}}, container["envFrom"][0]]);
    let cluster = WatchedCluster::new(&container, &[]).seeing(&variables("a"), ASKS_SERVICE);
    let fix = cluster.findings[0]["diagnosis"]["fix"].to_string();
    assert!(fix.contains("most likely ConfigMap"), "{fix}");
}
