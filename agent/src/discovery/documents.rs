//! Reads what installers and network plugins have written down about the cluster.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client};
use proxywatch_core::cluster::{Facts, api_server, ranges};
use serde_json::Value;

use super::client::custom;
use super::is_refusal;
use crate::config::yaml;

async fn config_map(client: Client, namespace: &str, name: &str) -> Result<Value> {
    let map = Api::<ConfigMap>::namespaced(client, namespace).get(name).await?;
    Ok(serde_json::to_value(map.data)?)
}

/// The document in a key of a `ConfigMap`, which the API server holds to 1 MiB.
fn document(text: &Value) -> Result<Value> {
    let documents = yaml::documents(text.as_str().unwrap_or_default())?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// The strings in a value that is one or a list of them.
pub(super) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str).filter(|text| !text.is_empty())
}

/// The items of a list, or else the value itself.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

/// The API servers of a kubeconfig. Nothing else in it is looked at.
pub(super) fn kubeconfig(document: &Value) -> Facts {
    let servers = items(&document["clusters"]).flat_map(|named| texts(&named["cluster"]["server"]));
    // A URL with a path is that of a webhook.
    let servers = servers.filter(|url| url.trim_end_matches('/').matches('/').count() <= 2);
    Facts { api_servers: servers.map(api_server).collect(), ..Facts::default() }
}

pub(super) async fn kubeadm_config(client: Client) -> Result<Facts> {
    let config = document(
        &config_map(client, "kube-system", "kubeadm-config").await?["ClusterConfiguration"],
    )?;
    let networking = &config["networking"];
    Ok(Facts {
        service_ranges: ranges(texts(&networking["serviceSubnet"])),
        pod_ranges: ranges(texts(&networking["podSubnet"])),
        api_servers: texts(&config["controlPlaneEndpoint"]).map(api_server).collect(),
        domain: texts(&networking["dnsDomain"]).next().map(str::to_owned),
        ..Facts::default()
    })
}

pub(super) async fn cluster_info(client: Client) -> Result<Facts> {
    let data = config_map(client, "kube-public", "cluster-info").await?;
    Ok(kubeconfig(&document(&data["kubeconfig"])?))
}

pub(super) async fn cilium_config(client: Client) -> Result<Facts> {
    let config = config_map(client, "kube-system", "cilium-config").await?;
    // The keys are written with their defaults even when another allocator is in use.
    let keys = ["cluster-pool-ipv4-cidr", "cluster-pool-ipv6-cidr"]
        .into_iter()
        .filter(|_| config["ipam"] == "cluster-pool");
    Ok(Facts { pod_ranges: ranges(keys.flat_map(|key| texts(&config[key]))), ..Facts::default() })
}

/// Calico keeps its pools in a group of its own making, or newer releases in the public one alone.
pub(super) async fn calico_pools(client: Client) -> Result<Facts> {
    let read = |spec: &Value| {
        // A disabled pool may stand for a network outside the cluster, to exempt it from NAT.
        let for_pods = spec["allowedUses"].is_null()
            || texts(&spec["allowedUses"]).any(|usage| usage == "Workload");
        ranges(texts(&spec["cidr"]).filter(|_| for_pods && spec["disabled"] != true))
    };
    let stored = custom(client.clone(), "crd.projectcalico.org", "v1", "IPPool");
    match pools(stored, read).await {
        Ok(facts) if !facts.pod_ranges.is_empty() => Ok(facts),
        Err(error) if !is_refusal(&error) => Err(error),
        first => {
            let public = custom(client, "projectcalico.org", "v3", "IPPool");
            match pools(public, read).await {
                Err(error) if is_refusal(&error) => first,
                second => second,
            }
        }
    }
}

pub(super) async fn cilium_pools(client: Client) -> Result<Facts> {
    let api = custom(client, "cilium.io", "v2alpha1", "CiliumPodIPPool");
    pools(api, |spec| {
        ranges(["ipv4", "ipv6"].into_iter().flat_map(|family| texts(&spec[family]["cidrs"])))
    })
    .await
}

async fn pools(api: Api<DynamicObject>, read: fn(&Value) -> Vec<ipnet::IpNet>) -> Result<Facts> {
    let pools = api.list(&ListParams::default().match_any()).await?;
    Ok(Facts {
        pod_ranges: pools.iter().flat_map(|pool| read(&pool.data["spec"])).collect(),
        ..Facts::default()
    })
}
