//! The parts of a URL that can sway a client's choice of route.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use std::{error, fmt};

use super::authority::Authority;
use super::host::{number, split_host, unbracket};
use super::target::Target;
use crate::wording::shown;

/// The port of SSH.
pub const SSH_PORT: u16 = 22;

/// An HTTP or HTTPS URL's scheme, host and port, as written. It holds no userinfo, path or query.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Url {
    pub(crate) secure: bool,
    /// Without brackets.
    pub(crate) host: String,
    pub(crate) address: Option<IpAddr>,
    pub(crate) written_port: Option<u16>,
}

impl Url {
    /// The usual way to write this destination: with no port if it is the scheme's own.
    pub fn new(secure: bool, host: &str, port: Option<u16>) -> Self {
        let url =
            Self { secure, host: host.to_owned(), address: host.parse().ok(), written_port: None };
        Self { written_port: port.filter(|&port| port != url.default_port()), ..url }
    }

    /// Its host and its port.
    pub fn target(&self) -> Target {
        Target::new(self.host.as_bytes(), Some(self.port()))
    }

    pub(crate) fn with_host(&self, host: &str) -> Self {
        Self { host: host.to_owned(), address: host.parse().ok(), ..*self }
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    pub(crate) fn default_port(&self) -> u16 {
        if self.secure { 443 } else { 80 }
    }

    pub(crate) fn port(&self) -> u16 {
        self.written_port.unwrap_or(self.default_port())
    }

    pub(crate) fn is_ipv6(&self) -> bool {
        self.address.is_some_and(|address| address.is_ipv6())
    }

    /// `host` in brackets, if this URL needs them.
    pub(crate) fn bracket(&self, host: &str) -> String {
        if self.is_ipv6() { format!("[{host}]") } else { host.to_owned() }
    }
}

impl FromStr for Url {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        let (scheme, rest) = text.split_once("://").ok_or(InvalidUrl::Scheme)?;
        let secure = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => return Err(InvalidUrl::Scheme),
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let (written_host, port) = split_host(authority);
        let host = unbracket(written_host);
        if written_host.starts_with('[') != host.parse::<Ipv6Addr>().is_ok() {
            return Err(InvalidUrl::Ipv6);
        }
        let allowed = |c: char| c.is_alphanumeric() || "-._~:".contains(c);
        if host.is_empty() || host.len() > 255 || !host.chars().all(allowed) {
            return Err(InvalidUrl::Host);
        }
        let written_port = match port {
            "" | ":" => None,
            _ => Some(port.strip_prefix(':').and_then(number).ok_or(InvalidUrl::Port)?),
        };
        if !matches!(Authority::find(rest), Authority::Standard(_)) {
            return Err(InvalidUrl::Unclear);
        }
        Ok(Self { written_port, ..Self::new(secure, host, None) })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.bracket(&shown(&self.host)))?;
        self.written_port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// What is wrong with a URL. It does not repeat the URL, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[expect(missing_docs, reason = "each has the words that describe it")]
pub enum InvalidUrl {
    #[strum(serialize = "the URL must start with http:// or https://")]
    Scheme,
    #[strum(serialize = "the URL needs a host name or address, as in https://10.96.0.1/")]
    Host,
    #[strum(serialize = "write an IPv6 address in brackets, as in https://[fd00::1]:6443/")]
    Ipv6,
    #[strum(serialize = "the URL's port must be a number up to 65535")]
    Port,
    #[strum(serialize = "the URL's host is unclear; leave out its password and its path")]
    Unclear,
}

impl error::Error for InvalidUrl {}

#[cfg(test)]
mod tests {
    use super::{InvalidUrl, Url};

    #[test]
    fn a_url_keeps_its_spelling_or_says_what_is_wrong() {
        for (text, want) in [
            ("HTTPS://u:p@Db.:443/x?y", Ok("https://Db.:443")),
            ("http://[fd00:0::1]:", Ok("http://[fd00:0::1]")),
            ("http://u:pw@registry/pkg@1.2.3", Ok("http://registry")),
            ("http://u:p@ss/word@db/", Err(InvalidUrl::Unclear)),
            ("db:443", Err(InvalidUrl::Scheme)),
            ("ftp://db", Err(InvalidUrl::Scheme)),
            ("http:///x", Err(InvalidUrl::Host)),
            ("http://fd00::1/", Err(InvalidUrl::Ipv6)),
            ("http://[db]/", Err(InvalidUrl::Ipv6)),
            ("http://db:65536", Err(InvalidUrl::Port)),
        ] {
            assert_eq!(text.parse::<Url>().map(|url| url.to_string()), want.map(String::from));
        }
    }
}
