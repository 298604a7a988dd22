//! An item in words. Whatever came from outside is safe to print here, and is not yet escaped for
//! any format.

use jiff::Timestamp;
use proxywatch_dialects::{Diagnosis, Difference, Edit, Fix, is_property, printable};

use super::account;
use super::page::{assignment, counted, date, how_often, some_of};
use crate::diagnostic::{Diagnostic, Item, Owner, Present, Severity, State};
use crate::traffic::attribute::Source;

const SHOWN_WORKLOADS: usize = 12;
const SHOWN_NODES: usize = 8;
const BY_HAND: &str =
    "The command makes only a part of this fix, so take its other steps after it. ";
const MAX_ROW: usize = 2048;

/// One item.
pub struct Card {
    /// The thing to edit.
    pub title: String,
    pub(super) severity: Severity,
    /// Its severity and its causes.
    pub(super) badge: String,
    /// Each has a label.
    pub(super) rows: Vec<(&'static str, String)>,
    /// Lines to paste, which must stay whole.
    pub(super) code: Vec<String>,
    /// In a report, the entries and values that the card leads with. Its rows then have the rest.
    pub(super) differences: Vec<Difference>,
}

/// How a card says when something was seen.
#[derive(Clone, Copy)]
pub enum Times {
    /// Not at all.
    Untold,
    /// By how long before this moment, for a reader who is waiting.
    Before(Timestamp),
    /// By the date, for a reader who may come weeks later.
    Dated,
}

pub(super) fn safe(text: &str) -> String {
    printable(&text.as_bytes()[..text.floor_char_boundary(MAX_ROW)])
}

impl Card {
    /// The card of `item`. It says how long ago things were seen if it is told what time it is `now`.
    pub fn new(item: &Item, now: Option<Timestamp>) -> Self {
        let origin = item.origin();
        let (fix, owner) = (&item.fix(), &item.owner);
        let (differences, words) = match account::many_entries(fix) {
            None => (Vec::new(), account::fix(fix, Some(owner), origin)),
            Some(_) if item.changes().is_empty() => account::fix_in_parts(fix, owner, origin),
            Some(count) => (Vec::new(), account::fix_above_values(fix, count, owner, origin)),
        };
        Self::with_fix(item, now.map_or(Times::Untold, Times::Before), differences, words)
    }

    /// The same in a report, where it leads with what is to change.
    pub(super) fn of_report(item: &Item, times: Times) -> Self {
        let origin = item.origin();
        let (differences, rest) = account::fix_in_parts(&item.fix(), &item.owner, origin);
        Self::with_fix(item, times, differences, rest)
    }

    fn with_fix(
        item: &Item,
        times: Times,
        differences: Vec<Difference>,
        fix: Option<String>,
    ) -> Self {
        let mut causes: Vec<&str> = Vec::new();
        let mut rows = who(item);
        for diagnostic in &item.diagnostics {
            let Diagnosis { cause, summary, .. } = &*diagnostic.diagnosis;
            rows.extend(what(diagnostic, times));
            let is_alone = item.diagnostics.len() == 1;
            rows.push((
                "why",
                if is_alone { summary.clone() } else { format!("{summary} ({cause})") },
            ));
            causes.extend(Some(cause.into()).filter(|it: &&str| !causes.contains(it)));
        }
        rows.extend(fix.map(|fix| ("fix", fix)));

        let changes = if item.commands.is_empty() { item.changes() } else { Vec::new() };
        let has_property = changes.iter().any(|change| is_property(&change.variable));
        let Fix { edits, remarks } = item.fix();
        let is_whole = remarks.is_empty() && edits.iter().all(Edit::only_adds);
        let is_partial = !item.commands.is_empty() && !is_whole;
        let first = if is_partial { BY_HAND } else { "" };
        rows.extend(instruction(item, has_property).map(|it| ("to do", format!("{first}{it}"))));
        rows.dedup();
        let values = changes.iter().map(|it| assignment(&it.variable, &it.value));

        let title = match (&item.owner, item.nodes.len()) {
            (owner, nodes @ 1..) if owner.is_on_each_node() => {
                format!("{owner}, on {}", counted(nodes, "node"))
            }
            (owner, _) => owner.to_string(),
        };
        let severity = item.severity();
        let how_bad = match item.state() {
            State::Mended => "mended",
            State::Gone => "gone",
            _ => severity.into(),
        };
        Self {
            title: safe(&title),
            severity,
            badge: format!("{how_bad}: {}", causes.join(", ")),
            rows: rows.into_iter().map(|(label, text)| (label, safe(&text))).collect(),
            code: values.chain(item.commands.iter().cloned()).collect(),
            differences,
        }
    }

    /// All its rows, for a format that has nothing but words.
    pub(super) fn all_rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let differences = self.differences.iter().map(|it| {
            let entries = it.entries.join(", ");
            let words = match it.verb {
                "set" => format!("{} to {entries}", it.variables),
                "add" => format!("{entries} to {}", it.variables),
                _ => format!("{entries} from {}", it.variables),
            };
            (it.verb, safe(&words))
        });
        differences.chain(self.rows.iter().cloned())
    }

    /// The card of what would happen to these `clients`, wherever they run.
    pub fn supposing(clients: &[&str], diagnostic: Diagnostic, present: Present) -> Self {
        let (title, owner) =
            (counted(clients.len(), "client"), Owner::Process { name: String::new() });
        let mut item = Item::new(owner);
        item.add(&Source::default(), diagnostic, [present]);
        item.affected.clear();
        let mut card = Self { title, ..Self::new(&item, None) };
        card.rows.insert(0, ("who", clients.join(", ")));
        card
    }

    /// The card of `item` on one line of at most `limit` bytes, as an Event has it.
    pub fn message(item: &Item, limit: usize) -> String {
        let origin = item.origin();
        let fix = account::fix(&item.fix(), Some(&item.owner), origin);
        let Self { rows, code, .. } = Self::with_fix(item, Times::Untold, Vec::new(), fix);
        let row = |(label, text): &(&str, String)| match *label {
            "seen" => Some(text.clone()),
            "when" | "to do" => None,
            _ => Some(format!("{label}: {text}")),
        };
        let mut message = rows.iter().filter_map(row).collect::<Vec<_>>().join("; ");
        let values = format!(" That is: {}", code.join(" "));
        // Half a value must not be pasted.
        if !code.is_empty() && message.len() + values.len() <= limit {
            message.push_str(&values);
        }
        message.truncate(message.floor_char_boundary(limit));
        message
    }
}

/// The rows that name those who are affected, unless the title or an example names them all.
fn who(item: &Item) -> Vec<(&'static str, String)> {
    let names: Vec<_> = item.affected.iter().map(account::affected).collect();
    let is_in_example = item.diagnostics.iter().any(|it| it.example.is_some());
    let is_said = match &names[..] {
        [only] => is_in_example || item.owner.to_string().contains(only),
        all => all.is_empty(),
    };
    let rows = [
        (!is_said).then(|| ("who", some_of(&names, SHOWN_WORKLOADS, ", "))),
        (item.pods.names.len() > 1).then(|| ("pods", account::few(&item.pods))),
        (!item.pids.names.is_empty()).then(|| ("pids", account::few(&item.pids))),
        (!item.nodes.is_empty())
            .then(|| ("nodes", some_of(&Vec::from_iter(&item.nodes), SHOWN_NODES, ", "))),
    ];
    rows.into_iter().flatten().collect()
}

/// The rows that say what fails.
fn what(diagnostic: &Diagnostic, times: Times) -> Vec<(&'static str, String)> {
    let Some(example) = &diagnostic.example else {
        return Vec::from_iter(account::consequence(diagnostic).map(|it| ("predicted", it)));
    };
    let when = match (diagnostic.count, diagnostic.last_seen, times) {
        (count, Some(last), Times::Before(now)) => Some(how_often(count, last, now)),
        (1, Some(last), Times::Dated) => Some(format!("once, on {}", date(last))),
        (count, Some(last), Times::Dated) => Some(format!("{count} times, last on {}", date(last))),
        (1, ..) => None,
        (count, ..) => Some(format!("{count} times")),
    };
    let replaced =
        "those pods have been replaced, and no spec tells whether the new ones are better";
    let rows = [
        Some(("seen", account::sighting(example))),
        when.map(|it| ("when", it)),
        (diagnostic.targets.names.len() > 1)
            .then(|| ("targets", account::few(&diagnostic.targets))),
        (diagnostic.state == State::Replaced).then(|| ("since", replaced.to_owned())),
        (diagnostic.state == State::Gone).then(|| ("since", "it has been deleted".to_owned())),
    ];
    rows.into_iter().flatten().collect()
}

fn instruction(item: &Item, has_property: bool) -> Option<&'static str> {
    Some(match item.owner {
        _ if has_property => "Each -D goes among the JVM's options.",
        _ if item.commands.is_empty() => return None,
        Owner::Unit { .. } => {
            "Run this on each of those nodes, one at a time. It restarts the unit, and changes \
             nothing if the unit's values are no longer those that were seen."
        }
        Owner::ConfigMap { .. } => {
            "Run this, and make the same change in any file that the object is applied from. It \
             changes nothing if the object has changed since this report. A pod that it does not \
             restart keeps the old values until it is replaced."
        }
        _ => {
            "Run this, and make the same change in any file that the object is applied from. It \
             replaces the pods, and changes nothing if the object has changed since this report. If another item's command has changed it, run the report again."
        }
    })
}
