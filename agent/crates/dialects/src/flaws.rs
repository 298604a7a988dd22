//! Finds what is wrong with an environment, whatever the destination.

use std::collections::HashSet;

use serde::Serialize;

use super::cause::Cause;
use super::environment::{Environment, ListSetting};
use super::repair::{self, Repair};

/// Something wrong with an environment, whatever the destination.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Flaw {
    /// [`Cause::MalformedList`] or [`Cause::VariableShadowed`].
    pub cause: Cause,
    /// The flaw, in one sentence.
    pub summary: String,
    /// What to change.
    pub fix: String,
}

/// The malformed lists and shadowed variables in `environment`.
pub fn flaws(environment: &Environment) -> Vec<Flaw> {
    let malformed = environment.lists().flat_map(|list| [spoiled(list), unexpanded(list)]);
    malformed.chain([shadowed(environment), unread_property(environment)]).flatten().collect()
}

fn spoiled(list: &ListSetting) -> Option<Flaw> {
    let repair = Repair::of(list)?;
    let summary = format!("{} has {}", list.name, repair.what_was_wrong());
    Some(Flaw { cause: Cause::MalformedList, summary, fix: repair.advice(&list.name) })
}

fn unexpanded(list: &ListSetting) -> Option<Flaw> {
    list.value.contains('$').then(|| Flaw {
        cause: Cause::MalformedList,
        summary: format!("{} refers to a variable that was never expanded", list.name),
        fix: format!("write that variable's value into {}", list.name),
    })
}

fn shadowed(environment: &Environment) -> Option<Flaw> {
    let entries = |list: &ListSetting| -> HashSet<_> {
        repair::entries(&list.value).map(str::to_lowercase).collect()
    };
    let summary = match (environment.get("no_proxy"), environment.get("NO_PROXY")) {
        (Some(lower), Some(upper)) if entries(lower) == entries(upper) => return None,
        (Some(lower), Some(_)) if lower.value.is_empty() => {
            "the empty no_proxy hides NO_PROXY from Python, Ruby and git"
        }
        (Some(_), Some(upper)) if upper.value.is_empty() => {
            "the empty NO_PROXY hides no_proxy from reqwest"
        }
        (Some(_), Some(_)) => {
            "no_proxy and NO_PROXY differ: Go obeys NO_PROXY, and most others no_proxy"
        }
        // wget and gRPC read lower case only, for the proxy as for the list.
        (None, Some(upper)) if !upper.value.is_empty() && environment.is_complete() => {
            environment
                .proxies()
                .find(|proxy| ["http_proxy", "https_proxy"].contains(&proxy.name.as_str()))?;
            "only NO_PROXY is set, which GNU wget and gRPC's C core do not read"
        }
        _ => return None,
    };
    let fix = "give no_proxy and NO_PROXY the same value".to_owned();
    Some(Flaw { cause: Cause::VariableShadowed, summary: summary.to_owned(), fix })
}

fn unread_property(environment: &Environment) -> Option<Flaw> {
    let unread = environment.lists().find(|list| list.name == "-Dhttps.nonProxyHosts")?;
    let matched = environment
        .get("-Dhttp.nonProxyHosts")
        .map_or(!environment.is_complete(), |l| l.value == unread.value);
    (!matched).then(|| Flaw {
        cause: Cause::VariableShadowed,
        summary: "the JVM does not read -Dhttps.nonProxyHosts".to_owned(),
        fix: "move its entries to -Dhttp.nonProxyHosts, which covers HTTPS too".to_owned(),
    })
}
