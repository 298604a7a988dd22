//! `proxywatch audit`: which processes or workloads would misroute, before they do.

mod host;
mod workloads;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use proxywatch_core::audit::{Audit, Survey};
use proxywatch_core::classify::{AllowRule, Layout};
use proxywatch_core::cluster::{DiscoverySource, HostFacts, Snapshot};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Definition, Found};
use crate::config::{DiscoverySettings, Format, Layers, options};
use crate::discovery::{Api, Discovery, HostReader, describe};

const DISCOVERY_TIMEOUT: Duration = Duration::from_mins(2);

pub const COMMAND: Definition = Definition {
    name: "audit",
    about: "Find the processes or workloads that would misroute, before they do",
    flags: &[
        options::LAYOUT,
        &[options::NODE_NAME.flag, options::KUBECONFIG.flag, options::MAX_NODES.flag],
        &[options::NO_PROXY.flag, options::STRICT.flag],
    ],
    argument: None,
    examples: &[
        "sudo proxywatch audit --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "proxywatch audit --kubeconfig ~/.kube/config",
    ],
    handler: |layers| run(&AuditSettings::new(layers)?),
};

struct AuditSettings {
    layout: Layout,
    host_root: Option<PathBuf>,
    allow: Vec<AllowRule>,
    discovery: DiscoverySettings,
    proposal: Option<String>,
    strict: bool,
    output: Format,
}

impl AuditSettings {
    fn new(mut layers: Layers<'_>) -> Result<Self> {
        Ok(Self {
            layout: layers.layout()?,
            host_root: layers.host_root()?,
            allow: layers.allow_rules(None)?,
            discovery: layers.discovery()?,
            proposal: layers.one(&options::NO_PROXY)?,
            strict: layers.one(&options::STRICT)?.unwrap_or(false),
            output: layers.output()?,
        })
    }
}

fn run(settings: &AuditSettings) -> Result<Found> {
    let mut survey = Survey { proposal: settings.proposal.clone(), ..Survey::default() };
    if settings.discovery.kubeconfig.is_none() {
        host::survey(&mut survey)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let snapshot = runtime.block_on(survey_cluster(settings, &mut survey))?;
    if snapshot.is_none() && survey.processes == 0 {
        let why = survey.not_read.first().map_or("this is probably a container", String::as_str);
        bail!(
            "no process but this one could be seen: {why}; run it as root on the host, or pass --kubeconfig"
        );
    }
    let snapshot = Snapshot { host: host_facts(settings), ..snapshot.unwrap_or_default() };
    let mut allow = settings.allow.clone();
    allow.retain(|rule| !rule.has_expired(Timestamp::now()));
    let audit = Audit::new(survey, &settings.layout, &snapshot, &allow);
    super::print(&match settings.output {
        Format::Text => audit.text(),
        Format::Json => serde_json::to_string(&audit)? + "\n",
    })?;
    Ok(Found(audit.found_misroute() || (settings.strict && !audit.is_whole())))
}

/// A laptop's own files say nothing about the cluster that its kubeconfig leads to.
fn host_facts(settings: &AuditSettings) -> Arc<HostFacts> {
    let here = HostReader::new("/".into());
    match &settings.host_root {
        Some(root) => HostReader::new(root.clone()).read(),
        None if settings.discovery.kubeconfig.is_none() && here.is_node() => {
            here.running_on(&settings.discovery.node).read()
        }
        None => Arc::default(),
    }
}

async fn survey_cluster(settings: &AuditSettings, survey: &mut Survey) -> Result<Option<Snapshot>> {
    let Some(api) = Api::new(settings.discovery.kubeconfig.as_deref()).await? else {
        return Ok(None);
    };
    // A pod's own account is for its node; listing every pod from every node would cost too much.
    let node = settings.discovery.kubeconfig.is_none().then(|| settings.discovery.node.clone());
    let failed = |error| anyhow!("cannot list pods at {}: {}", api.url(), describe(&error));
    let specs = workloads::list(&api.client, node.as_deref(), survey).await.map_err(failed)?;
    let snapshot = discover(&api, settings.discovery.max_nodes, survey).await;
    let api_address = settings.layout.api_service_addresses(&snapshot).first().copied();
    workloads::survey(&api.client, specs, api_address, survey).await;
    Ok(Some(snapshot))
}

/// Reads each source once.
async fn discover(api: &Api, max_nodes: u32, survey: &mut Survey) -> Snapshot {
    /// Those that every cluster has.
    const EXPECTED: [DiscoverySource; 3] =
        [DiscoverySource::Services, DiscoverySource::Nodes, DiscoverySource::ApiEndpoints];
    let snapshot = watch::Sender::new(Snapshot::default());
    // A source is reported once as it starts, and again with the result of its first read.
    let (reports, mut progress) = watch::channel(BTreeMap::<DiscoverySource, Vec<bool>>::new());
    let note = move |source, up| reports.send_modify(|all| all.entry(source).or_default().push(up));
    let mut tasks = JoinSet::new();
    Discovery::new(api.clone(), snapshot.clone(), note)
        .unpaced()
        .follow_layout(max_nodes, &mut tasks);
    let answered = progress.wait_for(|all| all.values().all(|reports| reports.len() > 1));
    drop(tokio::time::timeout(DISCOVERY_TIMEOUT, answered).await);
    for source in EXPECTED.into_iter().filter(|source| {
        !progress.borrow().get(source).is_some_and(|reports| reports.contains(&true))
    }) {
        survey.not_read.push(format!(
            "the cluster's {}; the log says why",
            <&str>::from(source).replace('_', " ")
        ));
    }
    snapshot.borrow().clone()
}
