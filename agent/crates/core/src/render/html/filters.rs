//! The page's filters. Each choice of a namespace and a fault is a link to an anchor of its own, and
//! styles show what belongs to the anchor that the address names. So it needs no script, and every
//! choice can be reloaded and passed on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use proxywatch_dialects::Fault;

use crate::diagnostic::Item;

/// Stands among the namespaces for what runs outside any pod.
const ON_NODES: &str = "(nodes)";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'(').remove(b')');

/// What is shown. `None` stands for all.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Choice<'a> {
    pub namespace: Option<&'a str>,
    pub fault: Option<Fault>,
}

impl Choice<'_> {
    /// What follows the `#` in its link.
    pub fn anchor(self) -> String {
        let namespace =
            self.namespace.map(|it| format!("namespace={}", utf8_percent_encode(it, ESCAPED)));
        let fault = self.fault.map(|it| format!("fault={}", <&str>::from(it)));
        let parts: Vec<_> = namespace.into_iter().chain(fault).collect();
        if parts.is_empty() { "all".to_owned() } else { parts.join("&") }
    }
}

/// Every choice there is, with its number and its items. Classes hold numbers, and never a name.
pub(super) struct Filters<'a> {
    pub namespaces: BTreeSet<&'a str>,
    pub faults: BTreeSet<Fault>,
    choices: BTreeMap<Choice<'a>, (usize, Vec<&'a Item>)>,
}

fn namespaces_of(item: &Item) -> BTreeSet<&str> {
    item.affected.iter().map(|it| it.namespace.as_deref().unwrap_or(ON_NODES)).collect()
}

/// The choices that leave something of these `namespaces` and `faults` in sight.
fn choices<'a>(namespaces: &BTreeSet<&'a str>, faults: &BTreeSet<Fault>) -> Vec<Choice<'a>> {
    let faults = || [None].into_iter().chain(faults.iter().copied().map(Some));
    let namespaces = [None].into_iter().chain(namespaces.iter().copied().map(Some));
    namespaces
        .flat_map(|namespace| faults().map(move |fault| Choice { namespace, fault }))
        .collect()
}

/// The choices that show `item`.
pub(super) fn showing(item: &Item) -> Vec<Choice<'_>> {
    choices(&namespaces_of(item), &item.diagnostics.iter().map(|it| it.fault).collect())
}

impl<'a> Filters<'a> {
    /// Those for `items`, and for `further` namespaces that may have none.
    pub fn new(items: &'a [Item], further: impl Iterator<Item = &'a str>) -> Self {
        let namespaces = items.iter().flat_map(namespaces_of).chain(further).collect();
        let faults = items.iter().flat_map(|it| &it.diagnostics).map(|it| it.fault).collect();
        let numbered = choices(&namespaces, &faults).into_iter().zip(0..);
        let mut choices: BTreeMap<_, _> = numbered.map(|(it, n)| (it, (n, Vec::new()))).collect();
        for item in items {
            for choice in showing(item) {
                choices.entry(choice).or_default().1.push(item);
            }
        }
        Self { namespaces, faults, choices }
    }

    pub fn all(&self) -> impl Iterator<Item = Choice<'a>> {
        self.choices.keys().copied()
    }

    pub fn items(&self, choice: Choice<'a>) -> &[&'a Item] {
        self.choices.get(&choice).map_or(&[], |it| &it.1)
    }

    pub fn number(&self, choice: Choice<'a>) -> usize {
        self.choices.get(&choice).map_or(0, |it| it.0)
    }

    /// The choices that show something of one `namespace`, whatever its fault.
    pub fn within(&self, namespace: &'a str) -> Vec<Choice<'a>> {
        choices(&[namespace].into(), &self.faults)
    }

    /// The classes of an element that only these `choices` show.
    pub fn classes(&self, choices: impl IntoIterator<Item = Choice<'a>>) -> String {
        let numbers: BTreeSet<_> = choices.into_iter().map(|it| self.number(it)).collect();
        numbers.iter().fold("part".to_owned(), |all, n| format!("{all} in{n}"))
    }

    /// The styles that hide what a choice leaves out, and mark the links that lead to it.
    pub fn rules(&self) -> String {
        let mut rules = String::new();
        for n in 0..self.choices.len() {
            let page = if n == 0 {
                "body:not(:has(.choice:target:not(.at0)))".to_owned()
            } else {
                format!("body:has(.at{n}:target)")
            };
            let _ = writeln!(
                rules,
                "{page} .part:not(.in{n}){{display:none}}{page} .to{n}{{--chosen:1}}"
            );
        }
        rules
    }
}
