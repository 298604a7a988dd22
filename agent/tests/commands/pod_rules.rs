//! A pod's annotation holds for that pod in `check`, `audit`, `report` and the agent.

use proxywatch_core::config::PodRules;
use serde_json::{Value, json};

use crate::fed_agent::Deed;
use crate::watched_cluster::{WatchedCluster, variables, with_env};
use crate::{file, proxywatch, run};

const ALL_OF_IT: &str = "- reason: Everything goes through the tunnel";

fn annotations(rules: &str) -> Value {
    json!({"proxywatch.io/allow": rules})
}

#[test]
fn check_leaves_out_what_a_pods_own_rules_cover_and_names_a_bad_rule() {
    let deployment = |name: &str, rules: &str| {
        let mut spec = json!({"containers": [with_env(&variables(".corp.example"))]});
        spec["containers"][0]["image"] = "app".into();
        let template = json!({"metadata": {"annotations": annotations(rules)}, "spec": spec});
        json!({"kind": "Deployment", "metadata": {"name": name}, "spec": {"selector": {}, "template": template}})
    };
    for (rules, is_covered, is_bad) in [
        (ALL_OF_IT, true, false),
        (r#"[{"reason": "meant"}]"#, true, false),
        ("\u{feff}reason: meant\r\nexpires: 2999-01-01\r\n", true, false),
        ("{reason: meant, expires: 2020-01-01}", false, false),
        ("{reason: meant, target: db.example}", false, false),
        ("true", false, true),
        ("{reason: meant, traget: db}", false, true),
    ] {
        let both =
            file(format!("{}\n---\n{}\n", deployment("own", rules), deployment("other", "")));
        let mut check =
            proxywatch("check --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16 -o text -");
        let text = run(check.stdin(both.reopen().unwrap())).stdout;
        let (items, gaps) = text.split_once("Not judged:").unwrap_or((&text, ""));
        let found = (
            items.contains("Deployment/other"),
            !items.contains("Deployment/own"),
            gaps.contains("ignored:"),
        );
        assert_eq!(found, (true, is_covered, is_bad), "{rules}: {text}");
    }
}

#[test]
fn report_and_audit_leave_it_out_too_even_if_it_was_stored_before() {
    let settings = variables(".corp.example");
    let mut cluster = WatchedCluster::new(&with_env(&settings), &[])
        .seeing(&settings, &[Deed::Asks("db.shop.svc", "curl/7.88.1")]);
    cluster.deployment["spec"]["template"]["metadata"] =
        json!({"annotations": annotations(ALL_OF_IT)});
    assert_eq!(cluster.only_item()["state"], "seen");
    cluster.pods[0]["metadata"]["annotations"] = annotations(ALL_OF_IT);
    assert_eq!(json!(cluster.items()), json!([]));
    assert!(cluster.ask("audit --cluster -o text").0.starts_with("Nothing to edit"));
}

#[test]
fn an_annotation_is_bounded_and_repeats_no_password() {
    let flaw = |text: &str| PodRules::parse(Some(text)).flaw().unwrap_or_default().to_owned();
    let rules = |count| "- reason: r\n".repeat(count);
    let padded = |bytes| format!("{:bytes$}", rules(1));
    assert_eq!([flaw(&rules(32)), flaw(&padded(8192))], ["", ""]);
    for (text, words) in [
        (rules(33), "more than 32 rules"),
        (padded(8193), "longer than 8 KiB"),
        ("[&a {reason: r}, *a]".into(), "an anchor or an alias"),
        ("{reason: r, proxy: 'http://me:SESAME@proxy:none'}".into(), "may hold a password"),
        ("reason: [me:SESAME@".into(), "not valid YAML"),
    ] {
        assert!(flaw(&text).contains(words) && !flaw(&text).contains("SESAME"), "{}", flaw(&text));
    }
}
