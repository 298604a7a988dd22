//! Finds the edits that the model says send a request direct, and that go on doing so.

use super::additions::Addition;
use super::apply::edited;
use super::edit::Edit;
use super::mending::{additions_to, mending};
use crate::clients::Client;
use crate::syntax::entry::{is_below, is_too_broad};
use crate::syntax::environment::ListSetting;
use crate::syntax::names::BOTH_CASES;
use crate::syntax::{Environment, Url, is_property, list};
use crate::wording::distinct;

/// The best that a list can do.
pub(crate) struct Plan {
    pub edits: Vec<Edit>,
    /// The clients that then go direct.
    pub served: Vec<Client>,
    /// Whether some client is served only by an entry for this one host.
    pub needs_host: bool,
    /// Whether a range or a suffix is added.
    pub adds_lasting: bool,
}

/// Plans the edits for the clients that may send a request.
pub(crate) struct Planner<'a> {
    /// The likeliest comes first.
    pub clients: &'a [Client],
    /// Whether the sender is known to be among them. If not, it gets the form that nearly all read.
    pub is_known: bool,
    pub environment: &'a Environment,
    pub url: &'a Url,
}

impl<'a> Planner<'a> {
    /// Mends the lists, and takes each of `additions` that helps and does no harm.
    pub fn plan(&self, additions: &[Addition]) -> Plan {
        let variables = self.variables();
        let mut edits = mending(&variables, self.environment);
        for variable in &variables {
            edits.extend(self.own_form_of_domains(variable, &edits));
        }
        let served = self.served(&edited(&edits, self.environment));
        let mut plan = Plan { edits, served, needs_host: false, adds_lasting: false };
        for addition in additions {
            let mut tried = plan.edits.clone();
            for variable in &variables {
                let entries = addition.entries_for(variable);
                tried.extend(additions_to(variable, entries, &plan.edits, self.environment));
            }
            if tried.len() == plan.edits.len() {
                continue;
            }
            let served = self.served(&edited(&tried, self.environment));
            let harms = plan.served.iter().any(|client| !served.contains(client));
            // A stranger's list does not grow for the quirk of one rare client.
            let negligible = if self.is_known { 0 } else { self.clients.len() / 8 };
            let helps = served.len() > plan.served.len() + negligible;
            let is_due = || {
                addition.is_plain
                    && !self.is_known
                    && !self.has_plain_entry(&variables, &plan.edits)
            };
            if !harms && (helps || is_due()) {
                plan.needs_host |= !addition.lasts;
                plan.adds_lasting |= addition.lasts;
                (plan.edits, plan.served) = (tried, served);
            }
        }
        plan
    }

    /// Whether any of these clients would be served by a list of just one of `additions`.
    pub fn can_serve_any(&self, additions: &[Addition]) -> bool {
        additions.iter().any(|addition| {
            let alone = |settings: Environment, variable| {
                settings
                    .with(variable, &addition.entries_for(variable).join(list::separator(variable)))
            };
            !self
                .served(&self.variables().into_iter().fold(self.environment.clone(), alone))
                .is_empty()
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
            let list = client.dialect().list(self.environment).filter(is_usable);
            list.map_or(name, |list| &list.name)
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

    /// Where `*.svc` in a variable, or `.svc` in a property, is at fault, all such entries are.
    fn own_form_of_domains(&self, variable: &str, earlier: &[Edit]) -> Vec<Edit> {
        let (other_form, own_form) = if is_property(variable) { (".", "*.") } else { ("*.", ".") };
        let lists = self.environment.cases_of(variable);
        let entries = lists.iter().flat_map(|list| list::entries(&list.value));
        let domains = distinct(entries.filter_map(|entry| entry.strip_prefix(other_form)));
        let host = self.url.host.trim_end_matches('.');
        let is_at_fault = domains.iter().any(|domain| is_below(host, domain))
            && self.served(&edited(earlier, self.environment)).len() < self.clients.len();
        if !is_at_fault {
            return Vec::new();
        }
        let entries = domains.iter().map(|domain| format!("{own_form}{domain}"));
        let entries = entries.filter(|entry| !is_too_broad(entry));
        additions_to(variable, entries, earlier, self.environment)
    }

    /// Whether every variable has the host itself, or a suffix of it with a leading dot.
    fn has_plain_entry(&self, variables: &[&str], edits: &[Edit]) -> bool {
        let (host, settings) = (&self.url.host, edited(edits, self.environment));
        let is_suffix = |domain: &str| self.url.address.is_none() && is_below(host, domain);
        let is_plain =
            |entry: &str| entry == host || entry.strip_prefix('.').is_some_and(is_suffix);
        let has_one = |list: &ListSetting| list::entries(&list.value).any(is_plain);
        variables.iter().all(|variable| settings.get(variable).is_some_and(has_one))
    }

    fn served(&self, settings: &Environment) -> Vec<Client> {
        self.clients
            .iter()
            .copied()
            .filter(|it| it.dialect().bypasses(settings, self.url))
            .collect()
    }
}
