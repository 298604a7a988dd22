//! Keeps of a container's spec what decides its proxy settings.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, EnvFromSource, EnvVar, PodSpec};
use proxywatch_dialects::{
    Environment, JVM_OPTIONS, ListBound, OriginKind, SettingOrigin, VariableSources, WANTED,
    may_name_proxy, printable,
};

/// How many entries of `env` may be proxy settings, or go into them.
const MAX_VARIABLES: usize = 256;

/// All that the agent keeps of a container's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecSettings {
    /// Where its proxy settings come from.
    pub sources: Arc<VariableSources>,
    /// Those that are written out in the spec, and a hash of them, if they name a proxy.
    pub written: Option<(Environment, u64)>,
}

/// A kind of object that variables can come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
pub enum ObjectKind {
    /// A `ConfigMap`.
    ConfigMap,
    /// A Secret.
    Secret,
}

/// An object in the pod's namespace that variables come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectName {
    /// Its kind.
    pub kind: ObjectKind,
    /// Its name.
    pub name: String,
}

impl ObjectName {
    /// The object as the origin of a setting.
    pub fn origin(&self) -> SettingOrigin {
        let kind = match self.kind {
            ObjectKind::ConfigMap => OriginKind::ConfigMap,
            ObjectKind::Secret => OriginKind::Secret,
        };
        SettingOrigin { kind, name: Some(self.name.clone()) }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, printable(self.name.as_bytes()))
    }
}

/// An entry of `env`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SpecVariable {
    pub name: String,
    pub value: SpecValue,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum SpecValue {
    Text(String),
    Key {
        object: ObjectName,
        key: String,
        is_optional: bool,
    },
    /// A field of the pod, such as its address.
    OfRunningPod,
}

/// An entry of `envFrom`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct VariablesFrom {
    pub object: ObjectName,
    pub prefix: String,
}

/// What decides a container's proxy settings. Replicas that differ in nothing else are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContainerSpec {
    /// The container's name.
    pub name: String,
    program: Option<String>,
    /// The arguments that may set a JVM's proxy.
    pub(super) options: Vec<String>,
    /// The proxy settings, and the variables that go into them.
    pub(super) env: Vec<SpecVariable>,
    /// The names that those refer to.
    pub(super) referred_to: BTreeSet<String>,
    pub(super) env_from: Vec<VariablesFrom>,
    pub(super) is_cut_short: bool,
}

impl ContainerSpec {
    pub(crate) fn new(
        name: String,
        [command, arguments]: [Vec<String>; 2],
        env: Vec<SpecVariable>,
        env_from: Vec<VariablesFrom>,
    ) -> Self {
        let program = program_of(&command);
        let is_option = |word: &String| {
            let starts_with = |prefix: &&str| prefix.starts_with("-D") && word.starts_with(prefix);
            word.contains("proxyHost=") || WANTED.iter().any(starts_with)
        };
        let options: Vec<_> = command.into_iter().chain(arguments).filter(is_option).collect();
        let mut referred_to: BTreeSet<_> = options.iter().flat_map(|it| references(it)).collect();
        // A variable can refer only to those before it.
        let mut kept = Vec::new();
        for variable in env.into_iter().rev() {
            if is_proxy_setting(&variable.name) || referred_to.contains(&variable.name) {
                if let SpecValue::Text(text) = &variable.value {
                    referred_to.extend(references(text));
                }
                kept.push(variable);
            }
        }
        let is_cut_short = kept.len() > MAX_VARIABLES;
        let env = kept.into_iter().take(MAX_VARIABLES).rev().collect();
        Self { name, program, options, env, referred_to, env_from, is_cut_short }
    }

    /// The containers of a pod, those that initialise it first.
    pub fn all_of(pod: PodSpec) -> impl Iterator<Item = Self> {
        let containers = pod.init_containers.into_iter().flatten().chain(pod.containers);
        containers.map(|Container { name, command, args, env, env_from, .. }| {
            Self::new(
                name,
                [command, args].map(Option::unwrap_or_default),
                env.into_iter().flatten().map(variable).collect(),
                env_from.into_iter().flatten().filter_map(variables_from).collect(),
            )
        })
    }

    /// The name of the program that it runs, if the spec tells. A shell does not.
    pub fn program(&self) -> Option<String> {
        self.program.clone()
    }

    /// The objects that may hold a proxy setting of its, or a part of one.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectName> {
        let keys = self.env.iter().filter_map(|variable| match &variable.value {
            SpecValue::Key { object, .. } => Some(object),
            _ => None,
        });
        self.env_from.iter().map(|from| &from.object).chain(keys)
    }

    /// The key of `object` from which it would take `variable`, if there is one.
    pub(crate) fn key_in<'a>(&'a self, object: &ObjectName, variable: &'a str) -> Option<&'a str> {
        match self.env.iter().rfind(|it| it.name == variable).map(|it| &it.value) {
            Some(SpecValue::Key { object: own, key, .. }) if own == object => Some(key),
            Some(_) => None,
            None => {
                let mut in_bulk = self.env_from.iter().filter(|from| from.object == *object);
                in_bulk.find_map(|from| variable.strip_prefix(&from.prefix))
            }
        }
    }

    /// What can be told of its proxy settings without reading any other object.
    pub fn settings(&self) -> SpecSettings {
        let environment = self.resolve(ListBound::Agent, None, |_| None).environment;
        let with_hash = |environment| {
            let hash = foldhash::quality::FixedState::default().hash_one(&environment);
            (environment, hash)
        };
        let written = Some(environment).filter(Environment::names_proxy).map(with_hash);
        SpecSettings { sources: Arc::new(self.sources()), written }
    }

    fn sources(&self) -> VariableSources {
        let in_spec = || SettingOrigin { kind: OriginKind::Env, name: Some(self.name.clone()) };
        let of_variable = |variable: &SpecVariable| {
            let name = if variable.name.contains("JAVA_") { JVM_OPTIONS } else { &variable.name };
            let origin = match &variable.value {
                SpecValue::Key { object, .. } => object.origin(),
                _ => in_spec(),
            };
            (name.to_owned(), origin)
        };
        let variables = self.env.iter().filter(|it| is_proxy_setting(&it.name)).map(of_variable);
        let has_option = self.options.iter().any(|word| word.contains("proxyHost="));
        let in_bulk = self.env_from.iter().filter(|from| from.prefix.is_empty());
        // None of these is read. The last overrides the others, so a change there always holds.
        let likeliest = in_bulk.max_by_key(|from| from.object.name.contains("proxy"));
        VariableSources {
            named: variables
                .chain(has_option.then(|| (JVM_OPTIONS.to_owned(), in_spec())))
                .collect(),
            in_bulk: likeliest.map(|from| from.object.origin()),
        }
    }
}

/// The name of the program that `command` starts, unless that is a shell.
pub(crate) fn program_of(command: &[String]) -> Option<String> {
    let name = command.first()?.rsplit('/').next()?;
    (!name.ends_with("sh") && !name.contains(' ')).then(|| printable(name.as_bytes()))
}

/// Whether the variable called `name` can decide a route.
pub(crate) fn is_proxy_setting(name: &str) -> bool {
    WANTED.iter().any(|prefix| prefix.trim_end_matches('=').eq_ignore_ascii_case(name))
}

/// Whether the variable called `name` holds the URL of a proxy.
pub(crate) fn names_proxy(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    is_proxy_setting(name) && lower_case.ends_with("_proxy") && may_name_proxy(name)
}

/// The names in each `$(NAME)` of `text`.
fn references(text: &str) -> impl Iterator<Item = String> {
    text.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()))
}

fn variable(EnvVar { name, value, value_from }: EnvVar) -> SpecVariable {
    let key_in = |kind, name, key, optional| SpecValue::Key {
        object: ObjectName { kind, name },
        key,
        is_optional: optional == Some(true),
    };
    let value = match value_from.map(|from| (from.config_map_key_ref, from.secret_key_ref)) {
        None => SpecValue::Text(value.unwrap_or_default()),
        Some((Some(it), _)) => key_in(ObjectKind::ConfigMap, it.name, it.key, it.optional),
        Some((_, Some(it))) => key_in(ObjectKind::Secret, it.name, it.key, it.optional),
        Some((None, None)) => SpecValue::OfRunningPod,
    };
    SpecVariable { name, value }
}

fn variables_from(from: EnvFromSource) -> Option<VariablesFrom> {
    let map =
        from.config_map_ref.map(|it| ObjectName { kind: ObjectKind::ConfigMap, name: it.name });
    let secret = from.secret_ref.map(|it| ObjectName { kind: ObjectKind::Secret, name: it.name });
    Some(VariablesFrom { object: map.or(secret)?, prefix: from.prefix.unwrap_or_default() })
}
