//! Tests what is in `deploy/` without a cluster, and generates the plain manifests.

mod agreement;
mod upgrade;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, TempDir, cmd};

use crate::{cluster, tools};

const CHART: &str = "deploy/chart";
const MANIFESTS: &str = "deploy/proxywatch.yaml";
const REQUIRED: [&str; 2] = ["--set", "image.repository=registry.example.com/proxywatch"];
const EXTRAS: &str =
    "podMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true";

macro_rules! named {
    ($($check:path),* $(,)?) => { [$((stringify!($check), $check as fn(&Shell) -> Result<()>)),*] };
}

/// Runs every check, and fails if one does.
pub fn test(sh: &Shell) -> Result<()> {
    tools::unpack(sh, &["prometheus"])?;
    cluster::install_helm(sh)?;
    let checks = named![
        the_chart_passes_helm_lint,
        bad_values_are_rejected_by_name,
        agreement::the_chart_refuses_just_what_the_agent_refuses,
        agreement::the_proxies_must_be_few_and_include_those_that_rules_name,
        upgrade::the_released_values_give_what_a_new_install_gets,
        upgrade::the_selector_and_the_bound_roles_are_as_released,
        the_suggested_logs_command_shows_every_line,
        credentials_reach_no_manifest,
        capabilities_are_those_that_the_back_end_needs,
        platforms_get_what_they_need_and_others_do_not,
        the_alert_rules_pass_their_tests,
        every_alert_has_a_runbook_entry,
        each_alert_can_lead_to_its_runbook_entry,
        the_plain_manifests_are_current,
    ];
    let mut failed = 0;
    for (name, check) in checks {
        match check(sh) {
            Ok(()) => println!("test {name} ... ok"),
            Err(error) => {
                println!("test {name} ... FAILED\n{error:#}");
                failed += 1;
            }
        }
    }
    println!("{} passed, {failed} failed", checks.len() - failed);
    ensure!(failed == 0, "the chart's tests failed");
    Ok(())
}

/// Writes the plain manifests from the chart.
pub fn write_manifests(sh: &Shell) -> Result<()> {
    cluster::install_helm(sh)?;
    Ok(sh.write_file(MANIFESTS, printed(template(sh))?)?)
}

/// A copy of the chart whose default image is in this `repository`.
pub fn with_image(sh: &Shell, repository: &str) -> Result<TempDir> {
    const UNSET: &str =
        "  # Required, unless the chart is that of a release.\n  repository: \"\"\n";
    let copy = copy_of_chart(sh)?;
    let (file, values) =
        (copy.path().join("values.yaml"), sh.read_file(format!("{CHART}/values.yaml"))?);
    ensure!(values.contains(UNSET), "values.yaml has no image.repository to fill in");
    sh.write_file(file, values.replace(UNSET, &format!("  repository: \"{repository}\"\n")))?;
    Ok(copy)
}

/// The plain manifests of a `chart` that has its image.
pub fn manifests_of(sh: &Shell, chart: &Path) -> Result<String> {
    printed(template_as_it_is(sh, chart))
}

fn template(sh: &Shell) -> Cmd<'_> {
    template_of(sh, CHART.as_ref())
}

fn template_of<'a>(sh: &'a Shell, chart: &Path) -> Cmd<'a> {
    template_as_it_is(sh, chart).args(REQUIRED)
}

fn template_as_it_is<'a>(sh: &'a Shell, chart: &Path) -> Cmd<'a> {
    cmd!(sh, "helm template proxywatch {chart} --namespace kube-system --kube-version 1.34.0")
}

/// A copy that a check may change.
fn copy_of_chart(sh: &Shell) -> Result<TempDir> {
    let copy = sh.create_temp_dir()?;
    printed(cmd!(sh, "cp -R {CHART}/.").arg(copy.path()))?;
    Ok(copy)
}

/// What a command that must succeed prints.
fn printed(command: Cmd<'_>) -> Result<String> {
    let command = command.ignore_status();
    let output = command.output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    ensure!(output.status.success(), "`{command}`: {}\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}

fn the_chart_passes_helm_lint(sh: &Shell) -> Result<()> {
    let lint = || cmd!(sh, "helm lint --strict deploy/chart").args(REQUIRED);
    printed(lint())?;
    printed(lint().args(["--set", EXTRAS])).map(drop)
}

fn bad_values_are_rejected_by_name(sh: &Shell) -> Result<()> {
    for (setting, named) in [
        ("findProxies=false", "set proxy"),
        ("findProxies=sometimes", "/findProxies"),
        ("image.repository=", "repository"),
        ("proxies=3128", "proxies"),
        ("backend=pcap", "/backend"),
        ("metrics.port=70000", "/metrics/port"),
        ("maxNodes=many", "/maxNodes"),
        ("findings.retention=week", "/findings/retention"),
        ("raiseMemlockLimit=sometimes", "/raiseMemlockLimit"),
        ("allow[0].kind=node", "reason"),
    ] {
        let output = template(sh).args(["--set", setting]).ignore_status().output()?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(!output.status.success(), "{setting} is accepted");
        ensure!(error.contains(named), "the error for {setting} does not say {named}: {error}");
    }
    Ok(())
}

/// With a selector, kubectl shows only ten lines of each pod unless it is told otherwise.
fn the_suggested_logs_command_shows_every_line(sh: &Shell) -> Result<()> {
    // `helm template` leaves the notes out, so a manifest of the copy quotes them.
    let chart = copy_of_chart(sh)?;
    let quoting = r#"notes: |{{ include "proxywatch/templates/NOTES.txt" . | nindent 2 }}"#;
    sh.write_file(chart.path().join("templates/notes.yaml"), quoting)?;
    let notes = printed(template_of(sh, chart.path()).arg("--show-only=templates/notes.yaml"))?;
    let command = notes.lines().find(|line| line.contains(" logs ")).context("no such command")?;
    for words in ["--tail=-1", "--selector app.kubernetes.io/name=proxywatch"] {
        ensure!(command.contains(words), "`{command}` lacks {words}");
    }
    Ok(())
}

fn credentials_reach_no_manifest(sh: &Shell) -> Result<()> {
    for (setting, kept) in [
        ("proxy=http://alice:hunter2@p.test:3128", "- http://p.test:3128"),
        ("proxy={alice:hunter2@p.test:3128,8080}", "- p.test:3128"),
        ("proxy=socks5://alice:p@ss/hunter2@p.test:1080", "- socks5://p.test:1080"),
        ("apiServer=https://alice:hunter2@api.test", "- https://api.test"),
        (
            "proxy=p.test:1,allow[0].reason=r,allow[0].proxy=http://alice:hunter2@p.test:1",
            "- http://p.test:1",
        ),
    ] {
        let text = printed(template(sh).args(["--set", setting]))?;
        ensure!(!text.contains("alice") && !text.contains("hunter2"), "{setting} leaks");
        ensure!(text.contains(kept), "{setting} does not leave `{kept}`");
    }
    Ok(())
}

fn capabilities_are_those_that_the_back_end_needs(sh: &Shell) -> Result<()> {
    for (setting, want) in [
        ("raiseMemlockLimit=auto", &["NET_ADMIN", "BPF", "PERFMON"][..]),
        ("raiseMemlockLimit=false", &["NET_ADMIN", "BPF", "PERFMON"]),
        ("raiseMemlockLimit=true", &["NET_ADMIN", "BPF", "PERFMON", "SYS_RESOURCE"]),
        ("raiseMemlockLimit=true,backend=netfilter", &["NET_ADMIN"]),
    ] {
        let text = printed(template(sh).args(["--set", setting]))?;
        let list = text.lines().map(str::trim).skip_while(|line| *line != "add:").skip(1);
        let added: Vec<_> = list.map_while(|line| line.strip_prefix("- ")).collect();
        ensure!(added == want, "{setting} adds {added:?}");
    }
    Ok(())
}

fn platforms_get_what_they_need_and_others_do_not(sh: &Shell) -> Result<()> {
    let plain = printed(template(sh))?;
    let own_affinity = r#"--set-json=affinity={"nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
            {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}}}"#;
    let openshift = [
        "kind: SecurityContextConstraints",
        "system:serviceaccount:kube-system:proxywatch",
        r#"allowedCapabilities: ["NET_ADMIN","BPF","PERFMON"]"#,
    ];
    for (argument, added) in [
        ("--api-versions=security.openshift.io/v1", &openshift[..]),
        ("--set=openshift=true", &openshift),
        ("--set=unconfinedSeccomp=true", &["type: Unconfined"]),
        (own_affinity, &["key: pool"]),
    ] {
        let text = printed(template(sh).arg(argument))?;
        for line in added {
            ensure!(text.contains(line) && !plain.contains(line), "{argument}: {line}");
        }
        ensure!(text.contains("- fargate") && text.contains("- virtual-kubelet"), "{argument}");
    }
    for (setting, is_unconfined) in [
        ("backend=auto", true),
        ("backend=netfilter", false),
        ("backend=netfilter,openshift=true", true),
        ("podSecurityContext.seLinuxOptions.type=own_t", false),
    ] {
        let text = printed(template(sh).args(["--set", setting]))?;
        ensure!(
            text.contains("type: spc_t") == is_unconfined,
            "{setting} has the wrong SELinux type"
        );
    }
    let without_routes = printed(template(sh).arg("--set=rbac.readRoutes=false"))?;
    ensure!(plain.contains("[routes]") && !without_routes.contains("[routes]"));
    Ok(())
}

fn the_alert_rules_pass_their_tests(sh: &Shell) -> Result<()> {
    printed(cmd!(sh, "promtool check rules --lint-fatal deploy/chart/files/alerts.yaml"))?;
    printed(cmd!(sh, "promtool test rules deploy/alerts.test.yaml")).map(drop)
}

fn every_alert_has_a_runbook_entry(sh: &Shell) -> Result<()> {
    let rules = sh.read_file("deploy/chart/files/alerts.yaml")?;
    let runbook = sh.read_file("docs/runbook.md")?;
    let alerts: Vec<_> = rules.lines().filter_map(|l| l.trim().strip_prefix("- alert: ")).collect();
    let headings = runbook.lines().filter_map(|line| line.strip_prefix("## "));
    let entries: Vec<_> = headings.filter(|heading| heading.starts_with("Proxywatch")).collect();
    ensure!(!alerts.is_empty() && alerts == entries, "alerts {alerts:?}, entries {entries:?}");
    Ok(())
}

fn each_alert_can_lead_to_its_runbook_entry(sh: &Shell) -> Result<()> {
    let rules = |url: &str| {
        let settings = format!("prometheusRule.enabled=true,prometheusRule.runbookURL={url}");
        printed(template(sh).args([
            "--set",
            &settings,
            "--show-only",
            "templates/prometheusrule.yaml",
        ]))
    };
    ensure!(!rules("")?.contains("runbook_url"), "there is a runbook_url without a URL");
    let text = rules("https://wiki.example.com/runbook")?;
    let alerts: Vec<_> = text.lines().filter_map(|l| l.trim().strip_prefix("- alert: ")).collect();
    ensure!(alerts.len() == text.matches("runbook_url: ").count() && !alerts.is_empty(), text);
    for alert in alerts {
        let link =
            format!("runbook_url: https://wiki.example.com/runbook#{}\n", alert.to_lowercase());
        ensure!(text.contains(&link), "{alert} has no link to its entry");
    }
    Ok(())
}

fn the_plain_manifests_are_current(sh: &Shell) -> Result<()> {
    ensure!(
        printed(template(sh))? == sh.read_file(MANIFESTS)?,
        "{MANIFESTS} is stale; run `cargo xtask manifests`"
    );
    Ok(())
}
