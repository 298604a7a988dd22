//! A view as one page that needs no other file. Its filters are styles, so it has no script.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::card::Card;
use super::view::View;

const STYLE: &str = include_str!("page.css");
/// Stands among the namespaces for what runs outside any pod.
const ON_NODES: &str = "on the nodes";

/// A row of choices. Classes hold the number of a choice, and never its text.
struct Filter<'a> {
    name: &'static str,
    choices: Vec<&'a str>,
    of_card: fn(&Card) -> Vec<&str>,
}

impl<'a> Filter<'a> {
    fn new(name: &'static str, view: &'a View, of_card: fn(&Card) -> Vec<&str>) -> Self {
        let choices: BTreeSet<_> = view.cards.iter().flat_map(of_card).collect();
        Self { name, choices: choices.into_iter().collect(), of_card }
    }

    fn classes(&self, card: &Card) -> String {
        let numbers =
            (self.of_card)(card).into_iter().filter_map(|it| self.choices.binary_search(&it).ok());
        numbers.map(|n| format!("{}-{n}", self.name)).collect::<Vec<_>>().join(" ")
    }

    fn rules(&self) -> String {
        let rule = |n| {
            format!("body:has(#{0}-{n}:checked) article:not(.{0}-{n}){{display:none}}", self.name)
        };
        (0..self.choices.len()).map(rule).collect::<Vec<_>>().join("\n")
    }

    fn controls(&self) -> Markup {
        html! {
            fieldset {
                legend { (self.name) }
                label { input type="radio" name=(self.name) checked; "all" }
                @for (n, choice) in self.choices.iter().enumerate() {
                    label { input type="radio" name=(self.name) id={ (self.name) "-" (n) }; (choice) }
                }
            }
        }
    }
}

fn namespaces(card: &Card) -> Vec<&str> {
    let names = card.namespaces.iter().map(String::as_str);
    names.chain(card.namespaces.is_empty().then_some(ON_NODES)).collect()
}

fn article(card: &Card, filters: &[Filter<'_>]) -> Markup {
    html! {
        article class={ (<&str>::from(card.severity)) @for filter in filters { " " (filter.classes(card)) } } {
            h2 { (card.title) " " small { (card.badge) } }
            dl { @for (label, text) in &card.rows { dt { (label) } dd { (text) } } }
            @if !card.code.is_empty() { pre { (card.code.join("\n")) } }
        }
    }
}

/// A command's whole answer as a page.
pub fn html(view: &View) -> String {
    let filters = [
        Filter::new("namespace", view, namespaces),
        Filter::new("fault", view, |card| card.faults.iter().copied().collect()),
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (view.title) }
                style { (PreEscaped(STYLE)) @for filter in &filters { (PreEscaped(filter.rules())) } }
            }
            body {
                h1 { (view.title) }
                p { strong { (view.verdict) } " " (view.dated_basis()) }
                @if !view.cards.is_empty() { form { @for filter in &filters { (filter.controls()) } } }
                main { @for card in &view.cards { (article(card, &filters)) } }
                @for (heading, lines) in &view.gaps {
                    section { h2 { (heading) } ul { @for line in lines { li { (line) } } } }
                }
            }
        }
    };
    page.into_string() + "\n"
}
