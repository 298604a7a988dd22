//! Answers, for one client and one URL, where the request would go and why.

use serde::Serialize;

use super::fault_search::FaultSearch;
use super::list_fault::{describe_ruling, spellings};
use crate::clients::Client;
use crate::model::{Route, Ruling};
use crate::syntax::proxy_flaw::ProxyFlaw;
use crate::syntax::{Environment, Url};

/// A route, and the rule that decided it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Decision {
    /// Where the request goes.
    pub route: Route,
    /// Why, in one sentence.
    pub reason: String,
}

/// Where `client` would send `url`, given `environment`.
pub fn route(client: Client, environment: &Environment, url: &Url) -> Decision {
    let who = client.dialect().title;
    let ruling = client.dialect().judge(environment, url);
    let proxy = client.dialect().proxy(environment, url.secure);
    if let (Ruling::Proxied | Ruling::Unusable(..), Some(proxy)) = (&ruling, proxy)
        && let Some(flaw @ ProxyFlaw::QUOTES) = proxy.value.flaw
    {
        let reason = format!("{} has {}, so {who} cannot use it", proxy.name, flaw.what);
        return Decision { route: Route::Error, reason };
    }
    let mut reason = describe_ruling(&ruling, who, url).unwrap_or_else(|| {
        let aliases = spellings(url, &[], "cluster.local");
        FaultSearch::new(environment, url, &aliases).fault_of(client).describe(who, url)
    });
    if !environment.is_complete() {
        reason.push_str(", as far as the environment was read");
    }
    Decision { route: ruling.route(), reason }
}
