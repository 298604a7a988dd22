//! Surveys workloads: the variables that their pods have, and that their templates will give.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use proxywatch_core::cluster::{
    ConfigMapData, ContainerName, ContainerSpec, ObjectKind, ObjectName,
};
use proxywatch_core::keepers::Keeper;
use proxywatch_core::predict::{ConfigMapState, Subject, Survey, Variant, Workloads};
use proxywatch_dialects::ListBound;

use super::specs::Specs;
use crate::commands::progress;
use crate::discovery::describe;

/// Only the `ConfigMaps` of this many containers are held at a time.
const BATCH: usize = 128;
const CONCURRENT_READS: usize = 8;

struct ReadConfigMap {
    data: ConfigMapData,
    changed: Option<Timestamp>,
    state: ConfigMapState,
}

/// By namespace and name. One that could not be read is `None`.
type ConfigMaps = BTreeMap<(String, String), Option<ReadConfigMap>>;

/// Adds the containers to `workloads`, and what cannot be judged of them to `survey`.
///
/// `api_host` is what the kubelet gives every container as `KUBERNETES_SERVICE_HOST`.
pub(super) async fn survey(
    client: &Client,
    specs: &Specs,
    api_host: Option<&str>,
    workloads: &mut Workloads,
    survey: &mut Survey,
) {
    survey.containers += specs.len();
    let variants =
        specs.iter().flat_map(|(name, all)| all.iter().map(move |it| (name, it.0, *it.1)));
    let variants: Vec<_> = variants.collect();
    let (mut config_maps, mut failures) = (ConfigMaps::new(), BTreeSet::new());
    for (index, batch) in variants.chunks(BATCH).enumerate() {
        progress::show(&format!("Reading containers: {} of {}", index * BATCH, variants.len()));
        let mut needed = BTreeSet::new();
        for (ContainerName { namespace, .. }, spec, _) in batch {
            let config_maps = spec.objects().filter(|object| object.kind == ObjectKind::ConfigMap);
            needed.extend(config_maps.map(|object| (namespace.clone(), object.name.clone())));
        }
        config_maps.retain(|name, _| needed.remove(name));
        let reads = needed.into_iter().map(async |name| (config_map(client, &name).await, name));
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        while let Some((result, (namespace, name))) = reads.next().await {
            match &result {
                Ok(read) => {
                    workloads
                        .config_maps
                        .insert((namespace.clone(), name.clone()), read.state.clone());
                }
                Err(error) => {
                    failures.insert(format!("ConfigMap {namespace}/{name}: {}", describe(error)));
                }
            }
            config_maps.insert((namespace, name), result.ok());
        }
        for &(name, spec, started) in batch {
            let variant = resolve(name, spec, started, (&config_maps, api_host), survey);
            // Nearly every container has one, and each is large.
            let variants = workloads.containers.entry(name.clone()).or_default();
            variants.reserve_exact(1);
            variants.push(variant);
        }
    }
    survey.not_read.extend(failures);
}

fn resolve(
    name: &ContainerName,
    spec: &ContainerSpec,
    started: Option<Timestamp>,
    (config_maps, api_host): (&ConfigMaps, Option<&str>),
    survey: &mut Survey,
) -> Variant {
    let find = |object: &ObjectName| {
        let found = config_maps.get(&(name.namespace.clone(), object.name.clone()))?.as_ref()?;
        (object.kind == ObjectKind::ConfigMap).then_some((&found.data, found.changed))
    };
    let resolved = spec.resolve(ListBound::Linux, api_host, |object| Some(find(object)?.0));
    let subject = Subject::of_container(name, spec, &resolved);

    let why_unread = |object: &ObjectName| match object.kind {
        ObjectKind::ConfigMap => "could not be read",
        ObjectKind::Secret => "is never read",
    };
    let mut reasons: BTreeSet<_> = resolved.doubts(why_unread).into_iter().collect();
    let mut may_be_stale = false;
    for (object, _) in resolved.variables.values().filter_map(|variable| variable.from.as_ref()) {
        let changed = find(object).and_then(|(_, changed)| changed);
        if started.zip(changed).is_some_and(|(started, changed)| started < changed) {
            may_be_stale = true;
            reasons.insert(format!(
                "it has run since before {object} was changed, and may have the old values; restart it"
            ));
        }
    }
    if !reasons.is_empty() || resolved.environment.names_proxy() {
        let secrets = spec.objects().filter(|object| object.kind == ObjectKind::Secret);
        survey.secrets.extend(secrets.map(|it| format!("{}/{}", name.namespace, it.name)));
    }
    for reason in reasons {
        survey.cannot_judge(&subject, reason);
    }
    Variant { spec: spec.clone(), subject, started, may_be_stale }
}

/// One that does not exist is empty.
async fn config_map(
    client: &Client,
    (namespace, name): &(String, String),
) -> Result<ReadConfigMap> {
    let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let ConfigMap { data, metadata, immutable, .. } = api.get_opt(name).await?.unwrap_or_default();
    let state = ConfigMapState {
        keeper: Keeper::of_object(&metadata),
        is_immutable: immutable == Some(true),
        version: metadata.resource_version,
    };
    // Each manager's entry has the time of its last change. Some manage only labels.
    let managers = metadata.managed_fields.into_iter().flatten();
    let of_data =
        managers.filter(|it| it.fields_v1.as_ref().is_none_or(|it| it.0.get("f:data").is_some()));
    let created = metadata.creation_timestamp.map(|time| time.0);
    let edited = of_data.filter_map(|it| Some(it.time?.0)).max().filter(|&it| Some(it) > created);
    // Times are cut to whole seconds, so an edit may follow a start that has the same time.
    let changed = edited.and_then(|it| it.checked_add(Duration::from_millis(999)).ok()).or(created);
    Ok(ReadConfigMap { data: data.unwrap_or_default(), changed, state })
}
