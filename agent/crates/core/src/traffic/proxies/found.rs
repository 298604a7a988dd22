//! Endpoints that were learned from traffic. Any pod can add one, so each has only a share.

use std::net::SocketAddr;
use std::time::Duration;

use super::RequestCount;
use crate::bounded::{BoundedLru, Quota};
use crate::traffic::observation::Time;

/// How long an endpoint stays after its last request.
const IDLE_LIMIT: Duration = Duration::from_hours(1);

#[derive(Debug)]
pub(super) struct FoundProxy {
    pub requests: RequestCount,
    last_used: Time,
    tenant: u64,
}

#[derive(Debug)]
pub(super) struct FoundProxies {
    entries: BoundedLru<SocketAddr, FoundProxy>,
    quota: Quota,
    limit: usize,
}

impl FoundProxies {
    pub fn new(limit: usize, limit_per_tenant: usize) -> Self {
        let entries = BoundedLru::new(limit, usize::MAX);
        Self { entries, quota: Quota::new(limit_per_tenant), limit }
    }

    pub fn get(&self, address: SocketAddr) -> Option<&FoundProxy> {
        self.entries.peek(&address)
    }

    /// Counts a request, and returns whether `address` is in the table.
    pub fn count(&mut self, address: SocketAddr, now: Time) -> bool {
        let Some(known) = self.entries.touch(&address) else { return false };
        known.requests.add(1);
        known.last_used = now;
        true
    }

    /// Adds an endpoint that is not in the table, and returns whether there was room. In a full
    /// table, a tenant's first one takes the place of the one that has been idle longest.
    pub fn add(&mut self, address: SocketAddr, requests: u64, tenant: u64, now: Time) -> bool {
        let is_full = self.entries.count() >= self.limit;
        if !self.quota.has_room(tenant) || (is_full && !self.quota.is_new(tenant)) {
            return false;
        }
        self.quota.take(tenant);
        let new = FoundProxy { requests: RequestCount::default(), last_used: now, tenant };
        new.requests.add(requests);
        self.entries.insert(address, new, 0);
        if let Some((_, displaced)) = self.entries.pop_excess() {
            self.quota.give_back(displaced.tenant);
        }
        true
    }

    /// Takes an endpoint out, and returns how many requests it has had.
    pub fn remove(&mut self, address: SocketAddr) -> u64 {
        let Some(removed) = self.entries.remove(&address) else { return 0 };
        self.quota.give_back(removed.tenant);
        removed.requests.get()
    }

    /// Forgets the endpoints that have been idle for long, and returns whether there were any.
    pub fn expire(&mut self, now: Time) -> bool {
        let before = self.entries.count();
        let is_idle = |known: &FoundProxy| now.saturating_sub(known.last_used) >= IDLE_LIMIT;
        while let Some((_, idle)) = self.entries.pop_oldest_if(is_idle) {
            self.quota.give_back(idle.tenant);
        }
        self.entries.count() < before
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SocketAddr, &FoundProxy)> {
        self.entries.entries()
    }
}
