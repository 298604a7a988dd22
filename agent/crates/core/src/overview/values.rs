//! Merges the changes of many findings into one value for each variable.

use std::collections::BTreeSet;

use proxywatch_dialects::{Cause, Change, Environment, Fault, printable};

use crate::cluster::UNKNOWN;

#[derive(Debug, Default)]
pub(super) struct NewValues {
    /// Lists with the entries that misroutes need.
    longer: Vec<Change>,
    /// Lists without an entry that was too broad.
    shorter: Vec<Change>,
    /// Other settings. The first value counts.
    others: Vec<Change>,
}

fn is_list(change: &Change) -> bool {
    change.variable.eq_ignore_ascii_case("no_proxy")
}

/// A finding may come from an Event, which anyone with a namespace can write.
fn is_sound(Change { variable, value }: &Change) -> bool {
    let name = variable.strip_prefix("-D").unwrap_or(variable);
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        && printable(value.as_bytes()) == **value
        && !value.contains(UNKNOWN)
}

impl NewValues {
    /// Returns whether there were changes, and all could be taken.
    pub fn add(&mut self, fault: Fault, cause: Cause, changes: &[Change]) -> bool {
        if changes.is_empty() || !changes.iter().all(is_sound) {
            return false;
        }
        if fault == Fault::Misroute {
            return Change::merge(&mut self.longer, changes);
        }
        for change in changes {
            let kept = if cause == Cause::ListTooBroad && is_list(change) {
                &mut self.shorter
            } else {
                &mut self.others
            };
            match kept.iter_mut().find(|old| old.variable == change.variable) {
                Some(old) if cause == Cause::ListTooBroad && is_list(change) => {
                    let also: BTreeSet<_> = change.value.split(',').collect();
                    old.value = joined(old.value.split(',').filter(|it| also.contains(it))).into();
                }
                Some(_) => {}
                None => kept.push(change.clone()),
            }
        }
        true
    }

    /// The values to set, where the specs give the settings that are `present`. Those may have
    /// entries that were added after the pods had started, which must not be lost.
    pub fn merged_with(self, present: &[&Environment]) -> Vec<Change> {
        let Self { longer, shorter, others } = self;
        let is_host = |entry: &&str| {
            *entry != "*"
                && !entry.contains('$')
                && !entry.contains(UNKNOWN)
                && printable(entry.as_bytes()) == *entry
        };
        let present: Vec<_> = present.iter().flat_map(|it| it.list_entries()).collect();
        let kept: BTreeSet<_> = shorter.iter().flat_map(|it| it.value.split(',')).collect();
        let dropped: BTreeSet<_> =
            present.iter().filter(|entry| !shorter.is_empty() && !kept.contains(*entry)).collect();
        let lists = || longer.iter().chain(&shorter).chain(&others).filter(|it| is_list(it));
        // With nothing known of the present list, only the shorter one is sure to lack the entry.
        let sources =
            lists().filter(|it| shorter.is_empty() || !present.is_empty() || shorter.contains(it));
        let entries = present
            .iter()
            .copied()
            .filter(is_host)
            .chain(sources.flat_map(|it| it.value.split(',')));
        let list = joined(entries.filter(|entry| !dropped.contains(entry)));

        let mut merged = Vec::<Change>::new();
        for change in others.iter().chain(&longer).chain(&shorter) {
            if merged.iter().all(|known| known.variable != change.variable) {
                let value =
                    if is_list(change) { list.as_str().into() } else { change.value.clone() };
                merged.push(Change { variable: change.variable.clone(), value });
            }
        }
        merged
    }
}

/// The first of each entry, with commas between them.
fn joined<'a>(entries: impl Iterator<Item = &'a str>) -> String {
    let mut seen = BTreeSet::new();
    entries.filter(|entry| seen.insert(*entry)).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::{Cause, Change, Environment, Fault, NewValues};

    fn merged(present: &str, findings: &[(Cause, &str)]) -> String {
        let mut values = NewValues::default();
        for &(cause, assignment) in findings {
            let (variable, value) = assignment.split_once('=').unwrap();
            let fault = if cause == Cause::EntryMissing { Fault::Misroute } else { Fault::Bypass };
            values.add(fault, cause, &[Change { variable: variable.into(), value: value.into() }]);
        }
        let changes = values.merged_with(&[&Environment::new([present], true)]);
        changes
            .iter()
            .map(|it| format!("{}={}", it.variable, it.value))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn one_value_mends_every_finding_and_loses_no_entry() {
        use Cause::{EntryMissing, ListTooBroad, VariableNotRead};
        for (present, findings, want) in [
            (
                "no_proxy=a,new",
                &[(EntryMissing, "no_proxy=a,b"), (EntryMissing, "NO_PROXY=a,c")][..],
                "no_proxy=a,new,b,c NO_PROXY=a,new,b,c",
            ),
            (
                "no_proxy=a,.com,.org",
                &[
                    (EntryMissing, "no_proxy=a,.com,.org,b"),
                    (ListTooBroad, "no_proxy=a,.org"),
                    (ListTooBroad, "no_proxy=a,.com"),
                ],
                "no_proxy=a,b",
            ),
            (
                "",
                &[(EntryMissing, "no_proxy=a,.com,b"), (ListTooBroad, "no_proxy=a")],
                "no_proxy=a",
            ),
            (
                "no_proxy=\"a; *\"",
                &[(VariableNotRead, "http_proxy=p"), (EntryMissing, "no_proxy=a,b")],
                "http_proxy=p no_proxy=a,b",
            ),
            ("", &[(EntryMissing, "--server=evil"), (EntryMissing, "no_proxy=a\nb")], ""),
        ] {
            assert_eq!(merged(present, findings), want);
        }
    }
}
