//! Parses single values as people type them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::traffic::classify::parse_domain;
use crate::traffic::proxies::{Endpoint, Proxy};
use anyhow::{Context, Result, anyhow, bail, ensure};
use globset::{Glob, GlobBuilder};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use proxywatch_dialects::{Environment, Host, LIST_TOO_LONG, Target, printable};
use strum::VariantNames;

/// A longer value would bury the message about it.
const MAX_SHOWN_BYTES: usize = 1024;

/// The items of `texts`, which were given in this `place`.
pub fn parse_list<T>(
    texts: &[String],
    place: &str,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Vec<T>> {
    let all = texts.iter().flat_map(|text| items(text).map(move |item| (text, item)));
    all.map(|(text, item)| parse(item).with_context(|| describe(place, text, item))).collect()
}

/// Names a bad value, unless it is very long or may be part of a password.
pub fn describe(place: &str, text: &str, item: &str) -> String {
    if text.contains('@') {
        format!("{place} (the value is not shown, since it may hold a password)")
    } else if item.len() > MAX_SHOWN_BYTES {
        place.to_owned()
    } else {
        format!("{place} `{}`", printable(item.as_bytes()))
    }
}

/// The items of a list, which commas or white space may separate.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace())
        .filter(|item| !item.is_empty())
}

/// One of an enum's names.
pub fn choice<T: FromStr + VariantNames>(text: &str) -> Result<T> {
    text.to_ascii_lowercase().parse().map_err(|_| anyhow!("use one of {}", T::VARIANTS.join(", ")))
}

/// `true` or `false`, or one of their usual synonyms.
pub fn switch(text: &str) -> Result<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("use true or false"),
    }
}

/// A length of time, such as `90m` or `7d`.
pub fn duration(text: &str) -> Result<SignedDuration> {
    let span =
        text.parse::<Span>().and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().filter(|it| it.as_secs() >= 1);
    duration.context("write a time of at least a second with its unit, such as 90m, 24h or 7d")
}

/// The name of a namespace.
pub fn namespace(text: &str) -> Result<String> {
    let is_allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
    ensure!(text.bytes().all(is_allowed), "a namespace has only lower-case letters, digits and -");
    Ok(text.to_owned())
}

/// Any text, made safe to print.
pub fn text(text: &str) -> Result<String> {
    Ok(printable(text.as_bytes()))
}

/// A value whose own error says what is wrong.
pub fn parsed<T: FromStr<Err: Into<anyhow::Error>>>(text: &str) -> Result<T> {
    text.parse().map_err(Into::into)
}

/// A list that a process could be given.
pub fn no_proxy(text: &str) -> Result<String> {
    ensure!(!Environment::with_proxy_and_list(text).has_cut_list(), LIST_TOO_LONG);
    Ok(text.to_owned())
}

/// A value whose own error would not help, so that the `advice` takes its place.
pub fn advised<T: FromStr>(text: &str, advice: &'static str) -> Result<T> {
    text.parse().ok().context(advice)
}

fn port(text: &str) -> Result<u16> {
    text.parse().ok().filter(|&port| port != 0).context("a port is a number from 1 to 65535")
}

/// `host`, `host:port` or a URL.
pub fn host_and_port(text: &str) -> Result<(Host, Option<u16>)> {
    if let Ok(address) = text.parse::<Ipv6Addr>() {
        return Ok((Host::Address(address.to_canonical()), None));
    }
    let target = Target::parse(text.as_bytes());
    match &target.host {
        Host::Name(name) if name.bytes().all(|b| b.is_ascii_digit() || b == b'.') => {
            bail!("not an address or a name")
        }
        Host::Name(name) => drop(parse_domain(name)?),
        Host::Address(_) => {}
        Host::Unix => bail!("not an address or a name"),
    }
    let after_host =
        text.rsplit_once(&target.spelling).map_or("", |(_, rest)| rest.trim_start_matches(']'));
    let port_is_broken =
        target.port == Some(0) || (target.port.is_none() && after_host.starts_with(':'));
    ensure!(!port_is_broken, "a port is a number from 1 to 65535");
    Ok((target.host, target.port))
}

/// A port, `host:port` or a URL.
pub fn proxy(text: &str) -> Result<Proxy> {
    let digits = text.strip_prefix("*:").or(text.strip_prefix(':')).unwrap_or(text);
    if digits.bytes().all(|b| b.is_ascii_digit()) {
        return Ok(Proxy::At(Endpoint { address: None, port: port(digits)? }));
    }
    let (host, port) = host_and_port(text)?;
    let port = port.context("it has no port; write 3128, host:3128, [v6]:3128 or a URL")?;
    Ok(Proxy::new(host, port))
}

/// `9873`, `:9873` or `address:9873`.
pub fn listen(text: &str) -> Result<SocketAddr> {
    let (host, port): (IpAddr, _) = match text.strip_prefix("localhost:") {
        Some(port) => (Ipv4Addr::LOCALHOST.into(), port),
        None => (Ipv6Addr::UNSPECIFIED.into(), text.strip_prefix(':').unwrap_or(text)),
    };
    let address =
        port.parse().map(|port| SocketAddr::new(host, port)).or_else(|_| text.parse()).ok();
    address.context("write a port, or an address and a port, such as 127.0.0.1:9873")
}

/// A pattern for the end of a path. A `*` stays within one name.
pub fn glob(text: &str) -> Result<Glob> {
    let pattern = text.trim_start_matches("./").trim_end_matches('/');
    let pattern =
        if pattern.starts_with('/') { pattern.to_owned() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    glob.map_err(|error| anyhow::anyhow!("{}", error.kind()))
}

#[cfg(test)]
mod tests {
    use super::{listen, proxy};

    #[test]
    fn a_listening_address_is_a_port_with_or_without_an_address() {
        for (text, want) in [
            ("9873", "[::]:9873"),
            (":9873", "[::]:9873"),
            ("localhost:9873", "127.0.0.1:9873"),
            ("10.0.0.1:0", "10.0.0.1:0"),
            ("[::1]:9873", "[::1]:9873"),
        ] {
            assert_eq!(listen(text).unwrap().to_string(), want);
        }
        for text in ["localhost", "localhost:", "node:9873", "::1", "70000"] {
            assert!(listen(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_proxy_is_a_port_an_address_a_name_or_a_url() {
        for (text, want) in [
            ("3128", "*:3128"),
            (":3128", "*:3128"),
            ("0.0.0.0:3128", "*:3128"),
            ("10.0.0.1:8080", "10.0.0.1:8080"),
            ("[::ffff:10.0.0.1]:8080", "10.0.0.1:8080"),
            ("[fd00::1]:3128", "[fd00::1]:3128"),
            ("Egress.Corp.Example.:3128", "egress.corp.example:3128"),
            ("http://user:p@ss@egress/", "egress:80"),
            ("https://egress", "egress:443"),
            ("socks5h://egress", "egress:1080"),
        ] {
            assert_eq!(proxy(text).unwrap().to_string(), want);
        }
        for text in [
            "0",
            "70000",
            "egress",
            "egress:http",
            "http://egress:99999",
            "10.0.0.256:1",
            "http://",
            "a;b:1",
        ] {
            assert!(proxy(text).is_err(), "{text}");
        }
    }
}
