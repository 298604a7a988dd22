//! The report as text and as Markdown.

use anyhow::Result;
use rig::fleet::{Fleet, misroute, report};
use rig::process::output;
use rig::{Rig, UNWATCHED};
use serde_json::json;

use crate::{ago, from_egress, pull, run, variables};

pub const MARKUP: &str = "<img src=x onerror=document.title=1>[a](http://b) `c` @all \x1b[2J";

/// Three items, and with `name` two more that have such text wherever the cluster's words go.
pub fn fleet(name: Option<&str>) -> Fleet {
    let mut fleet = Fleet::default();
    for (namespace, workloads) in
        [("shop", &["web", "cart", "search"][..]), ("billing", &["ledger"])]
    {
        fleet.add_config_map(namespace, &variables("localhost"));
        for workload in workloads {
            fleet.add_pod(namespace, workload, workload, &from_egress());
        }
    }
    let mut pull = pull();
    pull["diagnosis"]["edits"][1]["entry"] = "10.45.0.0/16".into();
    pull["diagnosis"]["changes"][1]["value"] = "localhost,10.45.0.0/16".into();
    for (node, workload, host) in [("node-1", "web", "db"), ("node-2", "cart", "queue")] {
        let findings = [misroute("shop", workload, workload, host), pull.clone()];
        fleet.add_node(node, &findings.map(|it| ago(it, "3 min")));
    }
    fleet.add("nodes", json!({"metadata": {"name": "node-3"}}));
    if let Some(name) = name {
        let mut finding = misroute(name, name, "u", name);
        let mut with_command = misroute("</pre><img src=x>```", "web", "u", "db");
        with_command["diagnosis"]["origin"] = json!({"kind": "env", "name": "app"});
        finding["diagnosis"]["remarks"] = json!([name]);
        fleet.add_pod(name, name, "u", &json!({}));
        with_command["source"]["workload"] = "Workflow/web".into();
        fleet.add_node("node-4", &[finding, with_command].map(|it| ago(it, "1 min")));
    }
    fleet
}

#[test]
fn text_fits_80_columns_and_has_colour_only_where_it_is_wanted() -> Result<()> {
    let (_, text) = run(fleet(Some(MARKUP)), "--output text")?;
    let is_command = |line: &&str| {
        ["kubectl", "sudo", "printf"].iter().any(|it| line.trim_start().starts_with(it))
    };
    let is_heading = |line: &str| line.contains(": error: ");
    assert!(
        text.lines().filter(|it| !is_command(it) && !is_heading(it)).all(|line| line.len() <= 80),
        "{text}"
    );
    assert!(
        text.contains(" min ago\n") && !text.contains(['\x1b']) && !text.contains(":04:05"),
        "{text}"
    );
    println!("{text}");

    let rig = Rig::new("ebpf")?;
    let server = fleet(None).serve(&rig)?;
    let report = report(&rig, &server)?;
    let words: Vec<_> = [report.get_program()]
        .into_iter()
        .chain(report.get_args())
        .map(|it| it.to_string_lossy())
        .collect();
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let mut terminal = rig.command("script", &rig.node, UNWATCHED)?;
        terminal.args(["--quiet", "--command", &words.join(" "), "/dev/null"]);
        terminal
            .env("KUBECONFIG", &server.kubeconfig)
            .env("TERM", "xterm")
            .env("NO_COLOR", no_color);
        let shown = output(&mut terminal)?;
        assert!(
            shown.contains("Reading faults") && shown.contains("\x1b[31m") == has_colour,
            "{shown}"
        );
    }
    Ok(())
}

#[test]
fn markdown_keeps_the_clusters_words_as_text() -> Result<()> {
    let (_, markdown) = run(fleet(Some(MARKUP)), "--output markdown")?;
    let prose: String = markdown.split("\n```").step_by(2).collect();
    assert!(
        prose.contains(r"\<img src=x onerror=document.title=1\>\[a\](http\://b) \`c\` \@all"),
        "{markdown}"
    );
    assert_eq!(prose.matches('<').count(), prose.matches(r"\<").count(), "{markdown}");
    assert_eq!(markdown.lines().filter(|line| line.starts_with("```")).count(), 2 * 4);
    Ok(())
}

#[test]
fn text_and_markdown_lead_with_the_difference() -> Result<()> {
    let (text, markdown) =
        (run(fleet(None), "-o text")?.1, run(fleet(None), "-o markdown --context c")?.1);
    assert!(text.contains("proxy_unset\n  set: HTTPS_PROXY to http://proxy.corp.example:3128\n  add: 10.45.0.0/16 to NO_PROXY\n"), "{text}");
    assert!(markdown.contains("unset)\n\n- **set:** HTTPS\\_PROXY to"), "{markdown}");
    assert!(
        markdown.contains(" UTC") && !markdown.contains(" ago") && !markdown.contains("--context"),
        "{markdown}"
    );
    Ok(())
}
