//! Reads the objects in which `OpenShift` keeps the cluster's configuration.

use anyhow::Result;
use kube::Client;
use kube::api::ListParams;
use proxywatch_core::cluster::{Facts, api_server, ranges};
use proxywatch_dialects::Environment;
use serde_json::Value;

use super::client::custom;
use super::documents::{items, texts};

/// The status is what is in force, and the spec what is about to be.
const PARTS: [&str; 2] = ["status", "spec"];

/// Each kind has one object, called `cluster`.
async fn configuration(client: Client, kind: &str) -> Result<Value> {
    let the_one = ListParams::default().fields("metadata.name=cluster").match_any();
    let found = custom(client, "config.openshift.io", "v1", kind).list(&the_one).await?;
    Ok(found.into_iter().next().map(|object| object.data).unwrap_or_default())
}

pub(super) async fn infrastructure(client: Client) -> Result<Facts> {
    let status = &configuration(client, "Infrastructure").await?["status"];
    let urls = ["apiServerURL", "apiServerInternalURI"].iter().flat_map(|key| texts(&status[key]));
    Ok(Facts { api_servers: urls.map(api_server).collect(), ..Facts::default() })
}

pub(super) async fn network(client: Client) -> Result<Facts> {
    let object = configuration(client, "Network").await?;
    let of_part = |part: &Value| Facts {
        service_ranges: ranges(texts(&part["serviceNetwork"])),
        pod_ranges: ranges(items(&part["clusterNetwork"]).flat_map(|entry| texts(&entry["cidr"]))),
        ..Facts::default()
    };
    Ok(PARTS.iter().map(|part| of_part(&object[part])).collect())
}

pub(super) async fn proxy(client: Client) -> Result<Facts> {
    let object = configuration(client, "Proxy").await?;
    let mut proxies = Vec::new();
    for part in PARTS {
        for url in ["httpProxy", "httpsProxy"].iter().flat_map(|key| texts(&object[part][key])) {
            let settings = Environment::new([format!("http_proxy={url}")], true);
            proxies.extend(settings.named_proxies().map(|it| (it.host.to_string(), it.port())));
        }
    }
    proxies.sort();
    proxies.dedup();
    Ok(Facts { proxies, ..Facts::default() })
}
