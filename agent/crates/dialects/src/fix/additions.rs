//! The entries that could be added to a list for one target, the longest lasting first.

use ipnet::IpNet;

use crate::syntax::entry::{is_below, is_too_broad};
use crate::syntax::{Url, is_property, jvm_list, list};
use crate::wording::distinct;

/// What an internal target is to the cluster, which decides how long an entry for it lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TargetRole {
    /// The Kubernetes API server.
    ApiServer,
    /// A Service.
    Service,
    /// A pod.
    Pod,
    /// A node.
    Node,
    /// Anything else.
    #[default]
    Other,
}

/// What the cluster says of an internal target.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Surroundings<'a> {
    /// What it is.
    pub role: TargetRole,
    /// For an address, the internal range that it is in.
    pub range: Option<IpNet>,
    /// For a name, the internal domain that it is in, or else the cluster's.
    pub domain: &'a str,
}

/// An entry that would cover a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Addition {
    entry: String,
    /// Whether it covers the target's neighbours too.
    pub lasts: bool,
    /// Whether nearly every client reads it.
    pub is_plain: bool,
}

impl Addition {
    pub fn range(range: IpNet) -> Self {
        Self { entry: range.trunc().to_string(), lasts: true, is_plain: false }
    }

    fn suffix(suffix: &str) -> Self {
        Self { entry: format!(".{suffix}"), lasts: true, is_plain: true }
    }

    fn host(entry: String, is_plain: bool) -> Self {
        Self { entry, lasts: false, is_plain }
    }

    /// How the list called `variable` says it. The JVM has only wildcards.
    pub fn entries_for(&self, variable: &str) -> Vec<String> {
        if is_property(variable) && self.lasts {
            list::mended_entries(&jvm_list(&self.entry))
        } else {
            vec![self.entry.clone()]
        }
    }
}

/// What could be added for `url`. It is empty if the host would be read as a pattern.
pub(crate) fn additions(url: &Url, around: Surroundings<'_>) -> Vec<Addition> {
    let host = url.host.to_ascii_lowercase();
    if url.address.is_some() {
        let range = around.range.filter(|it| (1..it.max_prefix_len()).contains(&it.prefix_len()));
        let bracketed = url.is_ipv6().then(|| Addition::host(url.bracket(&host), false));
        return range
            .map(Addition::range)
            .into_iter()
            .chain([Addition::host(host, true)])
            .chain(bracketed)
            .collect();
    }
    let is_name = host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    // Most clients would take an entry such as `com` for all that ends in it.
    let covers_others = is_too_broad(&format!(".{}", host.trim_end_matches('.')));
    if !is_name || covers_others || !host.starts_with(|c: char| c != '.') {
        return Vec::new();
    }
    let (name, dot) = host.strip_suffix('.').map_or((&*host, ""), |name| (name, "."));
    let domains = [around.domain.trim_matches('.'), "svc"];
    let domain = domains.into_iter().find(|domain| is_below(name, domain));
    let mut all = Vec::new();
    // Some clients overlook a dot at the end of a name, and some at the end of an entry as well.
    for end in distinct(["", dot]) {
        all.extend(domain.map(|domain| Addition::suffix(&format!("{domain}{end}"))));
    }
    all.push(Addition::host(host.clone(), domain.is_none()));
    // Some clients mind the case of letters.
    all.extend((url.host != host).then(|| Addition::host(url.host.clone(), false)));
    all
}

/// Why an entry for the host alone will not be the last one, if it will not.
pub(crate) fn why_it_will_not_last(url: &Url, role: TargetRole) -> Option<&'static str> {
    Some(match (role, url.address) {
        (TargetRole::Pod, _) => "lasts only while the pod keeps its address",
        (TargetRole::Service, Some(_)) => "covers one Service, and only while it keeps its address",
        (TargetRole::Service, None) => {
            "covers one name, whereas .svc covers every Service that is called by its full name"
        }
        (TargetRole::Node, _) => "covers one node, and every other node will need one too",
        (TargetRole::ApiServer | TargetRole::Other, _) => return None,
    })
}
