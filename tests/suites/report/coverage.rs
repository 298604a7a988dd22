//! A report says what it could not look at.

use anyhow::Result;
use rig::Rig;
use rig::fleet::{Fleet, misroute, status};
use serde_json::{Value, json};

use crate::{run, run_json};

fn event(namespace: &str, node: &str, finding: &Value) -> Value {
    let annotations = json!({"proxywatch/finding": finding.to_string()});
    json!({
        "metadata": {"namespace": namespace, "name": node, "annotations": annotations},
        "involvedObject": {},
        "source": {"component": "proxywatch", "host": node},
        "count": 7,
    })
}

fn partly_cut_off() -> Fleet {
    let mut fleet = Fleet::default();
    fleet.add_node("answers", status(&[]));
    let mut blind = status(&[]);
    blind["not_ready_because"] = "the self-test failed".into();
    fleet.add_node("blind", blind);
    fleet.add_node("cut-off", 500.into());
    fleet.add_node("forbidden", 403.into());
    fleet.add_node("garbled", "words".into());
    fleet.add_node("huge", "x".repeat(32 << 20).into());
    fleet.add("nodes", json!({"metadata": {"name": "without"}}));
    fleet
}

#[test]
fn it_ends_with_the_nodes_that_it_could_not_ask() -> Result<()> {
    let (code, text) = run(partly_cut_off(), "--output text")?;
    let (before, end) = text.split_once("Nodes that could not be asked:\n").unwrap_or_default();
    assert!(
        code == 0
            && before.contains("Asked 2 of 7 nodes")
            && before.contains("blind: it is not ready"),
        "{text}"
    );
    for line in [
        "cut-off: the API server cannot reach",
        "forbidden: you may not exec",
        "garbled: its answer cannot be read",
        "huge: its answer is over 32 MiB",
        "without: it has no agent",
    ] {
        assert!(end.contains(line), "{line}: {text}");
    }
    assert_eq!(run(partly_cut_off(), "--strict")?.0, 1);
    Ok(())
}

#[test]
fn an_all_clear_says_what_each_agent_could_not_have_seen() -> Result<()> {
    let mut fleet = Fleet::default();
    for state in ["watching", "off", "no_proxy_known", "direct_access_works"] {
        let mut answer = status(&[]);
        answer["bypass_watch"]["state"] = state.into();
        if state == "off" {
            answer["unreadable"] = json!([{"reason": "tls"}]);
        }
        fleet.add_node(state, answer);
    }
    let (code, text) = run(fleet, "--output text")?;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(code == 0 && !text.contains("watching"), "{text}");
    for words in [
        "off: it does not watch traffic that skips the proxy",
        "off: it could not read some connections",
        "no_proxy_known: it knows no proxy",
        "direct_access_works: direct access works there",
        "a node without a default route",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    Ok(())
}

#[test]
fn events_stand_in_for_those_nodes_and_speak_only_for_their_own_namespace() -> Result<()> {
    let mut fleet = partly_cut_off();
    fleet.add("events", event("shop", "cut-off", &misroute("shop", "web", "u", "db")));
    fleet.add("events", event("shop", "answers", &misroute("shop", "web", "u", "counted-twice")));
    fleet.add("events", event("intruder", "forbidden", &misroute("shop", "web", "u", "forged")));
    let (code, report) = run_json(fleet, "")?;
    let problem = &report["items"][0]["problems"][0];
    assert_eq!((code, &problem["count"], &problem["targets"]), (1, &json!(7), &json!(["db:80"])));
    assert!(report["not_read"].to_string().contains("1 of the agents' Events"), "{report}");
    Ok(())
}

#[test]
fn when_no_agent_answers_the_rest_are_not_tried() -> Result<()> {
    let mut fleet = Fleet::default();
    (0..100).for_each(|n| fleet.add_node(&format!("n{n}"), 500.into()));
    let (_, report) = run_json(fleet, "")?;
    let gaps = report["not_asked"].as_array().cloned().unwrap_or_default();
    let tried = gaps.iter().filter(|gap| !gap.to_string().contains("not tried")).count();
    assert!(gaps.len() == 100 && (32..=48).contains(&tried), "{tried} of {}", gaps.len());
    Ok(())
}

#[test]
fn a_cluster_without_agents_is_no_all_clear_and_one_that_is_down_is_an_error() -> Result<()> {
    let (code, text) = run(Fleet::default(), "--output text --strict")?;
    assert!(code == 1 && text.contains("install the chart"), "{text}");
    let rig = Rig::new("ebpf")?;
    let server = Fleet::default().serve(&rig)?;
    let mut report = rig::fleet::report(&rig, &server)?;
    drop(server);
    let output = report.output()?;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr)?.contains("cannot list pods at http://127.0.0.1"));
    Ok(())
}

#[test]
fn as_a_plugin_of_kubectl_it_needs_no_command() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (server, folder) = (Fleet::default().serve(&rig)?, rig.path("bin"));
    std::fs::create_dir(&folder)?;
    std::os::unix::fs::symlink(rig::provided("RIG_AGENT")?, folder.join("kubectl-proxywatch"))?;
    for (arguments, want) in [
        ("", r#""items":[]"#),
        ("-n shop", r#""namespace":"shop""#),
        ("report", r#""items":[]"#),
        ("--help", "Usage: kubectl proxywatch"),
    ] {
        let mut plugin =
            rig.command(folder.join("kubectl-proxywatch"), &rig.node, rig::UNWATCHED)?;
        let said = rig::process::output(
            plugin.env("KUBECONFIG", &server.kubeconfig).args(arguments.split_whitespace()),
        )?;
        assert!(said.contains(want), "{arguments}: {said}");
    }
    Ok(())
}
