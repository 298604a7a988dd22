//! `proxywatch report`: the faults that agents have stored and the audit of the specs, by the thing to edit.

mod installation;
mod stored;

use anyhow::Result;
use installation::Installation;
use jiff::{SignedDuration, Timestamp};
use proxywatch_core::predict::{Predictions, Survey, fails};
use proxywatch_core::render::{Times, View, html, json, markdown, text};
use proxywatch_core::report::{ClusterName, Report, ReportBuilder, ReportScope};
use proxywatch_core::traffic::classify::Exemptions;

use super::survey::{self, Scope};
use super::{Definition, Found};
use crate::config::{Criteria, DiscoverySettings, Layers, Output, options};
use crate::discovery::{Api, describe, host_snapshot};

const DEFAULT_SINCE: SignedDuration = SignedDuration::from_hours(24);
const AGENT_LABEL: &str = "app.kubernetes.io/name=proxywatch";

pub const COMMAND: Definition = Definition {
    name: "report",
    about: "Show the whole cluster's proxy faults, grouped by the thing to edit",
    flags: &[
        &[options::NAMESPACE.flag, options::ALL_NAMESPACES.flag, options::SINCE.flag],
        &[options::KUBECONFIG.flag, options::CONTEXT.flag],
        &[options::AGENT_SELECTOR.flag, options::STRICT.flag, options::MAX_NODES.flag],
        options::LAYOUT,
    ],
    argument: None,
    examples: &[
        "proxywatch report",
        "proxywatch report --context prod -n shop --since 1h -o markdown",
        "proxywatch report --output html",
    ],
    handler: run,
};

fn run(mut layers: Layers<'_>) -> Result<Found> {
    let criteria = layers.criteria()?;
    let output = layers.output_among(&[Output::Markdown, Output::Html])?;
    let is_handed_on = matches!(output, Output::Markdown | Output::Html);
    let report = survey::block_on(gather(&layers, &criteria, is_handed_on))?;
    match output {
        Output::Text => super::print_styled(&text::view(&View::of_report(
            &report,
            Times::Before(report.about.time),
        ))),
        Output::Markdown => super::print(&markdown(&View::of_report(&report, Times::Dated))),
        Output::Html => super::print(&html(&report)),
        _ => super::print_json(&json::report(&report)),
    }?;
    Ok(Found(fails(&report.items, report.coverage.is_whole(), criteria.strict)))
}

async fn gather(layers: &Layers<'_>, criteria: &Criteria, is_handed_on: bool) -> Result<Report> {
    let DiscoverySettings { kubeconfig, max_nodes, .. } = layers.discovery()?;
    let (context, since) = (layers.one(&options::CONTEXT)?, layers.one(&options::SINCE)?);
    let selector = layers.one(&options::AGENT_SELECTOR)?.unwrap_or_else(|| AGENT_LABEL.into());
    let layout = criteria.layout.with(&host_snapshot(layers.host_root()?));

    let api = Api::for_operator(kubeconfig.as_deref(), context.as_deref()).await?;
    let (scope, mut survey) = (Scope::of_operator(&api, layers).await?, Survey::default());
    let found = survey::of_cluster(&api, &scope, &layout, max_nodes, &mut survey).await?;
    let (mut installed, mut is_missing) = (Installation::default(), false);
    if !matches!(scope, Scope::OnlyNamespace(_)) {
        match installation::read(&api.client, &selector).await {
            Ok(read) => (is_missing, installed) = (!read.is_found, read),
            Err(error) => {
                survey.not_read.push(format!("the chart's allow rules: {}", describe(&error)));
            }
        }
    }
    let about = ReportScope {
        time: Timestamp::now(),
        since: since
            .unwrap_or(DEFAULT_SINCE)
            .min(installed.retention.unwrap_or(SignedDuration::MAX)),
        cluster: ClusterName { context: api.context.clone(), host: api.host() },
        namespace: scope.namespace().map(str::to_owned),
    };
    let allow = Exemptions::new([installed.allow, criteria.allow.clone()].concat(), about.time);
    let predictions = Predictions::new(survey, None, &layout, &found.snapshot, &allow);
    let mut report =
        ReportBuilder::new(about, &found.workloads, &found.snapshot, &allow, predictions);
    if installed.stores_nothing {
        report.coverage.only_predicts_because =
            Some("the chart's findings.enabled is false".into());
    } else {
        stored::read(&api.client, &scope, &mut report).await;
    }
    // A record outlives its agent by minutes.
    if is_missing && report.coverage.agents > 0 {
        report.coverage.not_read.push(format!(
            "the agents' DaemonSet, since none with the label {selector} has pods; unless the chart has just been uninstalled, pass --agent-selector"
        ));
    }
    // Its author's command must act on the cluster that was asked. Another reader has other files and
    // other names for contexts, and in another cluster the command finds no object as it was read.
    let mut kubectl = vec!["kubectl".to_owned()];
    if !is_handed_on {
        kubectl.extend(kubeconfig.map(|path| format!("--kubeconfig={}", path.display())));
        kubectl.extend(context.map(|name| format!("--context={name}")));
    }
    Ok(report.finish(&kubectl))
}
