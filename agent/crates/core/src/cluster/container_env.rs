//! Works out a container's proxy settings from its spec, as the kubelet would.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{Environment, ListBound, Value, is_list, is_proxy_setting, names_proxy};

use super::container_parts::{ObjectKind, ObjectName, SpecValue, SpecVariable, VariablesFrom};
use super::probe_kind::ProbeKind;

/// How many entries of `env` may be proxy settings, or go into them.
const MAX_VARIABLES: usize = 256;
/// Keeps a variable that names itself from growing without bound.
const MAX_VALUE_BYTES: usize = 1 << 17;

/// The keys and values of a `ConfigMap`.
pub type ConfigMapData = BTreeMap<String, String>;

/// A container's proxy settings, and where they come from.
#[derive(Debug)]
pub struct ContainerEnv<'a> {
    /// What a process in it would have.
    pub environment: Environment,
    /// Each proxy setting by its name.
    pub variables: BTreeMap<String, ContainerVariable<'a>>,
    /// Why that may not be all.
    pub(super) gaps: Vec<Gap<'a>>,
}

impl ContainerEnv<'_> {
    /// Why its settings are not wholly known, if anything suggests that it has a proxy. `unread` says
    /// why an object was not read.
    pub fn doubts(&self, unread: impl Fn(&ObjectName) -> &'static str) -> Vec<String> {
        let is_suggestive = |gap: &Gap<'_>| matches!(gap, Gap::Unread(it) if ["proxy", "egress"].iter().any(|word| it.name.contains(word)));
        let has_setting =
            self.variables.keys().any(|name| is_list(name)) || self.environment.names_proxy();
        let gaps = self.gaps.iter().filter(|gap| has_setting || is_suggestive(gap));
        gaps.map(|gap| gap.describe(&unread)).collect()
    }
}

/// One variable of a container.
#[derive(Debug)]
pub struct ContainerVariable<'a> {
    /// Its value, with any password that it has.
    pub value: Value,
    /// The object and the key that it comes from, unless it is written in the spec.
    pub from: Option<(&'a ObjectName, String)>,
}

/// Why a container's settings are not wholly known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Gap<'a> {
    /// This object was not read.
    Unread(&'a ObjectName),
    /// This object lacks a key that is not optional, so the container cannot start.
    MissingKey(&'a ObjectName),
    /// Its settings have a value that only the running pod has.
    RunningPod,
    /// Its `env` is too long.
    TooManyVariables,
    /// The URL in this probe has no host that can be read.
    HostOf(ProbeKind),
}

impl Gap<'_> {
    /// The gap in words. `unread` says why an object was not read, as in "is not in these files".
    fn describe(&self, unread: impl Fn(&ObjectName) -> &'static str) -> String {
        match self {
            Self::Unread(object) => {
                format!("it takes variables from {object}, which {}", unread(object))
            }
            Self::MissingKey(object) => format!("it needs a key that {object} does not have"),
            Self::RunningPod => {
                "its settings have a value that only the running pod knows".to_owned()
            }
            Self::HostOf(probe) => {
                format!("the {} asks for a host that a variable gives", probe.title())
            }
            Self::TooManyVariables => "too many variables go into its proxy settings".to_owned(),
        }
    }
}

/// The parts of a spec that go into its proxy settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Recipe {
    /// The arguments that are a JVM's proxy properties.
    pub options: Vec<String>,
    /// The proxy settings, and the variables that go into them.
    pub env: Vec<SpecVariable>,
    pub env_from: Vec<VariablesFrom>,
    /// The names that all those refer to.
    referred_to: BTreeSet<String>,
    is_cut_short: bool,
}

impl Recipe {
    pub fn new(options: Vec<String>, env: Vec<SpecVariable>, env_from: Vec<VariablesFrom>) -> Self {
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
        Self { options, env, env_from, referred_to, is_cut_short }
    }

    /// Takes `envFrom` first, and then `env` in order.
    pub fn resolve<'d>(
        &self,
        bound: ListBound,
        api_host: Option<&str>,
        data_of: impl Fn(&ObjectName) -> Option<&'d ConfigMapData>,
    ) -> ContainerEnv<'_> {
        let written = |value| ContainerVariable { value, from: None };
        let mut variables = BTreeMap::new();
        variables.extend(api_host.map(|it| ("KUBERNETES_SERVICE_HOST".into(), written(it.into()))));
        let mut gaps = Vec::from_iter(self.is_cut_short.then_some(Gap::TooManyVariables));
        let mut complete = !self.is_cut_short;

        // `env` overrides what it sets, and whoever wrote a list there has hardly put another elsewhere.
        let lists_in_env = self.env.iter().any(|it| it.name.eq_ignore_ascii_case("no_proxy"));
        let proxy_in_env = self.env.iter().any(|it| names_proxy(&it.name));
        for from in &self.env_from {
            let data = data_of(&from.object);
            complete &= data.is_some() || lists_in_env;
            if data.is_none() && !(lists_in_env && proxy_in_env) {
                gaps.push(Gap::Unread(&from.object));
            }
            for (key, value) in data.into_iter().flatten() {
                let name = format!("{}{key}", from.prefix);
                if is_proxy_setting(&name) || self.referred_to.contains(&name) {
                    let from = Some((&from.object, key.clone()));
                    variables.insert(name, ContainerVariable { value: (&**value).into(), from });
                }
            }
        }

        for SpecVariable { name, value } in &self.env {
            let variable = match value {
                SpecValue::Text(text) => written(expand(text, &variables)),
                SpecValue::OfRunningPod => written(Value::unknown()),
                SpecValue::Key { object, key, is_optional } => {
                    let value = match data_of(object).map(|data| data.get(key)) {
                        Some(Some(value)) => (&**value).into(),
                        Some(None) if *is_optional => continue,
                        Some(None) => {
                            gaps.push(Gap::MissingKey(object));
                            Value::unknown()
                        }
                        // The variable may not be set at all.
                        None if *is_optional && is_proxy_setting(name) => {
                            gaps.push(Gap::Unread(object));
                            complete = false;
                            Value::unknown()
                        }
                        None => {
                            // A Secret holds a proxy or its password, and which it is does not matter.
                            let is_password =
                                object.kind == ObjectKind::Secret && !is_proxy_setting(name);
                            gaps.extend(
                                (!names_proxy(name) && !is_password).then_some(Gap::Unread(object)),
                            );
                            Value::unknown()
                        }
                    };
                    ContainerVariable { value, from: Some((object, key.clone())) }
                }
            };
            variables.insert(name.clone(), variable);
        }

        let options = self.options.iter().filter_map(|word| word.split_once('='));
        let options: Vec<_> = options.map(|(name, it)| (name, expand(it, &variables))).collect();
        variables.retain(|name, _| is_proxy_setting(name));
        let values = variables.iter().map(|(name, it)| (&**name, &it.value));
        let values = values.chain(options.iter().map(|(name, value)| (*name, value)));
        let has_unknown_list =
            values.clone().any(|(name, it)| is_list(name) && it.known().is_none());
        let environment = Environment::of_values(bound, values, complete);
        let is_in_doubt =
            !environment.is_complete() && !environment.has_cut_list() && environment.names_proxy();
        gaps.extend(
            (gaps.is_empty() && (has_unknown_list || is_in_doubt)).then_some(Gap::RunningPod),
        );
        gaps.dedup();
        ContainerEnv { environment, variables, gaps }
    }
}

/// The names in each `$(NAME)` of `text`.
fn references(text: &str) -> impl Iterator<Item = String> {
    text.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()))
}

/// Replaces `$(NAME)` where the variable is set, and `$$` with `$`.
fn expand(mut text: &str, variables: &BTreeMap<String, ContainerVariable<'_>>) -> Value {
    let (mut expanded, sign, of_service) = (Value::default(), Value::from("$"), Value::unknown());
    while let Some((before, after)) =
        text.split_once('$').filter(|_| expanded.size() < MAX_VALUE_BYTES)
    {
        let set = after.strip_prefix('(').and_then(|rest| {
            let (name, rest) = rest.split_at(rest.find([')', '$'])?);
            // The kubelet has variables for each Service.
            let by_kubelet = name.contains("_SERVICE_").then_some(&of_service);
            Some((variables.get(name).map(|it| &it.value).or(by_kubelet)?, rest.strip_prefix(')')?))
        });
        let (value, rest) = set.unwrap_or((&sign, after.strip_prefix('$').unwrap_or(after)));
        expanded.push_str(before);
        expanded.append(value);
        text = rest;
    }
    expanded.push_str(text);
    expanded
}

#[cfg(test)]
mod tests {
    use super::{ContainerVariable, expand};

    #[test]
    fn references_are_expanded_as_the_kubelet_does() {
        let variables = [("A".into(), ContainerVariable { value: "x".into(), from: None })].into();
        assert_eq!(expand("$(A),$$(A),$(B),$A,$", &variables), "x,$(A),$(B),$A,$".into());
    }
}
