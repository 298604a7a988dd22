//! What every entry says of its keeper.

use serde::{Deserialize, Serialize};

/// What sort of thing writes a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeeperKind {
    /// A release of Helm.
    HelmRelease,
    /// Files that a tool applies again and again.
    GitopsSource,
    /// An operator's custom resource.
    Operator,
    /// A webhook or a policy that changes pods as they are made.
    Admission,
    /// A file on each node.
    NodeFile,
    /// A setting of the whole cluster or of its nodes' system.
    Platform,
}

/// In its texts, `{}` stands for the keeper: in the title for its name, and elsewhere for its title.
#[derive(Debug)]
pub(super) struct Terms {
    /// What JSON calls it.
    pub id: &'static str,
    pub kind: KeeperKind,
    pub title: &'static str,
    pub instruction: &'static str,
    /// What it calls the proxy for HTTP, the proxy for HTTPS and the list.
    pub fields: Option<[&'static str; 3]>,
}

impl Terms {
    pub const fn new(
        id: &'static str,
        kind: KeeperKind,
        title: &'static str,
        instruction: &'static str,
    ) -> Self {
        Self { id, kind, title, instruction, fields: None }
    }

    pub const fn with_fields(self, fields: [&'static str; 3]) -> Self {
        Self { fields: Some(fields), ..self }
    }
}
