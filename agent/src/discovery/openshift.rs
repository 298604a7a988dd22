//! Reads the objects in which `OpenShift` keeps the cluster's configuration.

use anyhow::Result;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use proxywatch_core::cluster::Facts;
use proxywatch_dialects::Environment;
use serde_json::Value;

use super::documents::texts;

/// Each kind has one object, called `cluster`.
async fn configuration(client: Client, kind: &str, plural: &str) -> Result<Value> {
    let kind = GroupVersionKind::gvk("config.openshift.io", "v1", kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, plural);
    Ok(Api::<DynamicObject>::all_with(client, &resource).get("cluster").await?.data)
}

pub(super) async fn proxy(client: Client) -> Result<Facts> {
    let object = configuration(client, "Proxy", "proxies").await?;
    let mut proxies = Vec::new();
    // The status is what is in force, and the spec what is about to be.
    for part in ["status", "spec"] {
        for url in ["httpProxy", "httpsProxy"].iter().flat_map(|key| texts(&object[part][key])) {
            let settings = Environment::new([format!("http_proxy={url}")], true);
            proxies.extend(settings.named_proxies().map(|it| (it.host.to_string(), it.port())));
        }
    }
    proxies.sort();
    proxies.dedup();
    Ok(Facts { proxies, ..Facts::default() })
}
