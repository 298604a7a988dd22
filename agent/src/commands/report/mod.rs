//! `proxywatch report`: every agent's findings and the audit of the specs, by the thing to edit.

mod agents;
mod events;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use proxywatch_core::audit::{Audit, Survey};
use proxywatch_core::classify::{AllowRule, Layout};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::overview::{Containers, Overview, OverviewBuilder};

use super::progress::Progress;
use super::survey::{self, Scope};
use super::{Definition, Found};
use crate::config::{Layers, Output, options};
use crate::discovery::{Api, HostReader, describe};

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
    handler: |layers| run(&ReportSettings::new(layers)?),
};

struct ReportSettings {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    namespace: Option<String>,
    agent_selector: String,
    max_nodes: u32,
    layout: Layout,
    allow: Vec<AllowRule>,
    strict: bool,
    output: Output,
}

impl ReportSettings {
    fn new(mut layers: Layers<'_>) -> Result<Self> {
        let discovery = layers.discovery()?;
        let host = layers.host_root()?.map(|root| HostReader::new(root).read()).unwrap_or_default();
        let mut allow = layers.allow_rules(None)?;
        allow.retain(|rule| !rule.has_expired(Timestamp::now()));
        Ok(Self {
            kubeconfig: discovery.kubeconfig,
            context: layers.one(&options::CONTEXT)?,
            namespace: layers.one(&options::NAMESPACE)?,
            agent_selector: layers
                .one(&options::AGENT_SELECTOR)?
                .unwrap_or_else(|| AGENT_LABEL.into()),
            max_nodes: discovery.max_nodes,
            layout: layers.layout()?.with(&Snapshot { host, ..Snapshot::default() }),
            allow,
            strict: layers.one(&options::STRICT)?.unwrap_or(false),
            output: layers.output_among(&[Output::Markdown, Output::Html])?,
        })
    }

    /// A pasted command must act on the cluster that was asked.
    fn kubectl(&self) -> Vec<String> {
        let kubeconfig =
            self.kubeconfig.as_ref().map(|path| format!("--kubeconfig={}", path.display()));
        let context = self.context.as_ref().map(|name| format!("--context={name}"));
        ["kubectl".to_owned()].into_iter().chain(kubeconfig).chain(context).collect()
    }
}

fn run(settings: &ReportSettings) -> Result<Found> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let overview = runtime.block_on(gather(settings))?;
    match settings.output {
        Output::Text => super::print_styled(&overview.text()),
        Output::Markdown => super::print(&overview.markdown()),
        Output::Html => super::print(&overview.html()),
        _ => super::print_json(&overview),
    }?;
    Ok(Found(overview.found_error() || (settings.strict && !overview.is_whole())))
}

async fn gather(settings: &ReportSettings) -> Result<Overview> {
    let api =
        Api::for_operator(settings.kubeconfig.as_deref(), settings.context.as_deref()).await?;
    let namespace = settings.namespace.as_deref();
    let (progress, mut survey) = (Progress::new(), Survey::default());
    let scope = namespace.map_or(Scope::Cluster, Scope::Namespace);
    let request =
        survey::Request { scope, layout: &settings.layout, max_nodes: settings.max_nodes };
    let found =
        survey::of_cluster(&api, request, &progress, &mut survey).await.map_err(|error| {
            let hint = if namespace.is_none() {
                "; with rights in one namespace only, pass -n"
            } else {
                ""
            };
            anyhow!("cannot list pods at {}: {}{hint}", api.url(), describe(&error))
        })?;
    let subjects = survey.subjects.clone();
    let audit = Audit::new(survey, &settings.layout, &found.snapshot, &settings.allow);
    let containers = Containers::new(&found.specs, &found.pod_uids, &subjects);
    let mut overview = OverviewBuilder::new(containers, &audit, namespace);

    let answered =
        agents::ask_all(&api.client, &settings.agent_selector, &progress, &mut overview).await;
    if answered.is_empty() || !overview.coverage.not_asked.is_empty() {
        progress.show("Reading Events");
        events::stand_in(&api.client, namespace, &answered, &mut overview).await;
    }
    Ok(overview.finish(&settings.kubectl(), Timestamp::now()))
}
