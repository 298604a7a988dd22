//! Lists the containers of pods, and of the templates that will make pods.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{Pod, PodStatus, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource, ResourceExt};
use proxywatch_core::cluster::{
    ContainerName, ContainerSpec, Rollout, Template, Workload, kubelet_uid,
};
use proxywatch_core::config::PodRules;
use proxywatch_core::keepers::Keeper;
use proxywatch_core::predict::{FailedPull, Workloads};
use serde::de::DeserializeOwned;

use super::reach::Scope;
use crate::commands::progress;
use crate::discovery::{describe, each};

const PAGE: u32 = 250;
const IN_TEMPLATE: &str = "/spec/template/spec";

/// Each container's specs, with when the oldest that is running was started. Replicas that are
/// alike are kept once.
pub(super) type Specs = BTreeMap<ContainerName, BTreeMap<ContainerSpec, Option<Timestamp>>>;

/// The containers in `scope`. Their templates and their pods' UIDs are added to `workloads`, and the
/// kinds of template that cannot be listed to `not_read`.
pub(super) async fn list(
    client: &Client,
    scope: &Scope,
    workloads: &mut Workloads,
    not_read: &mut Vec<String>,
) -> Result<Specs> {
    workloads.existing = Some(BTreeSet::new());
    let mut lister = Lister { client, scope, specs: Specs::new(), workloads, not_read };
    lister.pods().await?;
    if matches!(scope, Scope::Node(_)) {
        return Ok(lister.specs);
    }
    let of_deployment = |it: Deployment| {
        let progress =
            it.status.map(|it| (it.observed_generation, it.updated_replicas, it.replicas));
        let is_paused = it.spec.as_ref()?.paused == Some(true);
        let rollout = if is_paused { Rollout::Paused } else { rollout(&it.metadata, progress) };
        Some((it.spec?.template, rollout))
    };
    lister.templates(IN_TEMPLATE, of_deployment).await;
    let of_stateful_set = |it: StatefulSet| {
        let progress =
            it.status.map(|it| (it.observed_generation, it.updated_replicas, Some(it.replicas)));
        Some((it.spec?.template, rollout(&it.metadata, progress)))
    };
    lister.templates(IN_TEMPLATE, of_stateful_set).await;
    let of_daemon_set = |it: DaemonSet| {
        let progress = it.status.map(|it| {
            (it.observed_generation, it.updated_number_scheduled, Some(it.current_number_scheduled))
        });
        Some((it.spec?.template, rollout(&it.metadata, progress)))
    };
    lister.templates(IN_TEMPLATE, of_daemon_set).await;
    let of_cron_job = |it: CronJob| Some((it.spec?.job_template.spec?.template, Rollout::Done));
    lister.templates("/spec/jobTemplate/spec/template/spec", of_cron_job).await;
    // Any other Job will never have a pod again, or is its CronJob's.
    let of_job = |it: Job| {
        let is_active = it.status.as_ref().and_then(|status| status.active).unwrap_or(0) > 0
            && it.owner_references().iter().all(|owner| owner.kind != "CronJob");
        Some((it.spec.filter(|it| is_active || it.suspend == Some(true))?.template, Rollout::Done))
    };
    lister.templates(IN_TEMPLATE, of_job).await;
    Ok(lister.specs)
}

/// The generation that a controller has seen, how many pods it has made from that, and how many it has.
type Progress = (Option<i64>, Option<i32>, Option<i32>);

fn rollout(meta: &ObjectMeta, progress: Option<Progress>) -> Rollout {
    let is_done = progress.is_none_or(|(seen, updated, all)| {
        seen == meta.generation && updated.unwrap_or(0) == all.unwrap_or(0)
    });
    if is_done { Rollout::Done } else { Rollout::UnderWay }
}

struct Lister<'a> {
    client: &'a Client,
    scope: &'a Scope,
    specs: Specs,
    workloads: &'a mut Workloads,
    not_read: &'a mut Vec<String>,
}

impl Lister<'_> {
    fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        match self.scope.namespace() {
            Some(name) => Api::namespaced(self.client.clone(), name),
            None => Api::all(self.client.clone()),
        }
    }

    async fn pods(&mut self) -> Result<()> {
        let listing = match self.scope {
            Scope::Node(node) => {
                ListParams::default().fields(&format!("spec.nodeName={node}")).match_any()
            }
            _ => ListParams::default().limit(PAGE),
        };
        let mut count = 0_u32;
        each(&self.api::<Pod>(), listing, |pod| {
            if count.is_multiple_of(PAGE) {
                progress::show(&format!("Listing pods: {count}"));
            }
            count += 1;
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            let workload =
                (pod.namespace().unwrap_or_default(), Workload::of(&pod).or_pod(&pod.name_any()));
            self.note_existing(&workload);
            if !matches!(phase, Some("Succeeded" | "Failed")) {
                self.add_pod(&workload, pod);
            }
        })
        .await
    }

    fn note_existing(&mut self, workload: &(String, Workload)) {
        if let Some(existing) = &mut self.workloads.existing {
            existing.insert(workload.clone());
        }
    }

    fn add_pod(&mut self, workload: &(String, Workload), pod: Pod) {
        let rules = PodRules::of(&pod.metadata);
        self.workloads.pods.insert(kubelet_uid(&pod), rules.clone());
        let node = pod.spec.as_ref().and_then(|it| it.node_name.as_ref());
        if let Some(node) = node.filter(|_| pod.status.as_ref().is_some_and(fails_to_pull)) {
            self.workloads
                .failed_pulls
                .insert(FailedPull { node: node.clone(), workload: workload.1.clone() });
        }
        // Its workload no longer counts it, so it would pass for one that admission has changed.
        if pod.metadata.deletion_timestamp.is_some() {
            return;
        }
        // Other pods have their marks from their template, whose own object tells more.
        let is_of_template =
            |it: &OwnerReference| it.api_version == "apps/v1" || it.api_version == "batch/v1";
        if !pod.owner_references().iter().any(is_of_template)
            && let Some(keeper) = Keeper::of_object(&pod.metadata)
        {
            self.workloads.templates.insert(workload.clone(), Template::kept_by(keeper));
        }
        for spec in ContainerSpec::all_of(pod.spec.unwrap_or_default(), rules) {
            let started = pod.status.as_ref().and_then(|status| running_since(status, &spec.name));
            self.add(workload, spec, started);
        }
    }

    /// Adds the templates of one kind of workload, which may have no pod at the moment. `template`
    /// gives the spec that is at `pointer`, and how far the pods follow it.
    async fn templates<K>(
        &mut self,
        pointer: &str,
        template: fn(K) -> Option<(PodTemplateSpec, Rollout)>,
    ) where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + DeserializeOwned + Debug,
    {
        progress::show(&format!("Listing {}", K::plural(&())));
        let api = self.api::<K>();
        let visit = |object: K| {
            let name = Workload::object(&K::kind(&()), &object.name_any());
            let (workload, meta) =
                ((object.namespace().unwrap_or_default(), name), object.meta().clone());
            self.note_existing(&workload);
            let Some((pod, rollout)) = template(object) else { return };
            let template = Template::new(&meta, pointer, pod, rollout);
            for spec in template.specs() {
                self.add(&workload, spec.clone(), None);
            }
            self.workloads.templates.insert(workload, template);
        };
        if let Err(error) = each(&api, ListParams::default().limit(PAGE), visit).await {
            self.workloads.existing = None;
            self.not_read.push(format!("{}: {}", K::plural(&()), describe(&error)));
        }
    }

    fn add(
        &mut self,
        workload: &(String, Workload),
        spec: ContainerSpec,
        started: Option<Timestamp>,
    ) {
        let (namespace, workload) = workload.clone();
        let container = ContainerName { namespace, workload, container: spec.name.clone() };
        let oldest = self.specs.entry(container).or_default().entry(spec).or_default();
        *oldest = oldest.iter().copied().chain(started).min();
    }
}

fn fails_to_pull(status: &PodStatus) -> bool {
    let containers = [&status.init_container_statuses, &status.container_statuses]
        .into_iter()
        .flatten()
        .flatten();
    let mut reasons =
        containers.filter_map(|it| it.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    reasons.any(|it| ["ErrImagePull", "ImagePullBackOff"].contains(&it))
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
