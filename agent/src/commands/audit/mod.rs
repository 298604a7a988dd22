//! `proxywatch audit`: which processes or workloads would misroute, before they do.

mod host;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use proxywatch_core::audit::{Audit, Survey};
use proxywatch_core::classify::{AllowRule, Layout};
use proxywatch_core::cluster::{HostFacts, Snapshot};
use tracing::warn;

use super::progress::Progress;
use super::survey::{self, Request, Scope};
use super::{Definition, Found};
use crate::config::{DiscoverySettings, Format, Layers, options};
use crate::discovery::{Api, HostReader, describe};

pub const COMMAND: Definition = Definition {
    name: "audit",
    about: "Find the processes or workloads that would misroute, before they do",
    flags: &[
        options::LAYOUT,
        &[options::NODE_NAME.flag, options::KUBECONFIG.flag, options::MAX_NODES.flag],
        &[options::CLUSTER.flag, options::CONTEXT.flag, options::NAMESPACE.flag],
        &[options::NO_PROXY.flag, options::STRICT.flag],
    ],
    argument: None,
    examples: &[
        "sudo proxywatch audit --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "proxywatch audit --cluster --context prod -n shop",
        "proxywatch audit --kubeconfig ~/.kube/config",
    ],
    handler: |layers| run(&AuditSettings::new(layers)?),
};

struct AuditSettings {
    layout: Layout,
    host_root: Option<PathBuf>,
    allow: Vec<AllowRule>,
    discovery: DiscoverySettings,
    /// Whether the cluster is audited, and not this host.
    of_cluster: bool,
    context: Option<String>,
    namespace: Option<String>,
    proposal: Option<String>,
    strict: bool,
    output: Format,
}

impl AuditSettings {
    fn new(mut layers: Layers<'_>) -> Result<Self> {
        let discovery = layers.discovery()?;
        let of_cluster =
            layers.one(&options::CLUSTER)? == Some(true) || discovery.kubeconfig.is_some();
        let (context, namespace) =
            (layers.one(&options::CONTEXT)?, layers.one(&options::NAMESPACE)?);
        ensure!(
            of_cluster || (context.is_none() && namespace.is_none()),
            "--context and --namespace need --cluster or --kubeconfig"
        );
        Ok(Self {
            layout: layers.layout()?,
            host_root: layers.host_root()?,
            allow: layers.allow_rules(None)?,
            discovery,
            of_cluster,
            context,
            namespace,
            proposal: layers.one(&options::NO_PROXY)?,
            strict: layers.one(&options::STRICT)?.unwrap_or(false),
            output: layers.output()?,
        })
    }
}

fn run(settings: &AuditSettings) -> Result<Found> {
    let mut survey = Survey { proposal: settings.proposal.clone(), ..Survey::default() };
    if !settings.of_cluster {
        if std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty()) {
            warn!("KUBECONFIG is set, but this audits only this host; pass --cluster to use it");
        }
        host::survey(&mut survey)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let snapshot = runtime.block_on(survey_cluster(settings, &mut survey))?;
    if snapshot.is_none() && survey.processes == 0 {
        let why = survey.not_read.first().map_or("this is probably a container", String::as_str);
        bail!(
            "no process but this one could be seen: {why}; run it as root on the host, or pass --cluster or --kubeconfig"
        );
    }
    let snapshot = Snapshot { host: host_facts(settings), ..snapshot.unwrap_or_default() };
    let mut allow = settings.allow.clone();
    allow.retain(|rule| !rule.has_expired(Timestamp::now()));
    let audit = Audit::new(survey, &settings.layout, &snapshot, &allow);
    match settings.output {
        Format::Text => super::print_styled(&audit.text()),
        Format::Json => super::print_json(&audit),
    }?;
    Ok(Found(audit.found_misroute() || (settings.strict && !audit.is_whole())))
}

/// A laptop's own files say nothing about the cluster that its kubeconfig leads to.
fn host_facts(settings: &AuditSettings) -> Arc<HostFacts> {
    let here = HostReader::new("/".into());
    match &settings.host_root {
        Some(root) => HostReader::new(root.clone()).read(),
        None if !settings.of_cluster && here.is_node() => {
            here.running_on(&settings.discovery.node).read()
        }
        None => Arc::default(),
    }
}

async fn survey_cluster(settings: &AuditSettings, survey: &mut Survey) -> Result<Option<Snapshot>> {
    let DiscoverySettings { node, kubeconfig, max_nodes } = &settings.discovery;
    let (api, scope) = if settings.of_cluster {
        let api = Api::for_operator(kubeconfig.as_deref(), settings.context.as_deref()).await?;
        (api, settings.namespace.as_deref().map_or(Scope::Cluster, Scope::Namespace))
    } else if let Some(api) = Api::new(None).await? {
        (api, Scope::Node(node))
    } else {
        return Ok(None);
    };
    let request = Request { scope, layout: &settings.layout, max_nodes: *max_nodes };
    let failed = |error| anyhow!("cannot list pods at {}: {}", api.url(), describe(&error));
    let surveyed = survey::of_cluster(&api, request, &Progress::new(), survey).await;
    Ok(Some(surveyed.map_err(failed)?.snapshot))
}
