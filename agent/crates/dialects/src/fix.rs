//! Finds the smallest edit that the model says would send a request direct, and says where to make it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::environment::{Environment, is_property};
use super::model::Client;
use super::repair::{self, Repair};
use super::url::Url;
use super::wording::{distinct, shown};
use crate::printable::printable;

/// No fix names one of these whole: it may hold hosts that only the proxy can reach.
const PRIVATE_RANGES: [IpNet; 5] = [
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(10, 0, 0, 0)), 8),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(100, 64, 0, 0)), 10),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(172, 16, 0, 0)), 12),
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(192, 168, 0, 0)), 16),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0)), 8),
];

/// Where a process gets its environment from, and so where a fix is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Place {
    /// A container of a workload.
    Container {
        /// The workload's namespace.
        namespace: String,
        /// Its kind and name, such as `Deployment/web`.
        workload: String,
        /// The container's name.
        container: Option<String>,
    },
    /// A container of a static pod.
    StaticPod {
        /// The pod's name in its manifest.
        name: String,
        /// The container's name.
        container: Option<String>,
    },
    /// A systemd unit.
    Unit(String),
    /// Somewhere else.
    #[default]
    Unknown,
}

impl Place {
    /// The end of an instruction, with its leading space.
    pub(super) fn phrase(&self) -> String {
        let inside = |container: &Option<String>| {
            container
                .as_ref()
                .map(|name| format!("container {} of ", shown(name)))
                .unwrap_or_default()
        };
        match self {
            Self::Container { namespace, workload, container } => {
                format!(
                    " in {}{} (namespace {})",
                    inside(container),
                    shown(workload),
                    shown(namespace)
                )
            }
            Self::StaticPod { name, container } => {
                format!(" in {}the manifest of static pod {}", inside(container), shown(name))
            }
            Self::Unit(unit) => format!(" in the environment of {}, then restart it", shown(unit)),
            Self::Unknown => String::new(),
        }
    }
}

/// A fix that a program can apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// The variable to set, or a JVM property with its `-D`.
    pub variable: String,
    /// Its whole new value.
    pub value: String,
}

/// An instruction, and the change that carries it out if one variable is enough.
pub(super) struct Edit {
    pub advice: String,
    pub change: Option<Change>,
    /// Whether it adds the host, rather than only mending or copying a list.
    pub adds_host: bool,
}

/// A possible new value for a list, and the instruction that leads to it.
#[derive(Clone)]
struct Proposal {
    advice: String,
    value: String,
    adds_host: bool,
}

impl Edit {
    /// The smallest edit after which all of `clients` bypass the proxy for `url`.
    ///
    /// `lead` is the client most likely at work, whose variable is tried first.
    pub fn find(
        lead: Client,
        clients: &[Client],
        environment: &Environment,
        url: &Url,
    ) -> Option<Self> {
        Self::adding(&additions(url), lead, clients, environment, url)
    }

    /// The same, where only one of `additions` may be added.
    pub fn adding(
        additions: &[String],
        lead: Client,
        clients: &[Client],
        environment: &Environment,
        url: &Url,
    ) -> Option<Self> {
        let works =
            |edited: &Environment| clients.iter().all(|c| c.dialect().bypasses(edited, url));
        let variable = |client: &Client| {
            let obeyed = client.dialect().list(environment);
            let name = client.dialect().list_name();
            // Filling a weaker variable would leave a stronger one free to hide it later.
            let usable = obeyed
                .filter(|list| !list.value.is_empty() || !list.name.eq_ignore_ascii_case(name));
            usable.map_or(name, |list| &list.name)
        };
        let variables = distinct([lead].iter().chain(clients).map(variable));

        let single = variables.iter().find_map(|variable| {
            let mut proposals = proposals(variable, environment, additions);
            proposals.retain(|proposal| works(&environment.with(variable, &proposal.value)));
            // A value read in part, or not shown as it is, would damage the list that it replaced.
            let faithful =
                |value: &str| environment.is_complete() && printable(value.as_bytes()) == value;
            let Proposal { advice, value, adds_host } =
                proposals.into_iter().min_by_key(|proposal| !faithful(&proposal.value))?;
            let change =
                faithful(&value).then(|| Change { variable: (*variable).to_owned(), value });
            Some(Self { advice, change, adds_host })
        });
        single.or_else(|| {
            let addition = additions.iter().find(|addition| {
                works(&variables.iter().fold(environment.clone(), |edited, variable| {
                    let old = environment.get(variable).map_or("", |list| &list.value);
                    edited.with(variable, &append(variable, old, addition))
                }))
            })?;
            Some(Self {
                advice: format!("add {addition} to {}", variables.join(" and ")),
                change: None,
                adds_host: true,
            })
        })
    }
}

/// Whether a fix may name `range`.
pub(super) fn is_modest(range: IpNet) -> bool {
    !PRIVATE_RANGES.iter().any(|private| range.contains(private))
}

/// Says that listing a pod's address does not last, and names `range` if `clients` would obey that.
pub(super) fn pod_caveat(
    range: IpNet,
    clients: &[Client],
    environment: &Environment,
    url: &Url,
) -> String {
    let obeys = |client: &Client| {
        let dialect = client.dialect();
        dialect.bypasses(&environment.with(dialect.list_name(), &range.to_string()), url)
    };
    if is_modest(range) && range.prefix_len() < range.max_prefix_len() && clients.iter().all(obeys)
    {
        format!("a pod's address changes, so the pod range {range} would last longer")
    } else {
        "this lasts only while the pod keeps its address".to_owned()
    }
}

/// What could be added to name the host and nothing else; empty if it would be read as a pattern.
fn additions(url: &Url) -> Vec<String> {
    let host = url.host.to_ascii_lowercase();
    let plain = host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    if url.is_ipv6() {
        vec![host.clone(), format!("[{host}]"), format!("{host},[{host}]")]
    } else if plain && host.starts_with(|c: char| c != '.') {
        vec![host]
    } else {
        Vec::new()
    }
}

fn append(variable: &str, list: &str, addition: &str) -> String {
    let separator = repair::separator(is_property(variable));
    match list.trim_end_matches(separator) {
        list if list.trim().is_empty() => addition.to_owned(),
        list => format!("{list}{separator}{addition}"),
    }
}

/// Instructions and the values they lead to, smallest first.
fn proposals(variable: &str, environment: &Environment, additions: &[String]) -> Vec<Proposal> {
    // Mending or copying a list must not bring a `*` to life.
    let modest = |list: &str| repair::entries(list).all(|entry| entry != "*");
    let own = environment.lists().find(|list| list.name == variable);
    let twin = environment
        .lists()
        .find(|list| list.name.eq_ignore_ascii_case(variable) && modest(&list.value));
    let (base, rewritten) = match (own, twin) {
        (Some(own), _) => {
            let repair = Repair::of(own).filter(|repair| modest(&repair.value));
            (Some(own.value.as_str()), repair.map(|repair| (repair.advice(own), repair.value)))
        }
        // A new variable starts as a copy of its twin, which it would otherwise hide from others.
        (None, Some(twin)) => {
            let copy =
                (format!("set {variable} to the value of {}", twin.name), twin.value.clone());
            (None, Some(copy))
        }
        (None, None) => (Some(""), None),
    };
    let added = |advice: &dyn Fn(&str) -> String, list: &str| -> Vec<_> {
        additions
            .iter()
            .map(|addition| Proposal {
                advice: advice(addition),
                value: append(variable, list, addition),
                adds_host: true,
            })
            .collect()
    };
    let plainly = |addition: &str| format!("add {addition} to {variable}");
    let rewrite_only = |(advice, value)| Proposal { advice, value, adds_host: false };
    let mut proposals = Vec::from_iter(rewritten.clone().map(rewrite_only));
    proposals.extend(base.map(|base| added(&plainly, base)).unwrap_or_default());
    if let Some((advice, value)) = rewritten {
        proposals.extend(added(&|addition| format!("{advice}, and {}", plainly(addition)), &value));
    }
    if base.is_none() {
        proposals.extend(added(&plainly, ""));
    }
    proposals
}
