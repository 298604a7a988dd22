//! What sets a variable, and where it is written.

use std::fmt;

use proxywatch_dialects::{Environment, is_property, is_proxy_setting, names_proxy};
use serde::{Deserialize, Serialize};

/// The key of whatever gives a JVM its properties.
pub(crate) const JVM_OPTIONS: &str = "-D";

/// What sort of thing sets a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OriginKind {
    /// The container's `env`, or its arguments.
    Env,
    /// A `ConfigMap`.
    ConfigMap,
    /// A Secret, which is never read.
    Secret,
    /// A static pod's manifest.
    StaticPod,
    /// The image, or its entry point.
    OutsidePodSpec,
    /// A systemd unit.
    Unit,
    /// A shell, a script or a playbook.
    ParentProcess,
}

/// What sets a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SettingOrigin {
    /// What sort of thing it is.
    pub kind: OriginKind,
    /// Its name. For `env` and for the image, that of the container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Where a container takes its proxy settings from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VariableSources {
    /// Those whose origin is known, by their keys. Of two with one key, the later counts.
    pub named: Vec<(String, SettingOrigin)>,
    /// The entry of its `envFrom` that most likely has the others.
    pub in_bulk: Option<SettingOrigin>,
}

/// A line of a file. Its name is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// The file, as it was given or found.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The key under which the origin and the line of a variable, a property or a probe are kept.
pub(crate) fn setting_key(name: &str) -> &str {
    if is_property(name) || name.contains("JAVA_") { JVM_OPTIONS } else { name }
}

/// The key of the setting beside which `setting` is to be changed: itself if it is set, or else its
/// other letter case, or else the proxy.
pub(crate) fn deciding_key<'a>(setting: &'a str, environment: &'a Environment) -> Option<&'a str> {
    if !is_proxy_setting(setting) {
        return Some(setting);
    }
    let (key, keys) = (setting_key(setting), || environment.names().map(setting_key));
    keys()
        .find(|it| *it == key)
        .or_else(|| keys().find(|it| it.eq_ignore_ascii_case(key)))
        .or_else(|| environment.names().find(|name| names_proxy(name)).map(setting_key))
}
