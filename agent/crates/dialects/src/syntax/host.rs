//! Hosts, and the one place where a host is parted from its port.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// A host in the form that comparisons use.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Host {
    /// An address; a v4-mapped one is IPv4.
    Address(IpAddr),
    /// A name in lower case, without trailing dots. Empty when the client sent no host.
    Name(String),
    /// A Unix socket.
    Unix,
}

impl Host {
    /// Reads an address, with or without a zone, or a name.
    pub fn parse(text: &str) -> Self {
        let text = text.trim_end_matches('.');
        address(text).map_or_else(|| Self::Name(text.to_ascii_lowercase()), Self::Address)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
            Self::Unix => f.write_str("unix"),
        }
    }
}

/// Whether `label` ends names on the internet or, by custom, in a company's own network. A short
/// name that happens to be one, such as a Service called `io`, must not be taken for all of those.
pub fn is_top_level_domain(label: &str) -> bool {
    tld::exist(label)
        || ["corp", "example", "home", "internal", "intranet", "lan", "local"].contains(&label)
}

/// Whether `text` has only what a name is written with, in labels that DNS has room for.
pub(crate) fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        label.len() < 64 && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    !text.starts_with('-') && text.split('.').all(is_label)
}

/// `name` itself, and then each domain that it is in.
pub fn domains_of(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |rest| Some(rest.split_once('.')?.1))
}

/// Reads an address, with or without a zone. A v4-mapped one is IPv4.
pub(crate) fn address(text: &str) -> Option<IpAddr> {
    let unzoned = text.split_once('%').filter(|(a, _)| a.contains(':')).map_or(text, |(a, _)| a);
    unzoned.parse::<IpAddr>().ok().map(|address| address.to_canonical())
}

/// Parts the host, with its brackets, from whatever follows it, which for a port starts with `:`.
///
/// A bare IPv6 address is left whole.
pub(crate) fn split_host(authority: &str) -> (&str, &str) {
    let closing_bracket = authority.find(']').filter(|_| authority.starts_with('['));
    let end_of_host = match (closing_bracket, authority.split_once(':')) {
        (Some(bracket), _) => bracket + 1,
        (None, Some((_, rest))) if rest.contains(':') && address(authority).is_some() => {
            authority.len()
        }
        (None, Some((host, _))) => host.len(),
        (None, None) => authority.len(),
    };
    authority.split_at(end_of_host)
}

/// `text` without the brackets around it, if it has both.
pub(crate) fn unbracket(text: &str) -> &str {
    text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text)
}

/// Reads digits, and unlike `parse` no sign.
pub(crate) fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| text.bytes().all(|b| b.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::split_host;

    #[test]
    fn a_host_is_parted_from_what_follows_it() {
        for (authority, want) in [
            ("db", ("db", "")),
            ("db:5432", ("db", ":5432")),
            (":80", ("", ":80")),
            ("[fd00::1]:443", ("[fd00::1]", ":443")),
            ("[fd00::1]", ("[fd00::1]", "")),
            ("fd00::1:443", ("fd00::1:443", "")),
            ("user:pass:word", ("user", ":pass:word")),
        ] {
            assert_eq!(split_host(authority), want);
        }
    }
}
