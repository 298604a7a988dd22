//! Tells whether a person would say that an entry means a destination, whatever clients make of it.

use std::net::IpAddr;

use super::entry::{dash_range, is_below, range, split_port};
use super::host::unbracket;
use super::url::Url;

/// If `entry` plainly means `url`, completes "but the client does not ..." for one that disagrees.
pub(crate) fn meaning(entry: &str, url: &Url) -> Option<&'static str> {
    if let Some(shortfall) = url.address.and_then(|address| as_range(entry, address.to_canonical()))
    {
        return Some(shortfall);
    }
    let rest = entry.split_once("://").map_or(entry, |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = split_port(authority.rsplit('@').next().unwrap_or_default());
    if port.is_some_and(|port| port != u32::from(url.port())) {
        return None;
    }
    let shortfall = as_host(host, url)?;
    let has_size = rest == entry && path.starts_with(|c: char| c.is_ascii_digit());
    Some(match port {
        _ if has_size && url.address.is_some() => "understand a range written that way",
        _ if authority != entry || entry.contains('@') => "take a URL for a host",
        Some(_) => "match an entry with that port",
        None => shortfall,
    })
}

fn as_range(entry: &str, address: IpAddr) -> Option<&'static str> {
    if dash_range(entry).is_some_and(|range| range.contains(&address)) {
        return Some("understand ranges with a dash");
    }
    let plain = entry.replace(['[', ']'], "");
    let found = range(&plain, true).filter(|range| range.contains(&address))?;
    Some(match found {
        _ if range(entry, false).is_none() => "understand a range written that way",
        _ if found.prefix_len() == 0 => "understand a /0 range",
        _ if address.is_ipv6() => "understand IPv6 ranges",
        _ => "understand ranges",
    })
}

fn as_host(entry: &str, url: &Url) -> Option<&'static str> {
    let (entry, host) = (entry.to_ascii_lowercase(), url.host.to_ascii_lowercase());
    if entry == "*" {
        return Some("take it to mean every host");
    }
    if entry.contains('*') {
        return wildcard(&entry, &host).then_some("understand that wildcard");
    }
    if let Some(address) = url.address {
        let bare = unbracket(&entry);
        let same = bare.parse::<IpAddr>().is_ok_and(|a| a.to_canonical() == address.to_canonical());
        return match (same, bare == entry) {
            (true, false) => Some("understand brackets"),
            (true, true) if bare == host => Some("match an IPv6 address without brackets"),
            (true, true) => Some("match an address written that way"),
            _ => {
                (entry.ends_with('.') && host.starts_with(&entry)).then_some("understand prefixes")
            }
        };
    }
    match entry.strip_prefix('.') {
        Some(domain) if domain == host => Some("apply it to the domain itself"),
        Some(domain) => {
            (!domain.is_empty() && is_below(&host, domain)).then_some("understand a leading dot")
        }
        None if entry == host => Some("match it"),
        None => (!entry.is_empty() && is_below(&host, &entry)).then_some("apply it to subdomains"),
    }
}

/// Matches a pattern in which each `*` stands for any text.
pub(crate) fn wildcard(pattern: &str, host: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    let middle = host.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
