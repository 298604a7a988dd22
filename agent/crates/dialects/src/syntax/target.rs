//! The destination a client asked its proxy for, in every spelling that clients use.

use std::fmt;
use std::net::Ipv6Addr;

use super::authority::{Authority, has_sound_port, is_short_name};
use super::host::{Host, address, split_host, unbracket};
use crate::wording::printable;

/// The longest DNS name, with room for a trailing dot. Longer hosts keep their end.
const MAX_HOST: usize = 255;
/// What is shown for a host that cannot be told from a password, a path or a query.
const HIDDEN: &str = "(hidden)";
/// What such a host is compared as, unless it is known to be a name of one label.
const HIDDEN_DOMAIN: &str = "(hidden).invalid";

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
        match &*text.to_ascii_lowercase() {
            "http" | "ws" => Self::Http,
            "https" | "wss" => Self::Https,
            "ftp" => Self::Ftp,
            "socks" | "socks4" | "socks4a" | "socks5" | "socks5h" => Self::Socks,
            _ => Self::Other,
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
    /// A target whose host and port are already apart.
    pub fn new(host: &[u8], port: Option<u16>) -> Self {
        let host = host.strip_prefix(b"[").and_then(|h| h.strip_suffix(b"]")).unwrap_or(host);
        let spelling = printable(&host[host.len().saturating_sub(MAX_HOST)..]);
        // Whoever encodes a whole `user:password@` has sent it for a host.
        if spelling.contains("%40") && !is_unix(&spelling) {
            return Self { port, ..Self::hidden(!spelling.contains('.'), None) };
        }
        let host = if is_unix(&spelling) { Host::Unix } else { Host::parse(&spelling) };
        Self { spelling, host, port, scheme: None }
    }

    /// A target that a SOCKS client named. It may have passed on a whole URL for the name.
    pub fn named(name: &[u8], port: Option<u16>) -> Self {
        if name.iter().any(|byte| b"@/?#&;=".contains(byte)) {
            Self { port, scheme: None, ..Self::parse(name) }
        } else {
            Self::new(name, port)
        }
    }

    fn hidden(is_short_name: bool, scheme: Option<Scheme>) -> Self {
        Self {
            spelling: HIDDEN.to_owned(),
            host: Host::parse(if is_short_name { HIDDEN } else { HIDDEN_DOMAIN }),
            port: scheme.and_then(Scheme::default_port),
            scheme,
        }
    }

    /// Whether nothing can be told of its host, not even that it is a short name.
    pub fn is_unclear(&self) -> bool {
        self.spelling == HIDDEN && self.host == Host::parse(HIDDEN_DOMAIN)
    }

    /// Reads a URL or a `host:port` authority. Nothing is rejected: what was sent is what counts.
    pub fn parse(text: &[u8]) -> Self {
        if let Some((host, port)) = plain_authority(text) {
            return Self::new(host, Some(port));
        }
        let text = String::from_utf8_lossy(text);
        // A URL that has lost its scheme is no socket's path.
        let text = text.strip_prefix("//").filter(|rest| !is_unix(rest)).unwrap_or(&text);
        if is_unix(text) {
            let path = text.split(['?', '#']).next().unwrap_or_default();
            return Self::new(path.as_bytes(), None);
        }
        let (scheme, rest) = match split_scheme(text) {
            // gRPC names its resolver and leaves the authority empty.
            Some(("dns" | "passthrough", rest)) => (None, rest.trim_start_matches('/')),
            Some((scheme, rest)) => (Some(Scheme::parse(scheme)), rest),
            None => (None, text),
        };
        let authority = match Authority::find(rest) {
            Authority::Standard(authority) | Authority::AfterPassword(authority) => authority,
            Authority::WithoutPort(host) => {
                return Self { scheme, ..Self::new(host.as_bytes(), None) };
            }
            Authority::Unclear { is_short_name } => return Self::hidden(is_short_name, scheme),
        };
        let (host, port) = split_port(authority, scheme.is_none());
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

    /// Lets the `Host` header settle what the target left open: which part of it is the host, or
    /// where an IPv6 address without brackets ends.
    pub fn clarify(&mut self, host_header: &[u8]) {
        if self.spelling == HIDDEN {
            // Some clients copy all up to the first `/` into the header, userinfo included.
            let is_bare = |it: &&str| !it.is_empty() && !it.contains('@') && has_sound_port(it);
            match str::from_utf8(host_header).ok().filter(is_bare) {
                // Others take a part of the password for the host.
                Some(header) if is_short_name(header) => *self = Self::hidden(true, self.scheme),
                Some(header) => {
                    let header = Self::parse(header.as_bytes());
                    let port = header.port.or(self.port);
                    *self = Self { port, scheme: self.scheme, ..header };
                }
                None => {}
            }
            return;
        }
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

/// The parts of `name:port` with nothing odd in it, which is how nearly every tunnel is asked for.
fn plain_authority(text: &[u8]) -> Option<(&[u8], u16)> {
    let end = text.iter().position(|&b| !(b.is_ascii_alphanumeric() || b == b'.' || b == b'-'))?;
    let (host, rest) = text.split_at(end);
    let digits = rest.strip_prefix(b":").filter(|it| it.iter().all(u8::is_ascii_digit))?;
    Some((host, str::from_utf8(digits).ok()?.parse().ok()?))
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
    fn a_plain_authority_is_read_as_it_is_before_a_path() {
        for text in ["db:1", "A.b.:443", "10.0.0.1:080", ":8080", "http:80", "-:0"] {
            let with_path = format!("{text}/");
            assert_eq!(Target::parse(text.as_bytes()), Target::parse(with_path.as_bytes()));
        }
    }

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
            ("http://a.example:${PORT}/x?key=a@secret", "a.example", None),
            ("http://a.example:$PORT/bob@secret.example", "a.example", None),
            ("http://db:{{port}}/bob@secret.example", "db", None),
            ("http://db:eighty/x?to=bob@secret.example", "db", None),
            ("http://u:pw@registry/pkg@1.2.3", "registry", Some(80)),
            ("http://u:pw@registry:81/pkg@v1.2.3-rc1/a", "registry", Some(81)),
            ("http://u:pw@registry/image@sha256:0123", "registry", Some(80)),
            ("http://u:pw@registry/x?to=bob@secret.example", "registry", Some(80)),
            ("http://u:p@ss.word#1@db.svc/", "db.svc", Some(80)),
            ("http://u:ab/cd==@db.svc/", "db.svc", Some(80)),
            ("http://db:eighty?to=@secret.example", "(hidden)", Some(80)),
            ("http://u:12&3/4@db.svc/", "db.svc", Some(80)),
            ("http://u:pw@registry/bob@secret.example", "(hidden)", Some(80)),
            ("http://u:p@ss/word@db/", "(hidden)", Some(80)),
            ("http://u:p@ss/word@${HOST}/", "(hidden)", Some(80)),
            ("http://u:se/cret@db.svc/bob@secret.example", "(hidden)", Some(80)),
            ("http://john.doe:se/cret@db/", "(hidden)", Some(80)),
            ("http://bob:47111/x@host/", "(hidden)", Some(80)),
            ("http://john.doe:47111/x@host/", "john.doe", None),
            ("http://bob%3Apw%40host:3128/", "(hidden)", Some(3128)),
            ("http://registry:4873/@scope/pkg", "registry", Some(4873)),
            ("http://db:81/users/bob@example.com", "db", Some(81)),
            ("http://john doe:se cret@db/", "db", Some(80)),
            ("mail.example:25 /", "mail.example", Some(25)),
            ("mail.example:25\tsecret", "mail.example", Some(25)),
            ("[fd00::1]:25 /a@b.c", "fd00::1", Some(25)),
            ("http://db secret", "db", Some(80)),
            ("my db:443", "my db", Some(443)),
            ("http://db:81\\secret", "db", Some(81)),
            ("//user:secret@db:81/secret", "db", Some(81)),
            ("http://db&token=secret", "db", Some(80)),
            ("http://user:sec:ret/", "user", None),
            ("unix:///run/a.sock?token=secret", "unix:///run/a.sock", None),
        ] {
            let target = Target::parse(text.as_bytes());
            assert_eq!((target.spelling.as_str(), target.port), (host, port), "{text}");
        }
    }

    #[test]
    fn a_name_from_socks_loses_what_is_no_host() {
        for name in ["db", "user:secret@db", "db/secret", "db?secret", "https://u:secret@db/a"] {
            assert_eq!(Target::named(name.as_bytes(), Some(81)).to_string(), "db:81");
        }
    }

    #[test]
    fn a_bare_host_header_settles_a_hidden_host() {
        for (text, header, want) in [
            ("http://john.doe:se/cret@db.svc/", "db.svc", "db.svc:80"),
            ("http://u:p@ss/word@db/", "ss", "(hidden):80"),
            ("http://u:p@ss/word@db.svc:81/", "db.svc:81", "db.svc:81"),
            ("http://u:p@ss/word@db/", "u:p@ss", "(hidden):80"),
            ("http://u:se/cret@db/", "u:se", "(hidden):80"),
            ("http://bob:47111/x@host/", "bob:47111", "(hidden):80"),
            ("http://u:se/cret@db/", "", "(hidden):80"),
        ] {
            let mut target = Target::parse(text.as_bytes());
            target.clarify(header.as_bytes());
            assert_eq!(target.to_string(), want);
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
