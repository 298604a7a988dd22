//! Keeps of a container's spec what decides its proxy settings.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use k8s_openapi::api::core::v1::PodSpec;
use proxywatch_dialects::{
    ClientSet, Environment, ListBound, is_property, is_proxy_setting, printable,
};

use super::calls::{self, Call};
use super::container_env::{ConfigMapData, ContainerEnv, Gap, Recipe};
use super::container_parts::{ContainerParts, ObjectKind, ObjectName, SpecValue, SpecVariable};
use super::pod_traits::PodTraits;
use crate::config::PodRules;
use crate::diagnostic::{
    Access, JVM_OPTIONS, OriginKind, SettingOrigin, VariableSources, setting_key,
};
use crate::paths::base_name;

static CLIENTS: LazyLock<ClientSet> = LazyLock::new(ClientSet::default);

/// All that the agent keeps of a container's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecSettings {
    /// Where its proxy settings come from.
    pub sources: Arc<VariableSources>,
    /// Those that are written out in the spec, and a hash of them, if they name a proxy.
    pub written: Option<(Arc<Environment>, u64)>,
}

/// What decides a container's proxy settings. Replicas that differ in nothing else are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContainerSpec {
    /// The container's name.
    pub name: String,
    program: Option<String>,
    /// A process name that stands for its image's runtime, unless it runs a shell.
    pub(crate) runtime: Option<&'static str>,
    recipe: Recipe,
    pub(crate) traits: PodTraits,
    pub(crate) calls: Vec<Call>,
}

impl ContainerSpec {
    pub(crate) fn new(parts: ContainerParts, traits: PodTraits) -> Self {
        let ContainerParts { name, image, command, arguments, env, env_from, probes } = parts;
        let program = program_of(&command);
        let is_shell = program.is_none() && !command.is_empty();
        let runtime = CLIENTS.runtime_of_image(&image).filter(|_| !is_shell);
        let mut words: Vec<_> = command.into_iter().chain(arguments).collect();
        // A flag's value may be the next word.
        let flags = std::iter::once("").chain(words.iter().map(String::as_str));
        let variables = env.iter().filter_map(|SpecVariable { name, value }| match value {
            SpecValue::Text(text) => Some((&**name, &**text)),
            _ => None,
        });
        let mut calls =
            calls::in_words(flags.zip(words.iter().map(String::as_str)).chain(variables));
        calls.extend(probes.iter().flat_map(|(kind, it)| calls::of_probe(*kind, it, &image)));
        let is_setting = |name: &str| is_property(name) && is_proxy_setting(name);
        // A script may have a property too, which shows where to edit though it is not followed.
        words.retain(|word| {
            word.contains("proxyHost=") || word.split('=').next().is_some_and(is_setting)
        });
        Self { name, program, runtime, recipe: Recipe::new(words, env, env_from), traits, calls }
    }

    /// The containers of a pod, those that initialise it first.
    pub fn all_of(pod: PodSpec, rules: PodRules) -> impl Iterator<Item = Self> {
        let traits = PodTraits { rules, ..PodTraits::of(&pod) };
        let containers = pod.init_containers.into_iter().flatten().chain(pod.containers);
        containers.map(move |container| Self::new(container.into(), traits.clone()))
    }

    /// Its proxy settings, as the kubelet would work them out.
    ///
    /// `api_host` is what the kubelet gives every container as `KUBERNETES_SERVICE_HOST`.
    /// `data_of` gives `None` for an object that was not read.
    pub fn resolve<'d>(
        &self,
        bound: ListBound,
        api_host: Option<&str>,
        data_of: impl Fn(&ObjectName) -> Option<&'d ConfigMapData>,
    ) -> ContainerEnv<'_> {
        let mut resolved = self.recipe.resolve(bound, api_host, data_of);
        let unknown =
            self.calls.iter().filter(|it| it.url.is_none() && resolved.environment.names_proxy());
        resolved.gaps.extend(unknown.filter_map(|call| Some(Gap::HostOf(call.by?.0))));
        resolved
    }

    /// The name of the program that it runs, if the spec tells. A shell does not.
    pub fn program(&self) -> Option<String> {
        self.program.clone()
    }

    /// The objects that may hold a proxy setting of its, or a part of one.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectName> {
        let keys = self.recipe.env.iter().filter_map(|variable| match &variable.value {
            SpecValue::Key { object, .. } => Some(object),
            _ => None,
        });
        self.recipe.env_from.iter().map(|from| &from.object).chain(keys)
    }

    /// The key of `object` from which it would take `variable`, if there is one.
    pub(crate) fn key_in<'a>(&'a self, object: &ObjectName, variable: &'a str) -> Option<&'a str> {
        match self.recipe.env.iter().rfind(|it| it.name == variable).map(|it| &it.value) {
            Some(SpecValue::Key { object: own, key, .. }) if own == object => Some(key),
            Some(_) => None,
            None => {
                let mut in_bulk = self.recipe.env_from.iter().filter(|from| from.object == *object);
                in_bulk.find_map(|from| variable.strip_prefix(&from.prefix))
            }
        }
    }

    /// Whether a Secret in its `envFrom` may have `variable`.
    pub(crate) fn may_take_from_secret(&self, variable: &str) -> bool {
        let mut secrets =
            self.recipe.env_from.iter().filter(|from| from.object.kind == ObjectKind::Secret);
        secrets.any(|from| variable.starts_with(&from.prefix))
    }

    /// What can be told of its proxy settings without reading any other object.
    pub fn settings(&self) -> SpecSettings {
        let environment = self.resolve(ListBound::Agent, None, |_| None).environment;
        let with_hash = |environment| {
            let hash = foldhash::quality::FixedState::default().hash_one(&environment);
            (Arc::new(environment), hash)
        };
        let written = Some(environment).filter(Environment::names_proxy).map(with_hash);
        SpecSettings { sources: Arc::new(self.sources()), written }
    }

    /// Where its settings come from, as far as its spec alone tells.
    fn sources(&self) -> VariableSources {
        let variables = self.recipe.env.iter().filter(|it| is_proxy_setting(&it.name));
        let named = variables.map(|SpecVariable { name, value }| match value {
            SpecValue::Key { object, .. } => (&**name, Some(object)),
            _ => (&**name, None),
        });
        let in_bulk = self.recipe.env_from.iter().filter(|from| from.prefix.is_empty());
        let access = if in_bulk.clone().count() > 1 { Access::Guessed } else { Access::Unread };
        // None of these is read. The last overrides the others, so a change there always holds.
        let likeliest = in_bulk.max_by_key(|from| from.object.name.contains("proxy"));
        VariableSources {
            in_bulk: likeliest.map(|from| SettingOrigin { access, ..from.object.origin() }),
            ..self.sources_of(named)
        }
    }

    /// Where its settings come from, if these `variables` come from those objects or from the spec.
    pub(crate) fn sources_of<'a>(
        &self,
        variables: impl Iterator<Item = (&'a str, Option<&'a ObjectName>)>,
    ) -> VariableSources {
        let in_spec = || SettingOrigin::new(OriginKind::Env, Some(self.name.clone()));
        let options = self.recipe.options.first().map(|_| JVM_OPTIONS);
        let probes = self.calls.iter().filter_map(|call| Some(call.by?.0.title()));
        let named = variables.chain(options.into_iter().chain(probes).map(|name| (name, None)));
        let named = named.map(|(name, object)| {
            (setting_key(name).to_owned(), object.map_or_else(in_spec, ObjectName::origin))
        });
        let derived = self.recipe.env.iter().filter(|it| is_proxy_setting(&it.name));
        let derived = derived.filter(|it| match &it.value {
            SpecValue::Text(text) => text.contains("$("),
            SpecValue::Key { .. } => false,
            SpecValue::OfRunningPod => true,
        });
        let in_options = options.filter(|_| self.recipe.options.iter().any(|it| it.contains("$(")));
        let derived = derived.map(|it| setting_key(&it.name)).chain(in_options);
        VariableSources {
            named: named.collect(),
            derived: derived.map(str::to_owned).collect(),
            ..VariableSources::default()
        }
    }
}

/// The name of the program that `command` starts, unless that is a shell.
pub(crate) fn program_of(command: &[String]) -> Option<String> {
    let name = base_name(command.first().filter(|word| !word.contains(['=', ':']))?);
    (!name.ends_with("sh") && !name.contains([' ', '@'])).then(|| printable(name.as_bytes()))
}
