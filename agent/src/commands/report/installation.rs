//! Finds the agents' own configuration, so that a report judges by the same rules.

use anyhow::Result;
use jiff::SignedDuration;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client};
use proxywatch_core::config::{allow, values, yaml};
use proxywatch_core::traffic::classify::AllowRule;
use serde_json::Value;

use crate::discovery::each;

/// What the chart's releases have told their agents.
#[derive(Default)]
pub(super) struct Installation {
    /// Whether there is any.
    pub is_found: bool,
    pub allow: Vec<AllowRule>,
    /// The shortest time for which one of them keeps a fault.
    pub retention: Option<SignedDuration>,
    /// Whether there is one, and all of them have been told to store nothing.
    pub stores_nothing: bool,
}

/// Reads the config file of each `DaemonSet` that has the label `selector`.
pub(super) async fn read(client: &Client, selector: &str) -> Result<Installation> {
    let mut config_maps = Vec::new();
    let listing = ListParams::default().labels(selector).limit(250);
    each(&Api::all(client.clone()), listing, |it| config_maps.extend(config_map_of(it))).await?;
    let is_found = !config_maps.is_empty();
    let mut found = Installation { is_found, stores_nothing: is_found, ..Installation::default() };
    for (namespace, name) in config_maps {
        let data = Api::<ConfigMap>::namespaced(client.clone(), &namespace).get(&name).await?.data;
        let text = data.and_then(|mut it| it.remove("config.yaml")).unwrap_or_default();
        let config: Value = yaml::documents(&text)?.pop().unwrap_or_default();
        found.stores_nothing &= config["findings"] == false;
        let retention = config["findings-retention"].as_str().map(values::duration).transpose()?;
        found.retention = found.retention.into_iter().chain(retention).min();
        found.allow.extend(allow::rules(config["allow"].clone(), None)?);
    }
    Ok(found)
}

/// Any tenant can give a `DaemonSet` the label, but can hardly have its pods run on the node's network.
fn config_map_of(set: DaemonSet) -> Option<(String, String)> {
    let has_pods = set.status?.current_number_scheduled > 0;
    let pod = set.spec?.template.spec.filter(|it| has_pods && it.host_network == Some(true))?;
    let volume = pod.volumes?.into_iter().find(|it| it.name == "config")?;
    Some((set.metadata.namespace?, volume.config_map?.name))
}
