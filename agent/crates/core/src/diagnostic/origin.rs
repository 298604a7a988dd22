//! What sets a variable, and where it is written.

use std::fmt;

use proxywatch_dialects::{Environment, is_property, is_proxy_setting, names_proxy};
use serde::{Deserialize, Serialize};

use crate::keepers::Keeper;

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
    /// What writes it, and is the thing to edit in its place.
    #[serde(default, rename = "owner", skip_serializing_if = "Option::is_none")]
    pub keeper: Option<Box<Keeper>>,
    /// What is known of its value.
    #[serde(skip)]
    pub access: Access,
    /// Whether other workloads take their settings from it too.
    #[serde(skip)]
    pub is_shared: bool,
}

/// What is known of the value that an origin gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Access {
    /// Only that of the process is known.
    #[default]
    Unread,
    /// The same, and another object of the container's `envFrom` may be the one that has it.
    Guessed,
    /// It has been read, and a new one can take its place.
    Read,
    /// It is put together from parts, or one value would not suit all its users.
    Composed,
    /// It has been read, and the object cannot be changed.
    Immutable,
}

impl SettingOrigin {
    /// One of which nothing else is known.
    pub fn new(kind: OriginKind, name: Option<String>) -> Self {
        Self { kind, name, keeper: None, access: Access::Unread, is_shared: false }
    }

    /// Whether a whole new value can be given for it. Otherwise only the edits can.
    pub fn takes_values(&self) -> bool {
        self.kind != OriginKind::Secret
            && matches!(self.access, Access::Unread | Access::Guessed | Access::Read)
            && !self.keeper.as_ref().is_some_and(|keeper| keeper.has_fields())
    }
}

/// Where a container takes its proxy settings from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VariableSources {
    /// Those whose origin is known, by their keys. Of two with one key, the later counts.
    pub named: Vec<(String, SettingOrigin)>,
    /// The entry of its `envFrom` that most likely has the others.
    pub in_bulk: Option<SettingOrigin>,
    /// The keys of those that refer to other variables, to the running pod or to a file.
    pub derived: Vec<String>,
    /// What writes the container's spec.
    pub keeper: Option<Box<Keeper>>,
}

impl VariableSources {
    /// The origin of the setting called `name`, if that is known.
    pub fn of(&self, name: &str) -> Option<&SettingOrigin> {
        self.named.iter().rfind(|(key, _)| key == setting_key(name)).map(|(_, origin)| origin)
    }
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

/// The setting beside which `setting` is to be changed: itself if it is set, or else its other
/// letter case, or else the proxy.
pub(crate) fn deciding_name<'a>(setting: &'a str, environment: &'a Environment) -> Option<&'a str> {
    if !is_proxy_setting(setting) {
        return Some(setting);
    }
    let (key, names) = (setting_key(setting), || environment.names());
    names()
        .find(|name| setting_key(name) == key)
        .or_else(|| names().find(|name| name.eq_ignore_ascii_case(key)))
        .or_else(|| names().find(|name| names_proxy(name)))
}
