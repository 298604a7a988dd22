//! Finds the edit that the model says sends a request direct, and that goes on doing so.

use std::sync::Arc;

use foldhash::HashSet;

use super::additions::Addition;
use super::change::Change;
use super::environment::{Environment, ListSetting, is_property};
use super::model::{Client, is_below};
use super::repair::{self, Repair};
use super::url::Url;
use super::wording::{distinct, series, shown};
use crate::printable::printable;

const BOTH_CASES: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// An instruction, and the changes that carry it out.
pub(super) struct Edit {
    pub advice: String,
    /// The variable that the likeliest client obeys.
    pub variable: String,
    /// Empty if a list was not read in full, or cannot be shown as it is.
    pub changes: Vec<Change>,
    /// Whether some client is served only by an entry for this one host.
    pub needs_host: bool,
    /// Whether a range or a suffix is added.
    pub adds_lasting: bool,
}

/// Plans an edit for the clients that may have sent a request.
pub(super) struct Planner<'a> {
    /// The likeliest comes first.
    pub clients: &'a [Client],
    /// Whether the sender is known to be among them. If not, it gets the form that nearly all read.
    pub is_known: bool,
    pub environment: &'a Environment,
    pub url: &'a Url,
}

/// The new entries of one variable or property.
#[derive(Clone)]
struct Draft<'a> {
    variable: &'a str,
    entries: Vec<String>,
}

impl Draft<'_> {
    fn add(&mut self, entry: &str) {
        if !self.entries.iter().any(|known| known == entry) {
            self.entries.push(entry.to_owned());
        }
    }

    fn spelling<'a>(&self, addition: &'a Addition) -> Option<&'a str> {
        if is_property(self.variable) {
            addition.in_property.as_deref()
        } else {
            Some(&addition.in_variable)
        }
    }

    fn value(&self) -> String {
        self.entries.join(repair::separator(is_property(self.variable)))
    }
}

fn hosts_in(list: &str) -> impl Iterator<Item = &str> {
    repair::entries(list).filter(|entry| *entry != "*")
}

impl<'a> Planner<'a> {
    /// The edit, or `None` if no list would serve these clients better than the present ones do.
    pub fn plan(&self, additions: &[Addition]) -> Option<Edit> {
        let mended: Vec<_> = self.variables().into_iter().map(|name| self.mend(name)).collect();
        let (mut drafts, mut needs_host) = (mended.clone(), false);
        let (mut served, mut adds_lasting) = (self.served(&drafts), false);
        for addition in additions {
            let mut tried = drafts.clone();
            for draft in &mut tried {
                if let Some(entry) = draft.spelling(addition) {
                    draft.add(entry);
                }
            }
            let now_served = self.served(&tried);
            let harms = served.iter().any(|client| !now_served.contains(client));
            // A stranger's list does not grow for the quirk of one rare client.
            let negligible = if self.is_known { 0 } else { self.clients.len() / 8 };
            let helps = now_served.len() > served.len() + negligible;
            let is_due = addition.is_plain && !self.is_known && !self.has_plain_entry(&drafts);
            if !harms && (helps || is_due) {
                needs_host |= !addition.lasts;
                adds_lasting |= addition.lasts;
                (drafts, served) = (tried, now_served);
            }
        }
        let is_enough = if self.is_known {
            served.len() == self.clients.len()
        } else {
            !additions.is_empty() && !served.is_empty()
        };
        if !is_enough {
            return None;
        }
        let is_news = |draft: &&Draft<'_>| {
            self.environment.get(draft.variable).is_none_or(|old| old.value != draft.value())
        };
        let edited: Vec<_> = drafts.iter().filter(is_news).collect();
        let variable = edited.first()?.variable.to_owned();
        Some(Edit {
            advice: self.advice(&edited),
            changes: self.changes(&edited),
            variable,
            needs_host,
            adds_lasting,
        })
    }

    /// Whether any of these clients would be served by a list of just one of `additions`.
    pub fn can_serve_any(&self, additions: &[Addition]) -> bool {
        additions.iter().any(|addition| {
            let alone = |variable| {
                let empty = Draft { variable, entries: Vec::new() };
                Draft {
                    entries: Vec::from_iter(empty.spelling(addition).map(str::to_owned)),
                    ..empty
                }
            };
            !self.served(&self.variables().into_iter().map(alone).collect::<Vec<_>>()).is_empty()
        })
    }

    /// The variables to write. Two letter cases that differ are the next fault, so both are kept alike.
    fn variables(&self) -> Vec<&'a str> {
        let obeyed = self.clients.iter().map(|client| {
            let name = client.dialect().list_name();
            // Filling a weaker variable would leave a stronger one free to hide it later.
            let is_usable = |list: &&ListSetting| {
                !list.value.is_empty() || !list.name.eq_ignore_ascii_case(name)
            };
            client
                .dialect()
                .list(self.environment)
                .filter(is_usable)
                .map_or(name, |list| &list.name)
        });
        let obeyed: Vec<_> = obeyed.collect();
        let has_neither = BOTH_CASES.iter().all(|name| self.environment.get(name).is_none());
        let uses_variables = obeyed.iter().any(|name| BOTH_CASES.contains(name));
        let is_wanted = |name: &&str| match self.environment.get(name) {
            // Any further entry would take the meaning from a lone `*`.
            Some(list) => list.value != "*",
            None => !self.is_known || has_neither,
        };
        let twins = BOTH_CASES.into_iter().filter(|name| uses_variables && is_wanted(name));
        distinct(obeyed.iter().copied().chain(twins))
    }

    /// The lists that `variable` takes its entries from: itself, in every letter case.
    fn family(&self, variable: &str) -> impl Iterator<Item = &'a ListSetting> {
        self.environment.lists().filter(move |list| list.name.eq_ignore_ascii_case(variable))
    }

    /// The entries that the owner meant `variable` to have.
    fn mend(&self, variable: &'a str) -> Draft<'a> {
        let mut entries = Vec::new();
        let mut seen = HashSet::default();
        for list in self.family(variable) {
            // Mending or copying a list must not bring a `*` to life.
            let keeps_star = list.name == variable && Repair::of(list).is_none();
            let kept = repair::entries(&list.value).filter(|entry| keeps_star || *entry != "*");
            entries.extend(kept.filter(|entry| seen.insert(*entry)).map(str::to_owned));
        }
        let mut draft = Draft { variable, entries };
        let (other_form, own_form) = if is_property(variable) { (".", "*.") } else { ("*.", ".") };
        let domains: Vec<_> = draft
            .entries
            .iter()
            .filter_map(|it| it.strip_prefix(other_form).map(str::to_owned))
            .collect();
        let host = self.url.host.trim_end_matches('.');
        let is_at_fault = domains.iter().any(|domain| is_below(host, domain))
            && self.served(std::slice::from_ref(&draft)).len() < self.clients.len();
        for domain in domains.iter().filter(|_| is_at_fault) {
            draft.add(&format!("{own_form}{domain}"));
        }
        draft
    }

    /// Whether every draft has the host itself, or a suffix of it with a leading dot.
    fn has_plain_entry(&self, drafts: &[Draft<'_>]) -> bool {
        let host = &self.url.host;
        let is_plain = |entry: &String| {
            entry == host
                || entry
                    .strip_prefix('.')
                    .is_some_and(|domain| self.url.address.is_none() && is_below(host, domain))
        };
        drafts.iter().all(|draft| draft.entries.iter().any(is_plain))
    }

    fn served(&self, drafts: &[Draft<'_>]) -> Vec<Client> {
        let edited = drafts.iter().fold(self.environment.clone(), |edited, draft| {
            edited.with(draft.variable, &draft.value())
        });
        self.clients.iter().copied().filter(|it| it.dialect().bypasses(&edited, self.url)).collect()
    }

    fn advice(&self, edited: &[&Draft<'_>]) -> String {
        let mut steps = Vec::new();
        let (properties, variables): (Vec<&Draft<'_>>, Vec<_>) =
            edited.iter().partition(|draft| is_property(draft.variable));
        for drafts in [variables, properties] {
            let Some(first) = drafts.first() else { continue };
            let lists: Vec<_> = self.family(first.variable).collect();
            let names = series(drafts.iter().map(|draft| draft.variable), "and");
            // A spoiled `*` is dropped, and mending it would send everything direct.
            let has_star =
                |list: &&&ListSetting| repair::entries(&list.value).any(|entry| entry == "*");
            let repair =
                lists.iter().filter(|list| !has_star(list)).find_map(|list| Repair::thorough(list));
            let spoiled = repair.map(|repair| repair.advice(&names));
            let old: HashSet<_> = lists.iter().flat_map(|list| hosts_in(&list.value)).collect();
            let added: Vec<_> = first
                .entries
                .iter()
                .filter(|entry| *entry != "*" && !old.contains(entry.as_str()))
                .collect();
            let differ = |draft: &&Draft<'_>| {
                let own = self.environment.get(draft.variable).map_or("", |list| &list.value);
                hosts_in(own).collect::<HashSet<_>>() != old
            };
            let must_join = drafts.iter().any(differ) || (spoiled.is_none() && added.is_empty());
            steps.extend(spoiled);
            if must_join && BOTH_CASES.contains(&first.variable) {
                steps.push("give no_proxy and NO_PROXY the same value".to_owned());
            }
            if !added.is_empty() {
                let added = series(added.iter().map(|entry| shown(entry)), "and");
                steps.push(format!("add {added} to {names}"));
            }
        }
        steps.join(", and ")
    }

    /// A value read in part, or not shown as it is, would damage the list that it replaced.
    fn changes(&self, edited: &[&Draft<'_>]) -> Vec<Change> {
        let mut changes = Vec::<Change>::new();
        for draft in edited {
            let value = draft.value();
            if !self.environment.is_complete() || printable(value.as_bytes()) != value {
                return Vec::new();
            }
            let same = changes.iter().find(|other| *other.value == value);
            let value = same.map_or_else(|| value.into(), |other| Arc::clone(&other.value));
            changes.push(Change { variable: draft.variable.to_owned(), value });
        }
        changes
    }
}
