//! Works out a container's proxy settings from its pod's spec, as the kubelet would.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, EnvFromSource, EnvVar, PodSpec};
use proxywatch_dialects::{
    Environment, JVM_OPTIONS, OriginKind, SettingOrigin, VariableSources, WANTED, printable,
};

/// Keeps a variable that names itself from growing without bound.
const MAX_VALUE_BYTES: usize = 1 << 17;

/// Stands for a value that only the running pod has.
pub(super) const UNKNOWN: &str = "unknown.invalid";

/// The keys and values of a `ConfigMap`.
pub type ConfigMapData = BTreeMap<String, String>;

/// All that the agent keeps of a container's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecSettings {
    /// Where its proxy settings come from.
    pub sources: Arc<VariableSources>,
    /// Those that are written out in the spec, and a hash of them, if they name a proxy.
    pub written: Option<(Environment, u64)>,
}

/// What decides a container's environment.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainerSpec {
    /// The container's name.
    pub name: String,
    /// Its command and its arguments.
    words: Vec<String>,
    has_command: bool,
    env: Vec<EnvVar>,
    env_from: Vec<EnvFromSource>,
}

impl ContainerSpec {
    /// The containers of a pod, those that initialise it first.
    pub fn all_of(pod: PodSpec) -> impl Iterator<Item = Self> {
        let containers = pod.init_containers.into_iter().flatten().chain(pod.containers);
        containers.map(|Container { name, command, args, env, env_from, .. }| Self {
            name,
            has_command: command.as_ref().is_some_and(|words| !words.is_empty()),
            words: command.into_iter().chain(args).flatten().collect(),
            env: env.unwrap_or_default(),
            env_from: env_from.unwrap_or_default(),
        })
    }

    /// The name of the program that it runs, if the spec tells. A shell does not.
    pub fn program(&self) -> Option<String> {
        let path = self.words.first().filter(|_| self.has_command)?;
        let name = path.rsplit('/').next()?;
        (!name.ends_with("sh") && !name.contains(' ')).then(|| printable(name.as_bytes()))
    }

    /// The names of the `ConfigMaps` that its variables come from.
    pub fn config_maps(&self) -> impl Iterator<Item = &str> {
        let whole =
            self.env_from.iter().filter_map(|from| Some(&*from.config_map_ref.as_ref()?.name));
        let keys = self.env.iter().filter_map(|variable| {
            Some(&*variable.value_from.as_ref()?.config_map_key_ref.as_ref()?.name)
        });
        whole.chain(keys)
    }

    /// The names of the Secrets that may hold a proxy setting of its. They are never read.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let whole = self.env_from.iter().filter_map(|from| Some(&*from.secret_ref.as_ref()?.name));
        let settings = self.env.iter().filter(|variable| is_proxy_setting(&variable.name));
        let keys = settings.filter_map(|variable| {
            Some(&*variable.value_from.as_ref()?.secret_key_ref.as_ref()?.name)
        });
        whole.chain(keys)
    }

    /// What can be told of its proxy settings without reading any other object.
    pub fn settings(&self) -> SpecSettings {
        let environment = Some(self.environment(None, |_| None)).filter(Environment::names_proxy);
        let with_hash = |environment| {
            let hash = foldhash::quality::FixedState::default().hash_one(&environment);
            (environment, hash)
        };
        SpecSettings { sources: Arc::new(self.sources()), written: environment.map(with_hash) }
    }

    fn sources(&self) -> VariableSources {
        let origin = |kind, name: &str| SettingOrigin { kind, name: Some(name.to_owned()) };
        let in_spec = || origin(OriginKind::Env, &self.name);
        let of_variable = |variable: &EnvVar| {
            let from = variable.value_from.as_ref();
            let map = from.and_then(|from| from.config_map_key_ref.as_ref());
            let secret = from.and_then(|from| from.secret_key_ref.as_ref());
            let object = map.map(|key| origin(OriginKind::ConfigMap, &key.name));
            let object = object.or(secret.map(|key| origin(OriginKind::Secret, &key.name)));
            let name = if variable.name.contains("JAVA_") { JVM_OPTIONS } else { &variable.name };
            (name.to_owned(), object.unwrap_or_else(in_spec))
        };
        let variables = self.env.iter().filter(|it| is_proxy_setting(&it.name)).map(of_variable);
        let has_option = self.words.iter().any(|word| word.contains("proxyHost="));
        let in_bulk =
            self.env_from.iter().filter(|from| from.prefix.is_none()).filter_map(|from| {
                let map =
                    from.config_map_ref.as_ref().map(|it| origin(OriginKind::ConfigMap, &it.name));
                map.or(from.secret_ref.as_ref().map(|it| origin(OriginKind::Secret, &it.name)))
            });
        // None of these is read. The last overrides the others, so a change there always holds.
        let is_telling =
            |it: &SettingOrigin| it.name.as_ref().is_some_and(|name| name.contains("proxy"));
        VariableSources {
            named: variables
                .chain(has_option.then(|| (JVM_OPTIONS.to_owned(), in_spec())))
                .collect(),
            in_bulk: in_bulk.max_by_key(is_telling),
        }
    }

    /// Its proxy settings: `envFrom` first, then `env` in order.
    ///
    /// `api_address` is what the kubelet gives every container as `KUBERNETES_SERVICE_HOST`.
    /// `config_map` gives `None` for one that could not be read.
    pub fn environment<'a>(
        &self,
        api_address: Option<IpAddr>,
        config_map: impl Fn(&str) -> Option<&'a ConfigMapData>,
    ) -> Environment {
        let mut variables = BTreeMap::new();
        if let Some(address) = api_address {
            variables.insert("KUBERNETES_SERVICE_HOST".to_owned(), address.to_string());
        }
        let mut complete = true;
        // `env` overrides what it sets, and whoever wrote a list there has hardly put another elsewhere.
        let lists_in_env =
            self.env.iter().any(|variable| variable.name.eq_ignore_ascii_case("no_proxy"));
        for from in &self.env_from {
            let found = from.config_map_ref.as_ref().and_then(|map| config_map(&map.name));
            complete &= found.is_some() || lists_in_env;
            let prefix = from.prefix.as_deref().unwrap_or_default();
            for (name, value) in found.into_iter().flatten() {
                variables.insert(format!("{prefix}{name}"), value.clone());
            }
        }
        for EnvVar { name, value, value_from } in &self.env {
            let references =
                value_from.as_ref().map(|from| (&from.config_map_key_ref, &from.secret_key_ref));
            let value = match references {
                None => Some(expand(value.as_deref().unwrap_or_default(), &variables)),
                Some((Some(key), _)) => {
                    config_map(&key.name).map(|map| map.get(&key.key).cloned().unwrap_or_default())
                }
                Some((_, Some(_))) if is_proxy_setting(name) => None,
                // A field of the pod, such as its address, or a secret that is no proxy setting.
                Some(_) => Some(UNKNOWN.to_owned()),
            };
            let lower_case = name.to_ascii_lowercase();
            let names_proxy = lower_case.ends_with("_proxy") && !lower_case.starts_with("no_");
            // A proxy is kept in a Secret for its password, and which one it is does not matter.
            match value.or_else(|| names_proxy.then(|| format!("http://{UNKNOWN}"))) {
                Some(value) => drop(variables.insert(name.clone(), value)),
                None => complete &= !is_proxy_setting(name),
            }
        }
        let has_unknown = |list: &str| list.contains(UNKNOWN) || list.contains("_SERVICE_HOST)");
        complete &= !variables
            .iter()
            .any(|(name, value)| name.eq_ignore_ascii_case("no_proxy") && has_unknown(value));
        let options = self.words.iter().filter(|word| word.starts_with("-D"));
        let options = options.map(|word| expand(word, &variables));
        let assignments = variables.iter().map(|(name, value)| format!("{name}={value}"));
        Environment::new(assignments.chain(options), complete)
    }
}

fn is_proxy_setting(name: &str) -> bool {
    WANTED.iter().any(|prefix| prefix.trim_end_matches('=').eq_ignore_ascii_case(name))
}

/// Replaces `$(NAME)` where the variable is known, and `$$` with `$`.
fn expand(mut text: &str, variables: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) =
        text.split_once('$').filter(|_| expanded.len() < MAX_VALUE_BYTES)
    {
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (value, rest) =
            match reference.and_then(|(name, rest)| Some((variables.get(name)?, rest))) {
                Some((value, rest)) => (&**value, rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
        expanded.extend([before, value]);
        text = rest;
    }
    expanded + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn references_are_expanded_as_the_kubelet_does() {
        let variables = [("A".to_owned(), "x".to_owned())].into();
        assert_eq!(super::expand("$(A),$$(A),$(B),$A,$", &variables), "x,$(A),$(B),$A,$");
    }
}
