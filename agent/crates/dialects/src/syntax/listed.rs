//! The hosts that a process's own lists plainly mean, indexed so that every request can be tried.
//!
//! It reads entries as `meaning` does. That module explains one entry; this one searches hundreds.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use ipnet::IpNet;

use super::entry::{dash_range, range, split_port};
use super::environment::Environment;
use super::host::{Host, address, domains_of, unbracket};
use super::list;
use super::meaning::wildcard;
use super::target::Target;
use crate::wording::distinct;

/// Each of these must be tried on every request.
const MAX_PATTERNS: usize = 64;

/// The port that an entry is limited to.
type OnlyPort = Option<u32>;

#[derive(Clone, Copy, Debug)]
struct NameScope {
    itself: bool,
    subdomains: bool,
    port: OnlyPort,
}

/// What `no_proxy`, in any letter case, and the JVM's lists mean by any common reading.
#[derive(Debug, Default)]
pub struct ListedHosts {
    domains: HashMap<Box<str>, Vec<NameScope>>,
    ranges: Vec<(RangeInclusive<IpAddr>, OnlyPort)>,
    /// Entries with a `*` anywhere but in a first label of its own.
    patterns: Vec<(Box<str>, OnlyPort)>,
}

impl ListedHosts {
    /// Indexes the lists of `environment`. An entry that means every host says nothing about what
    /// is internal, and is left out.
    pub fn of(environment: &Environment) -> Self {
        let mut listed = Self::default();
        for entry in entries(environment) {
            listed.add(&entry.to_ascii_lowercase());
        }
        listed
    }

    /// Roughly the most bytes that the index of `environment` can hold.
    pub fn size_for(environment: &Environment) -> usize {
        entries(environment).map(|entry| 128 + entry.len()).sum()
    }

    fn add(&mut self, entry: &str) {
        if let Some(addresses) = dash_range(entry) {
            return self.ranges.push((addresses, None));
        }
        if let Some(network) = range(&entry.replace(['[', ']'], ""), true) {
            let is_everything = |network: &IpNet| network.prefix_len() == 0;
            let addresses = Some(network).filter(|network| !is_everything(network));
            return self.ranges.extend(addresses.map(|it| (it.network()..=it.broadcast(), None)));
        }
        let rest = entry.split_once("://").map_or(entry, |(_, rest)| rest);
        let authority = rest.split('/').next().unwrap_or_default();
        let (host, port) = split_port(authority.rsplit('@').next().unwrap_or_default());
        let is_prefix =
            host.ends_with('.') && host.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        let (host, name) = (unbracket(host), host.trim_start_matches("*.").trim_matches('.'));
        if let Some(address) = address(host) {
            self.ranges.push((address..=address, port));
        } else if !name.contains(|c: char| c.is_ascii_alphanumeric()) {
            // Such as `*` or `*.*`.
        } else if name.contains('*') || is_prefix {
            let pattern = if is_prefix { format!("{host}*") } else { name.to_owned() };
            if self.patterns.len() < MAX_PATTERNS {
                self.patterns.push((pattern.into(), port));
            }
        } else {
            // `app` is far more likely a Service than all that ends in `.app`.
            let is_short_name = name == host && tld::exist(name);
            let coverage =
                NameScope { itself: !host.starts_with('*'), subdomains: !is_short_name, port };
            self.domains.entry(name.into()).or_default().push(coverage);
        }
    }

    /// Whether no entry means any host.
    pub fn is_empty(&self) -> bool {
        self.domains.is_empty() && self.ranges.is_empty() && self.patterns.is_empty()
    }

    /// Whether an entry means `target`.
    pub fn contains(&self, target: &Target) -> bool {
        let fits = |port: OnlyPort| port.is_none() || port == target.port.map(u32::from);
        let has_pattern = |host: &str, numeric: bool| {
            // `10.*` means addresses, and not a name that starts with a number.
            let is_for = |pattern: &str| numeric || pattern.contains(char::is_alphabetic);
            self.patterns
                .iter()
                .any(|(pattern, port)| fits(*port) && wildcard(pattern, host) && is_for(pattern))
        };
        match &target.host {
            Host::Address(address) => {
                self.ranges.iter().any(|(range, port)| range.contains(address) && fits(*port))
                    || has_pattern(&target.spelling, true)
            }
            Host::Name(name) => {
                let has_domain = domains_of(name).any(|domain| {
                    let is_itself = domain.len() == name.len();
                    self.domains.get(domain).into_iter().flatten().any(|entry| {
                        fits(entry.port) && if is_itself { entry.itself } else { entry.subdomains }
                    })
                });
                has_domain || has_pattern(name, false)
            }
            Host::Unix => false,
        }
    }
}

fn entries(environment: &Environment) -> impl Iterator<Item = &str> {
    let lists = environment
        .lists()
        .filter(|it| it.is_property() || it.name.eq_ignore_ascii_case("no_proxy"));
    distinct(lists.map(|list| &*list.value)).into_iter().flat_map(list::entries)
}

#[cfg(test)]
mod tests {
    use super::{Environment, ListedHosts, Target};

    fn lists(setting: &str, target: &str) -> bool {
        let listed = ListedHosts::of(&Environment::new([setting], true));
        listed.contains(&Target::parse(target.as_bytes()))
    }

    #[test]
    fn an_entry_means_a_target_by_any_common_reading() {
        for (entry, meant, not_meant) in [
            (".corp.example", "a.b.Corp.Example.:443", "megacorp.example:443"),
            (".corp.example", "corp.example:443", "corp.example.org:443"),
            ("CORP.example", "git.corp.example:22", "shop.megacorp.example:443"),
            ("*.corp.example", "git.corp.example:22", "corp.example:443"),
            ("*corp.example", "git.corp.example:22", "corp.example.org:443"),
            ("db-*.corp.example", "db-1.corp.example:1", "web-1.corp.example:1"),
            ("db.corp.example:5432", "db.corp.example:5432", "db.corp.example:443"),
            ("https://git.corp.example/x", "git.corp.example:443", "corp.example:443"),
            ("\"a; .corp.example\"", "git.corp.example:443", "a.example:443"),
            ("10.1.0.0/16", "10.1.2.3:443", "10.2.0.1:443"),
            ("10.1.0.0/255.255.0.0", "[::ffff:10.1.2.3]:443", "10.2.0.1:443"),
            ("10.1.0.1-10.1.0.9", "10.1.0.9:443", "10.1.0.10:443"),
            ("10.1.*", "10.1.2.3:443", "10.1.example.org:443"),
            ("10.1.", "10.1.2.3:443", "10.10.2.3:443"),
            ("10.1.2.3:80", "10.1.2.3:80", "10.1.2.3:443"),
            ("[fd00::1]", "[fd00:0::1]:443", "[fd00::2]:443"),
            ("fd00::/64", "[fd00::9]:443", "[fd01::9]:443"),
            ("dev", "dev:80", "go.dev:443"),
            ("corp", "git.corp:443", "megacorp:443"),
        ] {
            let setting = format!("NO_PROXY=localhost,{entry}");
            assert!(lists(&setting, meant) && !lists(&setting, not_meant), "{entry}");
        }
    }

    #[test]
    fn an_entry_that_means_everything_means_nothing() {
        for entry in ["*", "*.*", ".", "*:443", "0.0.0.0/0", "::/0", "http://*", ""] {
            for target in ["www.example.org:443", "10.1.2.3:443", "[fd00::1]:443"] {
                assert!(!lists(&format!("no_proxy={entry}"), target), "{entry}");
            }
        }
    }

    #[test]
    fn the_jvms_list_counts_and_that_of_grpc_alone_does_not() {
        assert!(lists("JAVA_OPTS=-Dhttp.nonProxyHosts=a|*.corp.example", "git.corp.example:1"));
        assert!(!lists("no_grpc_proxy=.corp.example", "git.corp.example:1"));
    }
}
