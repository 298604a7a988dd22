//! Works out a container's proxy settings from its spec, as the kubelet would.

use std::collections::BTreeMap;

use proxywatch_dialects::{Environment, ListBound};

use super::container_spec::{
    ContainerSpec, ObjectKind, ObjectName, SpecValue, SpecVariable, is_proxy_setting, names_proxy,
};

/// Keeps a variable that names itself from growing without bound.
const MAX_VALUE_BYTES: usize = 1 << 17;

/// Stands for a value that only the running process has.
pub(crate) const UNKNOWN: &str = "unknown.invalid";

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
    pub gaps: Vec<Gap<'a>>,
}

/// One variable of a container.
#[derive(Debug)]
pub struct ContainerVariable<'a> {
    /// Its value, with any password that it has.
    pub value: String,
    /// The object and the key that it comes from, unless it is written in the spec.
    pub from: Option<(&'a ObjectName, String)>,
}

/// Why a container's settings are not wholly known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap<'a> {
    /// This object was not read.
    Unread(&'a ObjectName),
    /// This object lacks a key that is not optional, so the container cannot start.
    MissingKey(&'a ObjectName),
    /// Its list has a value that only the running pod has.
    RunningPod,
    /// Its `env` is too long.
    TooManyVariables,
}

impl Gap<'_> {
    /// The gap in words. `unread` says why an object was not read, as in "is not in these files".
    pub fn describe(&self, unread: impl Fn(&ObjectName) -> &'static str) -> String {
        match self {
            Self::Unread(object) => {
                format!("it takes variables from {object}, which {}", unread(object))
            }
            Self::MissingKey(object) => format!("it needs a key that {object} does not have"),
            Self::RunningPod => "its list has a value that only the running pod knows".to_owned(),
            Self::TooManyVariables => "too many variables go into its proxy settings".to_owned(),
        }
    }
}

impl ContainerSpec {
    /// Its proxy settings: `envFrom` first, then `env` in order.
    ///
    /// `api_host` is what the kubelet gives every container as `KUBERNETES_SERVICE_HOST`.
    /// `data_of` gives `None` for an object that was not read.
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
                    variables.insert(name, ContainerVariable { value: value.clone(), from });
                }
            }
        }

        for SpecVariable { name, value } in &self.env {
            let variable = match value {
                SpecValue::Text(text) => written(expand(text, &variables)),
                SpecValue::OfRunningPod => written(UNKNOWN.to_owned()),
                SpecValue::Key { object, key, is_optional } => {
                    let value = match data_of(object).map(|data| data.get(key)) {
                        Some(Some(value)) => value.clone(),
                        Some(None) if *is_optional => continue,
                        // A proxy is kept in a Secret for its password, and which one it is does
                        // not matter.
                        None if names_proxy(name) => format!("http://{UNKNOWN}"),
                        None if object.kind == ObjectKind::Secret && !is_proxy_setting(name) => {
                            UNKNOWN.to_owned()
                        }
                        found => {
                            gaps.push(
                                found.map_or(Gap::Unread(object), |_| Gap::MissingKey(object)),
                            );
                            complete &= !is_proxy_setting(name);
                            if is_proxy_setting(name) {
                                continue;
                            }
                            UNKNOWN.to_owned()
                        }
                    };
                    ContainerVariable { value, from: Some((object, key.clone())) }
                }
            };
            variables.insert(name.clone(), variable);
        }

        if variables.iter().any(|(name, variable)| is_list_in_doubt(name, variable)) {
            complete = false;
            gaps.push(Gap::RunningPod);
        }
        let options = self.options.iter().filter(|word| word.starts_with("-D"));
        let options: Vec<_> = options.map(|word| expand(word, &variables)).collect();
        variables.retain(|name, _| is_proxy_setting(name));
        let assignments = variables.iter().map(|(name, it)| format!("{name}={}", it.value));
        let environment = Environment::within(bound, assignments.chain(options), complete);
        gaps.dedup();
        ContainerEnv { environment, variables, gaps }
    }
}

impl<'a> ContainerEnv<'a> {
    /// The variable to edit for a fault of the list: the list if there is one, or else the proxy.
    pub fn deciding(&self) -> Option<&ContainerVariable<'a>> {
        let ranked =
            self.variables.iter().filter_map(|(name, it)| Some((edit_rank(name, &it.value)?, it)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, variable)| variable)
    }
}

/// Orders settings by how likely a list's fault is to be mended there, the likeliest first.
pub(crate) fn edit_rank(name: &str, value: &str) -> Option<u8> {
    let fits = [
        value.contains("nonProxyHosts="),
        name.eq_ignore_ascii_case("no_proxy"),
        value.contains("roxyHost="),
        names_proxy(name),
    ];
    (0..).zip(fits).find_map(|(rank, fits)| fits.then_some(rank))
}

/// The kubelet has a variable for each Service, but puts none into a value from an object.
fn is_list_in_doubt(name: &str, ContainerVariable { value, from }: &ContainerVariable<'_>) -> bool {
    name.eq_ignore_ascii_case("no_proxy")
        && (value.contains(UNKNOWN) || (from.is_none() && value.contains("_SERVICE_HOST)")))
}

/// Replaces `$(NAME)` where the variable is known, and `$$` with `$`.
fn expand(mut text: &str, variables: &BTreeMap<String, ContainerVariable<'_>>) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) =
        text.split_once('$').filter(|_| expanded.len() < MAX_VALUE_BYTES)
    {
        let known = after.strip_prefix('(').and_then(|rest| {
            let (name, rest) = rest.split_at(rest.find([')', '$'])?);
            Some((&*variables.get(name)?.value, rest.strip_prefix(')')?))
        });
        let (value, rest) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        expanded.extend([before, value]);
        text = rest;
    }
    expanded + text
}

#[cfg(test)]
mod tests {
    use super::{ContainerVariable, expand};

    #[test]
    fn references_are_expanded_as_the_kubelet_does() {
        let variables = [("A".into(), ContainerVariable { value: "x".into(), from: None })].into();
        assert_eq!(expand("$(A),$$(A),$(B),$A,$", &variables), "x,$(A),$(B),$A,$");
    }
}
