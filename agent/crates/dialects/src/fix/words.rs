//! The one wording of edits.

use super::edit::{Edit, Fix};
use crate::syntax::{ListFlaw, is_property};
use crate::wording::{distinct, series, series_of_up_to, shown};

/// How many entries a sentence names.
const MAX_NAMED: usize = 16;

/// A fix in whole sentences: its edits, and then its remarks.
pub fn sentences(fix: &Fix) -> Vec<String> {
    let mut all = Vec::new();
    for (value, names) in gathered(fix, |edit| matches!(edit, Edit::Set { .. })) {
        all.extend(value.iter().map(|value| format!("Set {names} to {value}.")));
    }
    let repairs = fix.edits.iter().filter_map(|edit| match edit {
        Edit::Repair { variable, flaw } => Some((repair(*flaw, variable), &**variable)),
        _ => None,
    });
    let repairs: Vec<_> = repairs.collect();
    for step in distinct(repairs.iter().map(|(step, _)| step)) {
        let variables = repairs.iter().filter(|(other, _)| other == step).map(|(_, name)| *name);
        all.push(format!("{step} {}.", names(variables)));
    }
    for (entries, names) in gathered(fix, |edit| matches!(edit, Edit::Remove { .. })) {
        all.push(format!("Take {} out of {names}.", series_of_up_to(MAX_NAMED, entries, "and")));
    }
    let aligned = fix.edits.iter().filter(|edit| matches!(edit, Edit::Align { .. }));
    all.extend(distinct(aligned.map(|edit| match shown(edit.variable()) {
        name if is_property(&name) => {
            format!("Give {name} the entries of -Dhttps.nonProxyHosts, or else of no_proxy.")
        }
        name => format!("Give {} and {} the same value.", name.to_lowercase(), name.to_uppercase()),
    })));
    for (entries, names) in gathered(fix, |edit| matches!(edit, Edit::Add { .. })) {
        all.push(format!("Add {} to {names}.", series_of_up_to(MAX_NAMED, entries, "and")));
    }
    all.extend(fix.remarks.iter().cloned());
    distinct(all)
}

/// What a fix adds, removes or sets in some variables, with no entry left out.
#[derive(Clone, Debug)]
pub struct Difference {
    /// `add`, `remove` or `set`.
    pub verb: &'static str,
    /// The entries, or the value.
    pub entries: Vec<String>,
    /// The variables, in words.
    pub variables: String,
}

/// Takes the edits that have entries or a value out of `fix`, and returns them.
pub fn take_differences(fix: &mut Fix) -> Vec<Difference> {
    let with = |verb| move |(entries, variables)| Difference { verb, entries, variables };
    let set = gathered(fix, |edit| matches!(edit, Edit::Set { .. })).into_iter().map(with("set"));
    let removed =
        gathered(fix, |edit| matches!(edit, Edit::Remove { .. })).into_iter().map(with("remove"));
    let added = gathered(fix, |edit| matches!(edit, Edit::Add { .. })).into_iter().map(with("add"));
    fix.edits.retain(|edit| matches!(edit, Edit::Repair { .. } | Edit::Align { .. }));
    set.chain(removed).chain(added).collect()
}

/// The entries or values of some edits, gathered by the variables that get them.
fn gathered(fix: &Fix, is_wanted: fn(&Edit) -> bool) -> Vec<(Vec<String>, String)> {
    let edits = || fix.edits.iter().filter(|edit| is_wanted(edit));
    let mut groups = Vec::<(Vec<String>, String)>::new();
    for text in distinct(edits().map(Edit::text)) {
        let names = names(edits().filter(|it| it.text() == text).map(Edit::variable));
        match groups.iter_mut().find(|(_, known)| *known == names) {
            Some((texts, _)) => texts.push(shown(text)),
            None => groups.push((vec![shown(text)], names)),
        }
    }
    groups
}

/// Lower case comes first, whatever the order of the edits.
fn names<'a>(variables: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = variables.map(shown).collect();
    names.sort_by_key(|name| (name.starts_with(char::is_uppercase), name.clone()));
    series(names, "and")
}

/// The start of an instruction, which the names of the lists complete.
fn repair(flaw: ListFlaw, variable: &str) -> &'static str {
    match flaw {
        ListFlaw::Quotes => "Remove the quotes from",
        ListFlaw::Backslashes => "Remove the backslashes from",
        ListFlaw::NoBreakSpace => "Remove the no-break space from",
        ListFlaw::InvisibleCharacter => "Remove the invisible character from",
        ListFlaw::SpacesAfterCommas => "Remove the spaces after the commas in",
        _ if is_property(variable) => "Leave nothing but | between the entries of",
        _ => "Leave nothing but commas between the entries of",
    }
}
