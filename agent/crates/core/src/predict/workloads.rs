//! A cluster's containers with their settings, and for each setting, who would have to change it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use proxywatch_dialects::{BOTH_CASES, Environment};
use serde::Serialize;

use super::subject::Subject;
use crate::cluster::{ContainerName, ContainerSpec, Rollout, Template, Workload};
use crate::config::PodRules;
use crate::diagnostic::{Access, OriginKind, VariableSources, digest, setting_key};
use crate::keepers::{Keeper, NodePart, Platform};

/// A container as some of its pods have it, or as its template does.
#[derive(Debug)]
pub struct Variant {
    /// Its spec.
    pub spec: ContainerSpec,
    /// The settings that its spec gives now.
    pub subject: Subject,
    /// When the oldest pod that runs it was started, if any does.
    pub started: Option<Timestamp>,
    /// Whether one of those has run since before a `ConfigMap` of its was changed.
    pub may_be_stale: bool,
}

/// What a patch needs to know of a `ConfigMap`.
#[derive(Clone, Debug, Default)]
pub struct ConfigMapState {
    /// Its `resourceVersion`.
    pub version: Option<String>,
    /// Whether it can only be made anew.
    pub is_immutable: bool,
    /// What writes it.
    pub keeper: Option<Keeper>,
}

/// All that was read of the workloads. Objects are found by their namespace and their name.
#[derive(Debug, Default)]
pub struct Workloads {
    /// The containers. Replicas that are alike are kept once.
    pub containers: BTreeMap<ContainerName, Vec<Variant>>,
    /// The objects that make their pods.
    pub templates: BTreeMap<(String, Workload), Template>,
    /// The `ConfigMaps` that they take variables from.
    pub config_maps: BTreeMap<(String, String), ConfigMapState>,
    /// The rules of each pod that has not ended, by the UID that the kubelet has for it.
    pub pods: BTreeMap<String, PodRules>,
    /// All that have an object or a pod, even one that has ended. `None` if a kind could not be listed.
    pub existing: Option<BTreeSet<(String, Workload)>>,
    /// The pods' nodes that cannot get their images.
    pub failed_pulls: BTreeSet<FailedPull>,
}

/// A workload whose image a node cannot get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailedPull {
    /// The node.
    pub node: String,
    /// The workload.
    pub workload: Workload,
}

/// Those that take a proxy setting from one `ConfigMap`.
struct Sharers {
    first: Workload,
    are_several: bool,
    /// The lists of the first that would be changed by one in the object.
    lists: Option<[String; 2]>,
    have_other_lists: bool,
}

impl Workloads {
    /// The object that makes the pods of the container called `name`.
    pub fn template(&self, name: &ContainerName) -> Option<&Template> {
        self.templates.get(&(name.namespace.clone(), name.workload.clone()))
    }

    /// Whether any pod has proxy settings that its template does not give.
    pub fn has_injected_settings(&self) -> bool {
        self.containers.iter().any(|(name, variants)| {
            let template = self.template(name).filter(|it| it.rollout == Rollout::Done);
            template.is_some_and(|template| {
                let own = settings_of(template, variants);
                variants.iter().any(|it| !injected(&it.subject, own.as_deref()).is_empty())
            })
        })
    }

    /// Notes with each setting what writes it and who shares it. `admitters` names the webhooks and
    /// policies that can change a pod.
    pub fn trace_settings(&mut self, admitters: &str, platform: Option<Platform>) {
        let sharers = self.sharers();
        for (name, variants) in &mut self.containers {
            let template = self.templates.get(&(name.namespace.clone(), name.workload.clone()));
            let own = template.and_then(|template| settings_of(template, variants));
            let keeper = match name.workload {
                Workload::StaticPod(_) => {
                    Keeper::on_node(NodePart::StaticPod(&name.namespace), platform)
                }
                _ => template.and_then(|template| template.keeper.clone()),
            };
            for Variant { subject, .. } in variants {
                let injected = if template.is_some_and(|it| it.rollout == Rollout::Done) {
                    injected(subject, own.as_deref())
                } else {
                    subject.of_template.clone_from(&own);
                    Vec::new()
                };
                let admission = || {
                    let values = injected
                        .iter()
                        .map(|it| format!("{it}={}", subject.environment.text_of(it)));
                    let values = digest(&values.collect::<Vec<_>>().join("\n"));
                    Keeper::of_admission(admitters, values, platform)
                };
                let Some(spec) = subject.source.spec.as_mut() else { continue };
                let sources = Arc::make_mut(&mut Arc::make_mut(spec).sources);
                sources.keeper = keeper.clone().map(Box::new);
                for (key, origin) in &mut sources.named {
                    let object = (name.namespace.clone(), origin.name.clone().unwrap_or_default());
                    if origin.kind == OriginKind::Env
                        && injected.iter().any(|it| setting_key(it) == key)
                    {
                        origin.keeper = Some(admission().into());
                        origin.is_shared = true;
                    } else if origin.kind == OriginKind::ConfigMap
                        && let Some((state, sharers)) =
                            self.config_maps.get(&object).zip(sharers.get(&object))
                    {
                        origin.keeper = state.keeper.clone().map(Box::new);
                        origin.is_shared = sharers.are_several;
                        origin.access = match (state.is_immutable, sharers.have_other_lists) {
                            (true, _) => Access::Immutable,
                            (_, true) => Access::Composed,
                            _ => Access::Read,
                        };
                    }
                }
            }
        }
    }

    fn sharers(&self) -> HashMap<(String, String), Sharers> {
        let mut all = HashMap::<_, Sharers>::default();
        for (name, variants) in &self.containers {
            for Variant { subject, .. } in variants {
                let Some(spec) = &subject.source.spec else { continue };
                for object in config_maps_of(&spec.sources) {
                    let sharers = all
                        .entry((name.namespace.clone(), object.to_owned()))
                        .or_insert_with(|| Sharers {
                            first: name.workload.clone(),
                            are_several: false,
                            lists: None,
                            have_other_lists: false,
                        });
                    sharers.are_several |= sharers.first != name.workload;
                    let is_its_own = |list| {
                        spec.sources.of(list).is_some_and(|it| it.name.as_deref() != Some(object))
                    };
                    if !BOTH_CASES.into_iter().all(is_its_own) {
                        let lists =
                            BOTH_CASES.map(|list| subject.environment.text_of(list).into_owned());
                        sharers.have_other_lists |=
                            *sharers.lists.get_or_insert_with(|| lists.clone()) != lists;
                    }
                }
            }
        }
        all
    }
}

fn config_maps_of(sources: &VariableSources) -> BTreeSet<&str> {
    let origins = sources.named.iter().filter(|(_, it)| it.kind == OriginKind::ConfigMap);
    origins.filter_map(|(_, origin)| origin.name.as_deref()).collect()
}

/// What `template` gives the container that has these `variants`, if it has that container.
fn settings_of(template: &Template, variants: &[Variant]) -> Option<Arc<Environment>> {
    let own = variants.iter().find(|it| template.specs().any(|spec| *spec == it.spec))?;
    Some(Arc::clone(&own.subject.environment))
}

/// The settings that `subject` has, and that its template does not give so.
fn injected(subject: &Subject, of_template: Option<&Environment>) -> Vec<String> {
    let settings = &subject.environment;
    let differs =
        |name: &&str| of_template.is_none_or(|it| it.text_of(name) != settings.text_of(name));
    let names: BTreeSet<_> = settings.names().filter(differs).collect();
    names.into_iter().map(str::to_owned).collect()
}
