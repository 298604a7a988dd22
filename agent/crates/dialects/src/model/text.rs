//! The ways in which clients compare an entry with a host as text.

use crate::syntax::Url;
use crate::syntax::entry::{split_last_colon, split_port};
use crate::syntax::host::unbracket;

/// One way to compare as text.
#[derive(Clone, Copy, Debug)]
pub struct Text {
    pub hosts: Hosts,
    /// The spellings of the destination that an entry is set against.
    pub subjects: &'static [Compared],
    pub port: Port,
    /// What `example.com` covers.
    pub bare: Coverage,
    /// What `.example.com` covers.
    pub dotted: Coverage,
    /// What `*.example.com` covers.
    pub starred: Coverage,
    pub trim: Trim,
    pub case: Case,
}

/// What capital letters do to a comparison.
#[derive(Clone, Copy, Debug)]
pub enum Case {
    Ignored,
    /// Only the host is put in lower case, so an entry with a capital letter covers nothing.
    HostLowered,
    /// Both are compared as they are written.
    Kept,
}

/// The hosts that a rule applies to.
#[derive(Clone, Copy, Debug)]
pub enum Hosts {
    All,
    Names,
    Ipv4,
    AllButIpv4,
    AllButIpv6,
}

/// A spelling of the destination. "Short" means that an IPv6 address is first made canonical.
#[derive(Clone, Copy, Debug)]
pub enum Compared {
    Host,
    ShortHost,
    Bracketed,
    ShortBracketed,
    /// The host, then the port if the URL writes one.
    HostAndWrittenPort,
    /// The same with brackets.
    Authority,
    /// The host, then the port, written or not.
    ShortHostAndPort,
}

/// How a port is taken off an entry, to be compared with the one the request goes to.
#[derive(Clone, Copy, Debug)]
pub enum Port {
    Never,
    AfterLastColon,
    /// Aware of IPv6 addresses, whose brackets are dropped.
    AfterHost,
}

/// What an entry covers, once its leading `.` or `*.` is off.
#[derive(Clone, Copy, Debug)]
pub enum Coverage {
    Nothing,
    Exact,
    Subdomains,
    /// The name and its subdomains.
    Domain,
    /// Whatever ends in the whole entry, even within a label.
    Ending,
    /// Whatever ends in the name, even within a label.
    EndingInName,
    /// Whatever has the whole entry anywhere in it.
    Anywhere,
    /// The name and its subdomains, unless an earlier label starts with the name too.
    DomainAtFirstMatch,
}

/// Dots that a client overlooks.
#[derive(Clone, Copy, Debug)]
pub enum Trim {
    Nothing,
    TrailingDot,
    RepeatedLeadingDots,
}

impl Hosts {
    pub fn include(self, url: &Url) -> bool {
        match self {
            Self::All => true,
            Self::Names => url.address.is_none(),
            Self::Ipv4 => url.address.is_some_and(|address| address.is_ipv4()),
            Self::AllButIpv4 => !Self::Ipv4.include(url),
            Self::AllButIpv6 => !url.is_ipv6(),
        }
    }
}

impl Compared {
    pub fn spell(self, url: &Url, case: Case) -> String {
        let host = match case {
            Case::Ignored | Case::HostLowered => url.host.to_ascii_lowercase(),
            Case::Kept => url.host.clone(),
        };
        let short = || url.address.map_or_else(|| host.clone(), |address| address.to_string());
        let port = || url.written_port.map(|port| format!(":{port}")).unwrap_or_default();
        match self {
            Self::Host => host,
            Self::ShortHost => short(),
            Self::Bracketed => url.bracket(&host),
            Self::ShortBracketed => url.bracket(&short()),
            Self::HostAndWrittenPort => host + &port(),
            Self::Authority => url.bracket(&host) + &port(),
            Self::ShortHostAndPort => format!("{}:{}", short(), url.port()),
        }
    }
}

impl Text {
    /// The place of the first entry that covers `url`.
    pub fn position(&self, entries: &[impl AsRef<str>], url: &Url) -> Option<usize> {
        if !self.hosts.include(url) {
            return None;
        }
        self.subjects.iter().find_map(|subject| {
            let subject = subject.spell(url, self.case);
            entries.iter().position(|entry| self.covers(entry.as_ref(), &subject, url.port()))
        })
    }

    fn covers(&self, entry: &str, host: &str, port: u16) -> bool {
        let (entry, wanted_port) = match self.port {
            Port::Never => (entry, None),
            Port::AfterLastColon => split_last_colon(entry),
            Port::AfterHost => {
                let (entry, port) = split_port(entry);
                (unbracket(entry), port)
            }
        };
        if wanted_port.is_some_and(|wanted| wanted != u32::from(port)) {
            return false;
        }
        let lowered;
        let entry = match self.case {
            Case::Ignored if entry.bytes().any(|b| b.is_ascii_uppercase()) => {
                lowered = entry.to_ascii_lowercase();
                &lowered
            }
            _ => entry,
        };
        let (entry, host) = match self.trim {
            Trim::TrailingDot => {
                (entry.strip_suffix('.').unwrap_or(entry), host.strip_suffix('.').unwrap_or(host))
            }
            _ => (entry, host),
        };
        let (coverage, name) = match (entry.strip_prefix("*."), entry.strip_prefix('.'), self.trim)
        {
            (Some(name), ..) => (self.starred, name),
            (_, Some(name), Trim::RepeatedLeadingDots) => {
                (self.dotted, name.trim_start_matches('.'))
            }
            (_, Some(name), _) => (self.dotted, name),
            _ => (self.bare, entry),
        };
        match coverage {
            Coverage::Nothing => false,
            Coverage::Exact => host == name,
            Coverage::Subdomains => host.strip_suffix(name).is_some_and(|s| s.ends_with('.')),
            Coverage::Domain => {
                host.strip_suffix(name).is_some_and(|s| s.is_empty() || s.ends_with('.'))
            }
            Coverage::Ending => host.ends_with(entry),
            Coverage::EndingInName => !name.is_empty() && host.ends_with(name),
            Coverage::Anywhere => host.contains(entry),
            Coverage::DomainAtFirstMatch => {
                let after_dots = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
                let mut domains = [host].into_iter().chain(after_dots);
                domains.find(|domain| domain.starts_with(name)) == Some(name)
            }
        }
    }
}
