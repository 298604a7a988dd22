//! Says from its settings alone whether a process would send an internal destination to the proxy.

use super::fault_search::FaultSearch;
use super::inquiry::beyond_lists;
use super::list_fault::{ListFault, commonest, sharing, spellings};
use crate::clients::{Client, ClientSet};
use crate::fix::{Fix, Planner, Surroundings, additions};
use crate::model::Route;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::{Environment, Url};
use crate::wording::distinct;

const HOST_BY_HOST: &str = "List each such host by itself, or use a client that reads ranges.";

/// Something that must be reached directly.
#[derive(Clone, Copy, Debug)]
pub struct Destination<'a> {
    /// Its URL for each scheme that it may be called with.
    pub urls: &'a [Url],
    /// What the cluster says of it.
    pub around: Surroundings<'a>,
    /// If its host is only an example from a range or a domain, what to call that instead.
    pub stands_for: Option<&'a str>,
}

/// Requests that would go to the proxy.
#[derive(Clone, Debug)]
pub struct ForeseenMisroute {
    /// The clients that would send them there. Never empty.
    pub clients: Vec<Client>,
    /// Whether those are three quarters of the clients that the process may hold.
    pub is_usual: bool,
    /// Why most of them would, and what serves as many as a list can.
    pub diagnosis: Diagnosis,
}

/// The clients that a process may hold, and that have a proxy to use.
#[derive(Debug)]
pub struct PossibleClients<'a> {
    environment: &'a Environment,
    clients: Vec<Client>,
    is_named: bool,
    /// Those that the name points to would use no proxy, so these stand for the program's own code.
    is_guess: bool,
}

impl<'a> PossibleClients<'a> {
    /// Those of a process that has these settings and this name.
    pub fn of(environment: &'a Environment, process: Option<&str>) -> Self {
        let named = process.and_then(|name| ClientSet::default().named_by(name));
        let is_jvm = named.iter().flatten().any(|client| client.dialect().is_jvm());
        let is_named = named.is_some();
        let mut clients = named.unwrap_or_else(|| Client::all().collect());
        // A client that reads no list would flag every process, so it counts only if no other fits.
        if clients.iter().any(|client| client.reads_list()) {
            clients.retain(|client| client.reads_list());
        }
        clients.retain(|client| client.has_proxy(environment));
        // A JVM reads no variable by itself, but many programs for it do.
        if is_jvm && clients.is_empty() {
            return Self { is_guess: true, ..Self::of(environment, None) };
        }
        Self { environment, clients, is_named, is_guess: false }
    }

    /// Those of a command that is known to be one of `clients`, whether or not they read a list.
    pub fn exactly(environment: &'a Environment, clients: Vec<Client>) -> Self {
        Self { environment, clients, is_named: true, is_guess: false }
    }

    /// What they would do with `destination`. What only some would do, and no list could help, is
    /// left out, since it would flag every process.
    pub fn misroute(&self, destination: Destination<'_>) -> Option<ForeseenMisroute> {
        let Self { environment, ref clients, is_named, is_guess } = *self;
        let proxying = |url| {
            let is_proxied = |it: &Client| it.route(environment, url) == Route::Proxy;
            (url, clients.iter().copied().filter(is_proxied).collect::<Vec<_>>())
        };
        let by_scheme = destination.urls.iter().rev().map(proxying);
        let (url, proxying) = by_scheme.max_by_key(|(_, proxying)| proxying.len())?;
        if proxying.is_empty() {
            return None;
        }

        let readers =
            distinct(proxying.iter().chain(clients).copied().filter(|it| it.reads_list()));
        let mut additions = additions(url, destination.around);
        additions.retain(|addition| addition.lasts || destination.stands_for.is_none());
        let plan =
            Planner { clients: &readers, is_known: is_named, environment, url }.plan(&additions);
        let helps = proxying.iter().any(|client| plan.served.contains(client));
        let is_certain = proxying.len() == clients.len() && !is_guess;
        let has_listless = proxying.iter().any(|client| !client.reads_list());
        if !helps && !is_certain && !has_listless {
            return None;
        }

        let aliases = spellings(url, &[], destination.around.domain);
        let search = FaultSearch::new(environment, url, &aliases);
        let faults: Vec<_> = proxying.iter().map(|&it| (it, search.fault_of(it))).collect();
        let (lead, fault) = commonest(&faults)?;
        let is_alone = sharing(&faults, |it| it == fault).iter().all(|it| it.name() == lead.name());
        let who = if is_alone { lead.dialect().title } else { "the client" };
        let shown = destination.stands_for.map_or_else(|| url.clone(), |it| url.with_host(it));
        let fix = match fault {
            _ if helps => Fix::from(plan.edits),
            ListFault::NoSupport { remedy } => beyond_lists(remedy),
            _ if destination.stands_for.is_some() => Fix::by_hand(HOST_BY_HOST),
            _ => Fix::by_hand(
                "Put the host first in the list, since an entry at its end does not help.",
            ),
        };
        Some(ForeseenMisroute {
            is_usual: 4 * proxying.len() >= 3 * clients.len() && !is_guess,
            clients: proxying,
            diagnosis: Diagnosis {
                certain: is_certain,
                fix,
                ..Diagnosis::new(fault.cause(), fault.describe(who, &shown))
            },
        })
    }
}
