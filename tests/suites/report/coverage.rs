//! A report says what it could not look at.

use anyhow::Result;
use rig::Rig;
use rig::fleet::{Fleet, misroute};
use serde_json::json;
use stand_in_api::stored::{self, coverage};

use crate::{ago, run, run_json};

#[test]
fn an_all_clear_names_each_node_whose_silence_is_worth_less() -> Result<()> {
    let young = ago(json!({}), "59 min")["time"].take();
    let nodes = [
        ("stale", "validUntil", json!("2026-01-02T00:00:00Z"), "its record is stale"),
        ("young", "watchedSince", young, "it has watched for less than 1h"),
        ("blind", "notReadyBecause", json!("the self-test failed"), "it is not ready"),
        ("plain", "backend", json!("netfilter"), "it captures with netfilter"),
        ("off", "bypassWatch", json!("off"), "it does not watch traffic that skips"),
        ("new", "bypassWatch", json!("no_proxy_known"), "it knows no proxy"),
        ("open", "bypassWatch", json!("direct_access_works"), "direct access works there"),
        ("sealed", "blindSpots", json!(1), "it could not read some connections"),
        ("refused", "unstoredFaults", json!(1), "it could not store some faults"),
        ("later", "bypassWatch", json!("unheard_of"), "its record is there, but it cannot be read"),
    ];
    let fleet = || {
        let mut fleet = Fleet::default();
        fleet.add_node("sound", &[]);
        fleet.add("nodes", json!({"metadata": {"name": "without"}}));
        for (node, field, value, _) in &nodes {
            let mut record = coverage(node);
            record[field] = value.clone();
            if *node == "plain" {
                record["bypassWatch"] = "off".into();
            }
            fleet.add_record(record);
        }
        fleet
    };
    let (code, text) = run(fleet(), "-o text")?;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(code == 0 && !text.contains("sound"), "{text}");
    let others =
        ["without: it has no record", "Agents watch 9 of 12 nodes", "without a default route"];
    for words in nodes.iter().map(|it| format!("{}: {}", it.0, it.3)).chain(others.map(Into::into))
    {
        assert!(text.contains(&words), "{words}: {text}");
    }
    assert_eq!(run(fleet(), "--strict")?.0, 1);
    Ok(())
}

#[test]
fn a_fault_speaks_only_for_its_own_namespace_and_one_that_cannot_be_read_is_counted() -> Result<()>
{
    let mut fleet = Fleet::default();
    fleet.add_node("n1", &[]);
    let [mut foreign, mut later] =
        ["a", "b"].map(|name| stored::fault(name, "n1", &misroute("shop", "web", "u", "db")));
    (foreign["metadata"]["namespace"], later["cause"]) = ("intruder".into(), "unheard_of".into());
    fleet.add_fault(foreign);
    fleet.add_fault(later);
    let (_, report) = run_json(fleet, "")?;
    assert_eq!(report["items"], json!([]));
    assert!(report["not_read"].to_string().contains("1 of the faults"), "{report}");
    Ok(())
}

#[test]
fn a_cluster_without_agents_is_no_all_clear_and_one_that_is_down_is_an_error() -> Result<()> {
    let (code, text) = run(Fleet::default(), "--output text --strict")?;
    let start = text.split_whitespace().take(25).collect::<Vec<_>>().join(" ");
    assert!(code == 1 && start.contains("only predicts, since no agent was found"), "{text}");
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
