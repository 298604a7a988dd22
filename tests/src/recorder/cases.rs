//! The broken settings that a program is measured with. Each has one flaw, so that a control run
//! without the flaw shows it to be the cause.

use std::collections::BTreeMap;
use std::fmt;

use super::{ADDRESS, NAME, PROXY};

const JVM_LIST: &str = "-Dhttp.nonProxyHosts";

/// How a program is told of its proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `http_proxy`, `no_proxy` and their kin.
    Variables,
    /// The JVM's properties.
    Properties,
}

/// Variables, and JVM properties, whose names start with `-D`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings(BTreeMap<String, String>);

/// What a program is asked to fetch.
#[derive(Clone, Debug)]
pub struct Destination {
    /// `http` or `https`.
    pub scheme: &'static str,
    /// The host, as the URL spells it.
    pub host: String,
    /// Each case has its own, by which its finding is known.
    pub port: u16,
}

/// One request, with settings that send it to the proxy in some clients.
#[derive(Clone, Debug)]
pub struct Case {
    /// What is wrong with the settings, in a few words.
    pub flaw: &'static str,
    /// What a diagnosis may call that flaw.
    pub causes: &'static [&'static str],
    /// The settings.
    pub settings: Settings,
    /// The request.
    pub destination: Destination,
}

/// How many of the four pairs of a scheme and a host each flaw is tried with. The pairs take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All four.
    Full,
    /// Two, with each scheme and each host once.
    Half,
    /// One, for a program that starts very slowly.
    Quarter,
}

impl Coverage {
    fn includes(self, flaw: usize, host: usize, scheme: usize) -> bool {
        let is_in_half = (flaw + host) % 2 == scheme;
        match self {
            Self::Full => true,
            Self::Half => is_in_half,
            Self::Quarter => is_in_half && flaw / 2 % 2 == host,
        }
    }
}

/// A flaw, its causes, and the lists that have it.
type Flawed = (&'static str, &'static [&'static str], Vec<(&'static str, String)>);

const UNSET: &[&str] = &["no_proxy_unset"];
const MISSING: &[&str] = &["entry_missing"];
const MALFORMED: &[&str] = &["malformed_list"];
const SYNTAX: &[&str] = &["syntax_unsupported"];
const SHADOWED: &[&str] = &["variable_shadowed"];
const SPELLING: &[&str] = &["spelling_differs"];

impl Style {
    /// Settings that name the proxy, and have no list.
    pub fn proxy_only(self) -> Settings {
        let mut settings = Settings(BTreeMap::new());
        for scheme in ["http", "https"] {
            if self == Self::Variables {
                let name = format!("{scheme}_proxy");
                settings.set(&name.to_uppercase(), &format!("http://{PROXY}"));
                settings.set(&name, &format!("http://{PROXY}"));
            } else {
                settings.set(&format!("-D{scheme}.proxyHost"), &PROXY.ip().to_string());
                settings.set(&format!("-D{scheme}.proxyPort"), &PROXY.port().to_string());
            }
        }
        settings
    }

    /// Settings with no flaw, whose list has `entry`.
    pub fn listing(self, entry: &str) -> Settings {
        self.with(&match self {
            Self::Variables => both_variables(&format!("localhost,{entry}")),
            Self::Properties => vec![(JVM_LIST, format!("localhost|{entry}"))],
        })
    }

    /// Every flaw, to an address and to a Service's name.
    pub fn cases(self, coverage: Coverage) -> Vec<Case> {
        let dotted = format!("{NAME}.");
        let mut cases = Vec::new();
        let mut ports = 8001..;
        for (column, host) in [ADDRESS, NAME, &dotted].into_iter().enumerate() {
            let flaws = if host == dotted {
                vec![("a trailing dot", SPELLING, self.listing(NAME))]
            } else {
                let flaws = self.flaws(host).into_iter();
                flaws.map(|(flaw, causes, lists)| (flaw, causes, self.with(&lists))).collect()
            };
            for (row, (flaw, causes, settings)) in flaws.into_iter().enumerate() {
                for (turn, scheme) in ["http", "https"].into_iter().enumerate() {
                    let port = ports.next().unwrap_or_default();
                    if host == dotted || coverage.includes(row, column, turn) {
                        let destination = Destination { scheme, host: host.to_owned(), port };
                        cases.push(Case { flaw, causes, settings: settings.clone(), destination });
                    }
                }
            }
        }
        cases
    }

    pub(super) fn separator(self) -> &'static str {
        if self == Self::Variables { "," } else { "|" }
    }

    fn flaws(self, host: &str) -> Vec<Flawed> {
        let (wildcard, group_flaw, group) = match host {
            ADDRESS => ("10.45.*", "a range", "10.45.0.0/16"),
            _ => ("*.svc", "a suffix", ".svc"),
        };
        let (good, bad) = (|| format!("localhost,{host}"), || "localhost".to_owned());
        let property = |list: &str| vec![(JVM_LIST, list.to_owned())];
        match self {
            Self::Variables => vec![
                ("no list", UNSET, vec![]),
                ("no entry", MISSING, both_variables("localhost,.corp.example")),
                ("semicolons", MALFORMED, both_variables(&format!("localhost;{host}"))),
                ("stray spaces", MALFORMED, both_variables(&format!("localhost, {host}"))),
                ("a wildcard", SYNTAX, both_variables(&format!("localhost,{wildcard}"))),
                (group_flaw, SYNTAX, both_variables(&format!("localhost,{group}"))),
                ("upper case only", SHADOWED, vec![("NO_PROXY", good())]),
                ("lower case only", SHADOWED, vec![("no_proxy", good())]),
                ("lower case lacks it", SHADOWED, vec![("NO_PROXY", good()), ("no_proxy", bad())]),
                ("upper case lacks it", SHADOWED, vec![("NO_PROXY", bad()), ("no_proxy", good())]),
            ],
            Self::Properties => vec![
                ("no list", UNSET, vec![]),
                ("no entry", MISSING, property("localhost|*.corp.example")),
                ("commas", MALFORMED, property(&good())),
                ("stray spaces", MALFORMED, property(&format!("localhost | {host}"))),
                ("a wildcard", SYNTAX, property(&format!("localhost|{wildcard}"))),
                (group_flaw, SYNTAX, property(&format!("localhost|{group}"))),
                ("variables only", UNSET, both_variables(&good())),
                (
                    "the property for HTTPS",
                    &["no_proxy_unset", "variable_shadowed"],
                    vec![("-Dhttps.nonProxyHosts", format!("localhost|{host}"))],
                ),
            ],
        }
    }

    fn with(self, lists: &[(&str, String)]) -> Settings {
        let mut settings = self.proxy_only();
        for (name, list) in lists {
            settings.set(name, list);
        }
        settings
    }
}

fn both_variables(list: &str) -> Vec<(&'static str, String)> {
    ["no_proxy", "NO_PROXY"].map(|name| (name, list.to_owned())).into()
}

impl Settings {
    /// Sets a variable or a property.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// The variables that a program is given. Properties go in `JAVA_TOOL_OPTIONS`.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let (properties, mut variables): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.0.clone().into_iter().partition(|(name, _)| name.starts_with("-D"));
        let option = |(name, value): (&String, &String)| {
            let quote = if value.contains(' ') { "\"" } else { "" };
            format!("{name}={quote}{value}{quote}")
        };
        if !properties.is_empty() {
            let options: Vec<_> = properties.iter().map(option).collect();
            variables.entry("JAVA_TOOL_OPTIONS".to_owned()).or_insert(options.join(" "));
        }
        variables
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}/", self.scheme, self.host, self.port)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {}", self.destination, self.flaw)?;
        let mut lists = self.settings.0.iter().filter(|(name, _)| {
            name.eq_ignore_ascii_case("no_proxy") || name.ends_with("nonProxyHosts")
        });
        lists.try_for_each(|(name, list)| write!(f, " {name}={list:?}"))
    }
}
