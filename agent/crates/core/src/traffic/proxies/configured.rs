//! The proxies that the operator or the cluster names, and the endpoints that they stand for at the moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use proxywatch_dialects::Host;

use super::Endpoint;
use crate::traffic::observation::Time;

/// Clients cache addresses, and DNS may rotate through them, so one that has dropped out of the
/// answer is watched for this much longer.
const LINGER: Duration = Duration::from_mins(10);
const MAX_ADDRESSES: usize = 64;
/// Leaves room in the kernel's table for the proxies that are found, and for the self-test.
const MAX_ENDPOINTS: usize = 1000;

/// A proxy, as configured.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Proxy {
    /// By port or address.
    At(Endpoint),
    /// By name and port.
    Named(String, u16),
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(endpoint) => endpoint.fmt(f),
            Self::Named(name, port) => write!(f, "{name}:{port}"),
        }
    }
}

impl Proxy {
    /// The proxy at `host` and `port`.
    pub fn new(host: Host, port: u16) -> Self {
        match host {
            Host::Address(address) => Self::At(SocketAddr::new(address, port).into()),
            name => Self::Named(name.to_string(), port),
        }
    }

    /// The port that clients connect to.
    pub fn port(&self) -> u16 {
        match self {
            Self::At(Endpoint { port, .. }) | Self::Named(_, port) => *port,
        }
    }
}

/// Every proxy, with the addresses that it has been found at.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proxies(BTreeMap<Proxy, ProxyAddresses>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct ProxyAddresses {
    /// Each with the time of the last answer that had it.
    in_dns: BTreeMap<Endpoint, Time>,
    in_cluster: Vec<Endpoint>,
    /// The cluster's objects name it, and the operator does not.
    is_discovered: bool,
}

impl Proxies {
    /// Proxies whose names are still to be resolved.
    pub fn new(proxies: impl IntoIterator<Item = Proxy>) -> Self {
        Self(proxies.into_iter().map(|proxy| (proxy, ProxyAddresses::default())).collect())
    }

    /// Replaces the proxies that the cluster's objects name.
    pub fn set_discovered(&mut self, named: &BTreeSet<Proxy>) {
        self.0.retain(|proxy, known| !known.is_discovered || named.contains(proxy));
        for proxy in named {
            let discovered = || ProxyAddresses { is_discovered: true, ..ProxyAddresses::default() };
            self.0.entry(proxy.clone()).or_insert_with(discovered);
        }
    }

    /// Whether the operator names `proxy`.
    pub fn is_configured(&self, proxy: &Proxy) -> bool {
        self.0.get(proxy).is_some_and(|known| !known.is_discovered)
    }

    /// Each proxy, and whether only the cluster's objects name it.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Proxy, bool)> {
        self.0.iter().map(|(proxy, known)| (proxy, known.is_discovered))
    }

    /// Records a successful lookup. A failed one is not recorded, so the last answer stays.
    pub fn resolved(
        &mut self,
        proxy: &Proxy,
        addresses: impl IntoIterator<Item = IpAddr>,
        now: Time,
    ) {
        let Some(ProxyAddresses { in_dns: known, .. }) = self.0.get_mut(proxy) else { return };
        // A name that DNS blocks resolves to 0.0.0.0, which here would mean every address.
        let addresses =
            addresses.into_iter().filter(|address| !address.to_canonical().is_unspecified());
        let endpoints = addresses.map(|a| SocketAddr::new(a, proxy.port()).into());
        known.extend(endpoints.take(MAX_ADDRESSES).map(|endpoint| (endpoint, now)));
        known.retain(|_, seen| now.saturating_sub(*seen) < LINGER);
        if known.len() > MAX_ADDRESSES {
            known.retain(|_, seen| *seen == now);
        }
    }

    /// Records the addresses of the Service that `proxy` is, and of the pods behind it.
    pub fn served_by(&mut self, proxy: &Proxy, addresses: impl IntoIterator<Item = SocketAddr>) {
        if let Some(found) = self.0.get_mut(proxy) {
            found.in_cluster =
                addresses.into_iter().take(MAX_ENDPOINTS).map(Endpoint::from).collect();
        }
    }

    /// The endpoints of one proxy. Until a name that the operator gave is resolved, its port is
    /// watched on every address. A pod's spec must not have that power.
    pub fn endpoints_of(&self, proxy: &Proxy) -> Vec<Endpoint> {
        let known = self.0.get(proxy);
        let is_discovered = known.is_some_and(|known| known.is_discovered);
        let found =
            known.into_iter().flat_map(|found| found.in_dns.keys().chain(&found.in_cluster));
        let mut endpoints: Vec<_> = found.copied().collect();
        match proxy {
            Proxy::At(endpoint) => endpoints.push(*endpoint),
            Proxy::Named(_, port) if endpoints.is_empty() && !is_discovered => {
                endpoints.push(Endpoint { address: None, port: *port });
            }
            Proxy::Named(..) => {}
        }
        endpoints
    }

    /// The endpoints of all. If the operator's are too many, their ports are watched on every
    /// address. The others take what room is left.
    pub fn endpoints(&self) -> BTreeSet<Endpoint> {
        let of = |discovered| {
            let proxies = self.iter().filter(move |(_, it)| *it == discovered);
            proxies.flat_map(|(proxy, _)| self.endpoints_of(proxy))
        };
        let mut all: BTreeSet<_> = of(false).collect();
        if all.len() > MAX_ENDPOINTS {
            all = all.iter().map(|endpoint| Endpoint { address: None, ..*endpoint }).collect();
        }
        all.extend(of(true).take(MAX_ENDPOINTS.saturating_sub(all.len())));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, LINGER, Proxies, Proxy};

    #[test]
    fn a_name_from_a_pods_spec_never_stands_for_every_address() {
        let proxy = Proxy::Named("blocked".into(), 443);
        let mut proxies = Proxies::default();
        proxies.set_discovered(&[proxy.clone()].into());
        assert!(proxies.endpoints().is_empty());
        proxies.resolved(&proxy, [[0, 0, 0, 0].into()], Duration::ZERO);
        assert!(proxies.endpoints().is_empty());
    }

    #[test]
    fn an_old_address_is_watched_for_a_while_after_the_name_has_moved() {
        let proxy = Proxy::Named("egress".into(), 3128);
        let mut proxies = Proxies::new([proxy.clone()]);
        let watched = |proxies: &Proxies| {
            proxies.endpoints().iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(watched(&proxies), ["*:3128"]);
        proxies.resolved(&proxy, [[10, 0, 0, 1].into()], Duration::ZERO);
        proxies.resolved(&proxy, [[10, 0, 0, 2].into()], LINGER / 2);
        assert_eq!(watched(&proxies), ["10.0.0.1:3128", "10.0.0.2:3128"]);
        proxies.resolved(&proxy, [[10, 0, 0, 2].into()], LINGER);
        assert_eq!(watched(&proxies), ["10.0.0.2:3128"]);
    }
}
