//! Finds the destinations that an environment would send to a proxy.

use proxywatch_dialects::{Client, Environment, Route, Url, clients_in_process, route};
use serde::Serialize;

use crate::classify::Kind;

/// Programs that send nothing to a proxy in plain HTTP. The kubelet's probes never use one.
const HTTPS_ONLY: [&str; 6] = [
    "kubelet",
    "kube-apiserver",
    "kube-controller",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
];

/// Something that must be reached directly.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Destination {
    /// What it is.
    pub kind: Kind,
    /// Its name or address, without brackets.
    pub host: String,
    /// Its port.
    pub port: u16,
}

/// A destination that some clients would send to a proxy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exposure<'a> {
    /// The destination.
    pub destination: &'a Destination,
    /// The clients that would proxy it, over HTTP or HTTPS. Never empty.
    pub clients: Vec<Client>,
    /// Whether every client that the process may hold, and that has a proxy to use, would.
    pub certain: bool,
    /// Whether the process's name points to these clients, or they are most of all there are.
    pub likely: bool,
    /// Whether they are three quarters of the clients that the process may hold.
    pub is_usual: bool,
    /// The URL that one of those clients would proxy.
    #[serde(skip)]
    pub url: Url,
    /// Why it would.
    pub reason: String,
}

/// The clients that a process may hold, and that have a proxy to use.
pub(super) struct Candidates {
    pub clients: Vec<Client>,
    is_named: bool,
    /// None that the name points to has a proxy, so these only stand for the program's own code.
    is_guess: bool,
    speaks_only_https: bool,
}

/// A client that reads no list counts only if the name leaves no other: it would flag every process.
pub(super) fn candidates(environment: &Environment, process: Option<&str>) -> Candidates {
    let named = process.and_then(clients_in_process);
    let is_named = named.is_some();
    let mut clients = named.unwrap_or_else(|| Client::all().collect());
    if clients.iter().any(|client| client.reads_list()) {
        clients.retain(|client| client.reads_list());
    }
    clients.retain(|client| client.has_proxy(environment));
    let is_guess = is_named && clients.is_empty() && process.is_some_and(is_jvm);
    if is_guess {
        clients = candidates(environment, None).clients;
    }
    let speaks_only_https = process.is_some_and(|name| HTTPS_ONLY.contains(&name));
    Candidates { clients, is_named, is_guess, speaks_only_https }
}

/// A JVM reads no variable by itself, but many programs for it do.
fn is_jvm(process: &str) -> bool {
    clients_in_process(process) == clients_in_process("java")
}

/// The destinations that a process with this environment and name would send to a proxy.
pub fn exposures<'a>(
    environment: &Environment,
    process: Option<&str>,
    destinations: &'a [Destination],
) -> Vec<Exposure<'a>> {
    let candidates = candidates(environment, process);
    destinations.iter().filter_map(|it| exposure(environment, &candidates, it)).collect()
}

pub(super) fn exposure<'a>(
    environment: &Environment,
    candidates: &Candidates,
    destination: &'a Destination,
) -> Option<Exposure<'a>> {
    let Candidates { clients, is_named, is_guess, speaks_only_https } = candidates;
    let has_plain_http = !speaks_only_https && destination.kind != Kind::ApiServer;
    let schemes = [true].into_iter().chain(has_plain_http.then_some(false));
    let urls: Vec<_> =
        schemes.map(|secure| Url::new(secure, &destination.host, Some(destination.port))).collect();
    let proxied = |client: &Client| {
        let url = urls.iter().find(|url| client.route(environment, url) == Route::Proxy)?;
        Some((*client, url))
    };
    let proxying: Vec<_> = clients.iter().filter_map(proxied).collect();
    let &(client, url) = proxying.iter().rfind(|(c, _)| c.caveat().is_none()).or(proxying.last())?;
    let is_known = environment.is_complete() && !is_guess;
    let is_usual = 4 * proxying.len() >= 3 * clients.len() && is_known;
    Some(Exposure {
        destination,
        certain: proxying.len() == clients.len() && is_known,
        likely: is_usual || (*is_named && is_known),
        is_usual,
        url: url.clone(),
        reason: route(client, environment, url).reason,
        clients: proxying.into_iter().map(|(client, _)| client).collect(),
    })
}
