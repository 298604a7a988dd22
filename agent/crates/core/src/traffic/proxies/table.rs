//! Every proxy that is known, with where it came from and how many requests it has had.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use foldhash::HashMap;
use proxywatch_dialects::Host;
use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use super::found::FoundProxies;
use super::{Endpoint, Proxies, Proxy, RequestCount};
use crate::traffic::observation::Time;

/// Beyond this, a tenant's first proxy replaces the one that has been idle longest. Requests to a
/// proxy that is not listed are still judged.
const MAX_CONFIRMED: usize = 256;
/// A pod could name any server as its proxy, even another team's database.
const MAX_CONFIRMED_PER_TENANT: usize = 16;
const MAX_UNCONFIRMED: usize = 64;
const MAX_UNCONFIRMED_PER_TENANT: usize = 8;

/// How a proxy came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProxyOrigin {
    /// The operator named it.
    Configured,
    /// An object in the cluster names it.
    Cluster,
    /// A process that sent it a request names it in its own settings.
    Environment,
    /// It answers as a proxy does, but no setting names it. Its requests are not judged.
    Unconfirmed,
}

/// A proxy, in the form that `status` shows.
#[derive(Clone, Debug, Serialize)]
pub struct ListedProxy {
    /// Its name or address, and its port.
    pub address: String,
    /// How it came to be known.
    pub origin: ProxyOrigin,
    /// How many requests it has had.
    pub requests: RequestCount,
}

/// What is known of the server that a connection leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// The operator named it, by its address or by its port alone.
    Configured {
        /// Whether by more than its port.
        by_address: bool,
    },
    /// A pod's word made it a proxy.
    Found {
        /// The name that the cluster's objects have for it, if they have one.
        named: Option<&'a Proxy>,
        /// Whether it has had a request.
        is_used: bool,
    },
    /// It is not known to be a proxy.
    Unknown,
}

#[derive(Clone, Debug)]
struct NamedEntry {
    proxy: Proxy,
    origin: ProxyOrigin,
    requests: RequestCount,
}

/// The table.
#[derive(Debug)]
pub struct ProxyTable {
    named: Proxies,
    entries: BTreeMap<Proxy, NamedEntry>,
    by_endpoint: HashMap<Endpoint, Vec<NamedEntry>>,
    confirmed: FoundProxies,
    unconfirmed: FoundProxies,
    has_changed: bool,
}

impl Default for ProxyTable {
    fn default() -> Self {
        Self {
            named: Proxies::default(),
            entries: BTreeMap::new(),
            by_endpoint: HashMap::default(),
            confirmed: FoundProxies::new(MAX_CONFIRMED, MAX_CONFIRMED_PER_TENANT),
            unconfirmed: FoundProxies::new(MAX_UNCONFIRMED, MAX_UNCONFIRMED_PER_TENANT),
            has_changed: false,
        }
    }
}

impl ProxyTable {
    /// The proxies that the operator or the cluster names.
    pub fn named(&self) -> &Proxies {
        &self.named
    }

    /// Replaces them. One that was found under its address passes its count on to its name.
    pub fn set_named(&mut self, named: Proxies) {
        let before = std::mem::take(&mut self.entries);
        self.by_endpoint.clear();
        for (proxy, is_discovered) in named.iter() {
            let entry = NamedEntry {
                proxy: proxy.clone(),
                origin: if is_discovered { ProxyOrigin::Cluster } else { ProxyOrigin::Configured },
                requests: before.get(proxy).map(|old| old.requests.clone()).unwrap_or_default(),
            };
            for endpoint in BTreeSet::from_iter(named.endpoints_of(proxy)) {
                if let Some(address) = endpoint.address.map(|ip| (ip, endpoint.port).into()) {
                    let found = self.confirmed.remove(address) + self.unconfirmed.remove(address);
                    entry.requests.add(found);
                }
                self.by_endpoint.entry(endpoint).or_default().push(entry.clone());
            }
            self.entries.insert(proxy.clone(), entry);
        }
        (self.named, self.has_changed) = (named, true);
    }

    /// The entries that `server` matches, each with whether it does so by address.
    fn named_at(&self, server: SocketAddr) -> impl Iterator<Item = (&NamedEntry, bool)> {
        [Some(server.ip()), None].into_iter().flat_map(move |address| {
            let entries = self.by_endpoint.get(&Endpoint { address, port: server.port() });
            entries.into_iter().flatten().map(move |entry| (entry, address.is_some()))
        })
    }

    /// What is known of `server`.
    pub fn standing(&self, server: SocketAddr) -> Standing<'_> {
        match (self.named_at(server).min_by_key(|(it, _)| it.origin), self.confirmed.get(server)) {
            (Some((entry, by_address)), _) if entry.origin == ProxyOrigin::Configured => {
                Standing::Configured { by_address }
            }
            (Some((entry, _)), _) => {
                Standing::Found { named: Some(&entry.proxy), is_used: entry.requests.get() > 0 }
            }
            (None, Some(found)) => {
                Standing::Found { named: None, is_used: found.requests.get() > 0 }
            }
            (None, None) => Standing::Unknown,
        }
    }

    /// Whether it holds a proxy that a setting names. One that was found on loopback does not count,
    /// since it may be one process's own.
    pub fn knows_one_for_all(&self) -> bool {
        !self.entries.is_empty() || self.confirmed.iter().any(|(at, _)| !at.ip().is_loopback())
    }

    /// The proxies of this `origin` that have a name or an address, the busiest first.
    pub fn named_by(&self, origin: ProxyOrigin) -> Vec<(Host, u16)> {
        let mut entries: Vec<_> = self.entries.values().filter(|it| it.origin == origin).collect();
        entries.sort_by_key(|entry| Reverse(entry.requests.get()));
        let place = |entry: &&NamedEntry| match &entry.proxy {
            Proxy::At(endpoint) => Some((Host::Address(endpoint.address?), endpoint.port)),
            Proxy::Named(name, port) => Some((Host::parse(name), *port)),
        };
        entries.iter().filter_map(place).collect()
    }

    /// Counts a request to `server`, if that is in the table as a proxy.
    pub fn count(&mut self, server: SocketAddr, now: Time) {
        for (entry, _) in self.named_at(server) {
            entry.requests.add(1);
        }
        self.confirmed.count(server, now);
    }

    /// Takes an unknown `server` for a proxy from now on. Returns whether there was room.
    pub fn confirm(&mut self, server: SocketAddr, tenant: u64, now: Time) -> bool {
        let requests = self.unconfirmed.get(server).map_or(0, |known| known.requests.get());
        let is_added = self.confirmed.add(server, requests, tenant, now);
        if is_added {
            self.unconfirmed.remove(server);
            self.has_changed = true;
        }
        is_added
    }

    /// Counts a request to a `server` that no setting names. Returns whether there was room.
    pub fn count_unconfirmed(&mut self, server: SocketAddr, tenant: u64, now: Time) -> bool {
        if self.unconfirmed.count(server, now) {
            return true;
        }
        let is_added = self.unconfirmed.add(server, 1, tenant, now);
        self.has_changed |= is_added;
        is_added
    }

    /// Forgets the found proxies that have been idle for an hour.
    pub fn expire(&mut self, now: Time) {
        self.has_changed |= self.confirmed.expire(now) | self.unconfirmed.expire(now);
    }

    /// The endpoints whose connections are to be followed from their start.
    pub fn endpoints(&self) -> BTreeSet<Endpoint> {
        let mut all = self.named.endpoints();
        all.extend(self.found().map(Endpoint::from));
        all
    }

    /// The proxies that have been found from their clients' settings.
    pub fn found(&self) -> impl Iterator<Item = SocketAddr> {
        self.confirmed.iter().map(|(&address, _)| address)
    }

    /// Every proxy, if one has been added or removed since the last call.
    pub fn take_news(&mut self) -> Option<Vec<ListedProxy>> {
        if !std::mem::take(&mut self.has_changed) {
            return None;
        }
        let listed = |address: String, origin, requests: &RequestCount| ListedProxy {
            address,
            origin,
            requests: requests.clone(),
        };
        let named = self.entries.values();
        let mut all: Vec<_> =
            named.map(|it| listed(it.proxy.to_string(), it.origin, &it.requests)).collect();
        for (table, origin) in [
            (&self.confirmed, ProxyOrigin::Environment),
            (&self.unconfirmed, ProxyOrigin::Unconfirmed),
        ] {
            all.extend(table.iter().map(|(at, it)| listed(at.to_string(), origin, &it.requests)));
        }
        all.sort_by(|a, b| (a.origin, &a.address).cmp(&(b.origin, &b.address)));
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{
        MAX_CONFIRMED, MAX_CONFIRMED_PER_TENANT, Proxies, Proxy, ProxyTable, SocketAddr, Standing,
        Time,
    };

    fn server(port: usize) -> SocketAddr {
        ([10, 0, 0, 1], port.try_into().unwrap()).into()
    }

    fn rows(table: &mut ProxyTable) -> Vec<String> {
        let listed = table.take_news().unwrap_or_default().into_iter();
        listed.map(|it| format!("{} {:?} {}", it.address, it.origin, it.requests.get())).collect()
    }

    #[test]
    fn a_tenant_has_only_its_share_and_a_newcomer_always_finds_room() {
        let mut table = ProxyTable::default();
        let added = (0..100).filter(|&port| table.confirm(server(port), 0, Time::ZERO)).count();
        assert_eq!(added, MAX_CONFIRMED_PER_TENANT);
        for port in 100..1000 {
            table.confirm(server(port), port as u64 / 20, Time::ZERO);
        }
        assert_eq!(table.endpoints().len(), MAX_CONFIRMED);
        assert!(table.confirm(server(3128), u64::MAX, Time::ZERO));
        assert_eq!(table.endpoints().len(), MAX_CONFIRMED);
    }

    #[test]
    fn a_found_proxy_goes_an_hour_after_its_last_request() {
        let mut table = ProxyTable::default();
        table.confirm(server(1), 0, Time::ZERO);
        table.count_unconfirmed(server(2), 0, Time::ZERO);
        table.count(server(1), Duration::from_mins(30));
        table.expire(Duration::from_mins(89));
        assert_eq!(rows(&mut table), ["10.0.0.1:1 Environment 1"]);
        table.expire(Duration::from_mins(90));
        assert_eq!(table.standing(server(1)), Standing::Unknown);
    }

    #[test]
    fn eight_unconfirmed_proxies_are_listed_for_a_tenant_and_64_in_all() {
        let listed = |tenants: usize, each: usize| {
            let mut table = ProxyTable::default();
            for port in 0..tenants * each {
                table.count_unconfirmed(server(port + 1), (port / each) as u64, Time::ZERO);
            }
            rows(&mut table).len()
        };
        assert_eq!([listed(1, 8), listed(1, 9), listed(64, 1), listed(65, 1)], [8, 8, 64, 64]);
    }

    #[test]
    fn a_count_follows_its_proxy_from_unconfirmed_to_named() {
        let mut table = ProxyTable::default();
        table.count_unconfirmed(server(1), 0, Time::ZERO);
        assert_eq!(rows(&mut table), ["10.0.0.1:1 Unconfirmed 1"]);
        table.confirm(server(1), 0, Time::ZERO);
        table.count(server(1), Time::ZERO);
        assert_eq!(rows(&mut table), ["10.0.0.1:1 Environment 2"]);
        let proxy = Proxy::Named("egress".into(), 1);
        let mut named = Proxies::new([proxy.clone()]);
        named.resolved(&proxy, [server(1).ip()], Time::ZERO);
        table.set_named(named);
        assert_eq!(rows(&mut table), ["egress:1 Configured 2"]);
    }
}
