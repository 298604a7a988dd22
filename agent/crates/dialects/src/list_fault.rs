//! Finds why one client's list did not keep one URL from the proxy.

use super::cause::Cause;
use super::environment::{Environment, ListSetting};
use super::intent::meaning;
use super::model::{Client, Lists, Route, Ruling};
use super::repair::{self, Repair};
use super::url::Url;
use super::wording::{distinct, series, shown};
use crate::request::Host;

const MAX_ALIASES: usize = 16;

/// A cause, with the particulars that a sentence needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ListFault<'a> {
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
        repair: Repair,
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

impl<'a> ListFault<'a> {
    /// Finds the fault of a client that does not bypass the proxy for `url`.
    pub fn find(
        client: Client,
        environment: &'a Environment,
        url: &Url,
        aliases: &[String],
    ) -> Self {
        let dialect = client.dialect();
        if let Lists::Ignored { remedy } = dialect.lists {
            return Self::NoSupport { remedy };
        }
        let obeyed = dialect.list(environment);
        let name = obeyed.map_or(dialect.list_name(), |list| &list.name);
        let works = |value: &str| dialect.bypasses(&environment.with(name, value), url);
        let others = || environment.lists().filter(|other| other.name != name);

        let other_case =
            |other: &&ListSetting| other.name.eq_ignore_ascii_case(dialect.list_name());
        if let Some(unused) = others().filter(other_case).find(|other| works(&other.value)) {
            return Self::Shadowed { unused, obeyed };
        }
        let Some(list) = obeyed.filter(|list| !list.value.trim().is_empty()) else {
            let unused = others().map(|other| other.name.as_str()).collect();
            return Self::Unset { name, empty: obeyed.is_some(), unused };
        };
        if let Some(repair) = Repair::thorough(list).filter(|repair| works(&repair.value)) {
            return Self::Malformed { list, repair };
        }
        let undotted = url.with_host(url.host.strip_suffix('.').unwrap_or(&url.host));
        // An entry that fails even without a dot at the name's end is at fault itself.
        let fails_undotted = !dialect.bypasses(environment, &undotted);
        let shortfall_of = |entry| {
            meaning(entry, url).or_else(|| meaning(entry, &undotted).filter(|_| fails_undotted))
        };
        let meant =
            repair::entries(&list.value).find_map(|entry| Some((entry, shortfall_of(entry)?)));
        if let Some((entry, shortfall)) = meant {
            return Self::Syntax { list, entry, shortfall };
        }
        let unexpanded = |name: &str| {
            let is_reference = |entry: &&str| entry.contains('$') && entry.contains(name);
            Some(Self::Unexpanded { list, entry: repair::entries(&list.value).find(is_reference)? })
        };
        // What this reference stands for is known, so it comes before a mere other spelling.
        if url.address.is_some()
            && aliases.iter().any(|alias| alias == "kubernetes.default.svc")
            && let Some(fault) = unexpanded("KUBERNETES_SERVICE_HOST")
        {
            return fault;
        }
        let listed = aliases.iter().find_map(|alias| {
            match dialect.search(environment, &url.with_host(alias)) {
                Ruling::Listed(list, entry) => {
                    Some(Self::Spelling { list, entry, alias: alias.clone() })
                }
                _ => None,
            }
        });
        listed
            .or_else(|| Self::long_name(list, url))
            .or_else(|| unexpanded("$"))
            .unwrap_or(Self::Missing { list })
    }

    /// A short name that the list has in full, as a search domain would complete it.
    fn long_name(list: &'a ListSetting, url: &Url) -> Option<Self> {
        let host = url.host.to_ascii_lowercase();
        let entry = repair::entries(&list.value).find(|entry| {
            let domain = entry.strip_prefix(&host).and_then(|rest| rest.strip_prefix('.'));
            domain.is_some_and(|domain| {
                !host.contains('.') || domain.split('.').next() == Some("svc")
            })
        })?;
        Some(Self::Spelling { list, entry: entry.to_owned(), alias: entry.to_owned() })
    }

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
            Self::Malformed { list, repair } => {
                format!(
                    "{} has {}, so {who} does not find {host} in it",
                    list.name,
                    repair.what_was_wrong()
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

/// Why a client bypasses the proxy, or fails, in one sentence. `None` if it does neither.
pub(super) fn describe_ruling(ruling: &Ruling<'_>, who: &str, url: &Url) -> Option<String> {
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
pub(super) fn spellings(url: &Url, known: &[Host], cluster_domain: &str) -> Vec<String> {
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
