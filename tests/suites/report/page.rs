//! The report as a page, in real Chromium. With `REPORT_PICTURES` set, screenshots go to that folder.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use rig::fleet::{Fleet, misroute, report};
use rig::process::output;
use rig::{Rig, UNWATCHED, provided};
use serde_json::{Value, json};

use crate::formats::{MARKUP, fleet};
use crate::{ago, from_egress, pull, variables};

const BROWSER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/suites/report/browse.js");
const UNIT: &str = "unit containerd.service, on 1 node";

/// 46 items in 12 namespaces and on the nodes, of which 7 were seen, and 25 workloads that are not judged.
fn large() -> Fleet {
    let (mut fleet, mut findings) = (Fleet::default(), vec![ago(pull(), "3 min")]);
    let own = variables("localhost");
    let env: Vec<_> = own
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, it)| json!({"name": name, "value": it}))
        .collect();
    for n in 0..45 {
        let (team, name) = (format!("team-{}", n % 12), format!("app-{n}"));
        fleet.add_pod(
            &team,
            &name,
            &name,
            &if n < 12 { from_egress() } else { json!({"env": env}) },
        );
        if n < 12 {
            fleet.add_config_map(&team, &own);
        }
        findings.extend((n < 6).then(|| ago(misroute(&team, &name, &name, "db"), "1 min")));
    }
    for n in 0..25 {
        let name = format!("sealed-{n}");
        fleet.add_pod(
            &format!("team-{}", n / 24),
            &name,
            &name,
            &json!({"envFrom": [{"secretRef": {"name": "egress"}}]}),
        );
    }
    fleet.add_node("n1", &findings);
    fleet
}

fn picture(name: &str) -> Option<PathBuf> {
    std::env::var_os("REPORT_PICTURES").map(|it| PathBuf::from(it).join(name))
}

/// What Chromium shows of the page after each of these `steps`.
fn browse<const N: usize>(fleet: Fleet, steps: [Value; N]) -> Result<[Value; N]> {
    let rig = Rig::new("ebpf")?;
    let server = fleet.serve(&rig)?;
    let mut report = report(&rig, &server)?;
    report
        .args(["-o", "html", "--since", "24h", "--context", "c", "--kubeconfig"])
        .arg(&server.kubeconfig);
    let page = rig.file("report.html", report.output()?.stdout)?;
    let mut browser = rig.command("node", &rig.node, UNWATCHED)?;
    browser.arg(BROWSER_SCRIPT).arg(page).arg(Value::from(Vec::from(steps)).to_string());
    browser.env("NODE_PATH", provided("RIG_NODE_MODULES")?).env("HOME", rig.host_root()?);
    let seen: Vec<Value> = serde_json::from_str(&output(&mut browser)?)?;
    Ok(std::array::from_fn(|step| seen[step].clone()))
}

#[track_caller]
fn assert_has(seen: &Value, words: &[&str]) {
    for words in words {
        assert!(seen.as_str().is_some_and(|it| it.contains(words)), "`{words}` is not in {seen}");
    }
}

#[test]
fn the_top_tells_seen_from_predicted_by_namespace_and_each_card_leads_with_its_difference()
-> Result<()> {
    let [top, opened] = browse(
        large(),
        [json!({"picture": picture("large.png")}), json!({"click": "Why, and where to change it"})],
    )?;
    assert_has(
        &top["header"],
        &[
            "cluster c at 127.0.0.1",
            "7 seen, 39 only predicted",
            "team-0 1 3",
            "team-11 3",
            "misroute Internal traffic went to the proxy.",
        ],
    );
    assert_eq!(top["sections"], json!(["Seen", "Predicted"]));
    assert_eq!(top["differences"][1], "add 10.45.0.0/16 to NO_PROXY");
    let text = top["text"].to_string();
    assert!(text.contains(" UTC") && !text.contains(" ago") && !text.contains("kubectl"), "{text}");
    assert_has(&opened["text"], &["proxy_unset: The process has no proxy setting"]);
    Ok(())
}

#[test]
fn filters_and_items_survive_a_reload_and_the_headline_and_the_closing_lists_follow_them()
-> Result<()> {
    let click = |text: &str| json!({"click": text, "reload": true});
    let reason = "Reason: it takes variables from Secret egress, which is never read";
    let [team, none, bypass, item, all] = browse(
        large(),
        [
            click("team-1"),
            click("bypass"),
            click("all namespaces"),
            click(UNIT),
            json!({"click": reason}),
        ],
    )?;
    assert_has(&team["verdict"], &["team-1: 4 things to edit", "1 seen, 3 only predicted"]);
    assert_eq!(
        (team["titles"].as_array().map(Vec::len), &team["chosen"]),
        (Some(4), &json!(["all faults", "team-1"]))
    );
    assert_has(&none["verdict"], &["No item matches this filter"]);
    assert_eq!((&none["titles"], &none["sections"]), (&json!([]), &json!([])));
    assert_eq!((&bypass["titles"], &item["target"]), (&json!([UNIT]), &json!(UNIT)));
    let count = |seen: &Value| seen["footer"].to_string().matches("sealed-").count();
    assert_eq!((count(&all), &all["requests"]), (25, &json!(1)));

    let [_, team, other] =
        browse(large(), [json!({"click": reason}), json!({"click": "team-1"}), click("team-2")])?;
    assert_eq!(count(&team), 1);
    assert!(!other["footer"].to_string().contains("Not judged"), "{other}");
    Ok(())
}

#[test]
fn it_can_be_read_on_a_phone_in_the_dark_in_forced_colours_and_on_paper() -> Result<()> {
    let pdf = tempfile::NamedTempFile::new()?;
    let seen = browse(
        large(),
        [
            json!({"pdf": pdf.path()}),
            json!({"width": 360, "click": "team-1", "picture": picture("phone.png")}),
            json!({"click": "Command to copy"}),
            json!({"width": 1000, "media": {"colorScheme": "dark"}, "picture": picture("dark.png")}),
            json!({"media": {"forcedColors": "active"}, "picture": picture("forced.png")}),
        ],
    )?;
    for one in &seen {
        assert!(one["contrast"].as_f64() >= Some(4.5) && one["overflows"] == false, "{one}");
    }
    assert_eq!(seen[4]["chosen"], json!(["all faults", "team-1"]));

    // Every card has one title and one explanation of a cause at its end.
    let printed = output(Command::new("pdftotext").arg(pdf.path()).arg("-"))?;
    let pages: Vec<_> = printed.split('\x0c').collect();
    let counts = |page: &str| {
        ["error:", "entry_missing: No entry", "proxy_unset: The"].map(|it| page.matches(it).count())
    };
    assert!(pages.len() > 3 && printed.contains("sealed-24"), "{printed}");
    for page in pages {
        let [titles, misroutes, bypasses] = counts(page);
        assert_eq!(titles, misroutes + bypasses, "{page}");
    }
    Ok(())
}

#[test]
fn a_command_is_copied_by_keyboard_and_names_nothing_of_its_authors() -> Result<()> {
    let [_, seen] = browse(
        fleet(None),
        [json!({"picture": picture("report.png")}), json!({"copy": "ConfigMap shop/egress"})],
    )?;
    let command = seen["copied"].as_str().unwrap_or_default();
    assert!(command.starts_with("kubectl --namespace=shop patch"), "{command}");
    assert!(
        command.ends_with("deployment/web")
            && !command.contains("--context")
            && !command.contains("--kubeconfig"),
        "{command}"
    );
    Ok(())
}

#[test]
fn without_agents_it_says_so_at_the_top() -> Result<()> {
    let [seen] = browse(Fleet::default(), [json!({})])?;
    assert_has(&seen["header"], &["only predicts, since no agent was found"]);
    assert!(!seen.to_string().contains("0 of 0"), "{seen}");
    Ok(())
}

#[test]
fn the_clusters_words_stay_text() -> Result<()> {
    let [seen] = browse(fleet(Some(MARKUP)), [json!({})])?;
    assert!(seen["titles"].to_string().contains("<img src=x onerror"), "{seen}");
    assert_eq!((&seen["foreign"], &seen["requests"]), (&json!(0), &json!(1)));
    Ok(())
}

#[test]
fn a_step_that_adds_no_entry_is_not_folded_away() -> Result<()> {
    let mut fleet = Fleet::default();
    fleet.add_config_map("shop", &variables("localhost;127.0.0.1"));
    fleet.add_pod("shop", "web", "web", &from_egress());
    let [seen] = browse(fleet, [json!({})])?;
    assert_has(&seen["text"], &["add 10.45.0.0/16", "Leave nothing but commas"]);
    Ok(())
}
