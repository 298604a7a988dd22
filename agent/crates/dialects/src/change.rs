//! A fix in a form that a program can apply.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::environment::{Environment, NODE_OPT_IN, is_property};
use super::repair::{self, Repair, separator};

/// A merged value stops growing here, as the agent reads no longer one.
const MAX_VALUE: usize = 32 << 10;

/// One variable's new value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// The variable to set, or a JVM property with its `-D`.
    pub variable: String,
    /// Its whole new value.
    pub value: Arc<str>,
}

impl Change {
    pub(super) fn new(variable: &str, value: &str) -> Self {
        Self { variable: variable.to_owned(), value: value.into() }
    }

    /// Adds `more` to `merged`, so that one edit mends all that either would. Both must start from
    /// the same settings. Returns false if a value would have become too long, and was left as it was.
    pub fn merge(merged: &mut Vec<Self>, more: &[Self]) -> bool {
        let mut has_all = true;
        for new in more {
            let Some(old) = merged.iter_mut().find(|old| old.variable == new.variable) else {
                merged.push(new.clone());
                continue;
            };
            let between = separator(is_property(&new.variable));
            let known: foldhash::HashSet<_> = old.value.split(between).collect();
            let missing = new.value.split(between).filter(|entry| !known.contains(entry));
            let value = [&*old.value].into_iter().chain(missing).collect::<Vec<_>>().join(between);
            if (old.value.len() + 1..=MAX_VALUE).contains(&value.len()) {
                old.value = value.into();
            } else {
                has_all &= value.len() == old.value.len();
            }
        }
        has_all
    }
}

impl Environment {
    /// Whether `change` has been made. A list may have gained other entries since.
    pub fn holds(&self, Change { variable, value }: &Change) -> bool {
        if let Some(list) = self.get(variable) {
            let present: foldhash::HashSet<_> = repair::entries(&list.value).collect();
            return Repair::of(list).is_none()
                && repair::entries(value).all(|it| present.contains(it));
        }
        if variable == NODE_OPT_IN {
            return self.has_node_opt_in();
        }
        // A JVM's port is kept with the host beside it.
        let name =
            variable.strip_suffix("Port").map_or(variable.clone(), |stem| format!("{stem}Host"));
        let setting = self.proxies().find(|proxy| proxy.name == name);
        setting.and_then(|setting| self.proxy_named_by(setting)).is_some_and(|proxy| {
            [proxy.url(), proxy.host.to_string(), proxy.port().to_string()]
                .iter()
                .any(|it| it == &**value)
        })
    }
}
