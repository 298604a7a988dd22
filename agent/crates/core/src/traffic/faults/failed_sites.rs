//! Tells a failure that a proxy has for every site from one that some site behind it has.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use proxywatch_dialects::Host;

use super::breadth::{SEVERAL, site_key};
use crate::bounded::BoundedLru;
use crate::traffic::observation::{ConnectionOrigin, Time};

const MEMORY: Duration = Duration::from_mins(10);
/// Beyond this, the least recent tenant has no say in whether several sites fail.
const MAX_SUFFERERS: usize = 256;

/// For a proxy and a tenant, the latest sites that failed, and when they were asked for.
#[derive(Debug)]
pub(super) struct FailedSites(BoundedLru<(SocketAddr, u64), Vec<(u64, Time)>>);

impl Default for FailedSites {
    fn default() -> Self {
        Self(BoundedLru::new(MAX_SUFFERERS, usize::MAX))
    }
}

impl FailedSites {
    pub fn note(&mut self, origin: &ConnectionOrigin, host: &Host, sent: Time) {
        let (key, site) = ((origin.server, origin.tenant()), site_key(host));
        let mut sites = self.0.remove(&key).unwrap_or_default();
        sites.retain(|(old, _)| *old != site);
        sites.insert(0, (site, sent));
        sites.truncate(SEVERAL);
        self.0.cache(key, sites, 0);
    }

    /// Whether several sites have failed behind the proxy of `origin`, lately and `since` then. Each
    /// other tenant speaks for one site only, or a crawler's dead links would blame it for all.
    pub fn are_several(&self, origin: &ConnectionOrigin, since: Option<Time>, now: Time) -> bool {
        let counts = |sent: Time| Some(sent) > since && now.saturating_sub(sent) < MEMORY;
        let (own, is_shared) = (origin.tenant(), !origin.server.ip().is_loopback());
        let sufferers = self.0.entries().filter(|((server, _), _)| *server == origin.server);
        let failures = sufferers.flat_map(|((_, tenant), sites)| {
            sites.iter().take(if *tenant == own { SEVERAL } else { is_shared.into() })
        });
        let sites = failures.filter(|(_, sent)| counts(*sent)).map(|(site, _)| site);
        sites.collect::<BTreeSet<_>>().len() >= SEVERAL
    }
}

#[cfg(test)]
mod tests {
    use super::{ConnectionOrigin, FailedSites, Host, Time};

    #[test]
    fn it_takes_three_sites_and_no_success_between() {
        // A failure is a tenant and a host, a second after the one before. Tenant 0 is judged.
        for (proxy, failures, since, are_several) in [
            ("10.0.0.1:3128", "0:a.com 0:b.com 0:c.com", None, true),
            ("10.0.0.1:3128", "1:a.com 2:b.com 0:c.com", Some(0), true),
            ("10.0.0.1:3128", "0:a.com 0:b.com 0:c.com", Some(1), false),
            ("10.0.0.1:3128", "0:x.a.com 0:y.a.com 1:a.com 0:b.com", None, false),
            ("10.0.0.1:3128", "1:a.com 1:b.com 1:c.com 0:d.com", None, false),
            ("127.0.0.1:3128", "1:a.com 2:b.com 0:c.com", None, false),
        ] {
            let origin = |cgroup: &str| ConnectionOrigin {
                server: proxy.parse().unwrap(),
                client: None,
                on_host: false,
                cgroup: cgroup.parse().ok(),
                caller: None,
            };
            let mut sites = FailedSites::default();
            for (failure, second) in failures.split(' ').zip(1..) {
                let (tenant, host) = failure.split_once(':').unwrap();
                sites.note(&origin(tenant), &Host::parse(host), Time::from_secs(second));
            }
            let judged_at = |second| {
                let since = since.map(Time::from_secs);
                sites.are_several(&origin("0"), since, Time::from_secs(second))
            };
            assert_eq!([600, 601].map(judged_at), [are_several, false], "{failures}");
        }
    }
}
