//! Reads a cluster's layout and the settings of its containers, for `audit` and `report`.

mod admitters;
mod reach;
mod specs;
mod workloads;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use proxywatch_core::cluster::{DiscoverySource, Snapshot};
use proxywatch_core::predict::{Survey, Workloads};
use proxywatch_core::traffic::classify::Layout;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::progress;
use crate::discovery::{Api, Discovery, describe, status};

pub(super) use reach::Scope;

const DISCOVERY_TIMEOUT: Duration = Duration::from_mins(2);

/// What was read, apart from the survey.
pub(super) struct Surveyed {
    pub snapshot: Snapshot,
    pub workloads: Workloads,
}

/// Runs `work`, and erases the progress that it has shown.
pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work);
    progress::clear();
    result
}

/// Adds the containers to `survey`. It fails only if the pods cannot be listed.
pub(super) async fn of_cluster(
    api: &Api,
    scope: &Scope,
    layout: &Layout,
    max_nodes: u32,
    survey: &mut Survey,
) -> Result<Surveyed> {
    let mut workloads = Workloads::default();
    let specs = specs::list(&api.client, scope, &mut workloads, &mut survey.not_read)
        .await
        .map_err(|error| {
            let hint = if status(&error) == Some(403) {
                "; pass -n with a namespace that you may read"
            } else {
                ""
            };
            anyhow!("cannot list pods at {}: {}{hint}", api.url(), describe(&error))
        })?;
    progress::show("Reading the cluster's ranges, nodes and Services");
    let snapshot = if let Scope::OnlyNamespace(name) = scope {
        survey
            .not_read
            .push(format!("anything outside namespace {name}, which is all that you may read"));
        reach::seen_from(api, name).await
    } else {
        discover(api, max_nodes, layout.node_ranges.is_empty(), survey).await
    };
    let api_host = layout.api_service_addresses(&snapshot).first().map(ToString::to_string);
    workloads::survey(&api.client, &specs, api_host.as_deref(), &mut workloads, survey).await;
    drop(specs);
    let is_needed = workloads.has_injected_settings();
    let admitters = if is_needed { admitters::names(&api.client).await } else { String::new() };
    workloads.trace_settings(&admitters, snapshot.platform(None));
    for variants in workloads.containers.values() {
        let mut environments = variants.iter().map(|it| &it.subject.environment);
        let has_none = environments.all(|it| it.is_complete() && !it.names_proxy());
        survey.without_proxy += usize::from(has_none);
        for variant in variants {
            survey.add(variant.subject.clone());
        }
    }
    Ok(Surveyed { snapshot, workloads })
}

/// Reads each source once.
async fn discover(api: &Api, max_nodes: u32, needs_nodes: bool, survey: &mut Survey) -> Snapshot {
    let snapshot = watch::Sender::new(Snapshot::default());
    // A source tells its state once as it starts, and again with the result of its first read.
    let (states, mut told) = watch::channel(BTreeMap::<DiscoverySource, Vec<bool>>::new());
    let note = move |source, up| states.send_modify(|all| all.entry(source).or_default().push(up));
    let mut tasks = JoinSet::new();
    Discovery::new(api.clone(), snapshot.clone(), note)
        .unpaced()
        .follow_layout(max_nodes, &mut tasks);
    let answered = told.wait_for(|all| all.values().all(|states| states.len() > 1));
    drop(tokio::time::timeout(DISCOVERY_TIMEOUT, answered).await);
    let snapshot = snapshot.borrow().clone();
    for source in DiscoverySource::EXPECTED {
        if !told.borrow().get(&source).is_some_and(|states| states.contains(&true)) {
            let name = <&str>::from(source).replace('_', " ");
            survey.not_read.push(format!("the cluster's {name}; the log says why"));
        } else if source == DiscoverySource::Nodes
            && needs_nodes
            && !snapshot.facts.contains_key(&source)
        {
            survey.not_read.push(format!(
                "the nodes, of which there are more than {max_nodes}; pass --node-cidr, or raise --max-nodes"
            ));
        }
    }
    snapshot
}
