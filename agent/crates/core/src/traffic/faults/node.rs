//! What is known to work on this node: direct access, external names, and what a proxy forwards.

use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use foldhash::quality::RandomState;
use proxywatch_dialects::Host;

use super::breadth::{Breadth, Witness, domain_of, is_recent, site_of};
use super::troubles::Trouble;
use crate::bounded::BoundedLru;
use crate::traffic::observation::{ConnectionOrigin, Time};

/// The kernel tells of one process's successes with one server only about once in this time.
const SUCCESS_INTERVAL: Duration = Duration::from_millis(1100);
/// A direct success takes one entry for its host, and up to two for its process.
pub(super) const MAX_SUCCESSES: usize = 2048;
const MAX_RESOLVED_DOMAINS: usize = 1024;
/// The bypass of a process that has been forgotten gets the general advice.
const MAX_PROXY_USERS: usize = 1024;
/// For a host that has been forgotten, `list_too_broad` is only a warning.
const MAX_FORWARDED_HOSTS: usize = 2048;

#[derive(Debug)]
pub(super) struct NodeAccess {
    reached: Breadth,
    resolved: Breadth,
    /// When a name of each external domain last resolved.
    resolved_domains: BoundedLru<u64, Time>,
    /// When a process last reached a port by one name, or over IPv4 by any, and when anyone last
    /// reached a host.
    successes: BoundedLru<u64, Time>,
    /// When a proxy last forwarded a request to an external host.
    forwarded: BoundedLru<u64, Time>,
    proxy_users: BoundedLru<u64, ()>,
    hasher: RandomState,
}

impl Default for NodeAccess {
    fn default() -> Self {
        Self {
            reached: Breadth::default(),
            resolved: Breadth::default(),
            resolved_domains: BoundedLru::new(MAX_RESOLVED_DOMAINS, usize::MAX),
            successes: BoundedLru::new(MAX_SUCCESSES, usize::MAX),
            forwarded: BoundedLru::new(MAX_FORWARDED_HOSTS, usize::MAX),
            proxy_users: BoundedLru::new(MAX_PROXY_USERS, usize::MAX),
            hasher: RandomState::default(),
        }
    }
}

impl NodeAccess {
    pub fn has_direct_access(&self, now: Time) -> bool {
        self.reached.is_broad(now)
    }

    /// Whether `name` would resolve here if it existed.
    pub fn could_resolve(&self, name: &str, now: Time) -> bool {
        self.resolved.is_broad(now) || is_recent(self.last_resolved(name), now)
    }

    /// When a name of the same domain last resolved.
    pub fn last_resolved(&self, name: &str) -> Option<Time> {
        self.resolved_domains.peek(&self.hasher.hash_one(domain_of(name))).copied()
    }

    fn witness(&self, tenant: impl Hash, name: &str, time: Time) -> Witness {
        let site = self.hasher.hash_one(site_of(name));
        Witness { tenant: self.hasher.hash_one(tenant), site, time }
    }

    /// Notes that `tenant` has reached the external `name` without a proxy.
    pub fn note_direct_access(&mut self, tenant: impl Hash, name: &str, time: Time) {
        self.reached.note(self.witness(tenant, name, time));
    }

    /// Notes that the external `name` has resolved for `tenant`.
    pub fn note_resolved(&mut self, tenant: impl Hash, name: &str, time: Time) {
        self.resolved.note(self.witness(tenant, name, time));
        self.resolved_domains.cache(self.hasher.hash_one(domain_of(name)), time, 0);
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

    /// Notes that a proxy has forwarded a request of `origin` to `host`.
    pub fn note_forwarded(&mut self, origin: &ConnectionOrigin, host: &Host, time: Time) {
        self.forwarded.cache(self.hasher.hash_one(host), time, 0);
        if let Some(caller) = origin.caller {
            self.proxy_users.cache(caller.image, (), 0);
        }
    }

    pub fn proxy_reaches(&self, host: &Host, now: Time) -> bool {
        is_recent(self.forwarded.peek(&self.hasher.hash_one(host)).copied(), now)
    }

    /// Whether a proxy has forwarded a request for this very process.
    pub fn uses_proxy(&self, origin: &ConnectionOrigin) -> bool {
        origin.caller.is_some_and(|caller| self.proxy_users.peek(&caller.image).is_some())
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use super::super::troubles::Symptom;
    use super::{ConnectionOrigin, Host, NodeAccess, Time, Trouble};

    fn origin(n: u128) -> ConnectionOrigin {
        let server = (Ipv6Addr::from_bits(n), 443).into();
        ConnectionOrigin { server, client: None, on_host: true, cgroup: None, caller: None }
    }

    #[test]
    fn the_latest_2048_successes_are_remembered() {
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
            (0..count).for_each(|n| node.note_forwarded(&origin(0), &host(n), Time::ZERO));
            node.proxy_reaches(&host(0), Time::ZERO)
        };
        assert_eq!([2048, 2049].map(knows_the_first), [true, false]);
    }

    #[test]
    fn the_latest_1024_resolved_domains_are_remembered() {
        let knows_the_first = |count| {
            let mut node = NodeAccess::default();
            (0..count).for_each(|n| node.note_resolved(0, &format!("a.{n}.example"), Time::ZERO));
            node.could_resolve("b.0.example", Time::ZERO)
        };
        assert_eq!([1024, 1025].map(knows_the_first), [true, false]);
    }
}
