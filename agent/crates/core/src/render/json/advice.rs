//! A fix and a diagnosis, as every command writes them.

use std::sync::Arc;

use proxywatch_dialects::{Change, Diagnosis, Edit, Fix};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::diagnostic::{Owner, SettingOrigin};
use crate::render::account;

/// A fix in words, as edits, and as the values that those give.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    fix: Option<String>,
    pub(super) edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) remarks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<Change>,
    pub(super) origin: Option<SettingOrigin>,
}

impl Advice {
    /// That for `fix`, which gives `changes`. `owner` is the thing to edit, if that is known.
    pub fn new(
        fix: &Fix,
        owner: Option<&Owner>,
        origin: Option<&SettingOrigin>,
        changes: Vec<Change>,
    ) -> Self {
        let Fix { edits, remarks } = fix.clone();
        Self {
            fix: account::fix(fix, owner, origin),
            edits,
            remarks,
            changes,
            origin: origin.cloned(),
        }
    }
}

/// A diagnosis with its advice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenDiagnosis {
    /// Why it happens.
    #[serde(flatten)]
    pub diagnosis: Arc<Diagnosis>,
    /// What to do.
    #[serde(flatten)]
    pub advice: Advice,
}
