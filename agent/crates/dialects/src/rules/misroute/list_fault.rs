//! The ways in which a list can fail to keep a URL from the proxy, and the sentence for each.

use std::cmp::Reverse;

use crate::clients::Client;
use crate::model::{Route, Ruling};
use crate::rules::cause::Cause;
use crate::syntax::environment::ListSetting;
use crate::syntax::{Host, ListFlaw, Url};
use crate::wording::{distinct, series, shown};

const MAX_ALIASES: usize = 16;

/// A cause, with the particulars that a sentence needs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ListFault<'a> {
    NoSupport {
        remedy: &'static str,
    },
    Shadowed {
        unused: &'a ListSetting,
        obeyed: Option<&'a ListSetting>,
    },
    Unset {
        name: &'a str,
        empty: bool,
        unused: Vec<&'a str>,
    },
    Malformed {
        list: &'a ListSetting,
        flaws: Vec<ListFlaw>,
    },
    /// An entry refers to a variable, and nothing else means the target.
    Unexpanded {
        list: &'a ListSetting,
        entry: &'a str,
    },
    Syntax {
        list: &'a ListSetting,
        entry: &'a str,
        shortfall: &'static str,
    },
    Spelling {
        list: &'a ListSetting,
        entry: String,
        alias: String,
    },
    Missing {
        list: &'a ListSetting,
    },
}

impl ListFault<'_> {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoSupport { .. } => Cause::ClientIgnoresNoProxy,
            Self::Shadowed { .. } => Cause::VariableShadowed,
            Self::Unset { .. } => Cause::NoProxyUnset,
            Self::Malformed { .. } | Self::Unexpanded { .. } => Cause::MalformedList,
            Self::Syntax { .. } => Cause::SyntaxUnsupported,
            Self::Spelling { .. } => Cause::SpellingDiffers,
            Self::Missing { .. } => Cause::EntryMissing,
        }
    }

    /// One sentence, in which `who` names the client.
    pub fn describe(&self, who: &str, url: &Url) -> String {
        let host = shown(&url.host);
        match self {
            Self::NoSupport { .. } => format!("{who} ignores no_proxy and NO_PROXY"),
            Self::Shadowed { unused, obeyed } => {
                let instead = match obeyed {
                    Some(list) if list.value.is_empty() => format!("obeys the empty {}", list.name),
                    Some(list) => format!("reads {} instead", list.name),
                    None => "does not read it in that letter case".to_owned(),
                };
                format!("{} covers {host}, but {who} {instead}", unused.name)
            }
            Self::Unset { name, empty, unused } => {
                let state = format!("{name} is {}", if *empty { "empty" } else { "not set" });
                match unused.as_slice() {
                    [] => state,
                    _ => format!("{state}, and {who} does not use {}", series(unused, "or")),
                }
            }
            Self::Malformed { list, flaws } => {
                format!(
                    "{} has {}, so {who} does not find {host} in it",
                    list.name,
                    series(flaws, "and")
                )
            }
            Self::Unexpanded { list, entry } => format!(
                "{} has {}, which was never expanded, and nothing else in it covers {host}",
                list.name,
                shown(entry)
            ),
            Self::Spelling { list, entry, alias } if url.host.strip_suffix('.') == Some(alias) => {
                format!(
                    "{} has {}, but the requested name ends in a dot, which {who} does not overlook",
                    list.name,
                    shown(entry)
                )
            }
            Self::Syntax { list, entry, shortfall } => {
                format!("{} has {}, but {who} does not {shortfall}", list.name, shown(entry))
            }
            Self::Spelling { list, entry, alias } => {
                let covers = if entry == alias {
                    String::new()
                } else {
                    format!(", which covers {}", shown(alias))
                };
                format!(
                    "{} has {}{covers}, but the request spells it {host}",
                    list.name,
                    shown(entry)
                )
            }
            Self::Missing { list } => format!("nothing in {} covers {host}", list.name),
        }
    }
}

/// A client, and why it would use the proxy.
pub(crate) type Faulted<'a> = (Client, ListFault<'a>);

/// The clients whose fault is the `same`.
pub(crate) fn sharing(
    faults: &[Faulted<'_>],
    same: impl Fn(&ListFault<'_>) -> bool,
) -> Vec<Client> {
    faults.iter().filter(|(_, fault)| same(fault)).map(|(client, _)| *client).collect()
}

/// The fault that most clients have, however many versions each has, with one of those clients.
pub(crate) fn commonest<'f, 'a>(faults: &'f [Faulted<'a>]) -> Option<&'f Faulted<'a>> {
    let votes = |clients: Vec<Client>| distinct(clients.into_iter().map(Client::name)).len();
    let kinds = distinct(faults.iter().rev().map(|(_, fault)| fault));
    let winner = kinds.into_iter().rev().max_by_key(|&fault| {
        let for_cause = votes(sharing(faults, |other| other.cause() == fault.cause()));
        (for_cause, Reverse(fault.cause()), votes(sharing(faults, |other| other == fault)))
    })?;
    faults.iter().rfind(|(_, fault)| fault == winner)
}

/// Why a client bypasses the proxy, or fails, in one sentence. `None` if it does neither.
pub(crate) fn describe_ruling(ruling: &Ruling<'_>, who: &str, url: &Url) -> Option<String> {
    let host = shown(&url.host);
    Some(match ruling {
        Ruling::Proxied => return None,
        Ruling::NoProxy => format!("nothing that {who} reads names a proxy for {}", url.scheme()),
        Ruling::Unusable(proxy, route) => {
            let verb = if *route == Route::Error { "fails on" } else { "ignores" };
            format!("{who} {verb} {} unless it starts with http://", proxy.name)
        }
        Ruling::Exempt => format!("{who} exempts {host} by itself"),
        Ruling::Listed(list, entry) => format!("{} has {}", list.name, shown(entry)),
        Ruling::Rejected(list, entry) => {
            format!("{who} fails on {} in {}", shown(entry), list.name)
        }
        Ruling::BadServerName => format!("{who} refuses {host} as a TLS server name"),
    })
}

/// The other ways to write `url`'s host: those that follow from it, and those `known`.
pub(crate) fn spellings(url: &Url, known: &[Host], cluster_domain: &str) -> Vec<String> {
    let own = Host::parse(&url.host);
    let plain = own.to_string();
    let domain = cluster_domain.trim_matches('.');
    let mut all = vec![plain.clone()];
    if url.address.is_none() {
        all.push(format!("{plain}."));
    }
    if plain == "localhost" || url.address.is_some_and(|address| address.is_loopback()) {
        all.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    }
    let short =
        plain.strip_suffix(domain).and_then(|short| short.strip_suffix('.')).unwrap_or(&plain);
    let service = match short {
        "kubernetes" | "kubernetes.default" => Some("kubernetes.default"),
        _ => short.strip_suffix(".svc"),
    };
    if let Some(service) = service {
        let name = service.split('.').next().unwrap_or_default();
        all.extend([
            format!("{service}.svc"),
            format!("{service}.svc.{domain}"),
            service.into(),
            name.into(),
        ]);
    }
    all.extend(
        known.iter().filter(|host| **host != Host::Unix).take(MAX_ALIASES).map(Host::to_string),
    );
    all.retain(|spelling| !spelling.is_empty() && *spelling != url.host);
    distinct(all)
}
