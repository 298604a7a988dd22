//! The proxies that are watched, as `status` and the log show them.

use std::collections::BTreeSet;

use proxywatch_core::render::page;
use proxywatch_core::traffic::proxies::{ListedProxy, ProxyOrigin};
use serde::Serialize;
use tracing::warn;

/// Every proxy, with its running count of requests.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ProxyList(pub Vec<ListedProxy>);

impl ProxyList {
    /// The proxies that came to be known in this way.
    pub fn of(&self, origin: ProxyOrigin) -> impl Iterator<Item = &ListedProxy> {
        self.0.iter().filter(move |proxy| proxy.origin == origin)
    }

    /// Each configured proxy that has had no request, with the busiest of those that have.
    fn unused(&self) -> impl Iterator<Item = (&ListedProxy, &ListedProxy)> {
        let used = self.0.iter().filter(|proxy| proxy.requests.get() > 0);
        let busiest = used.max_by_key(|proxy| proxy.requests.get());
        let unused = self.of(ProxyOrigin::Configured).filter(|proxy| proxy.requests.get() == 0);
        unused.filter_map(move |proxy| Some((proxy, busiest?)))
    }

    /// Warns of each unused proxy that is not among `warned`, and adds it.
    pub(crate) fn warn_of_unused(&self, warned: &mut BTreeSet<String>) {
        for (unused, used) in self.unused() {
            if !warned.contains(&unused.address) {
                warn!("{}", complaint(unused, used));
                warned.insert(unused.address.clone());
            }
        }
    }

    pub(crate) fn text(&self) -> String {
        if self.0.is_empty() {
            return "No proxy is configured, and none has been found in the last hour.\n".into();
        }
        let rows = self.0.iter().map(|proxy| {
            let origin: &str = proxy.origin.into();
            [proxy.address.clone(), origin.to_owned(), proxy.requests.get().to_string()]
        });
        let mut out = page::table(["PROXY", "ORIGIN", "REQUESTS"], rows, page::LongRows::Whole);
        for (unused, used) in self.unused() {
            out += &page::wrapped(&format!("Warning: {}.", complaint(unused, used)));
        }
        if self.of(ProxyOrigin::Unconfirmed).next().is_some() {
            out += &page::wrapped(
                "No client's settings name an unconfirmed proxy, so its requests were not \
                 judged. Pass it to --proxy to have them judged.",
            );
        }
        out
    }
}

fn complaint(unused: &ListedProxy, used: &ListedProxy) -> String {
    format!(
        "the configured proxy {} has had no request while {} has had some; check its address",
        unused.address, used.address
    )
}
