//! The forms that one entry of a list can take.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::host::{number, split_host};

const REGISTRIES: [&str; 7] = ["ac", "co", "com", "edu", "gov", "net", "org"];

/// What comes before `suffix` in `text`, comparing without regard to case.
pub fn before<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    let (start, end) = text.split_at_checked(text.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(start)
}

/// Whether `host` is a subdomain of `domain`.
pub fn is_below(host: &str, domain: &str) -> bool {
    before(host, domain).is_some_and(|start| start.ends_with('.'))
}

/// Whether `entry` has only what a name, an address or a range is written with.
pub fn is_plain(entry: &str) -> bool {
    entry.bytes().all(|b| b.is_ascii_alphanumeric() || b".-/:".contains(&b))
}

/// Takes a numeric port off an entry. Brackets stay.
pub fn split_port(entry: &str) -> (&str, Option<u32>) {
    let (host, rest) = split_host(entry);
    match rest.strip_prefix(':').and_then(number) {
        Some(port) if !host.is_empty() => (host, Some(port)),
        _ => (entry, None),
    }
}

/// Takes any digits after the last colon for a port, even those of an IPv6 address.
pub fn split_last_colon(entry: &str) -> (&str, Option<u32>) {
    let split = entry.rsplit_once(':').filter(|(host, _)| !host.is_empty());
    split.and_then(|(host, port)| Some((host, Some(number(port)?)))).unwrap_or((entry, None))
}

/// Reads `address/bits`, and if `netmask`, also `address/255.255.0.0`.
pub fn range(entry: &str, netmask: bool) -> Option<IpNet> {
    let (address, size) = entry.split_once('/')?;
    let address: IpAddr = address.parse().ok()?;
    match number(size) {
        Some(bits) => IpNet::new(address, bits).ok(),
        None if netmask => IpNet::with_netmask(address, size.parse::<Ipv4Addr>().ok()?.into()).ok(),
        None => None,
    }
}

/// Reads `first-last`.
pub fn dash_range(entry: &str) -> Option<RangeInclusive<IpAddr>> {
    let (first, last) = entry.split_once('-')?;
    Some(IpAddr::V4(first.trim().parse().ok()?)..=IpAddr::V4(last.trim().parse().ok()?))
}

/// Whether `entry` means every host, or every address.
pub fn covers_all(entry: &str) -> bool {
    entry == "*" || entry.ends_with("/0")
}

/// Whether `entry` covers the hosts of many unrelated owners, as `.com` and `.co.uk` do.
pub fn is_public_suffix(entry: &str) -> bool {
    let suffix = entry.trim_start_matches(['*', '.']).to_ascii_lowercase();
    match suffix.split_once('.') {
        Some((first, country)) => country.len() == 2 && REGISTRIES.contains(&first),
        None => tld::exist(&suffix),
    }
}

/// Whether `entry` covers far more than a company's own hosts. A public suffix such as `.dev` or
/// `.qa` does not count, since it may be meant as a namespace.
pub fn is_too_broad(entry: &str) -> bool {
    let is_of_registry = |label| label == "io" || REGISTRIES.contains(&label);
    covers_all(entry)
        || (entry.split('.').nth(1).is_some_and(is_of_registry) && is_public_suffix(entry))
}
