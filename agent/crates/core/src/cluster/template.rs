//! The template that a workload's pods are made from, as far as a patch needs to know it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use proxywatch_dialects::{Change, is_proxy_setting};
use serde_json::{Value, json};

use super::container_spec::ContainerSpec;
use crate::config::PodRules;
use crate::keepers::Keeper;

/// How far a workload's pods follow its template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rollout {
    /// All have been made from it as it is now.
    Done,
    /// Some may be older.
    #[default]
    UnderWay,
    /// None will be replaced, whatever is changed.
    Paused,
}

/// A workload's object.
#[derive(Debug, Default)]
pub struct Template {
    /// What writes it.
    pub keeper: Option<Keeper>,
    /// How far its pods follow it.
    pub rollout: Rollout,
    /// Its UID and its generation, which changes with its spec.
    version: Option<(String, i64)>,
    containers: Box<[TemplateContainer]>,
}

#[derive(Debug)]
struct TemplateContainer {
    spec: ContainerSpec,
    /// Where its `env` is in the object, or would be.
    pointer: String,
    has_env: bool,
    /// The place of each proxy setting in that, if its value is written out.
    places: BTreeMap<String, Option<usize>>,
}

impl Template {
    /// That of an object which has the spec of `pod` at this JSON `pointer`.
    pub fn new(meta: &ObjectMeta, pointer: &str, pod: PodTemplateSpec, rollout: Rollout) -> Self {
        let (rules, pod) =
            (PodRules::of(&pod.metadata.unwrap_or_default()), pod.spec.unwrap_or_default());
        let initial = pod.init_containers.iter().flatten().enumerate();
        let initial = initial.map(|(at, it)| (format!("{pointer}/initContainers/{at}/env"), it));
        let regular = pod.containers.iter().enumerate();
        let regular = regular.map(|(at, it)| (format!("{pointer}/containers/{at}/env"), it));
        let layouts = initial.chain(regular).map(|(pointer, container)| {
            let env = container.env.iter().flatten().enumerate();
            let places = env.filter(|(_, it)| is_proxy_setting(&it.name));
            let places =
                places.map(|(at, it)| (it.name.clone(), it.value_from.is_none().then_some(at)));
            (pointer, container.env.is_some(), places.collect())
        });
        let layouts: Vec<_> = layouts.collect();
        let containers = ContainerSpec::all_of(pod, rules).zip(layouts).map(|(spec, layout)| {
            let (pointer, has_env, places) = layout;
            TemplateContainer { spec, pointer, has_env, places }
        });
        Self {
            keeper: Keeper::of_object(meta),
            rollout,
            version: meta.uid.clone().zip(meta.generation),
            containers: containers.collect(),
        }
    }

    /// That of a workload which was not read, and whose pods show only what writes them.
    pub fn kept_by(keeper: Keeper) -> Self {
        Self { keeper: Some(keeper), ..Self::default() }
    }

    /// The specs of its containers.
    pub fn specs(&self) -> impl Iterator<Item = &ContainerSpec> {
        self.containers.iter().map(|container| &container.spec)
    }

    /// A JSON patch that sets variables in the `env` of `container`, and fails if the object's spec
    /// has changed since it was read. There is none if it would replace a reference to an object.
    pub fn patch(&self, container: &str, changes: &[&Change]) -> Option<Value> {
        let TemplateContainer { pointer, has_env, places, .. } =
            self.containers.iter().find(|it| it.spec.name == container)?;
        let (uid, generation) = self.version.as_ref()?;
        let mut steps = vec![
            json!({"op": "test", "path": "/metadata/uid", "value": uid}),
            json!({"op": "test", "path": "/metadata/generation", "value": generation}),
        ];
        steps.extend((!has_env).then(|| json!({"op": "add", "path": pointer, "value": []})));
        for Change { variable, value } in changes {
            let (op, place) = match places.get(variable) {
                Some(place) => ("replace", (*place)?.to_string()),
                None => ("add", "-".to_owned()),
            };
            let (path, value) =
                (format!("{pointer}/{place}"), json!({"name": variable, "value": value}));
            steps.push(json!({"op": op, "path": path, "value": value}));
        }
        Some(steps.into())
    }
}
