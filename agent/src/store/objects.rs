//! The two kinds, as the API server has them.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PostParams};
use kube::{Api, Client};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Lets old faults be found without reading them.
const LAST_SEEN: &str = "proxywatch.io/last-seen";

fn resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("proxywatch.io", "v1alpha1", kind))
}

/// The faults of one `namespace`, or of all.
pub fn faults(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    let (client, kind) = (client.clone(), resource("ProxyFault"));
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    }
}

/// The nodes' records.
pub fn coverages(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &resource("NodeCoverage"))
}

/// What `object` holds. The parser's own message would quote it.
pub fn content<T: DeserializeOwned>(object: &DynamicObject) -> Result<T> {
    T::deserialize(&object.data).ok().context("it cannot be read, and may be of a later version")
}

pub(super) fn set_last_seen(metadata: &mut ObjectMeta, time: Timestamp) {
    metadata.annotations.get_or_insert_default().insert(LAST_SEEN.into(), format!("{time:.0}"));
}

pub(super) fn last_seen(metadata: &ObjectMeta) -> Timestamp {
    let written = metadata.annotations.as_ref().and_then(|all| all.get(LAST_SEEN)?.parse().ok());
    written.or(metadata.creation_timestamp.as_ref().map(|it| it.0)).unwrap_or_default()
}

/// Creates an object of this `kind`, or replaces the version that `metadata` was read with.
pub(super) async fn write(
    api: &Api<DynamicObject>,
    kind: &str,
    metadata: ObjectMeta,
    content: &impl Serialize,
) -> Result<()> {
    let name = metadata.name.clone().unwrap_or_default();
    let types = DynamicObject::new(&name, &resource(kind)).types;
    let object = DynamicObject { types, metadata, data: serde_json::to_value(content)? };
    match object.metadata.resource_version {
        Some(_) => api.replace(&name, &PostParams::default(), &object).await?,
        None => api.create(&PostParams::default(), &object).await?,
    };
    Ok(())
}
