//! Finds a proxy's URL that clients would not read as it is meant. It never quotes the URL.

use std::net::Ipv6Addr;

use super::host::{split_host, unbracket};

const SCHEMES: [&str; 7] = ["http", "https", "socks", "socks4", "socks4a", "socks5", "socks5h"];
const WRITE_IN_FULL: &str = "Write it as http://host:port.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProxyFlaw {
    /// What the setting has.
    pub what: &'static str,
    pub remedy: &'static str,
    /// False if some clients overlook it.
    pub is_fatal: bool,
}

const fn fatal(what: &'static str, remedy: &'static str) -> ProxyFlaw {
    ProxyFlaw { what, remedy, is_fatal: true }
}

fn risky(what: &'static str, remedy: &'static str) -> ProxyFlaw {
    ProxyFlaw { what, remedy, is_fatal: false }
}

impl ProxyFlaw {
    /// No client reaches a proxy that is written so.
    pub const QUOTES: Self = fatal("quotes that are a part of the value", "Remove the quotes.");

    pub fn of(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").map_or((None, url), |(a, b)| (Some(a), b));
        let (credentials, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        Some(if url.is_empty() {
            return None;
        } else if url.starts_with(['"', '\'', '\u{201c}', '\u{2018}']) {
            Self::QUOTES
        } else if url.contains(|c: char| c.is_whitespace() || c.is_control()) {
            let remedy = "Remove it. In a password, write a space as %20.";
            fatal("a space or a line break in the URL", remedy)
        } else if scheme.is_some_and(|scheme| !SCHEMES.contains(&&*scheme.to_ascii_lowercase())) {
            fatal("a scheme that is not http, https or socks", WRITE_IN_FULL)
        } else if let Some(flaw) = in_credentials(credentials).or_else(|| in_address(address)) {
            flaw
        } else if scheme.is_none() {
            risky("no scheme, which some clients refuse", WRITE_IN_FULL)
        } else {
            return None;
        })
    }
}

fn in_credentials(credentials: &str) -> Option<ProxyFlaw> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    Some(if credentials.contains(['#', '/', '?']) {
        let what = "a #, / or ? in the user name or password, where clients end the host";
        fatal(what, "Write # as %23, / as %2F and ? as %3F.")
    } else if !credentials.split('%').skip(1).all(is_escape) {
        fatal("a % in the user name or password that starts no escape", "Write % as %25.")
    } else if credentials.contains(['@', '\\', '[', ']', '^', '|', '{', '}', '<', '>', '"', '`']) {
        let what = "a character in the user name or password that some clients refuse";
        risky(what, "Percent-encode it, such as @ as %40 and \\ as %5C.")
    } else {
        return None;
    })
}

fn in_address(text: &str) -> Option<ProxyFlaw> {
    let address = text.split(['/', '?', '#']).next().unwrap_or_default();
    let (host, port) = split_host(address);
    let is_host = if host.starts_with('[') {
        unbracket(host).parse::<Ipv6Addr>().is_ok()
    } else {
        !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c))
    };
    let is_port = |digits: &str| digits.parse::<u16>().is_ok_and(|port| port > 0);
    let remedy = "Write it as http://host:port, with an IPv6 address in brackets.";
    Some(if address.contains('$') {
        fatal("a reference to a variable that is never expanded", "Write out its value.")
    } else if !is_host {
        fatal("no valid host", remedy)
    } else if !port.is_empty() && !port.strip_prefix(':').is_some_and(is_port) {
        fatal("no valid port after the host", remedy)
    } else {
        return None;
    })
}
