//! The names that DNS has lately given addresses for. A cgroup learns only of its own lookups.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::bounded::FairLru;
use crate::traffic::classify::is_public;
use crate::traffic::decode::DnsAnswer;
use crate::traffic::observation::{ConnectionOrigin, Time};

/// The oldest is forgotten, and a bypass to it then has an address but no name.
const MAX_ADDRESSES: usize = 4096;
const MAX_BYTES: usize = 512 << 10;
/// The sites of one CDN share its addresses.
const MAX_LOOKUPS_OF_ADDRESS: usize = 4;
/// The answers for IPv4 and for IPv6 come within this time of each other.
const SAME_LOOKUP: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
struct NameLookup {
    name: Arc<str>,
    /// See [`ConnectionOrigin::sender`].
    sender: u64,
    time: Time,
}

/// Each address has its lookups, the latest first.
#[derive(Debug)]
pub(super) struct ResolvedNames(FairLru<(u64, IpAddr), Vec<NameLookup>>);

impl Default for ResolvedNames {
    fn default() -> Self {
        Self(FairLru::new(MAX_ADDRESSES, MAX_BYTES))
    }
}

impl ResolvedNames {
    pub fn learn(&mut self, origin: &ConnectionOrigin, answer: DnsAnswer, time: Time) {
        let new = NameLookup { name: answer.name.into(), sender: origin.sender(), time };
        let tenant = origin.tenant();
        for address in answer.addresses {
            let key = (tenant, address);
            let mut lookups = self.0.touch(&key).map(std::mem::take).unwrap_or_default();
            lookups.retain(|old| (old.sender, &old.name) != (new.sender, &new.name));
            if lookups.len() == MAX_LOOKUPS_OF_ADDRESS {
                // Processes that all want one name must not push out another name.
                let same_name = lookups.iter().rposition(|old| old.name == new.name);
                lookups.remove(same_name.unwrap_or(MAX_LOOKUPS_OF_ADDRESS - 1));
            }
            lookups.reserve_exact(1);
            lookups.insert(0, new.clone());
            let bytes = lookups.iter().map(|it| size_of_val(it) + it.name.len()).sum();
            self.0.insert(tenant, key, lookups, bytes);
        }
    }

    /// The name that the client had in mind when it began to connect, `at` that time: the last that
    /// it looked up itself, or else the last that its cgroup did.
    pub fn of(&self, origin: &ConnectionOrigin, at: Time) -> Option<&str> {
        let lookups = self.0.peek(&(origin.tenant(), origin.server.ip()))?;
        let sender = origin.sender();
        lookups.iter().min_by_key(|it| (it.sender != sender, it.time > at)).map(|it| &*it.name)
    }

    /// Whether `name` also has a private address, which the client may go on to use.
    pub fn has_private_address(&self, origin: &ConnectionOrigin, name: &str) -> bool {
        let mut private = self.0.of_tenant(origin.tenant()).filter(|((_, it), _)| !is_public(*it));
        private.any(|(_, lookups)| lookups.iter().any(|it| *it.name == *name))
    }

    /// Whether `name` has only just been given an address, as one that has IPv6 alone is.
    pub fn has_just_resolved(&self, origin: &ConnectionOrigin, name: &str, now: Time) -> bool {
        let latest = self.0.of_tenant(origin.tenant()).filter_map(|(_, lookups)| lookups.first());
        let mut latest = latest.take(MAX_LOOKUPS_OF_ADDRESS);
        latest.any(|it| *it.name == *name && now.saturating_sub(it.time) < SAME_LOOKUP)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::{ConnectionOrigin, DnsAnswer, MAX_ADDRESSES, ResolvedNames, Time};
    use crate::traffic::observation::Caller;

    fn origin(cgroup: u64, image: u64, address: u32) -> ConnectionOrigin {
        ConnectionOrigin {
            server: (Ipv4Addr::from_bits(address), 443).into(),
            client: None,
            on_host: false,
            cgroup: Some(cgroup),
            caller: Some(Caller { pid: 1, name: [0; 16], image }),
        }
    }

    fn learn(names: &mut ResolvedNames, origin: &ConnectionOrigin, name: &str, second: u64) {
        let answer = DnsAnswer { name: name.into(), addresses: vec![origin.server.ip()] };
        names.learn(origin, answer, Time::from_secs(second));
    }

    #[test]
    fn the_table_is_bounded_and_a_crawler_erases_only_its_own_names() {
        for (length, most) in [(8, MAX_ADDRESSES), (253, 2048)] {
            let mut names = ResolvedNames::default();
            learn(&mut names, &origin(1, 1, 1), "wanted.example", 0);
            (0..20_000).for_each(|n| learn(&mut names, &origin(2, 2, n), &"a".repeat(length), 0));
            let kept = (0..20_000).filter_map(|n| names.of(&origin(2, 2, n), Time::ZERO)).count();
            assert!((most / 2..most).contains(&kept), "{kept}");
            assert_eq!(names.of(&origin(1, 1, 1), Time::ZERO), Some("wanted.example"));
        }
    }

    #[test]
    fn of_the_names_of_one_address_a_sender_gets_the_one_that_it_had_looked_up() {
        let mut names = ResolvedNames::default();
        learn(&mut names, &origin(1, 1, 7), "first.example", 1);
        learn(&mut names, &origin(1, 1, 7), "second.example", 3);
        (2..100).for_each(|image| learn(&mut names, &origin(1, image, 7), "other.example", 4));
        for (image, second, name) in
            [(1, 2, "first.example"), (1, 5, "second.example"), (500, 5, "other.example")]
        {
            assert_eq!(names.of(&origin(1, image, 7), Time::from_secs(second)), Some(name));
        }
        assert_eq!(names.of(&origin(2, 1, 7), Time::MAX), None);
    }
}
