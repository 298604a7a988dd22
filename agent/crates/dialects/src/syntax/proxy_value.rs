//! What is kept of the value of a proxy setting: its kind, host and port.
//!
//! Nothing before the last `@` is kept, so any password is safe, however badly it is escaped.

use std::net::SocketAddr;

use super::host::{Host, address, is_name, number, split_host, unbracket};
use super::proxy_flaw::ProxyFlaw;
use super::target::Scheme;

/// The port that curl takes when a proxy has none. Other clients take the scheme's.
const CURL_DEFAULT_PORT: u16 = 1080;
const MAX_HOST: usize = 255;

/// How a proxy is written, which decides whether a client can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProxyKind {
    Empty,
    /// With `http://` or `https://`.
    Http,
    /// With the scheme of any version of SOCKS.
    Socks,
    /// With no scheme, or with another.
    Bare,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProxyValue {
    pub kind: ProxyKind,
    /// Where it is, if the value can be read so far.
    pub named: Option<NamedProxy>,
    /// Whether it may have a user or a password, so that it cannot be written out again.
    pub has_credentials: bool,
    pub flaw: Option<ProxyFlaw>,
}

/// A proxy that a setting names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedProxy {
    /// Its host.
    pub host: Host,
    /// How the client is to speak to it.
    pub scheme: Scheme,
    pub(crate) written_port: Option<u16>,
}

impl NamedProxy {
    /// The proxy at `host` and `port`.
    pub fn new(scheme: Scheme, host: Host, port: u16) -> Self {
        Self { host, scheme, written_port: Some(port) }
    }

    /// Its host and its port.
    pub fn authority(&self) -> String {
        match self.host {
            Host::Address(address) => SocketAddr::new(address, self.port()).to_string(),
            ref name => format!("{name}:{}", self.port()),
        }
    }

    /// The value of a variable that names it. A SOCKS proxy is left to resolve names.
    pub(crate) fn url(&self) -> String {
        let scheme = match self.scheme {
            Scheme::Https => "https",
            Scheme::Socks => "socks5h",
            _ => "http",
        };
        format!("{scheme}://{}", self.authority())
    }

    /// The port that most clients connect to.
    pub fn port(&self) -> u16 {
        self.written_port.or(self.scheme.default_port()).unwrap_or(CURL_DEFAULT_PORT)
    }

    /// Whether some client would connect to `port`.
    pub fn may_have_port(&self, port: u16) -> bool {
        port == self.port() || (self.written_port.is_none() && port == CURL_DEFAULT_PORT)
    }

    fn parse(text: &str, scheme: Scheme) -> Option<Self> {
        let after_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (before, after) = after_scheme.rsplit_once('@').unwrap_or(("", after_scheme));
        let (host, port) = split_host(after.split(['/', '?', '#']).next()?.trim());
        let host = unbracket(host);
        let is_host = (1..=MAX_HOST).contains(&host.len())
            && ((host.is_ascii() && is_name(host)) || address(host).is_some());
        // The `@` may be in a query, or in another assignment that has run into this one.
        let is_in_other_text = before.contains(|c: char| c.is_whitespace())
            || (before.contains('?') && before.contains('='));
        if !is_host || is_in_other_text {
            return None;
        }
        let written_port = match port {
            "" | ":" => None,
            _ => Some(number(port.strip_prefix(':')?)?),
        };
        Some(Self { host: Host::parse(host), scheme, written_port })
    }
}

impl ProxyValue {
    /// A value of which only the `end` is known. That has the host if it follows a password.
    pub fn ending_in(end: &str) -> Self {
        let named = end.rsplit_once('@').and_then(|(_, it)| NamedProxy::parse(it, Scheme::Http));
        Self { kind: ProxyKind::Http, named, has_credentials: true, flaw: None }
    }

    pub fn new(text: &str) -> Self {
        let (flaw, text) = (ProxyFlaw::of(text), text.trim_start());
        let starts =
            |prefix: &str| text.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
        let (kind, scheme) = match text {
            "" => (ProxyKind::Empty, Scheme::Other),
            _ if starts("http://") => (ProxyKind::Http, Scheme::Http),
            _ if starts("https://") => (ProxyKind::Http, Scheme::Https),
            _ if starts("socks") && text.contains("://") => (ProxyKind::Socks, Scheme::Socks),
            _ => (ProxyKind::Bare, Scheme::Http),
        };
        let (named, has_credentials) =
            (NamedProxy::parse(text, scheme), text.contains('@') || text.contains("%40"));
        Self { kind, named, has_credentials, flaw }
    }
}

#[cfg(test)]
mod tests {
    use super::ProxyValue;

    #[test]
    fn a_value_gives_its_host_and_port_and_never_a_password() {
        for (text, want) in [
            ("http://Proxy.Corp.:3128/", Some("proxy.corp 3128")),
            ("proxy:8080", Some("proxy 8080")),
            (" http://10.0.0.1 ", Some("10.0.0.1 80")),
            ("https://proxy", Some("proxy 443")),
            ("socks5h://[fd00::1]", Some("fd00::1 1080")),
            ("http://user:p@ss/w#rd@proxy:3128", Some("proxy 3128")),
            ("user:pa://ss@proxy:3128", Some("proxy 3128")),
            ("http://user:password", None),
            ("http://bob%3Apw%40host:3128", None),
            ("http://proxy:3128 DB_PASSWORD=p@ss", None),
            ("http://proxy:3128/?token=p@ss", None),
            ("http://$(PROXY_HOST):3128", None),
            ("", None),
        ] {
            let named = ProxyValue::new(text).named;
            let got = named.map(|proxy| format!("{} {}", proxy.host, proxy.port()));
            assert_eq!(got.as_deref(), want, "{text}");
        }
    }
}
