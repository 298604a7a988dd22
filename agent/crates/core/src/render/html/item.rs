//! One item on the page.

use std::collections::BTreeSet;

use maud::{Markup, html};
use proxywatch_dialects::{Difference, Edit};

use super::super::account;
use super::super::card::{Card, safe};
use crate::diagnostic::{Item, State, long_digest};

/// The rows of a fault that was seen which stay in sight.
const LEADING: [&str; 3] = ["seen", "when", "since"];

/// The `card` of `item`, with these further `classes`.
pub(super) fn article(item: &Item, card: &Card, classes: &str) -> Markup {
    // It stays the same from one report to the next.
    let id = format!(
        "item-{}",
        &long_digest(&format!("{:?} {}", item.owner, item.state().is_open()))[..10]
    );
    // The differences alone must not pass for the whole fix.
    let fix = item.fix();
    let takes_more = !fix.remarks.is_empty()
        || fix.edits.iter().any(|it| matches!(it, Edit::Repair { .. } | Edit::Align { .. }));
    let (leading, further): (Vec<_>, Vec<_>) = card
        .rows
        .iter()
        .partition(|row| LEADING.contains(&row.0) || (row.0 == "fix" && takes_more));
    let state = if item.state() == State::Predicted { "predicted" } else { "seen" };
    html! {
        article id=(id) class={ (<&str>::from(card.severity)) " " (state) " " (classes) } {
            h3 { a href={ "#" (id) } { (card.title) } " " small { (card.badge) } }
            @if !card.differences.is_empty() {
                ul.differences { @for it in &card.differences { (difference(it)) } }
            }
            @if !leading.is_empty() { (rows(&leading)) }
            // Without a difference, only the words say what to do.
            details open[card.differences.is_empty() && item.state().is_open()] {
                summary { "Why, and where to change it" }
                (rows(&further))
                (meanings(item))
            }
            @if card.rows.iter().any(|row| row.1.ends_with(" more") || row.1.ends_with(" at least")) { (all_names(item)) }
            @if !card.code.is_empty() { (to_copy(item, card)) }
        }
    }
}

fn difference(Difference { verb, entries, variables }: &Difference) -> Markup {
    html! {
        li {
            b { (verb) } " "
            @if *verb == "set" { (variables) " to " }
            @for entry in entries {
                @if *verb == "remove" { del { (entry) } } @else { ins { (entry) } } " "
            }
            @match *verb { "add" => { "to " (variables) }, "remove" => { "from " (variables) }, _ => {} }
        }
    }
}

fn rows(rows: &[&(&str, String)]) -> Markup {
    html! { dl { @for (label, text) in rows { dt { (label) } dd { (text) } } } }
}

fn meanings(item: &Item) -> Markup {
    let causes: BTreeSet<_> = item.diagnostics.iter().map(|it| it.diagnosis.cause).collect();
    html! { @for cause in causes { p.meaning { code { (cause) } ": " (cause.meaning()) } } }
}

/// What the rows cut short.
fn all_names(item: &Item) -> Markup {
    let targets = item.diagnostics.iter().flat_map(|it| &it.targets.names);
    let lists = [
        ("who", item.affected.iter().map(account::affected).collect::<BTreeSet<_>>()),
        ("nodes", item.nodes.clone()),
        ("pods", item.pods.names.clone()),
        ("targets", targets.cloned().collect()),
    ];
    html! {
        details {
            summary { "All names" }
            dl {
                @for (label, names) in lists.iter().filter(|it| !it.1.is_empty()) {
                    dt { (label) }
                    dd { ul.names { @for name in names { li { (safe(name)) } } } }
                }
            }
        }
    }
}

/// A text field takes the focus, and "select all" then takes its text alone.
fn to_copy(item: &Item, card: &Card) -> Markup {
    let what = if item.commands.is_empty() { "New values" } else { "Command" };
    html! {
        details.copy {
            summary { (what) " to copy" }
            @if item.commands.iter().any(|it| it.starts_with("kubectl")) {
                p.meaning { "It acts on your current context, so choose this cluster first." }
            }
            textarea readonly spellcheck="false" aria-label=(what) { (card.code.join("\n")) }
        }
    }
}
