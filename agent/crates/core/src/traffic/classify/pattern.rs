//! A range or a domain suffix, as an operator writes one.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use ipnet::{IpNet, Ipv4Net};
use proxywatch_dialects::Host;

/// A set of hosts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pattern {
    /// The addresses in a range.
    Range(IpNet),
    /// A name, and every name below it.
    Domain(String),
}

impl Pattern {
    /// Whether `host` is in the set.
    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Range(range), Host::Address(address)) => range.contains(address),
            (Self::Domain(domain), Host::Name(name)) => {
                name == domain || below(name, domain).is_some()
            }
            _ => false,
        }
    }
}

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numeric = text.bytes().all(|b| b.is_ascii_digit() || b".*".contains(&b));
        if numeric || text.contains(['/', ':']) {
            parse_range(text).map(Self::Range)
        } else {
            parse_domain(text.strip_prefix('*').unwrap_or(text)).map(Self::Domain)
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => range.fmt(f),
            Self::Domain(domain) => write!(f, ".{domain}"),
        }
    }
}

/// The labels of `name` that come before `domain`, if it lies below it.
pub(super) fn below<'a>(name: &'a str, domain: &str) -> Option<&'a str> {
    name.strip_suffix(domain)?.strip_suffix('.')
}

/// Reads a range or a single address. Host bits are dropped.
pub fn parse_range(text: &str) -> Result<IpNet> {
    let bare = text.replace(['[', ']'], "");
    let range = bare.parse::<IpNet>().or_else(|_| bare.parse::<IpAddr>().map(IpNet::from));
    let range =
        range.map_err(|_| anyhow!("not a range; write one as 10.96.0.0/12 or fd00::/108"))?;
    let unmapped = match (range.addr().to_canonical(), range.prefix_len().checked_sub(96)) {
        (IpAddr::V4(address), Some(length)) => Ipv4Net::new(address, length).ok(),
        _ => None,
    };
    Ok(unmapped.map_or(range, IpNet::V4).trunc())
}

/// Reads a DNS name, without regard to case or to dots at either end.
pub fn parse_domain(text: &str) -> Result<String> {
    let name = text.trim_matches('.').to_ascii_lowercase();
    let valid = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    ensure!(name.split('.').all(valid), "not a DNS name; write one as corp.example");
    Ok(name)
}
