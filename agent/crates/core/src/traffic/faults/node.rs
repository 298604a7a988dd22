//! What is known to work on this node: direct access, external names, and which proxy.

use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::quality::RandomState;
use proxywatch_dialects::{Host, NamedProxy, Protocol, Scheme};

use super::troubles::Trouble;
use crate::bounded::BoundedLru;
use crate::traffic::observation::{ConnectionOrigin, Time};
use crate::traffic::processes::{ProcessInfo, ProcessSettings};

/// How long one success speaks for the node.
const MEMORY: Duration = Duration::from_hours(1);
/// The kernel tells of one process's successes with one server only about once in this time.
const SUCCESS_INTERVAL: Duration = Duration::from_millis(1100);
pub(super) const MAX_SUCCESSES: usize = 2048;
const MAX_FORWARDED_HOSTS: usize = 2048;

/// The proxy that last forwarded an external request.
#[derive(Debug)]
struct WorkingProxy {
    server: SocketAddr,
    protocol: Protocol,
    settings: Option<Arc<ProcessSettings>>,
    time: Time,
}

#[derive(Debug)]
pub(super) struct NodeAccess {
    pub reached_outside: Option<Time>,
    pub resolved_outside: Option<Time>,
    /// When a process last reached a port by one name, or over IPv4 by any, and when anyone last
    /// reached a host.
    successes: BoundedLru<u64, Time>,
    /// When a proxy last forwarded a request to an external host.
    forwarded: BoundedLru<u64, Time>,
    working: Option<WorkingProxy>,
    hasher: RandomState,
}

impl Default for NodeAccess {
    fn default() -> Self {
        Self {
            reached_outside: None,
            resolved_outside: None,
            successes: BoundedLru::new(MAX_SUCCESSES, usize::MAX),
            forwarded: BoundedLru::new(MAX_FORWARDED_HOSTS, usize::MAX),
            working: None,
            hasher: RandomState::default(),
        }
    }
}

fn is_recent(time: Option<Time>, now: Time) -> bool {
    time.is_some_and(|time| now.saturating_sub(time) < MEMORY)
}

impl NodeAccess {
    pub fn has_direct_access(&self, now: Time) -> bool {
        is_recent(self.reached_outside, now)
    }

    pub fn resolves_external_names(&self, now: Time) -> bool {
        is_recent(self.resolved_outside, now)
    }

    fn key(&self, origin: &ConnectionOrigin, name: Option<&str>) -> u64 {
        self.hasher.hash_one((origin.sender(), origin.server.port(), name))
    }

    pub fn remember_success(&mut self, origin: &ConnectionOrigin, name: Option<&str>, time: Time) {
        let any_name = origin.server.is_ipv4().then_some(None);
        for name in name.map(Some).into_iter().chain(any_name) {
            self.successes.cache(self.key(origin, name), time, 0);
        }
        self.successes.cache(self.host_key(origin, name), time, 0);
    }

    fn host_key(&self, origin: &ConnectionOrigin, name: Option<&str>) -> u64 {
        self.hasher.hash_one((name.ok_or(origin.server.ip()), origin.server.port()))
    }

    /// Whether this very host has lately been reached directly, as a firewall's exception may be.
    pub fn has_reached(&self, trouble: &Trouble, name: Option<&str>) -> bool {
        is_recent(self.successes.peek(&self.host_key(&trouble.origin, name)).copied(), trouble.last)
    }

    /// Whether the client got through on another address of the same `name`. With no name, any
    /// success over IPv4 makes up for a failure over IPv6.
    pub fn is_made_up_for(&self, trouble: &Trouble, name: Option<&str>) -> bool {
        let success = self.successes.peek(&self.key(&trouble.origin, name));
        (name.is_some() || trouble.origin.server.is_ipv6())
            && success.is_some_and(|&time| time + SUCCESS_INTERVAL >= trouble.started)
    }

    pub fn note_forwarded_to(&mut self, host: &Host, time: Time) {
        self.forwarded.cache(self.hasher.hash_one(host), time, 0);
    }

    pub fn proxy_reaches(&self, host: &Host, now: Time) -> bool {
        is_recent(self.forwarded.peek(&self.hasher.hash_one(host)).copied(), now)
    }

    pub fn note_forwarded(
        &mut self,
        server: SocketAddr,
        protocol: Protocol,
        process: Option<&Arc<ProcessInfo>>,
        time: Time,
    ) {
        match &mut self.working {
            Some(working) if working.server == server => working.time = time,
            // Nobody else can use what listens on one pod's loopback.
            _ if server.ip().is_loopback() => {}
            working => {
                let settings = process.and_then(|it| it.settings.clone());
                *working = Some(WorkingProxy { server, protocol, settings, time });
            }
        }
    }

    /// Where that proxy is, and how its client's settings name it.
    pub fn working_proxy(&self, now: Time) -> Option<(SocketAddr, NamedProxy)> {
        let working = self.working.as_ref().filter(|it| is_recent(Some(it.time), now))?;
        let server = working.server;
        let mut named = working.settings.iter().flat_map(|it| it.environment.named_proxies());
        let is_it = |it: &NamedProxy| {
            it.port() == server.port()
                && !matches!(it.host, Host::Address(other) if other != server.ip())
        };
        let scheme = match working.protocol {
            Protocol::Socks4 | Protocol::Socks5 => Scheme::Socks,
            Protocol::Http | Protocol::HttpConnect => Scheme::Http,
        };
        let host = named.find(is_it).map_or(Host::Address(server.ip()), |named| named.host);
        Some((server, NamedProxy::new(scheme, host, server.port())))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use super::super::troubles::Symptom;
    use super::{ConnectionOrigin, Duration, Host, MEMORY, NodeAccess, Protocol, Time, Trouble};

    #[test]
    fn the_latest_2048_successes_are_remembered() {
        let origin = |n| {
            let server = (Ipv6Addr::from_bits(n), 443).into();
            ConnectionOrigin { server, client: None, on_host: true, cgroup: None, caller: None }
        };
        let knows_the_first = |count| {
            let mut node = NodeAccess::default();
            (0..count).for_each(|n| node.remember_success(&origin(n), None, Time::ZERO));
            node.has_reached(&Trouble::new(Symptom::PlainAnswerToTls, &origin(0), Time::ZERO), None)
        };
        assert_eq!([2048, 2049].map(knows_the_first), [true, false]);
    }

    #[test]
    fn the_latest_2048_forwarded_hosts_are_remembered() {
        let host = |n| Host::Name(format!("{n}.example.com"));
        let knows_the_first = |count| {
            let mut node = NodeAccess::default();
            (0..count).for_each(|n| node.note_forwarded_to(&host(n), Time::ZERO));
            node.proxy_reaches(&host(0), Time::ZERO)
        };
        assert_eq!([2048, 2049].map(knows_the_first), [true, false]);
    }

    #[test]
    fn a_success_speaks_for_the_node_for_an_hour() {
        let mut node = NodeAccess { reached_outside: Some(Time::ZERO), ..NodeAccess::default() };
        node.note_forwarded(([10, 0, 0, 1], 3128).into(), Protocol::Http, None, Time::ZERO);
        node.note_forwarded(([127, 0, 0, 1], 1).into(), Protocol::Http, None, Time::ZERO);
        let just_before = MEMORY.saturating_sub(Duration::from_secs(1));
        assert!(node.has_direct_access(just_before) && !node.has_direct_access(MEMORY));
        assert_eq!(node.working_proxy(just_before).unwrap().1.authority(), "10.0.0.1:3128");
        assert!(node.working_proxy(MEMORY).is_none());
    }
}
