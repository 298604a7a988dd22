//! Where a process gets its settings from, and so where a fix is made.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::environment::{Environment, is_property};
use super::wording::shown;

/// Stands in [`VariableSources::named`] for whatever gives a JVM its properties.
pub const JVM_OPTIONS: &str = "-D";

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

/// Where a container's spec takes its proxy settings from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VariableSources {
    /// The variables in its `env`.
    pub named: Vec<(String, SettingOrigin)>,
    /// The entry of its `envFrom` that most likely has the others.
    pub in_bulk: Option<SettingOrigin>,
}

/// What a process runs in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Place {
    /// A container of a workload.
    Container {
        /// The workload's namespace.
        namespace: String,
        /// Its kind and name, such as `Deployment/web`.
        workload: String,
        /// The container's name.
        container: Option<String>,
        /// What the container's spec says, if it is known.
        sources: Option<Arc<VariableSources>>,
    },
    /// A container of a static pod.
    StaticPod {
        /// The pod's name in its manifest.
        name: String,
        /// The container's name.
        container: Option<String>,
    },
    /// A systemd unit.
    Unit(String),
    /// A login, a script or a playbook on the host.
    Script {
        /// The name of the process that started it.
        parent: Option<String>,
        /// The unit that it is in, if that may have set the variables instead.
        unit: Option<String>,
    },
    /// Somewhere else.
    #[default]
    Unknown,
}

impl Place {
    /// What sets `variable`, or if nothing does, what sets the proxy.
    pub(super) fn origin(
        &self,
        variable: &str,
        environment: &Environment,
    ) -> Option<SettingOrigin> {
        let (kind, name) = match self {
            Self::Container { container, sources, .. } => {
                let sources = sources.as_ref()?;
                let lists = environment.list_settings().iter().map(|list| &*list.name);
                let mut in_use = lists
                    .clone()
                    .filter(|name| *name == variable)
                    .chain(lists.filter(|name| name.eq_ignore_ascii_case(variable)))
                    .chain(environment.proxies().map(|proxy| &*proxy.name));
                let deciding = if is_property(variable) { JVM_OPTIONS } else { in_use.next()? };
                let named = sources.named.iter().rfind(|(name, _)| name == deciding);
                if let Some(origin) = named.map(|(_, origin)| origin).or(sources.in_bulk.as_ref()) {
                    return Some(origin.clone());
                }
                (OriginKind::OutsidePodSpec, container.as_ref())
            }
            Self::StaticPod { name, .. } => (OriginKind::StaticPod, Some(name)),
            Self::Unit(unit) => (OriginKind::Unit, Some(unit)),
            Self::Script { parent, .. } => (OriginKind::ParentProcess, parent.as_ref()),
            Self::Unknown => return None,
        };
        Some(SettingOrigin { kind, name: name.cloned() })
    }

    /// The end of an instruction to set a variable, with its leading space.
    pub(super) fn phrase(&self, origin: Option<&SettingOrigin>) -> String {
        let inside = |container: &Option<String>| {
            container
                .as_ref()
                .map(|name| format!("container {} of ", shown(name)))
                .unwrap_or_default()
        };
        match self {
            Self::Container { namespace, workload, container, .. } => {
                let (namespace, workload) = (shown(namespace), shown(workload));
                let object = |kind: &str| {
                    let name = origin.and_then(|origin| origin.name.as_deref()).unwrap_or_default();
                    format!(
                        " in {kind} {} (namespace {namespace}), then restart {workload}",
                        shown(name)
                    )
                };
                let in_spec =
                    format!(" in {}{workload} (namespace {namespace})", inside(container));
                match origin.map(|origin| origin.kind) {
                    Some(OriginKind::ConfigMap) => object("ConfigMap"),
                    Some(OriginKind::Secret) => object("Secret"),
                    Some(OriginKind::OutsidePodSpec) => format!(
                        "{in_spec}, whose env overrides the image; if the image's entry point sets \
                         the proxy, make the change there"
                    ),
                    _ => in_spec,
                }
            }
            Self::StaticPod { name, container } => {
                format!(" in {}the manifest of static pod {}", inside(container), shown(name))
            }
            Self::Unit(unit) => format!(" in the environment of {}, then restart it", shown(unit)),
            Self::Script { unit: Some(unit), .. } => format!(
                " in the script that starts it if that sets the proxy, or else in the environment of {}",
                shown(unit)
            ),
            Self::Script { unit: None, .. } => {
                " in the shell, script or playbook that sets the proxy".to_owned()
            }
            Self::Unknown => String::new(),
        }
    }
}
