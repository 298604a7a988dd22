//! The findings of `status` as text: one item for each sender and cause, and one value to paste for
//! each workload.

use std::fmt::Write as _;
use std::hash::Hash;

use foldhash::HashMap;
use proxywatch_core::finding::Finding;

use super::finding_table::Tally;
use super::text;

pub(super) type Group<'a> = Vec<&'a Tally<Finding>>;

/// `findings` has the latest first, and so has the text.
pub(super) fn of(findings: &[Tally<Finding>]) -> String {
    let (mut rows, mut notes) = (Vec::new(), vec![String::new()]);
    let all: Group<'_> = findings.iter().collect();
    for workload in grouped(&all, |it| (it.source.settings_owner(), it.source.settings_hash)) {
        let cause_of = |it: &'_ Finding| {
            (
                it.source.kind,
                it.source.process.clone(),
                it.target.as_ref().map(|it| it.kind),
                it.diagnosis.cause,
            )
        };
        for item in grouped(&workload, cause_of) {
            rows.push(row(&item));
            notes.push(format!("  {}\n", text::advice(&item[0].what.diagnosis, "\n  ")));
        }
        let with_changes = workload.iter().find(|it| !it.what.diagnosis.changes.is_empty());
        if let (Some(seen), Some(note)) = (with_changes, notes.last_mut()) {
            *note += &text::assignments(&seen.what.diagnosis);
        }
    }
    let header = ["WHO", "TARGET", "OUTCOME", "CAUSE", "COUNT", "FIRST SEEN", "LAST SEEN"];
    let mut out = String::new();
    for (row, note) in text::table(header, rows).lines().zip(notes) {
        let _ = write!(out, "{row}\n{note}");
    }
    out
}

/// Those that have the same key, in the order of the first of each.
pub(super) fn grouped<'a, K: Hash + Eq>(
    all: &[&'a Tally<Finding>],
    key: impl Fn(&'a Finding) -> K,
) -> Vec<Group<'a>> {
    let (mut groups, mut places) = (Vec::<Group<'a>>::new(), HashMap::default());
    for &seen in all {
        let place = *places.entry(key(&seen.what)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(seen);
    }
    groups
}

/// What follows the first of so many `distinct` things.
pub(super) fn and_others(distinct: usize, what: &str) -> String {
    match distinct - 1 {
        0 => String::new(),
        1 => format!(" and 1 more {what}"),
        others => format!(" and {others} more {what}s"),
    }
}

fn row(item: &Group<'_>) -> [String; 7] {
    let latest = &item[0].what;
    let outcome: &str = latest.outcome.into();
    let status = latest.status.map(|status| format!(" {status}")).unwrap_or_default();
    let first_seen = item.iter().map(|seen| seen.first_seen).min().unwrap_or_default();
    [
        text::who(&latest.source)
            + &and_others(grouped(item, |it| &it.source.pod_uid).len(), "pod"),
        latest.target.as_ref().map(text::target).unwrap_or_default()
            + &and_others(grouped(item, |it| &it.target).len(), "target"),
        format!("{outcome}{status}"),
        latest.diagnosis.cause.to_string(),
        item.iter().map(|seen| seen.what.count).sum::<u64>().to_string(),
        format!("{first_seen:.0}"),
        format!("{:.0}", item[0].last_seen),
    ]
}
