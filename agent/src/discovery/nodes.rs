//! Reads nodes: their addresses, host names and pod ranges.

use anyhow::Result;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::{Api, Client};
use proxywatch_core::cluster::{Facts, Node, ranges};
use proxywatch_core::keepers::Platform;

/// A node's status lists its images, which makes it tens of KiB.
const PAGE: u32 = 50;

pub(super) fn facts(node: core::Node) -> Facts {
    let platform = Platform::of(&node);
    let name = node.metadata.name.unwrap_or_default();
    let addresses = node.status.and_then(|status| status.addresses).unwrap_or_default();
    let mut hosts: Vec<_> =
        addresses.into_iter().map(|entry| entry.address).chain([name.clone()]).collect();
    hosts.sort();
    hosts.dedup();
    let spec = node.spec.unwrap_or_default();
    let pod_ranges = ranges(spec.pod_cidrs.unwrap_or_else(|| Vec::from_iter(spec.pod_cidr)));
    let cloud = spec.provider_id.as_deref().and_then(|id| Some(id.split_once("://")?.0.to_owned()));
    let clouds = cloud.into_iter().collect();
    Facts { pod_ranges, clouds, nodes: vec![Node { name, hosts, platform }], ..Facts::default() }
}

pub(super) async fn list(client: &Client) -> Result<Facts> {
    let mut parts = Vec::new();
    super::client::each(&Api::all(client.clone()), ListParams::default().limit(PAGE), |node| {
        parts.push(facts(node));
    })
    .await?;
    Ok(parts.into_iter().collect())
}
