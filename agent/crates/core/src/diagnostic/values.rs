//! The new values that a fix gives, where they are the same for all whom it concerns.

use std::collections::BTreeSet;
use std::sync::Arc;

use proxywatch_dialects::{Change, Edit, Environment, apply, is_made};

use super::origin::OriginKind;
use crate::traffic::finding::Sighting;

/// What is known of the settings that a fix is to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Present {
    /// They have been read.
    Read(Arc<Environment>),
    /// A template gives these now, and the edits were found for a pod that is older.
    Newer(Arc<Environment>),
    /// Only an agent has read them, and has advised these values.
    Advised(Vec<Change>),
    /// Nothing.
    Unknown,
}

impl Present {
    /// What an agent knows. A `ConfigMap` may have changed since the process read it.
    pub fn of_agent(Sighting { finding, changes, .. }: &Sighting) -> Self {
        match &finding.origin {
            Some(origin) if origin.kind == OriginKind::ConfigMap => Self::Unknown,
            _ => Self::Advised(changes.clone()),
        }
    }

    fn after(&self, edits: &[Edit]) -> Option<Vec<Change>> {
        match self {
            Self::Read(environment) => apply(edits, environment),
            Self::Newer(environment) => {
                apply(edits, environment).filter(|_| edits.iter().all(Edit::only_adds))
            }
            Self::Advised(advised) if !advised.is_empty() => {
                // An edit that has been made changes nothing more, so these can stand for the old values.
                let settings = advised.iter().map(|it| format!("{}={}", it.variable, it.value));
                let mut values = apply(edits, &Environment::whole(settings))?;
                values.retain(|new| advised.iter().any(|it| it.variable == new.variable));
                Some(values)
            }
            Self::Advised(_) | Self::Unknown => None,
        }
    }

    pub(super) fn has_lost_its_proxy(&self) -> bool {
        matches!(self, Self::Newer(it) if it.is_complete() && !it.names_proxy())
    }

    pub(super) fn has(&self, edit: &Edit) -> bool {
        matches!(self, Self::Read(it) | Self::Newer(it) if it.is_complete() && is_made(edit, it))
    }

    fn holds(&self, change: &Change) -> bool {
        matches!(self, Self::Read(it) | Self::Newer(it) if it.holds(&change.variable, &change.value))
    }
}

/// The values to set, so that `edits` are made to all of `presents`. There are none if one value
/// would take entries from any of them.
pub fn changes(edits: &[Edit], presents: &[Present]) -> Vec<Change> {
    fn entries(change: &Change) -> BTreeSet<&str> {
        change.value.split([',', '|']).collect()
    }
    let mut agreed = Vec::<Change>::new();
    for present in presents {
        let Some(values) = present.after(edits) else { return Vec::new() };
        for new in values {
            match agreed.iter().find(|old| old.variable == new.variable) {
                Some(old) if entries(old) != entries(&new) => return Vec::new(),
                Some(_) => {}
                None => agreed.push(new),
            }
        }
    }
    agreed.retain(|change| !presents.iter().all(|present| present.holds(change)));
    agreed
}
