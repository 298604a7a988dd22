//! Infers which clients could have sent a request, from its `User-Agent`, its shape and its process.

use crate::model::{Client, Patterns, Recognition, version_in};
use crate::request::{Protocol, Shape};

/// How many words of a `User-Agent` are looked at.
const MAX_WORDS: usize = 16;

/// The clients that fit a request. Never empty.
pub(crate) fn fitting(
    process: Option<&str>,
    protocol: Protocol,
    user_agent: Option<&str>,
    shape: Shape,
) -> Vec<Client> {
    let program = process.and_then(|process| by_name(process, |signs| signs.programs));
    let agrees = |announced: &Vec<Client>| {
        program
            .as_ref()
            .is_none_or(|program| announced.iter().any(|client| program.contains(client)))
    };
    if let Some(clients) = user_agent.and_then(by_user_agent).filter(agrees) {
        return clients;
    }
    let in_process = process.and_then(clients_in_process);
    let mut alike = in_process.clone().unwrap_or_else(|| Client::all().collect());
    alike.retain(|client| client.recognition().sends(protocol, shape));
    let Some(first) = alike.first() else { return in_process.unwrap_or_else(fallback_clients) };
    // Across runtimes, a client that reads no list would explain anything: blaming it is a guess.
    if alike.iter().any(|client| client.recognition().runtime != first.recognition().runtime) {
        alike.retain(|client| client.reads_list());
    }
    alike
}

/// The clients that a process of this name may hold, if the name tells.
pub fn clients_in_process(process: &str) -> Option<Vec<Client>> {
    by_name(process, |signs| signs.programs).or_else(|| by_name(process, |signs| signs.runtime))
}

/// The clients that an unrecognised request may come from.
pub(crate) fn fallback_clients() -> Vec<Client> {
    Client::all().filter(|client| !client.recognition().always_recognised).collect()
}

fn by_name(process: &str, names: fn(&Recognition) -> Patterns) -> Option<Vec<Client>> {
    some_clients(|client| version_in(process, names(client.recognition())).is_some())
}

/// The first word that names any client decides.
fn by_user_agent(user_agent: &str) -> Option<Vec<Client>> {
    user_agent.split(' ').take(MAX_WORDS).find_map(|word| {
        some_clients(|client| {
            version_in(word, client.recognition().user_agents).is_some_and(|version| {
                Client::at(client.name(), version).is_none_or(|exact| exact == client)
            })
        })
    })
}

fn some_clients(fits: impl Fn(Client) -> bool) -> Option<Vec<Client>> {
    let clients: Vec<_> = Client::all().filter(|&client| fits(client)).collect();
    (!clients.is_empty()).then_some(clients)
}
