//! Surveys workloads: the variables that their pods have, and that their templates will give.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::Result;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, PodSpec};
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use proxywatch_core::attribute::{Source, SourceKind};
use proxywatch_core::audit::{AuditSubject, Survey};
use proxywatch_core::cluster::{ConfigMapData, ContainerSpec, ObjectKind, Workload};

use crate::discovery::{describe, each};

/// By namespace, workload and container. Replicas that are alike are kept once.
pub(super) type Specs = BTreeMap<(String, Workload, String), Vec<ContainerSpec>>;

/// The containers on `node`, or else in the whole cluster.
pub(super) async fn list(
    client: &Client,
    node: Option<&str>,
    survey: &mut Survey,
) -> Result<Specs> {
    let mut specs = Specs::new();
    let listing = node.map_or_else(page, |node| {
        ListParams::default().fields(&format!("spec.nodeName={node}")).match_any()
    });
    each(&Api::<Pod>::all(client.clone()), listing, |pod| {
        if !matches!(
            pod.status.as_ref().and_then(|status| status.phase.as_deref()),
            Some("Succeeded" | "Failed")
        ) {
            let workload = Workload::of(&pod).or_pod(&pod.name_any());
            add(&mut specs, pod.namespace(), &workload, pod.spec);
        }
    })
    .await?;
    if node.is_none() {
        let not_read = &mut survey.not_read;
        not_read
            .extend(templates(client, &mut specs, |it: Deployment| it.spec?.template.spec).await);
        not_read
            .extend(templates(client, &mut specs, |it: StatefulSet| it.spec?.template.spec).await);
        not_read
            .extend(templates(client, &mut specs, |it: DaemonSet| it.spec?.template.spec).await);
        not_read.extend(
            templates(client, &mut specs, |it: CronJob| it.spec?.job_template.spec?.template.spec)
                .await,
        );
    }
    Ok(specs)
}

/// `api_address` is what the kubelet gives every container as `KUBERNETES_SERVICE_HOST`.
pub(super) async fn survey(
    client: &Client,
    specs: Specs,
    api_address: Option<IpAddr>,
    survey: &mut Survey,
) {
    let (mut config_maps, mut not_read) = (BTreeMap::new(), BTreeSet::new());
    for ((namespace, workload, container), variants) in specs {
        survey.containers += 1;
        for spec in variants {
            let named = |kind| spec.objects().filter(move |it| it.kind == kind).map(|it| &*it.name);
            for name in named(ObjectKind::ConfigMap) {
                if let Entry::Vacant(place) =
                    config_maps.entry((namespace.clone(), name.to_owned()))
                {
                    let data = config_map(client, &namespace, name).await.inspect_err(|error| {
                        not_read
                            .insert(format!("ConfigMap {namespace}/{name}: {}", describe(error)));
                    });
                    place.insert(data.ok());
                }
            }
            for name in named(ObjectKind::Secret) {
                not_read.insert(format!("Secret {namespace}/{name}: Secrets are never read"));
            }
            let api_host = api_address.map(|address| address.to_string());
            let resolved = spec.resolve(api_host.as_deref(), |object| {
                let data = config_maps.get(&(namespace.clone(), object.name.clone()))?;
                data.as_ref().filter(|_| object.kind == ObjectKind::ConfigMap)
            });
            let environment = resolved.environment;
            let source = Source {
                kind: SourceKind::Pod,
                process: spec.program(),
                namespace: Some(namespace.clone()),
                workload: Some(workload.clone()),
                container: Some(container.clone()),
                ..Source::default()
            };
            if environment.names_proxy() {
                survey.subjects.push(AuditSubject { source, environment });
            }
        }
    }
    survey.not_read.extend(not_read);
}

/// One that does not exist is empty.
async fn config_map(client: &Client, namespace: &str, name: &str) -> Result<ConfigMapData> {
    let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await?;
    Ok(map.and_then(|map| map.data).unwrap_or_default())
}

fn page() -> ListParams {
    ListParams::default().limit(250)
}

/// Adds the templates of one kind of workload, which may have no pod at the moment. Returns why not.
async fn templates<K>(
    client: &Client,
    specs: &mut Specs,
    template: fn(K) -> Option<PodSpec>,
) -> Option<String>
where
    K: Resource<DynamicType = ()> + Clone + serde::de::DeserializeOwned + std::fmt::Debug,
{
    let visit = |object: K| {
        add(
            specs,
            object.namespace(),
            &Workload::object(&K::kind(&()), &object.name_any()),
            template(object),
        );
    };
    let error = each(&Api::<K>::all(client.clone()), page(), visit).await.err()?;
    Some(format!("{}: {}", K::plural(&()), describe(&error)))
}

fn add(specs: &mut Specs, namespace: Option<String>, workload: &Workload, pod: Option<PodSpec>) {
    let namespace = namespace.unwrap_or_default();
    for spec in ContainerSpec::all_of(pod.unwrap_or_default()) {
        let variants =
            specs.entry((namespace.clone(), workload.clone(), spec.name.clone())).or_default();
        if !variants.contains(&spec) {
            variants.push(spec);
        }
    }
}
