//! `proxywatch audit`: which processes or workloads would misroute, before they do.

mod host;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use proxywatch_core::predict::{ClusterList, Predictions, Survey, fails};
use proxywatch_core::render::{View, json, text};
use proxywatch_core::traffic::classify::Exemptions;
use proxywatch_dialects::Environment;
use tracing::warn;

use super::survey::{self, Scope};
use super::{Definition, Found};
use crate::config::{Criteria, DiscoverySettings, Layers, Output, options};
use crate::discovery::{Api, HostReader};

pub const COMMAND: Definition = Definition {
    name: "audit",
    about: "Find the processes or workloads that would misroute, before they do",
    flags: &[
        options::LAYOUT,
        &[options::NODE_NAME.flag, options::KUBECONFIG.flag, options::MAX_NODES.flag],
        &[
            options::CLUSTER.flag,
            options::CONTEXT.flag,
            options::NAMESPACE.flag,
            options::ALL_NAMESPACES.flag,
        ],
        &[options::NO_PROXY.flag, options::STRICT.flag],
    ],
    argument: None,
    examples: &[
        "sudo proxywatch audit --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "proxywatch audit --cluster --context prod -n shop",
        "proxywatch audit --kubeconfig ~/.kube/config",
    ],
    handler: run,
};

fn run(mut layers: Layers<'_>) -> Result<Found> {
    let DiscoverySettings { node, kubeconfig, max_nodes } = layers.discovery()?;
    let of_cluster = layers.one(&options::CLUSTER)? == Some(true) || kubeconfig.is_some();
    let (context, mut namespace) =
        (layers.one(&options::CONTEXT)?, layers.one(&options::NAMESPACE)?);
    let wants_all = layers.one(&options::ALL_NAMESPACES)? == Some(true);
    ensure!(
        of_cluster || (context.is_none() && namespace.is_none() && !wants_all),
        "--context, --namespace and --all-namespaces need --cluster or --kubeconfig"
    );
    let Criteria { layout, allow, strict } = layers.criteria()?;
    let allow = Exemptions::new(allow, Timestamp::now());
    let (host_root, output) = (layers.host_root()?, layers.output()?);
    let proposal = layers.one(&options::NO_PROXY)?;

    let mut survey = Survey::default();
    if !of_cluster {
        ensure!(cfg!(target_os = "linux"), "an audit of this host needs Linux; pass --cluster");
        if std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty()) {
            warn!("KUBECONFIG is set, but this audits only this host; pass --cluster to use it");
        }
        host::survey(&mut survey)?;
    }
    let snapshot = survey::block_on(async {
        let (api, scope) = if of_cluster {
            let api = Api::for_operator(kubeconfig.as_deref(), context.as_deref()).await?;
            let scope = Scope::of_operator(&api, &layers).await?;
            namespace = scope.namespace().map(str::to_owned);
            (api, scope)
        } else if let Some(api) = Api::new(None).await? {
            (api, Scope::Node(node.clone()))
        } else {
            return Ok(None);
        };
        Ok(Some(survey::of_cluster(&api, &scope, &layout, max_nodes, &mut survey).await?.snapshot))
    })?;
    if snapshot.is_none() && survey.processes == 0 {
        let why = survey.not_read.first().map_or("this is probably a container", String::as_str);
        bail!(
            "no process but this one could be seen: {why}; run it as root on the host, or pass --cluster or --kubeconfig"
        );
    }
    let mut snapshot = snapshot.unwrap_or_default();
    let here = HostReader::new("/".into());
    match host_root {
        Some(root) => snapshot.host = HostReader::new(root).read(),
        None if !of_cluster && here.is_node() => snapshot.host = here.running_on(&node).read(),
        // A laptop's own files say nothing about the cluster that its kubeconfig leads to.
        None => {}
    }

    let predictions = Predictions::new(survey, proposal.as_deref(), &layout, &snapshot, &allow);
    let (survey, items) = (&predictions.survey, predictions.items());
    let proposed = proposal.as_deref().map(Environment::with_proxy_and_list);
    let present = survey.with_proxy().filter(|_| proposed.is_none());
    // The other namespaces' lists are not known to have any entry.
    let elsewhere =
        namespace.filter(|_| proposed.is_none()).map(|_| Environment::with_proxy_and_list(""));
    let list = ClusterList::new(&layout, &snapshot, present.chain(&proposed).chain(&elsewhere));
    match output {
        Output::Text => super::print_styled(
            &(text::view(&View::of_survey(survey, &items)) + &text::cluster_list(&list)),
        ),
        _ => super::print_json(&json::audit(&predictions, &list)),
    }?;
    Ok(Found(fails(&items, predictions.is_whole(), strict)))
}
