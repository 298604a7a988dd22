//! `proxywatch report`: every agent's findings and the audit of the specs, by the thing to edit.

mod agents;
mod events;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use proxywatch_core::predict::{Predictions, Survey, fails};
use proxywatch_core::render::{View, html, json, markdown, text};
use proxywatch_core::report::{Report, ReportBuilder};

use super::survey::{self, Scope};
use super::{Definition, Found, progress};
use crate::config::{Criteria, DiscoverySettings, Layers, Output, options};
use crate::discovery::{Api, host_snapshot};

const AGENT_LABEL: &str = "app.kubernetes.io/name=proxywatch";

pub const COMMAND: Definition = Definition {
    name: "report",
    about: "Show the whole cluster's proxy faults, grouped by the thing to edit",
    flags: &[
        &[options::NAMESPACE.flag, options::KUBECONFIG.flag, options::CONTEXT.flag],
        &[options::AGENT_SELECTOR.flag, options::STRICT.flag, options::MAX_NODES.flag],
        options::LAYOUT,
    ],
    argument: None,
    examples: &[
        "proxywatch report",
        "proxywatch report --context prod -n shop --output markdown",
        "proxywatch report --output html",
    ],
    handler: run,
};

fn run(mut layers: Layers<'_>) -> Result<Found> {
    let criteria = layers.criteria()?;
    let output = layers.output_among(&[Output::Markdown, Output::Html])?;
    let report = survey::block_on(gather(&layers, &criteria))?;
    match output {
        Output::Text => super::print_styled(&text::view(&View::of_report(&report))),
        Output::Markdown => super::print(&markdown(&View::of_report(&report))),
        Output::Html => super::print(&html(&View::of_report(&report))),
        _ => super::print_json(&json::report(&report)),
    }?;
    Ok(Found(fails(&report.items, report.coverage.is_whole(), criteria.strict)))
}

async fn gather(layers: &Layers<'_>, criteria: &Criteria) -> Result<Report> {
    let DiscoverySettings { kubeconfig, max_nodes, .. } = layers.discovery()?;
    let (context, namespace) = (layers.one(&options::CONTEXT)?, layers.one(&options::NAMESPACE)?);
    let namespace = namespace.as_deref();
    let selector = layers.one(&options::AGENT_SELECTOR)?.unwrap_or_else(|| AGENT_LABEL.into());
    let layout = criteria.layout.with(&host_snapshot(layers.host_root()?));

    let api = Api::for_operator(kubeconfig.as_deref(), context.as_deref()).await?;
    let mut survey = Survey::default();
    let scope = namespace.map_or(Scope::Cluster, Scope::Namespace);
    let hint =
        if namespace.is_none() { "; with rights in one namespace only, pass -n" } else { "" };
    let found = survey::of_cluster(&api, scope, &layout, max_nodes, &mut survey)
        .await
        .map_err(|error| anyhow!("{error}{hint}"))?;
    let predictions = Predictions::new(survey, None, &layout, &found.snapshot, &criteria.allow);
    let mut report = ReportBuilder::new(&found.workloads, &found.snapshot, &predictions, namespace);

    let answered = agents::ask_all(&api.client, &selector, &mut report).await;
    if answered.is_empty() || !report.coverage.not_asked.is_empty() {
        progress::show("Reading Events");
        events::stand_in(&api.client, namespace, &answered, &mut report).await;
    }
    // A pasted command must act on the cluster that was asked.
    let mut kubectl = vec!["kubectl".to_owned()];
    kubectl.extend(kubeconfig.map(|path| format!("--kubeconfig={}", path.display())));
    kubectl.extend(context.map(|name| format!("--context={name}")));
    Ok(report.finish(&kubectl, Timestamp::now()))
}
