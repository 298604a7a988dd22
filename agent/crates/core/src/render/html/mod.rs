//! A report as one page that needs no other file and has no script.

mod filters;
mod item;

use filters::{Choice, Filters, showing};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::card::{Times, safe};
use super::view::{Omission, Omissions, View, verdict};
use crate::diagnostic::{Item, Severity, State};
use crate::report::Report;

const STYLE: &str = include_str!("page.css");
/// A longer list of names is folded.
const FEW_NAMES: usize = 6;

/// A part of the page: its heading, what that means, and the states of its items.
const SECTIONS: [(&str, &str, &[State]); 3] = [
    ("Seen", "An agent saw these fail.", &[State::Seen, State::Replaced]),
    (
        "Predicted",
        "Nothing was seen to fail, but these settings would or may lead to it.",
        &[State::Predicted],
    ),
    (
        "Mended or gone",
        "These were seen, and nothing is left to do.",
        &[State::Mended, State::Gone],
    ),
];

/// The whole of `report`.
pub fn html(report: &Report) -> String {
    let view = View::of_report(report, Times::Dated);
    let names = view.gaps.iter().flat_map(|gap| &gap.lines).flat_map(|line| &line.names);
    let filters = Filters::new(&report.items, names.filter_map(|it| it.1.as_deref()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (view.title) }
                style { (PreEscaped(STYLE)) (PreEscaped(filters.rules())) }
            }
            body {
                @for choice in filters.all() { i id=(choice.anchor()) class={ "choice at" (filters.number(choice)) } {} }
                header {
                    h1 { (view.title) }
                    p.alone[report.coverage.only_predicts_because.is_some()] { (view.dated_basis()) }
                    @for choice in filters.all() { (headline(&filters, choice)) }
                    @if !filters.namespaces.is_empty() {
                        @for choice in filters.all().filter(|it| it.namespace.is_none()) { (by_namespace(&filters, choice)) }
                    }
                }
                main {
                    @for (heading, meaning, states) in SECTIONS {
                        @let own = || report.items.iter().zip(&view.cards).filter(|it| states.contains(&it.0.state()));
                        @if own().next().is_some() {
                            section class=(filters.classes(own().flat_map(|it| showing(it.0)))) {
                                h2 { (heading) " " small { (meaning) } }
                                @for (one, card) in own() { (item::article(one, card, &filters.classes(showing(one)))) }
                            }
                        }
                    }
                }
                footer { @for one in &view.gaps { (gap(&filters, one)) } }
            }
        }
    };
    page.into_string() + "\n"
}

fn link(filters: &Filters<'_>, to: Choice<'_>, text: &str) -> Markup {
    html! { a href={ "#" (to.anchor()) } class={ "filter to" (filters.number(to)) } { (text) } }
}

fn count(items: &[&Item], states: &[State], severity: Severity) -> usize {
    items.iter().filter(|it| states.contains(&it.state()) && it.severity() == severity).count()
}

/// What one `choice` comes to, and the links that change its fault.
fn headline(filters: &Filters<'_>, choice: Choice<'_>) -> Markup {
    let items = filters.items(choice);
    let open =
        |states| count(items, states, Severity::Error) + count(items, states, Severity::Warning);
    let [seen, predicted] = [SECTIONS[0].2, SECTIONS[1].2].map(open);
    html! {
        div class=(filters.classes([choice])) {
            p.verdict {
                @if let Some(namespace) = choice.namespace { (safe(namespace)) ": " }
                @if items.is_empty() && choice != Choice::default() {
                    "No item matches this filter. " (link(filters, Choice::default(), "Show all"))
                } @else {
                    (verdict(items))
                    @if seen + predicted > 0 { " " span { (seen) " seen, " (predicted) " only predicted." } }
                }
            }
            @if !filters.faults.is_empty() {
                nav aria-label="fault" {
                    p { (link(filters, Choice { fault: None, ..choice }, "all faults")) }
                    @for &fault in &filters.faults {
                        p { (link(filters, Choice { fault: Some(fault), ..choice }, fault.into())) " " small { (fault.meaning()) } }
                    }
                }
            }
        }
    }
}

/// The counts for the fault of `choice` in each namespace, whose names are links.
fn by_namespace(filters: &Filters<'_>, choice: Choice<'_>) -> Markup {
    let rows = || filters.all().filter(|it| it.fault == choice.fault);
    html! {
        table class=(filters.classes(rows())) {
            thead {
                tr { th rowspan="2" scope="col" { "Namespace" } th colspan="2" { "Seen" } th colspan="2" { "Predicted" } }
                tr { @for _ in 0..2 { th scope="col" { "errors" } th scope="col" { "warnings" } } }
            }
            @for row in rows() {
                tr {
                    th scope="row" { (link(filters, row, &row.namespace.map_or("all namespaces".into(), safe))) }
                    @for (.., states) in &SECTIONS[..2] {
                        @for severity in [Severity::Error, Severity::Warning] {
                            @let count = count(filters.items(row), states, severity);
                            td class=(<&str>::from(severity)) { @if count > 0 { (count) } }
                        }
                    }
                }
            }
        }
    }
}

/// What is in no namespace, such as a node that is not watched, bears on every choice.
fn gap(filters: &Filters<'_>, Omissions { heading, lines }: &Omissions) -> Markup {
    let classes = |namespaces: Vec<Option<&str>>| {
        let all: Option<Vec<_>> = namespaces.into_iter().collect();
        Some(filters.classes(
            all.filter(|it| !it.is_empty())?.into_iter().flat_map(|it| filters.within(it)),
        ))
    };
    html! {
        section class=[classes(lines.iter().flat_map(namespaces_of).collect())] {
            h2 { (heading) }
            @for line in lines {
                div class=[classes(namespaces_of(line))] {
                    @if line.names.is_empty() { p { (line.reason) } } @else {
                        details open[line.names.len() <= FEW_NAMES] {
                            summary { "Reason: " (line.reason) }
                            ul.names {
                                @for (name, namespace) in &line.names { li class=[classes(vec![namespace.as_deref()])] { (name) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn namespaces_of(line: &Omission) -> Vec<Option<&str>> {
    line.names
        .iter()
        .map(|it| it.1.as_deref())
        .chain(line.names.is_empty().then_some(None))
        .collect()
}
