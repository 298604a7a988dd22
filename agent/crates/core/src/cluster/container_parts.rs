//! The parts of a container that matter, from the API server's objects or from a file.

use std::fmt;

use k8s_openapi::api::core::v1::{Container, EnvFromSource, EnvVar};
use proxywatch_dialects::printable;

use super::probe_kind::ProbeKind;
use crate::diagnostic::{OriginKind, SettingOrigin};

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
        SettingOrigin::new(kind, Some(self.name.clone()))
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

/// A container as it is written.
pub(crate) struct ContainerParts {
    pub name: String,
    pub image: String,
    pub command: Vec<String>,
    pub arguments: Vec<String>,
    pub env: Vec<SpecVariable>,
    pub env_from: Vec<VariablesFrom>,
    /// The command of each exec probe and hook.
    pub probes: Vec<(ProbeKind, Vec<String>)>,
}

impl From<Container> for ContainerParts {
    fn from(container: Container) -> Self {
        let probes = ProbeKind::all_of(&container);
        Self {
            probes: probes
                .filter_map(|(kind, exec, _)| Some((kind, exec?.command.clone()?)))
                .collect(),
            name: container.name,
            image: container.image.unwrap_or_default(),
            command: container.command.unwrap_or_default(),
            arguments: container.args.unwrap_or_default(),
            env: container.env.into_iter().flatten().map(variable).collect(),
            env_from: container.env_from.into_iter().flatten().filter_map(variables_from).collect(),
        }
    }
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
