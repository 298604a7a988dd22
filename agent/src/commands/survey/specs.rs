//! Lists the containers of pods, and of the templates that will make pods.

use std::collections::BTreeSet;
use std::fmt::Debug;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use proxywatch_core::cluster::{ContainerName, ContainerSpec, Workload, kubelet_uid};
use proxywatch_core::report::Specs;
use serde::de::DeserializeOwned;

use crate::commands::progress;
use crate::discovery::{describe, each};

const PAGE: u32 = 250;

/// Which pods are audited.
#[derive(Clone, Copy)]
pub(in crate::commands) enum Scope<'a> {
    /// A pod's own account is for its node; listing every pod from every node would cost too much.
    Node(&'a str),
    Namespace(&'a str),
    Cluster,
}

/// The containers in `scope`, and the UIDs of its pods that have not ended. The kinds of template
/// that cannot be listed are added to `not_read`.
pub(super) async fn list(
    client: &Client,
    scope: Scope<'_>,
    not_read: &mut Vec<String>,
) -> Result<(Specs, BTreeSet<String>)> {
    let mut lister = Lister { client, scope, specs: Specs::new(), not_read };
    let pod_uids = lister.pods().await?;
    if !matches!(scope, Scope::Node(_)) {
        lister.templates(|it: Deployment| it.spec?.template.spec).await;
        lister.templates(|it: StatefulSet| it.spec?.template.spec).await;
        lister.templates(|it: DaemonSet| it.spec?.template.spec).await;
        lister.templates(|it: CronJob| it.spec?.job_template.spec?.template.spec).await;
        // Any other Job has its pods already, or will never have one again.
        lister
            .templates(|it: Job| it.spec.filter(|it| it.suspend == Some(true))?.template.spec)
            .await;
    }
    Ok((lister.specs, pod_uids))
}

struct Lister<'a> {
    client: &'a Client,
    scope: Scope<'a>,
    specs: Specs,
    not_read: &'a mut Vec<String>,
}

impl Lister<'_> {
    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        match self.scope {
            Scope::Namespace(name) => Api::namespaced(self.client.clone(), name),
            Scope::Node(_) | Scope::Cluster => Api::all(self.client.clone()),
        }
    }

    async fn pods(&mut self) -> Result<BTreeSet<String>> {
        let listing = match self.scope {
            Scope::Node(node) => {
                ListParams::default().fields(&format!("spec.nodeName={node}")).match_any()
            }
            _ => ListParams::default().limit(PAGE),
        };
        let (mut count, mut uids) = (0_u32, BTreeSet::new());
        each(&self.api::<Pod>(), listing, |pod| {
            if count.is_multiple_of(PAGE) {
                progress::show(&format!("Listing pods: {count}"));
            }
            count += 1;
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            if !matches!(phase, Some("Succeeded" | "Failed")) {
                uids.insert(kubelet_uid(&pod));
                let (owner, name) = (Workload::of(&pod), pod.name_any());
                self.add(pod.namespace(), (&owner, &name), pod.spec, pod.status.as_ref());
            }
        })
        .await?;
        Ok(uids)
    }

    /// Adds the templates of one kind of workload, which may have no pod at the moment.
    async fn templates<K>(&mut self, template: fn(K) -> Option<PodSpec>)
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + DeserializeOwned + Debug,
    {
        progress::show(&format!("Listing {}", K::plural(&())));
        let api = self.api::<K>();
        let visit = |object: K| {
            let (namespace, name) = (object.namespace(), object.name_any());
            let workload = Workload::object(&K::kind(&()), &name);
            self.add(namespace, (&workload, &name), template(object), None);
        };
        if let Err(error) = each(&api, ListParams::default().limit(PAGE), visit).await {
            self.not_read.push(format!("{}: {}", K::plural(&()), describe(&error)));
        }
    }

    fn add(
        &mut self,
        namespace: Option<String>,
        (owner, name): (&Workload, &str),
        pod: Option<PodSpec>,
        status: Option<&PodStatus>,
    ) {
        let namespace = namespace.unwrap_or_default();
        for spec in ContainerSpec::all_of(pod.unwrap_or_default()) {
            let container = ContainerName {
                namespace: namespace.clone(),
                workload: owner.clone().or_pod(name),
                container: spec.name.clone(),
            };
            let started = status.and_then(|status| running_since(status, &spec.name));
            let oldest = self.specs.entry(container).or_default().entry(spec).or_default();
            *oldest = oldest.iter().copied().chain(started).min();
        }
    }
}

/// A container that is not running will read its variables afresh when it starts.
fn running_since(status: &PodStatus, container: &str) -> Option<Timestamp> {
    let lists = [&status.init_container_statuses, &status.container_statuses];
    let own = lists.into_iter().flatten().flatten().find(|it| it.name == container);
    let started = match own {
        Some(own) => own.state.as_ref()?.running.as_ref()?.started_at.as_ref(),
        None => status.start_time.as_ref(),
    };
    started.map(|time| time.0)
}
