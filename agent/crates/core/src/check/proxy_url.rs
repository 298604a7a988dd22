//! Finds a proxy's URL that clients would not read as it is meant. It never quotes the URL.

use std::net::Ipv6Addr;

use super::examiner::PlacedSetting;
use super::problem::{Problem, ProblemCause, Severity};
use crate::cluster::UNKNOWN;

const SCHEMES: [&str; 7] = ["http", "https", "socks", "socks4", "socks4a", "socks5", "socks5h"];
const WRITE_IN_FULL: &str = "write it as http://host:port";

/// How bad a flaw is, what the setting has, and what to change.
type UrlFlaw = (Severity, &'static str, &'static str);

pub(super) fn problem(setting: &PlacedSetting<'_>) -> Option<Problem> {
    let (severity, what, fix) = flaw(setting.value)?;
    Some(Problem {
        severity,
        location: setting.location.clone(),
        cause: ProblemCause::ProxyUrlInvalid,
        summary: format!("{} has {what}", setting.name),
        fix: fix.to_owned(),
    })
}

fn flaw(url: &str) -> Option<UrlFlaw> {
    let error = |what, fix| Some((Severity::Error, what, fix));
    if url.is_empty() || url.starts_with(UNKNOWN) {
        return None;
    } else if url.starts_with(['"', '\'', '\u{201c}', '\u{2018}']) {
        return error("quotes that are a part of its value", "remove the quotes");
    } else if url.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return error(
            "a space or a line break in it",
            "remove it; in a password, write a space as %20",
        );
    }
    let (scheme, rest) = url.split_once("://").map_or((None, url), |(it, rest)| (Some(it), rest));
    if scheme.is_some_and(|scheme| !SCHEMES.contains(&&*scheme.to_ascii_lowercase())) {
        return error("a scheme that is not http, https or socks", WRITE_IN_FULL);
    }
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let without_scheme = (Severity::Warning, "no scheme, which some clients refuse", WRITE_IN_FULL);
    in_credentials(credentials)
        .or_else(|| in_address(rest))
        .or(scheme.is_none().then_some(without_scheme))
}

fn in_credentials(credentials: &str) -> Option<UrlFlaw> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    Some(if credentials.contains(['#', '/', '?']) {
        let what = "a #, / or ? in its user name or password, where clients end the host";
        (Severity::Error, what, "write # as %23, / as %2F and ? as %3F")
    } else if !credentials.split('%').skip(1).all(is_escape) {
        (
            Severity::Error,
            "a % in its user name or password that starts no escape",
            "write % as %25",
        )
    } else if credentials.contains(['@', '\\', '[', ']', '^', '|', '{', '}', '<', '>', '"', '`']) {
        let what = "a character in its user name or password that some clients refuse";
        (Severity::Warning, what, "percent-encode it, such as @ as %40 and \\ as %5C")
    } else {
        return None;
    })
}

fn in_address(text: &str) -> Option<UrlFlaw> {
    let error = |what, fix| Some((Severity::Error, what, fix));
    let address = text.split(['/', '?', '#']).next().unwrap_or_default();
    // The kubelet has a variable for each Service.
    if address.contains(UNKNOWN) || address.contains("_SERVICE_") {
        return None;
    } else if address.contains('$') {
        return error("a reference to a variable that is never expanded", "write out its value");
    }
    let (is_host, port) = if let Some((host, port)) = address.split_once(']') {
        (host.strip_prefix('[').is_some_and(|host| host.parse::<Ipv6Addr>().is_ok()), port)
    } else {
        let (host, port) = address.split_at(address.find(':').unwrap_or(address.len()));
        (!host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c)), port)
    };
    let is_port = |digits: &str| digits.parse::<u16>().is_ok_and(|port| port > 0);
    if !is_host {
        error("no valid host", WRITE_IN_FULL)
    } else if !port.is_empty() && !port.strip_prefix(':').is_some_and(is_port) {
        error(
            "no valid port after its host",
            "write it as http://host:port, with an IPv6 address in brackets",
        )
    } else {
        None
    }
}
