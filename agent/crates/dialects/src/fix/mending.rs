//! The edits that make lists say what their owner meant, whatever the destination.

use foldhash::HashSet;

use super::apply::{has_spoiled_star, new_list};
use super::edit::Edit;
use crate::syntax::entry::is_too_broad;
use crate::syntax::{Environment, ListFlaw, list};

/// Takes the flaws out of `variables`, and gives each the entries of its other letter cases.
pub(crate) fn mending(variables: &[&str], environment: &Environment) -> Vec<Edit> {
    let mut edits = Vec::new();
    for &variable in variables {
        edits.extend(repairs(variable, environment));
        let own = environment.get(variable).map_or("", |list| &list.value);
        let own: HashSet<_> = list::entries(own).collect();
        let is_lacking = |entry| !own.contains(entry) && !is_too_broad(entry);
        let cases = environment.cases_of(variable);
        if cases.iter().flat_map(|it| list::entries(&it.value)).any(is_lacking) {
            edits.push(Edit::align(variable));
        }
    }
    edits
}

/// Only takes the flaws out of `variable`.
pub(crate) fn repairs(variable: &str, environment: &Environment) -> impl Iterator<Item = Edit> {
    let own = environment.get(variable).map_or("", |list| &list.value);
    let repair = |flaw| Edit::Repair { variable: variable.to_owned(), flaw };
    let star = has_spoiled_star(variable, environment).then(|| Edit::remove(variable, "*"));
    ListFlaw::all(variable, own).into_iter().map(repair).chain(star)
}

/// Adds those of `entries` that `variable` still lacks after the `earlier` edits.
pub(crate) fn additions_to(
    variable: &str,
    entries: impl IntoIterator<Item = impl AsRef<str>>,
    earlier: &[Edit],
    environment: &Environment,
) -> Vec<Edit> {
    let list = new_list(variable, earlier, environment);
    let present: HashSet<_> = list::entries(&list).collect();
    let lacking = entries.into_iter().filter(|entry| !present.contains(entry.as_ref()));
    lacking.map(|entry| Edit::add(variable, entry.as_ref())).collect()
}
