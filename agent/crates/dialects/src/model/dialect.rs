//! One client's rules over a range of versions, and the route that follows from them.

use serde::Serialize;

use super::lookup::Lookup;
use super::rule::Rule;
use super::split::Split;
use crate::syntax::environment::{ListSetting, ProxySetting, SettingValue};
use crate::syntax::proxy_value::ProxyKind;
use crate::syntax::{Environment, Url, is_property};

/// Where a client sends a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    /// To the proxy.
    Proxy,
    /// To the destination.
    Direct,
    /// Nowhere: the client fails first.
    Error,
}

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// The client as a sentence names it.
    pub title: &'static str,
    /// The first version with these rules; empty for the oldest.
    pub since: &'static str,
    /// The versions that the rules were checked against.
    pub measured: &'static [&'static str],
    /// Where the proxy for an HTTP URL comes from: the first of these that finds one.
    pub http: &'static [Lookup],
    pub https: &'static [Lookup],
    /// What the client does with a proxy written without a scheme.
    pub bare_proxy: Route,
    /// What it does with a SOCKS proxy.
    pub socks_proxy: Route,
    pub lists: Lists,
    pub exempt: Exempt,
    /// Whether HTTPS fails for a host that is no TLS server name: one that ends in a dot, or an
    /// IPv6 address behind a proxy.
    pub strict_server_name: bool,
    /// What else may decide the route.
    pub caveat: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub enum Lists {
    /// A URL goes direct if any of these readings covers it.
    Read(&'static [Reading]),
    /// No list is read; `remedy` says what helps instead.
    Ignored { remedy: &'static str },
}

/// One pass over one list.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub from: Lookup,
    pub split: Split,
    pub rules: &'static [Rule],
}

/// Hosts that go direct without being listed.
#[derive(Clone, Copy, Debug)]
pub enum Exempt {
    Nothing,
    /// Loopback addresses, and `localhost` in lower case.
    Loopback,
    /// Whatever resolves to a loopback address.
    ResolvedLoopback,
    /// These patterns, unless the list is set and empty.
    Defaults(&'static [&'static str]),
}

/// What decided a route.
#[derive(Debug)]
pub enum Ruling<'a> {
    NoProxy,
    /// The client will not use the kind of proxy that this setting names.
    Unusable(&'a ProxySetting, Route),
    Exempt,
    Listed(&'a ListSetting, String),
    /// This entry makes the client fail.
    Rejected(&'a ListSetting, String),
    BadServerName,
    Proxied,
}

impl Ruling<'_> {
    pub fn route(&self) -> Route {
        match self {
            Self::NoProxy | Self::Exempt | Self::Listed(..) => Route::Direct,
            Self::Rejected(..) | Self::BadServerName => Route::Error,
            Self::Unusable(_, route) => *route,
            Self::Proxied => Route::Proxy,
        }
    }
}

impl Dialect {
    pub fn judge<'a>(&self, environment: &'a Environment, url: &Url) -> Ruling<'a> {
        let strict = self.strict_server_name && url.secure;
        if strict && url.host.ends_with('.') {
            return Ruling::BadServerName;
        }
        match (self.consult(environment, url), self.proxy(environment, url.secure)) {
            (rejected @ Ruling::Rejected(..), None) if self.reads_list_without_proxy() => rejected,
            (_, None) => Ruling::NoProxy,
            (Ruling::Proxied, Some(proxy)) => match self.use_of(proxy) {
                Route::Proxy if strict && url.is_ipv6() => Ruling::BadServerName,
                Route::Proxy => Ruling::Proxied,
                route => Ruling::Unusable(proxy, route),
            },
            (bypassed, _) => bypassed,
        }
    }

    /// What the list and the exemptions say, whether or not there is a proxy.
    pub fn consult<'a>(&self, environment: &'a Environment, url: &Url) -> Ruling<'a> {
        if self.exempts(environment, url) { Ruling::Exempt } else { self.search(environment, url) }
    }

    /// What the list alone says.
    pub fn search<'a>(&self, environment: &'a Environment, url: &Url) -> Ruling<'a> {
        for reading in self.readings() {
            let Some(list) = reading.from.find(environment.list_settings()) else { continue };
            let entries = reading.split.entries(&list.value);
            for rule in reading.rules {
                if let Some(entry) = entries.iter().find(|entry| rule.rejects(entry, url)) {
                    return Ruling::Rejected(list, entry.to_string());
                }
                if let Some(entry) =
                    rule.position(&list.value, &entries, url).and_then(|i| entries.get(i))
                {
                    return Ruling::Listed(list, entry.to_string());
                }
            }
        }
        Ruling::Proxied
    }

    /// Whether the client would bypass a proxy for `url`.
    pub fn bypasses(&self, environment: &Environment, url: &Url) -> bool {
        self.consult(environment, url).route() == Route::Direct
    }

    pub fn proxy<'a>(
        &self,
        environment: &'a Environment,
        secure: bool,
    ) -> Option<&'a ProxySetting> {
        let lookups = if secure { self.https } else { self.http };
        let mut found =
            lookups.iter().filter_map(|lookup| lookup.find(environment.proxy_settings()));
        found.find(|proxy| !proxy.value.is_blank())
    }

    /// The variable or property from which the client would take this proxy above any other but
    /// its own private one.
    pub fn proxy_name(&self, secure: bool) -> Option<&'static str> {
        let lookups = if secure { self.https } else { self.http };
        lookups.iter().flat_map(Lookup::names).copied().find(|name| *name != "grpc_proxy")
    }

    /// Whether another setting makes it pass over its own variable, so that other rules decide.
    pub fn stands_aside(&self, environment: &Environment, secure: bool) -> bool {
        let is_set = |name| environment.proxies().any(|it| it.name == name);
        self.proxy(environment, secure).is_none() && self.proxy_name(secure).is_some_and(is_set)
    }

    /// The list that the client obeys, even if empty.
    pub fn list<'a>(&self, environment: &'a Environment) -> Option<&'a ListSetting> {
        let found = || {
            self.readings()
                .iter()
                .filter_map(|reading| reading.from.find(environment.list_settings()))
        };
        found().find(|list| !list.value.is_empty()).or_else(|| found().next())
    }

    /// The variable or property that the client would obey above any other but its own private one.
    pub fn list_name(&self) -> &'static str {
        let mut names = self.readings().iter().flat_map(|reading| reading.from.names());
        names.find(|name| **name != "no_grpc_proxy").unwrap_or(&"no_proxy")
    }

    pub fn reads_list(&self) -> bool {
        matches!(self.lists, Lists::Read(_))
    }

    pub fn is_jvm(&self) -> bool {
        is_property(self.list_name())
    }

    fn readings(&self) -> &'static [Reading] {
        match self.lists {
            Lists::Read(readings) => readings,
            Lists::Ignored { .. } => &[],
        }
    }

    fn reads_list_without_proxy(&self) -> bool {
        self.readings().iter().flat_map(|reading| reading.rules).any(Rule::applies_without_proxy)
    }

    fn use_of(&self, proxy: &ProxySetting) -> Route {
        match proxy.value.kind {
            ProxyKind::Bare => self.bare_proxy,
            ProxyKind::Socks => self.socks_proxy,
            ProxyKind::Http | ProxyKind::Empty => Route::Proxy,
        }
    }

    fn exempts(&self, environment: &Environment, url: &Url) -> bool {
        let loopback = url.address.is_some_and(|address| address.to_canonical().is_loopback());
        match self.exempt {
            Exempt::Nothing => false,
            Exempt::Loopback => loopback || url.host == "localhost",
            Exempt::ResolvedLoopback => loopback || url.host.eq_ignore_ascii_case("localhost"),
            Exempt::Defaults(patterns) => {
                self.list(environment).is_none_or(|list| !list.value.is_empty())
                    && Rule::Glob.position("", patterns, url).is_some()
            }
        }
    }
}
