//! Reads a cluster's layout and the settings of its containers, for `audit` and `report`.

mod specs;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use proxywatch_core::audit::Survey;
use proxywatch_core::classify::Layout;
use proxywatch_core::cluster::{DiscoverySource, Snapshot};
use proxywatch_core::overview::Specs;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::progress::Progress;
use crate::discovery::{Api, Discovery};

pub(super) use specs::Scope;

const DISCOVERY_TIMEOUT: Duration = Duration::from_mins(2);

/// What to read.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub scope: Scope<'a>,
    pub layout: &'a Layout,
    pub max_nodes: u32,
}

/// What was read, apart from the survey.
pub(super) struct Surveyed {
    pub snapshot: Snapshot,
    pub specs: Specs,
    /// Of the pods that have not ended, as the kubelet has them.
    pub pod_uids: BTreeSet<String>,
}

/// Adds the containers to `survey`. It fails only if the pods cannot be listed.
pub(super) async fn of_cluster(
    api: &Api,
    request: Request<'_>,
    progress: &Progress,
    survey: &mut Survey,
) -> Result<Surveyed> {
    let Request { scope, layout, max_nodes } = request;
    let (specs, pod_uids) = specs::list(&api.client, scope, progress, &mut survey.not_read).await?;
    progress.show("Reading the cluster's ranges, nodes and Services");
    let snapshot = discover(api, max_nodes, layout.node_ranges.is_empty(), survey).await;
    let api_host = layout.api_service_addresses(&snapshot).first().map(ToString::to_string);
    workloads::survey(&api.client, &specs, api_host.as_deref(), progress, survey).await;
    Ok(Surveyed { snapshot, specs, pod_uids })
}

/// Reads each source once.
async fn discover(api: &Api, max_nodes: u32, needs_nodes: bool, survey: &mut Survey) -> Snapshot {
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
    let snapshot = snapshot.borrow().clone();
    for source in EXPECTED {
        if !progress.borrow().get(&source).is_some_and(|reports| reports.contains(&true)) {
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
