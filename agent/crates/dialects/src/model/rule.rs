//! The rules by which an entry of a list can cover a URL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::text::{Case, Compared, Hosts, Text};
use crate::syntax::Url;
use crate::syntax::entry::{
    before, dash_range, is_below, is_plain, range, split_last_colon, split_port,
};
use crate::syntax::host::{number, unbracket};

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// `*` covers everything if it is the whole list.
    StarAlone,
    /// An entry `*` covers these hosts.
    Star(Hosts),
    /// An entry `*:port` covers that port.
    StarWithPort,
    /// A leading `*` stands for any text, and a port may follow.
    StarPrefix,
    /// A `*` at either end stands for any text; without one the host must be equal.
    Glob,
    Text(Text),
    /// The same, for the entries that are not addresses.
    TextUnlessAddress(Text),
    /// The same, for those of them that are [plain](is_plain).
    PlainTextUnlessAddress(Text),
    /// The host ends in the entry's labels. Empty labels of the entry do not count.
    Labels,
    /// An address, compared by value.
    Address(Address),
    Range(Range),
    /// `first-last`, for IPv4.
    DashRange,
    /// Any spelling of this machine covers every other.
    AnyLoopback,
    /// Each entry becomes a URL pattern, as in httpx.
    UrlPattern,
    /// Covers nothing. An entry that is not [plain](is_plain) makes the client fail.
    OnlyPlainEntries,
}

/// How an address may be written.
#[derive(Clone, Copy, Debug)]
pub enum Address {
    Bare,
    /// Bare, or with a port, and only then in brackets.
    WithPort,
    /// With or without brackets and port.
    AnyForm,
}

/// How `address/bits` is read.
#[derive(Clone, Copy, Debug)]
pub enum Range {
    Cidr,
    /// Also in brackets.
    CidrOrBracketed,
    /// With more bits than the address has, one address.
    CidrClamped,
    /// Also with a netmask.
    CidrOrNetmask,
    /// IPv4 only, and not `/0`. As in `inet_aton`, white space ends the address.
    Ipv4,
    /// IPv4 only, also with a netmask or a port.
    Ipv4WithPort,
    /// IPv4 only. The bits are read as by `atoi`, and none or zero mean one address.
    Ipv4Atoi,
    /// Either family. No bits, or zero, mean one address.
    ZeroIsExact,
    /// IPv4 only, with nothing around it.
    Ipv4Strict,
    /// IPv4 only, and the bits must be written with two digits.
    Ipv4TwoDigits,
    /// IPv4 only, and without the range's first and last address.
    Ipv4Inner,
}

impl Rule {
    /// The place of the first of `entries`, which were cut from `list`, that covers `url`.
    pub fn position(&self, list: &str, entries: &[impl AsRef<str>], url: &Url) -> Option<usize> {
        let find = |covers: &dyn Fn(&str) -> bool| entries.iter().position(|e| covers(e.as_ref()));
        match self {
            Self::StarAlone => (list == "*").then_some(0),
            Self::Star(hosts) => find(&|entry| entry == "*" && hosts.include(url)),
            Self::StarWithPort => find(&|entry| on_port(split_port(entry), url) == Some("*")),
            Self::StarPrefix => find(&|entry| {
                let ending =
                    on_port(split_last_colon(entry), url).and_then(|e| e.strip_prefix('*'));
                ending.is_some_and(|ending| before(&url.host, ending).is_some())
            }),
            Self::Glob => {
                let host = url.bracket(&url.host).to_ascii_lowercase();
                find(&|entry| glob(&entry.to_ascii_lowercase(), &host))
            }
            Self::Text(text) => text.position(entries, url),
            Self::TextUnlessAddress(text) => find(&|entry| {
                entry.parse::<Ipv4Addr>().is_err() && text.position(&[entry], url).is_some()
            }),
            Self::PlainTextUnlessAddress(text) => find(&|entry| {
                is_plain(entry)
                    && Self::TextUnlessAddress(*text).position(list, &[entry], url).is_some()
            }),
            Self::Labels => {
                let host = Compared::ShortBracketed.spell(url, Case::HostLowered);
                find(&|entry| ends_in_labels(&host, entry))
            }
            Self::Address(form) => {
                let address = url.address?.to_canonical();
                find(&|entry| form.read(entry, url) == Some(address))
            }
            Self::Range(form) => {
                let address = url.address?;
                find(&|entry| form.read(entry, url).is_some_and(|range| range.contains(&address)))
            }
            Self::DashRange => {
                let address = url.address?;
                find(&|entry| dash_range(entry).is_some_and(|range| range.contains(&address)))
            }
            Self::AnyLoopback if is_this_machine(&url.host) => find(&|e| {
                on_port(split_port(e), url).is_some_and(|e| is_this_machine(unbracket(e)))
            }),
            Self::AnyLoopback | Self::OnlyPlainEntries => None,
            Self::UrlPattern => find(&|entry| url_pattern(entry, url) == Some(true)),
        }
    }

    /// Whether `entry` makes the client fail before it sends anything.
    pub fn rejects(&self, entry: &str, url: &Url) -> bool {
        match self {
            Self::UrlPattern => url_pattern(entry, url).is_none(),
            Self::OnlyPlainEntries => !is_plain(entry),
            _ => false,
        }
    }

    /// Whether the client applies this rule even when it has no proxy.
    pub fn applies_without_proxy(&self) -> bool {
        matches!(self, Self::UrlPattern)
    }
}

/// The host of an entry that has no port, or the URL's.
fn on_port<'a>((host, port): (&'a str, Option<u32>), url: &Url) -> Option<&'a str> {
    port.is_none_or(|port| port == u32::from(url.port())).then_some(host)
}

impl Address {
    fn read(self, entry: &str, url: &Url) -> Option<IpAddr> {
        let text = match (self, split_port(entry)) {
            (Self::Bare, _) | (Self::WithPort, (_, None)) => entry,
            (_, split) => unbracket(on_port(split, url)?),
        };
        text.parse().ok().map(|address: IpAddr| address.to_canonical())
    }
}

impl Range {
    fn read(self, entry: &str, url: &Url) -> Option<IpNet> {
        let ipv4 = |range: &IpNet| range.addr().is_ipv4();
        let (address, bits) = entry.split_once('/').unwrap_or((entry, "0"));
        let zero_is_exact = |bits: &str| {
            let address: IpAddr = address.parse().ok()?;
            match number(bits)? {
                0 => Some(address.into()),
                bits => IpNet::new(address, bits).ok(),
            }
        };
        match self {
            Self::Cidr => range(entry, false),
            Self::CidrOrBracketed if entry.contains('/') => {
                IpNet::new(unbracket(address).parse().ok()?, number(bits)?).ok()
            }
            Self::CidrClamped if entry.contains('/') => {
                let one = IpNet::from(address.parse::<IpAddr>().ok()?);
                let bits = number::<u32>(bits)?.min(one.prefix_len().into());
                IpNet::new(one.addr(), bits.try_into().ok()?).ok()
            }
            Self::CidrOrBracketed | Self::CidrClamped => None,
            Self::CidrOrNetmask => range(entry, true),
            Self::Ipv4 => {
                let address = address.split(char::is_whitespace).next()?.parse().ok()?;
                let bits = number(bits.trim()).filter(|&bits| bits > 0)?;
                IpNet::new(IpAddr::V4(address), bits).ok()
            }
            Self::Ipv4WithPort => range(on_port(split_port(entry), url)?, true).filter(ipv4),
            Self::Ipv4Atoi => {
                let digits = &bits[..bits.bytes().take_while(u8::is_ascii_digit).count()];
                zero_is_exact(if digits.is_empty() { "0" } else { digits }).filter(ipv4)
            }
            Self::ZeroIsExact => zero_is_exact(bits),
            Self::Ipv4Strict => range(entry, false).filter(ipv4),
            Self::Ipv4TwoDigits => range(entry, false).filter(ipv4).filter(|_| bits.len() == 2),
            Self::Ipv4Inner => range(entry, false).filter(ipv4).filter(|range| {
                url.address != Some(range.network()) && url.address != Some(range.broadcast())
            }),
        }
    }
}

fn ends_in_labels(host: &str, entry: &str) -> bool {
    let mut host_labels = host.rsplit('.');
    let mut labels = entry.rsplit('.').filter(|label| !label.is_empty()).peekable();
    labels.peek().is_some() && labels.all(|label| host_labels.next() == Some(label))
}

fn glob(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), Some(_)) => host.contains(end.strip_suffix('*').unwrap_or(end)),
        (Some(end), None) => host.ends_with(end),
        (None, Some(start)) => host.starts_with(start),
        (None, None) => host == pattern,
    }
}

fn is_this_machine(host: &str) -> bool {
    let host = host.trim_end_matches('.');
    let address = host.parse().map(|address: IpAddr| address.to_canonical());
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|a| a.is_loopback() || a.is_unspecified())
}

/// Whether the pattern made of `entry` covers `url`, or `None` if it is not a valid URL.
fn url_pattern(entry: &str, url: &Url) -> Option<bool> {
    if entry.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let equal = |host: &str| host.eq_ignore_ascii_case(&url.host);
    let (scheme, rest) = entry.split_once("://").map_or((None, entry), |(s, rest)| (Some(s), rest));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if scheme.is_none() && authority.parse::<Ipv6Addr>().is_ok() {
        return (authority == entry).then(|| entry == url.host);
    }
    let bare_entry = scheme.is_none() && !authority.contains('@');
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = match authority.strip_prefix('[').and_then(|a| a.split_once(']')) {
        Some((host, port)) if !bare_entry => (host, port.trim_start_matches(':')),
        _ => authority.split_once(':').unwrap_or((authority, "")),
    };
    let port: Option<u64> = if port.is_empty() { None } else { Some(port.trim().parse().ok()?) };

    // A URL forgets a port that is its scheme's own, and so does a pattern that names the scheme.
    let unusual = |port: &u64| *port != u64::from(url.default_port());
    let port = port.filter(|port| scheme != Some(url.scheme()) || unusual(port));
    let port_fits = port.is_none() || port == url.written_port.map(u64::from).filter(unusual);
    let scheme_fits = scheme.is_none_or(|s| s == "all" || s.eq_ignore_ascii_case(url.scheme()));
    let literal = authority.parse::<Ipv4Addr>().is_ok() || entry.eq_ignore_ascii_case("localhost");
    let domain = if bare_entry && !literal { Some(host) } else { host.strip_prefix('*') };
    let host_fits = match domain.map(|domain| (domain, domain.strip_prefix('.'))) {
        None => host.is_empty() || equal(host),
        Some((_, Some(parent))) => is_below(&url.host, parent),
        Some((domain, None)) => domain.is_empty() || equal(domain) || is_below(&url.host, domain),
    };
    Some(scheme_fits && port_fits && host_fits)
}
