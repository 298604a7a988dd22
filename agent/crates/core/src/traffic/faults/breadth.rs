//! Evidence that something works for the whole node. One site proves nothing, since most firewalls
//! allow a few, and neither does one tenant, which may serve any address on its own loopback.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;
use proxywatch_dialects::{Host, is_public_suffix};

use crate::traffic::observation::Time;

/// How long a success is remembered.
const MEMORY: Duration = Duration::from_hours(1);
/// So many unrelated sites do not behave alike by chance.
pub(super) const SEVERAL: usize = 3;

/// A success. The tenant and the site are hashes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Witness {
    pub tenant: u64,
    pub site: u64,
    pub time: Time,
}

/// The latest witnesses, no two of which share a tenant or a site.
#[derive(Debug, Default)]
pub(super) struct Breadth(Vec<Witness>);

impl Breadth {
    pub fn note(&mut self, new: Witness) {
        self.0.retain(|old| is_recent(Some(old.time), new.time));
        let shares = |old: &Witness| old.tenant == new.tenant || old.site == new.site;
        // It must not take the places of two.
        if self.0.iter().filter(|old| shares(old)).count() <= 1 {
            self.0.retain(|old| !shares(old));
            self.0.insert(0, new);
            self.0.truncate(SEVERAL);
        }
    }

    pub fn is_broad(&self, now: Time) -> bool {
        self.0.iter().filter(|it| is_recent(Some(it.time), now)).count() == SEVERAL
    }
}

pub(super) fn is_recent(time: Option<Time>, now: Time) -> bool {
    time.is_some_and(|time| now.saturating_sub(time) < MEMORY)
}

/// The end of `name` that all the hosts of one company or one cloud share.
pub(super) fn site_of(name: &str) -> &str {
    let mut ends = name.rmatch_indices('.').skip(1).map(|(at, _)| &name[at + 1..]);
    ends.find(|end| !is_public_suffix(end)).unwrap_or(name)
}

/// The domain that `name` is a host in. A resolver may answer for one of a cloud's and not for others.
pub(super) fn domain_of(name: &str) -> &str {
    name.split_once('.').map(|it| it.1).filter(|it| it.len() >= site_of(name).len()).unwrap_or(name)
}

/// Stands for the site of `host`. Each address is one of its own.
pub(super) fn site_key(host: &Host) -> u64 {
    match host {
        Host::Name(name) => FixedState::default().hash_one(site_of(name)),
        other => FixedState::default().hash_one(other),
    }
}

#[cfg(test)]
mod tests {
    use super::{Breadth, Time, Witness, domain_of, site_of};

    fn after(successes: &[(u64, u64)]) -> Breadth {
        let mut breadth = Breadth::default();
        for &(tenant, site) in successes {
            breadth.note(Witness { tenant, site, time: Time::ZERO });
        }
        breadth
    }

    #[test]
    fn it_takes_three_tenants_and_three_sites() {
        for (successes, is_broad) in [
            (&[(1, 1), (2, 2), (3, 3)][..], true),
            (&[(1, 1), (2, 2), (3, 3), (1, 2), (4, 1), (4, 4)], true),
            (&[(1, 1), (1, 2), (1, 3), (2, 4)], false),
            (&[(1, 1), (2, 1), (3, 1), (4, 2)], false),
        ] {
            assert_eq!(after(successes).is_broad(Time::ZERO), is_broad, "{successes:?}");
        }
    }

    #[test]
    fn it_speaks_for_the_node_for_an_hour() {
        let breadth = after(&[(1, 1), (2, 2), (3, 3)]);
        assert_eq!([3599, 3600].map(|it| breadth.is_broad(Time::from_secs(it))), [true, false]);
    }

    #[test]
    fn the_hosts_of_one_domain_are_one_site() {
        assert_eq!(["s3.eu.cloud.example", "cloud.example"].map(site_of), ["cloud.example"; 2]);
        assert_eq!(["www.bank.co.uk", "bank.co.uk"].map(site_of), ["bank.co.uk"; 2]);
        let names = ["s3.eu.cloud.example", "cloud.example", "bank.co.uk"];
        assert_eq!(names.map(domain_of), ["eu.cloud.example", "cloud.example", "bank.co.uk"]);
    }
}
