//! The forms that one entry of a list can take.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::host::{is_name, number, split_host};
use super::list::INVISIBLE;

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

/// Whether `entry` is a host, a range or a wildcard, perhaps with a scheme, a port or a reference to
/// a variable. Only such an entry is ever output.
pub fn is_listable(entry: &str) -> bool {
    let entry = without_references(entry).replace(INVISIBLE, "");
    let (scheme, rest) = split_scheme(&entry);
    let rest = rest.strip_suffix('/').unwrap_or(rest);
    let (place, size) = rest.split_once('/').unwrap_or((rest, ""));
    let is_mistyped = size.len() < 4 && is_name(size) && place.parse::<IpAddr>().is_ok();
    let is_size = size.is_empty()
        || is_mistyped
        || (scheme.is_none() && size.bytes().all(|b| b.is_ascii_digit() || b".:".contains(&b)));
    // The brackets are those of a list pasted from JSON or YAML.
    let (host, port) = place.trim_matches(['[', ']']).split_once(':').unwrap_or((place, "0"));
    let is_host = is_name(&host.trim_matches(['[', ']']).replace('*', "a"))
        && (port == "*" || number::<u16>(port).is_some());
    // Docker's and Windows' own docs have these two.
    let is_socket = entry
        .strip_prefix('/')
        .and_then(|it| it.strip_suffix(".sock"))
        .is_some_and(|it| it.split('/').all(is_name));
    is_socket
        || entry == "<local>"
        || (is_size && !place.is_empty() && (is_host || is_ipv6_form(place)))
}

/// Whether `entry` is written as an IPv6 address, range or wildcard.
pub fn is_ipv6_form(entry: &str) -> bool {
    let (address, zone) = entry.split_once('%').unwrap_or((entry, ""));
    (address.contains("::") || address.matches(':').count() > 2)
        && address.bytes().all(|b| b.is_ascii_hexdigit() || b":.*[]/".contains(&b))
        && is_name(zone.split(']').next().unwrap_or_default())
        && !zone.starts_with("40")
}

/// Takes the `://` and what comes before it off an entry.
pub fn split_scheme(entry: &str) -> (Option<&str>, &str) {
    let is_scheme = |it: &str| ["http", "socks", "ftp"].iter().any(|known| it.starts_with(known));
    match entry.split_once("://") {
        Some((scheme, rest)) if scheme.len() < 8 && is_scheme(&scheme.to_ascii_lowercase()) => {
            (Some(scheme), rest)
        }
        _ => (None, entry),
    }
}

/// `entry` with a digit in place of each `$(NAME)`, `${NAME}` and `$NAME`. A password may have a
/// `$` too, so a name without brackets must start the entry or a label, and look like a variable's.
fn without_references(entry: &str) -> String {
    let mut parts = entry.split('$');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_of_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let inside = part.strip_prefix(['(', '{']);
        let rest = inside.unwrap_or(part).trim_start_matches(is_of_name);
        let name = &part[..part.len() - rest.len()];
        let is_variable = !name.is_empty()
            && (name == "no_proxy" || name == name.to_ascii_uppercase())
            && !plain.ends_with(is_of_name);
        match inside.map_or(is_variable.then_some(rest), |_| rest.strip_prefix([')', '}'])) {
            Some(rest) => plain.extend(["0", rest]),
            None => plain.push('$'),
        }
    }
    plain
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
