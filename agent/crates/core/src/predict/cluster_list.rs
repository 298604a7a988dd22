//! The one list for the whole cluster, in the forms that are shipped.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{
    DirectHosts, Environment, Host, Recommendation, is_listable, is_too_broad, jvm_list, recommend,
};
use serde::Serialize;

use super::targets::InternalTargets;
use crate::cluster::Snapshot;
use crate::traffic::classify::Layout;

/// Nearly every cloud has its metadata service here.
const USUAL_METADATA: &str = "169.254.169.254";
/// The further ones, by the scheme of a node's `providerID`.
const CLOUD_METADATA: [(&str, &str); 6] = [
    ("alicloud", "100.100.100.200"),
    ("aws", "169.254.170.23"),
    ("azure", "168.63.129.16"),
    ("gce", "metadata.google.internal"),
    ("gce", "metadata"),
    ("qcloud", "metadata.tencentyun.com"),
];

const SHORT_NAMES: &str = "No suffix covers a short name such as db or db.shop. Call a Service by \
    its full name, as in db.shop.svc, or add each short name to the list.";

/// The list that serves the most clients in this cluster.
#[derive(Serialize)]
pub struct ClusterList {
    /// Its value, and the clients that it does not serve.
    #[serde(flatten)]
    pub recommendation: Recommendation,
    /// The same, as the value of `-Dhttp.nonProxyHosts`.
    pub jvm: String,
    /// The entries that it has only because every present list does.
    pub kept: Vec<String>,
    /// What its user should know.
    pub notes: Vec<String>,
}

impl ClusterList {
    /// The list for what is internal, which keeps the entries that all `present` lists share.
    pub fn new<'a>(
        configured: &Layout,
        snapshot: &Snapshot,
        present: impl Iterator<Item = &'a Environment>,
    ) -> Self {
        let InternalTargets { mut cluster, node_hosts, node_domains, gaps, .. } =
            InternalTargets::new(configured, snapshot);
        cluster.suffixes.extend(node_domains);
        for host in node_hosts {
            cluster.add(&host);
        }
        let cluster = with_metadata(cluster, snapshot);
        let needed = recommend(&cluster, &[]).value;
        let needed: BTreeSet<_> = needed.split(',').collect();
        let (mut kept, mut of_some) = own_entries(present);
        kept.retain(|entry| !needed.contains(&**entry));
        of_some.retain(|entry| !needed.contains(&**entry));

        let mut notes = vec![SHORT_NAMES.to_owned()];
        notes.extend(gaps.iter().map(|gap| format!("The list was made without {gap}.")));
        if !of_some.is_empty() {
            notes.push(format!(
                "It leaves out the entries that only some of the present lists have ({}), so add it \
                 to each list and do not replace any.",
                of_some.len()
            ));
        }
        let recommendation = recommend(&cluster, &kept);
        Self { jvm: jvm_list(&recommendation.value), recommendation, kept, notes }
    }
}

/// The list for a process on this cluster that has none.
pub fn list_for_newcomer(configured: &Layout, snapshot: &Snapshot) -> String {
    if let Some(list) = &snapshot.list_of_agent {
        return list.clone();
    }
    let cluster = InternalTargets::new(configured, snapshot).cluster;
    recommend(&with_metadata(cluster, snapshot), &[]).value
}

/// Adds the metadata endpoints of the clouds that the nodes run in.
fn with_metadata(mut cluster: DirectHosts, snapshot: &Snapshot) -> DirectHosts {
    let clouds: BTreeSet<_> = snapshot.all_facts().flat_map(|facts| &facts.clouds).collect();
    let of_clouds = CLOUD_METADATA.iter().filter(|(cloud, _)| clouds.iter().any(|it| it == cloud));
    for endpoint in [USUAL_METADATA].into_iter().chain(of_clouds.map(|(_, it)| *it)) {
        cluster.add(&Host::parse(endpoint));
    }
    cluster
}

/// The entries that all these lists have, and those that only some have. One team's entry must not
/// reach the others.
fn own_entries<'a>(
    environments: impl Iterator<Item = &'a Environment>,
) -> (Vec<String>, Vec<String>) {
    let is_plain = |entry: &&str| {
        is_listable(entry)
            && !entry.contains(['$', '<', '['])
            && entry.bytes().any(|b| b.is_ascii_alphanumeric())
            && !is_too_broad(entry)
    };
    let (mut counts, mut lists) = (BTreeMap::<_, usize>::new(), 0);
    for environment in environments.filter(|it| it.is_complete()) {
        lists += 1;
        for entry in environment.list_entries().collect::<BTreeSet<_>>() {
            *counts.entry(entry).or_default() += 1;
        }
    }
    let entries = counts.keys().copied().filter(is_plain).map(str::to_owned);
    entries.partition(|entry| counts[&**entry] == lists)
}
