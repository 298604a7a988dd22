//! The entries that could be added to a list for one target, the longest lasting first.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::diagnosis::Evidence;
use super::model::is_below;
use super::url::Url;

/// No fix names one of these whole: it may hold hosts that only the proxy can reach.
const PRIVATE_RANGES: [IpNet; 5] = [
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(10, 0, 0, 0)), 8),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(100, 64, 0, 0)), 10),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(172, 16, 0, 0)), 12),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(192, 168, 0, 0)), 16),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0)), 8),
];

/// What an internal target is to the cluster, which decides how long an entry for it lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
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

/// An entry, in the forms of a variable and of the JVM's property.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Addition {
    pub in_variable: String,
    pub in_property: Option<String>,
    /// Whether it covers the target's neighbours too.
    pub lasts: bool,
    /// Whether nearly every client reads it.
    pub is_plain: bool,
}

impl Addition {
    pub fn range(range: IpNet) -> Self {
        // The JVM has only wildcards, which can say a range that ends between two numbers.
        let in_property = match range {
            IpNet::V4(range) if range.prefix_len().is_multiple_of(8) => {
                let fixed =
                    range.network().octets().into_iter().take(usize::from(range.prefix_len() / 8));
                Some(
                    fixed
                        .map(|it| it.to_string())
                        .chain(["*".into()])
                        .collect::<Vec<_>>()
                        .join("."),
                )
            }
            _ => None,
        };
        Self { in_variable: range.to_string(), in_property, lasts: true, is_plain: false }
    }

    fn suffix(suffix: &str) -> Self {
        let in_property = Some(format!("*.{suffix}"));
        Self { in_variable: format!(".{suffix}"), in_property, lasts: true, is_plain: true }
    }

    fn host(host: String, is_plain: bool) -> Self {
        Self { in_property: Some(host.clone()), in_variable: host, lasts: false, is_plain }
    }
}

/// Whether a fix may name `range`.
pub(super) fn is_modest(range: IpNet) -> bool {
    !PRIVATE_RANGES.iter().any(|private| range.contains(private))
}

/// What could be added for `url`. It is empty if the host would be read as a pattern.
pub(super) fn additions(url: &Url, evidence: &Evidence<'_>) -> Vec<Addition> {
    let host = url.host.to_ascii_lowercase();
    if url.address.is_some() {
        let is_wide = |range: &IpNet| range.prefix_len() < range.max_prefix_len();
        let range = evidence.range.filter(|range| is_modest(*range) && is_wide(range));
        let bracketed = url.is_ipv6().then(|| Addition::host(url.bracket(&host), false));
        return range
            .map(Addition::range)
            .into_iter()
            .chain([Addition::host(host, true)])
            .chain(bracketed)
            .collect();
    }
    let is_name = host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    if !is_name || !host.starts_with(|c: char| c != '.') {
        return Vec::new();
    }
    let (name, dot) = host.strip_suffix('.').map_or((&*host, ""), |name| (name, "."));
    let domains = [evidence.cluster_domain.trim_matches('.'), "svc"];
    let domain = domains.into_iter().find(|domain| is_below(name, domain));
    let mut all = Vec::new();
    // Some clients overlook a dot at the end of a name, and some at the end of an entry as well.
    for end in crate::wording::distinct(["", dot]) {
        all.extend(domain.map(|domain| Addition::suffix(&format!("{domain}{end}"))));
    }
    all.push(Addition::host(host.clone(), domain.is_none()));
    // Some clients mind the case of letters.
    all.extend((url.host != host).then(|| Addition::host(url.host.clone(), false)));
    all
}

/// Why an entry for the host alone will not be the last one, if it will not.
pub(super) fn why_it_will_not_last(url: &Url, role: Role) -> Option<&'static str> {
    Some(match (role, url.address) {
        (Role::Pod, _) => "this lasts only while the pod keeps its address",
        (Role::Service, Some(_)) => "this covers one Service, and only while it keeps its address",
        (Role::Service, None) => {
            "this covers one name, whereas .svc would cover every Service that is called by its full name"
        }
        (Role::Node, _) => "every other node will need an entry too",
        (Role::ApiServer | Role::Other, _) => return None,
    })
}
