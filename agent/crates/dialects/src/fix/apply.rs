//! The one place where edits meet a value.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::edit::Edit;
use crate::syntax::entry::{is_listable, is_too_broad, range};
use crate::syntax::environment::ListSetting;
use crate::syntax::list::{self, mended_entries};
use crate::syntax::names::{BOTH_CASES, JVM_LIST, UNREAD_JVM_LIST};
use crate::syntax::{Environment, ListFlaw, is_list, is_proxy_setting, jvm_list};
use crate::wording::distinct;

/// One variable's new value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// The variable to set, or a JVM property with its `-D`.
    pub variable: String,
    /// Its whole new value.
    pub value: Arc<str>,
}

/// The value that each variable of `edits` has once they are made to the `present` settings.
///
/// There are none if a value cannot be written out in safety, since half a fix must not be pasted.
pub fn apply(edits: &[Edit], present: &Environment) -> Option<Vec<Change>> {
    if !edits.iter().all(is_sound) {
        return None;
    }
    let change = |variable: &str| {
        let value = if is_list(variable) {
            let value = present.is_complete().then(|| new_list(variable, edits, present))?;
            let is_safe = list::entries(&value).all(is_listable)
                && !(has_spoiled_star(variable, present) && list::entries(&value).any(is_star));
            is_safe.then_some(value)?
        } else {
            // The new value would take the place of a password.
            let has_password =
                present.proxies().any(|it| it.name == variable && it.value.has_credentials);
            edits.iter().find(|edit| edit.variable() == variable && !has_password)?.text().into()
        };
        Some(Change { variable: variable.to_owned(), value: value.into() })
    };
    distinct(edits.iter().map(Edit::variable)).into_iter().map(change).collect()
}

/// Whether the `present` settings have `edit` already.
pub fn is_made(edit: &Edit, present: &Environment) -> bool {
    let variable = edit.variable();
    let own = present.get(variable).map_or("", |list| &list.value);
    let has = |entry: &str| list::entries(own).any(|it| it.eq_ignore_ascii_case(entry));
    match edit {
        Edit::Add { entry, .. } => {
            let is_wider = |it| {
                range(it, false)
                    .zip(range(entry, false))
                    .is_some_and(|(own, new)| own.prefix_len() > 0 && own.contains(&new))
            };
            list::entries(own).any(|it| it == entry || is_wider(it))
        }
        Edit::Remove { entry, .. } => !has(entry),
        Edit::Repair { flaw, .. } => !ListFlaw::all(variable, own).contains(flaw),
        Edit::Align { .. } => {
            list::entries(&new_list(variable, std::slice::from_ref(edit), present)).all(has)
        }
        Edit::Set { value, .. } => present.holds(variable, value),
    }
}

/// The `present` settings with the lists that `edits` give them, for the model to try.
pub(crate) fn edited(edits: &[Edit], present: &Environment) -> Environment {
    let lists = distinct(edits.iter().map(Edit::variable).filter(|name| is_list(name)));
    let edit = |edited: Environment, name| edited.with(name, &new_list(name, edits, present));
    lists.into_iter().fold(present.clone(), edit)
}

/// Whether mending the list would bring a `*` to life, and so send everything direct.
pub(super) fn has_spoiled_star(variable: &str, present: &Environment) -> bool {
    present.get(variable).is_some_and(|it| {
        list::entries(&it.value).any(is_star) && !ListFlaw::serious(variable, &it.value).is_empty()
    })
}

/// A list that needs no change keeps its very text.
pub(super) fn new_list(variable: &str, edits: &[Edit], present: &Environment) -> String {
    let own = present.get(variable).map_or("", |list| &list.value);
    let is_aligned = edits.contains(&Edit::align(variable));
    let mut sources: Vec<&str> = vec![variable];
    if is_aligned {
        // In one order for every letter case, so that all get the same value.
        sources =
            distinct(siblings(variable, present).into_iter().map(|it| &*it.name).chain(sources));
    }
    let removals: Vec<_> =
        edits.iter().filter(|edit| matches!(edit, Edit::Remove { .. })).collect();
    let is_removed = |name: &str, entry: &str| {
        removals
            .iter()
            .any(|edit| edit.variable() == name && edit.text().eq_ignore_ascii_case(entry))
    };
    let kept = sources.iter().flat_map(|&name| {
        let entries = mended_entries(present.get(name).map_or("", |list| &list.value));
        entries.into_iter().filter(move |it| !is_removed(name, it)).map(move |it| (name, it))
    });
    let is_source =
        |name: &str| sources.contains(&name) || (is_aligned && name.eq_ignore_ascii_case(variable));
    let added =
        edits.iter().filter(|it| matches!(it, Edit::Add { .. }) && is_source(it.variable()));

    let mut entries = Vec::new();
    for (name, entry) in kept.chain(added.map(|edit| (edit.variable(), edit.text().to_owned()))) {
        if name == variable {
            entries.push(entry);
        } else if is_too_broad(&entry) || is_removed(variable, &entry) {
            // Copying must not give a `*` or a `.com` to a further client.
        } else if list::separator(name) == list::separator(variable) {
            entries.push(entry);
        } else {
            entries.extend(mended_entries(&jvm_list(&entry)));
        }
    }
    let mut seen = HashSet::default();
    let entries: Vec<_> =
        entries.iter().map(String::as_str).filter(|it| seen.insert(*it)).collect();
    let is_unchanged = ListFlaw::all(variable, own).is_empty()
        && list::entries(own).collect::<HashSet<_>>() == seen;
    if is_unchanged { own.to_owned() } else { entries.join(list::separator(variable)) }
}

/// The lists that an `Align` of `variable` takes entries from.
fn siblings<'a>(variable: &str, present: &'a Environment) -> Vec<&'a ListSetting> {
    match (variable, present.get(UNREAD_JVM_LIST)) {
        (JVM_LIST, Some(unread)) => vec![unread],
        (JVM_LIST, None) => present.cases_of(BOTH_CASES[0]),
        _ => present.cases_of(variable),
    }
}

fn is_star(entry: &str) -> bool {
    entry == "*"
}

/// An edit may come from an Event, which anyone with a namespace can write.
fn is_sound(edit: &Edit) -> bool {
    let variable = edit.variable();
    is_proxy_setting(variable)
        && is_list(variable) != matches!(edit, Edit::Set { .. })
        && (edit.text().is_empty() || is_listable(edit.text()))
        && !edit.text().contains('$')
}
