//! Composes the one bypass list for a cluster that works in the most clients.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::Serialize;

use super::misroute::route;
use crate::clients::Client;
use crate::model::Route;
use crate::syntax::entry::is_below;
use crate::syntax::{Environment, Host, Url};

/// How many destinations of one kind are tried on each client; the rest would fare alike.
const MAX_PROBES: usize = 8;

/// What must be reached directly. Loopback is always added.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DirectHosts {
    /// Service, pod and node ranges.
    pub ranges: Vec<IpNet>,
    /// Addresses to list even inside a range, for clients without ranges: the API server's, say.
    pub addresses: Vec<IpAddr>,
    /// Host names.
    pub names: Vec<String>,
    /// Domains, with or without a leading dot.
    pub suffixes: Vec<String>,
}

impl DirectHosts {
    /// Adds one name or address.
    pub fn add(&mut self, host: &Host) {
        match host {
            Host::Address(address) => self.addresses.push(*address),
            name => self.names.push(name.to_string()),
        }
    }
}

/// A value for both `NO_PROXY` and `no_proxy`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Recommendation {
    /// The list.
    pub value: String,
    /// The clients that it does not wholly serve.
    pub unserved: Vec<Unserved>,
}

/// A client that would still proxy part of the cluster, or fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unserved {
    /// The client.
    pub client: Client,
    /// Its first failing, in one sentence.
    pub reason: String,
}

/// The list that keeps all of `cluster` from the proxy in the most clients, with the operator's
/// `own` entries at its end.
pub fn recommend(cluster: &DirectHosts, own: &[String]) -> Recommendation {
    let ranges: Vec<_> =
        cluster.ranges.iter().map(IpNet::trunc).filter(|r| r.prefix_len() > 0).collect();
    let suffixes: Vec<_> = cluster.suffixes.iter().filter_map(|suffix| name(suffix)).collect();
    let mut names: Vec<_> = cluster.names.iter().filter_map(|text| name(text)).collect();
    // `.corp.example` does not cover `corp.example` itself in every client.
    names.retain(|name| !suffixes.iter().any(|suffix| name != suffix && is_below(name, suffix)));
    let mut addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    addresses.extend(&cluster.addresses);

    let mut entries = vec!["localhost".to_owned()];
    entries.extend(addresses.iter().map(IpAddr::to_string));
    entries.extend(names.iter().cloned());
    entries.extend(suffixes.iter().map(|suffix| format!(".{suffix}")));
    entries.extend(ranges.iter().map(IpNet::to_string));
    entries.extend_from_slice(own);
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.clone()));

    let mut probes: Vec<_> =
        ranges.iter().take(MAX_PROBES).map(|range| range.broadcast().to_string()).collect();
    // Hardly anything asks for `::1` in a cluster without IPv6.
    let has_ipv6 = cluster.addresses.iter().any(IpAddr::is_ipv6)
        || ranges.iter().any(|range| range.addr().is_ipv6());
    addresses.retain(|address| has_ipv6 || address.is_ipv4());
    probes.extend(addresses.iter().take(MAX_PROBES).map(IpAddr::to_string));
    probes.extend(suffixes.iter().take(MAX_PROBES).map(|suffix| format!("example.{suffix}")));
    probes.extend(names.into_iter().take(MAX_PROBES).chain(["localhost".to_owned()]));

    // Some clients match an IPv6 address only in brackets, and httpx fails on brackets.
    let plain = assess(entries.join(","), &probes);
    entries.extend(addresses.iter().filter(|a| a.is_ipv6()).map(|address| format!("[{address}]")));
    let bracketed = assess(entries.join(","), &probes);
    if bracketed.0 > plain.0 { bracketed.1 } else { plain.1 }
}

/// `text` as a list entry, if it is a name and nothing more.
fn name(text: &str) -> Option<String> {
    let name = text.trim_start_matches("*.").trim_matches('.');
    let plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    (plain && (1..=253).contains(&name.len())).then(|| name.to_ascii_lowercase())
}

/// Tries `value` on every client. Breaking one is worse than leaving any number unserved.
fn assess(value: String, probes: &[String]) -> (Reverse<[usize; 3]>, Recommendation) {
    let environment = Environment::with_proxy_and_list(&value);
    let urls: Vec<_> = probes.iter().map(|host| Url::new(true, host, None)).collect();
    let (mut broken, mut misses, mut unserved) = (0, 0, Vec::new());
    for client in Client::all() {
        let dialect = client.dialect();
        let failing: Vec<_> = urls
            .iter()
            .filter(|url| dialect.judge(&environment, url).route() != Route::Direct)
            .collect();
        misses += failing.len();
        if let Some(url) = failing.first() {
            let decision = route(client, &environment, url);
            broken += usize::from(decision.route == Route::Error);
            unserved.push(Unserved { client, reason: decision.reason });
        } else if dialect.is_jvm() {
            let reason = format!("{} reads {} instead", dialect.title, dialect.list_name());
            unserved.push(Unserved { client, reason });
        }
    }
    (Reverse([broken, unserved.len(), misses]), Recommendation { value, unserved })
}
