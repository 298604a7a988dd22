//! The destination a client asked its proxy for, in every spelling that clients use.

use std::fmt;
use std::net::Ipv6Addr;

use super::address::{Host, address, split_host, unbracket};
use crate::printable::printable;

/// The longest DNS name, with room for a trailing dot. Longer hosts keep their end.
const MAX_HOST: usize = 255;

/// The scheme of an absolute URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    /// `http` or `ws`.
    Http,
    /// `https` or `wss`.
    Https,
    /// `ftp`.
    Ftp,
    /// Any version of SOCKS.
    Socks,
    /// Anything else.
    Other,
}

impl Scheme {
    fn parse(text: &str) -> Self {
        let is = |names: &[&str]| names.iter().any(|name| text.eq_ignore_ascii_case(name));
        if is(&["http", "ws"]) {
            Self::Http
        } else if is(&["https", "wss"]) {
            Self::Https
        } else if is(&["ftp"]) {
            Self::Ftp
        } else if is(&["socks", "socks4", "socks4a", "socks5", "socks5h"]) {
            Self::Socks
        } else {
            Self::Other
        }
    }

    /// The port that a URL of this scheme means when it names none.
    pub fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Ftp => Some(21),
            Self::Socks => Some(1080),
            Self::Other => None,
        }
    }
}

/// Where a request was meant to go. It holds no userinfo, path or query.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The host as the client spelled it, without brackets, safe to print.
    pub spelling: String,
    /// The host in comparable form.
    pub host: Host,
    /// The port that was written, or else the scheme's.
    pub port: Option<u16>,
    /// The scheme, if the target was a URL.
    pub scheme: Option<Scheme>,
}

impl Target {
    /// A target whose host and port arrived apart, as in SOCKS.
    pub fn new(host: &[u8], port: Option<u16>) -> Self {
        let host = host.strip_prefix(b"[").and_then(|h| h.strip_suffix(b"]")).unwrap_or(host);
        let spelling = printable(&host[host.len().saturating_sub(MAX_HOST)..]);
        let host = if is_unix(&spelling) { Host::Unix } else { Host::parse(&spelling) };
        Self { spelling, host, port, scheme: None }
    }

    /// Reads a URL or a `host:port` authority. Nothing is rejected: what was sent is what counts.
    pub fn parse(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        if is_unix(&text) {
            let path = text.split(['?', '#']).next().unwrap_or_default();
            return Self::new(path.as_bytes(), None);
        }
        let (scheme, rest) = match split_scheme(&text) {
            // gRPC names its resolver and leaves the authority empty.
            Some(("dns" | "passthrough", rest)) => (None, rest.trim_start_matches('/')),
            Some((scheme, rest)) => (Some(Scheme::parse(scheme)), rest),
            None => (None, &*text),
        };
        let (host, port) = split_port(authority(rest), scheme.is_none());
        let port = match port {
            "" => scheme.and_then(Scheme::default_port),
            digits => digits.parse().ok(),
        };
        Self { scheme, ..Self::new(host.as_bytes(), port) }
    }

    /// Whether `text` starts with a scheme, as a request to a proxy does and one to a server does not.
    pub fn is_absolute(text: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&text[..text.len().min(32)]);
        !start.starts_with('/') && (split_scheme(&start).is_some() || is_unix(&start))
    }

    /// Settles where an unbracketed IPv6 address ends, if the `Host` header brackets the same text.
    pub fn clarify(&mut self, host_header: &[u8]) {
        if !host_header.starts_with(b"[") || !self.spelling.contains(':') {
            return;
        }
        let header = Self::parse(host_header);
        let joined = |t: &Self| t.port.map(|port| format!("{}:{port}", t.spelling));
        let port = if joined(&header).as_ref() == Some(&self.spelling) {
            header.port
        } else if joined(self).as_ref() == Some(&header.spelling) {
            header.port.or(self.scheme.and_then(Scheme::default_port))
        } else {
            return;
        };
        *self = Self { port, scheme: self.scheme, ..header };
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) if self.spelling.contains(':') => write!(f, "[{}]:{port}", self.spelling),
            Some(port) => write!(f, "{}:{port}", self.spelling),
            None => f.write_str(&self.spelling),
        }
    }
}

fn is_unix(text: &str) -> bool {
    let after = |prefix: &str| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    };
    // `unix:443` is a host that happens to be called unix.
    text.starts_with('/')
        || after("unix:").is_some_and(|rest| rest.parse::<u16>().is_err())
        || after("unix-abstract:").is_some()
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b));
    rest.strip_prefix("//").filter(|_| valid).map(|rest| (scheme, rest))
}

/// Cuts away userinfo, path and query.
fn authority(text: &str) -> &str {
    fn until_path(text: &str) -> &str {
        text.split(['/', '?', '#']).next().unwrap_or_default()
    }
    /// A query that has lost its `?` is no part of the host.
    fn host_part(authority: &str) -> &str {
        authority
            .rsplit('@')
            .next()
            .and_then(|rest| rest.split(['&', ';', '=']).next())
            .unwrap_or_default()
    }
    let port_is_valid =
        |authority: &str| split_port(authority, true).1.bytes().all(|b| b.is_ascii_digit());
    let (first, rest) = text.split_at(until_path(text).len());
    let plain = host_part(first);
    let Some((_, after)) =
        rest.rsplit_once('@').filter(|_| first.contains('@') || !port_is_valid(plain))
    else {
        return plain;
    };
    // Either the path has an `@`, or the password has an unescaped `/`, `?` or `#`. Only what is
    // plainly a host is safe to show.
    let is_host = |authority: &&str| {
        let host = split_port(authority, true).0;
        port_is_valid(authority) && (host.contains(['.', ':']) || host == "localhost")
    };
    [plain, host_part(until_path(after))].into_iter().find(is_host).unwrap_or("(hidden)")
}

/// Splits at the port. Clients forget brackets, so `port_expected` decides how `fd00::1:443` is read.
fn split_port(authority: &str, port_expected: bool) -> (&str, &str) {
    let unbracketed = authority.rsplit_once(':').filter(|(host, port)| {
        host.contains(':') && address(host).is_some() && port.parse::<u16>().is_ok()
    });
    match unbracketed {
        Some(parts) if port_expected || authority.parse::<Ipv6Addr>().is_err() => parts,
        _ => {
            let (host, rest) = split_host(authority);
            (unbracket(host), rest.strip_prefix(':').unwrap_or(rest))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Host, Target};

    #[test]
    fn every_spelling_gives_its_host_and_port() {
        for (text, host, port) in [
            ("10.0.0.1:443", "10.0.0.1", Some(443)),
            ("[10.0.0.1]:443", "10.0.0.1", Some(443)),
            ("[fd00::1]:443", "fd00::1", Some(443)),
            ("fd00::1:443", "fd00::1", Some(443)),
            ("fd00::1", "fd00::1", None),
            ("::1:10250", "::1", Some(10250)),
            (":8080", "", Some(8080)),
            ("API.Example.", "API.Example.", None),
            ("user:secret@db:5432", "db", Some(5432)),
            ("db:99999", "db", None),
            ("unix:443", "unix", Some(443)),
            ("dns:///db.prod.svc:50051", "db.prod.svc", Some(50051)),
            ("HTTP://Db/a@b?c=d@e", "Db", Some(80)),
            ("https://db?token=secret", "db", Some(443)),
            ("http://db:/", "db", Some(80)),
            ("http:///path", "", Some(80)),
            ("http://fd00::5:1/", "fd00::5:1", Some(80)),
            ("http://fd00::5:10250/", "fd00::5", Some(10250)),
            ("http://user:se@cret@db:81/", "db", Some(81)),
            ("http://user:se/cr?et@db.svc:81/x", "db.svc", Some(81)),
            ("http://user:p@ssw0rd#1@10.0.0.9/", "10.0.0.9", Some(80)),
            ("http://user:secret@db.svc/a@b.c", "db.svc", Some(80)),
            ("http://a.example:${PORT}/x?key=a@secret", "(hidden)", Some(80)),
            ("http://db&token=secret", "db", Some(80)),
            ("http://user:sec:ret/", "user", None),
            ("unix:///run/a.sock?token=secret", "unix:///run/a.sock", None),
        ] {
            let target = Target::parse(text.as_bytes());
            assert_eq!((target.spelling.as_str(), target.port), (host, port), "{text}");
        }
    }

    #[test]
    fn hosts_compare_without_case_dots_zones_or_mapping() {
        for (a, b) in [
            ("API.Example.", "api.example"),
            ("::ffff:10.0.0.1", "10.0.0.1"),
            ("10.0.0.1.", "10.0.0.1"),
            ("fe80::1%25eth0", "fe80::1"),
        ] {
            assert_eq!(Host::parse(a), Host::parse(b));
        }
    }

    #[test]
    fn a_bracketed_host_header_settles_an_ambiguous_address() {
        for (text, header, want) in [
            ("http://fd00::1:6443/", "[fd00::1]:6443", "[fd00::1]:6443"),
            ("http://fd00::1:6443/", "[fd00::1:6443]", "[fd00::1:6443]:80"),
            ("fd00::5:1", "[fd00::5:1]", "fd00::5:1"),
            ("http://[fd00::1]/", "[fd00::2]:81", "[fd00::1]:80"),
        ] {
            let mut target = Target::parse(text.as_bytes());
            target.clarify(header.as_bytes());
            assert_eq!(target.to_string(), want);
        }
    }
}
