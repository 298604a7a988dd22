//! The report as text, as Markdown and as a page.

use anyhow::Result;
use rig::fleet::{Fleet, misroute, report};
use rig::process::output;
use rig::{Rig, UNWATCHED, provided};
use serde_json::{Value, json};

use crate::{ago, from_egress, pull, run, variables};

const BROWSER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/suites/report/browse.js");
const MARKUP: &str = "<img src=x onerror=document.title=1>[a](http://b) `c` @all \x1b[2J";

/// Three items, and with `name` two more that have such text wherever the cluster's words go.
fn fleet(name: Option<&str>) -> Fleet {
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
        fleet.add_pod("</pre><img src=x>```", "web", "u", &json!({}));
        fleet.add_node("node-4", &[finding, with_command]);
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

/// What Chromium shows of the page after each of these clicks.
fn browse(fleet: Fleet, clicks: &[&str]) -> Result<Value> {
    let rig = Rig::new("ebpf")?;
    let page = rig.file("report.html", run(fleet, "--output html")?.1)?;
    let mut browser = rig.command("node", &rig.node, UNWATCHED)?;
    browser
        .arg(BROWSER_SCRIPT)
        .arg(page)
        .args(clicks)
        .env("NODE_PATH", provided("RIG_NODE_MODULES")?);
    browser.env("HOME", rig.host_root()?).envs(
        std::env::var_os("REPORT_PICTURE").filter(|_| clicks.len() > 1).map(|it| ("PICTURE", it)),
    );
    Ok(serde_json::from_str(&output(&mut browser)?)?)
}

#[test]
fn the_page_filters_by_namespace_and_by_fault() -> Result<()> {
    let clicks = ["namespace=billing", "fault=bypass", "namespace=all", "fault=misroute"];
    let (shop, unit, billing) = (
        "ConfigMap shop/egress",
        "unit containerd.service, on 2 nodes",
        "ConfigMap billing/egress",
    );
    let seen = browse(fleet(None), &clicks)?;
    assert_eq!(
        seen["titles"],
        json!([[unit, shop, billing], [billing], [], [unit], [shop, billing]])
    );
    assert_eq!((&seen["requests"], &seen["overflows"]), (&json!(1), &json!(false)));
    Ok(())
}

#[test]
fn the_page_keeps_the_clusters_words_as_text() -> Result<()> {
    let seen = browse(fleet(Some(MARKUP)), &[])?;
    assert!(seen["titles"].to_string().contains("<img src=x onerror"), "{seen}");
    assert_eq!((&seen["foreign"], &seen["requests"]), (&json!(0), &json!(1)));
    Ok(())
}
