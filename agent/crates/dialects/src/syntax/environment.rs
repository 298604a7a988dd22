//! The proxy settings of one process, free of credentials and of everything else it was given.

use std::borrow::Cow;
use std::mem;

use super::host::Host;
use super::list::{self, is_separator};
use super::names::{
    API_SERVER, BOTH_CASES, JVM_SOURCES, NODE_OPT_IN, is_list, is_port, is_property,
    is_proxy_setting, names_proxy,
};
use super::proxy_value::{NamedProxy, ProxyKind, ProxyValue};
use super::redact;
use super::target::{Scheme, Target};
use super::value::Value;

const MAX_SETTINGS: usize = 32;
const MAX_LIST: usize = 32 * 1024;
/// Bounds the work of a diagnosis, which tries each entry on many clients.
const MAX_ENTRIES: usize = 4096;
/// Linux starts no program that has a longer variable or argument.
const MAX_LIST_OF_LINUX: usize = 128 * 1024;

/// Says that a list is beyond [`ListBound::Linux`].
pub const LIST_TOO_LONG: &str =
    "a list is longer than 128 KiB, the most that Linux allows a variable";

/// How much of each list is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ListBound {
    /// What the agent can afford for each process on a node.
    Agent,
    /// All that a process can be given, for a command that answers once.
    Linux,
}

impl ListBound {
    /// How many bytes of `list` may be kept.
    fn room_for(self, list: &str) -> usize {
        match self {
            Self::Agent => {
                let mut separators = list.match_indices(is_separator).map(|(at, _)| at);
                separators.nth(MAX_ENTRIES).unwrap_or(MAX_LIST).min(MAX_LIST)
            }
            Self::Linux => MAX_LIST_OF_LINUX,
        }
    }
}

/// A variable, or a JVM property with its `-D`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Named<V> {
    pub name: String,
    pub value: V,
}

/// A setting that lists the hosts which bypass the proxy.
pub(crate) type ListSetting = Named<String>;
/// A setting that names a proxy.
pub(crate) type ProxySetting = Named<ProxyValue>;

/// The value of a setting, which clients treat differently when it is empty.
pub(crate) trait SettingValue {
    fn is_blank(&self) -> bool;
}

impl SettingValue for String {
    fn is_blank(&self) -> bool {
        self.is_empty()
    }
}

impl SettingValue for ProxyValue {
    fn is_blank(&self) -> bool {
        self.kind == ProxyKind::Empty
    }
}

impl<V> Named<V> {
    pub fn is_property(&self) -> bool {
        is_property(&self.name)
    }

    /// Replaces the setting of the same name, or else comes last.
    fn put_in(self, settings: &mut Vec<Self>) {
        match settings.iter_mut().find(|old| old.name == self.name) {
            Some(old) => *old = self,
            None => settings.push(self),
        }
    }
}

/// How much of a process's variables and arguments was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extent {
    /// All of them.
    Whole,
    /// The first ones, each in full.
    Start,
    /// Some are missing, or are cut short.
    #[default]
    Damaged,
}

/// The proxy variables and JVM proxy properties of a process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Environment {
    lists: Vec<ListSetting>,
    proxies: Vec<ProxySetting>,
    /// The JVM has a property of its own for each proxy's port.
    ports: Vec<Named<Option<u16>>>,
    api_server: Option<Host>,
    has_node_opt_in: bool,
    extent: Extent,
    bound: ListBound,
    has_cut_list: bool,
}

impl Environment {
    /// Keeps what matters of `NAME=value` variables and `-Dname=value` arguments.
    ///
    /// `complete` is false when the read was cut short, so that absence proves nothing.
    pub fn new(entries: impl IntoIterator<Item = impl AsRef<[u8]>>, complete: bool) -> Self {
        Self::read(
            ListBound::Agent,
            entries,
            if complete { Extent::Whole } else { Extent::Damaged },
        )
    }

    /// All of a process's settings, with lists as long as it can be given.
    pub fn whole(entries: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::read(ListBound::Linux, entries, Extent::Whole)
    }

    /// That of a process whose settings are written down, and may be known only in part. Which
    /// proxy it has does not change a route, but any other gap makes it incomplete.
    pub fn of_values<'a>(
        bound: ListBound,
        settings: impl IntoIterator<Item = (&'a str, &'a Value)>,
        complete: bool,
    ) -> Self {
        let mut extent = if complete { Extent::Whole } else { Extent::Damaged };
        let (mut entries, mut unknown_proxies) = (Vec::new(), Vec::new());
        for (name, value) in settings {
            match value {
                Value::Known(text) => entries.push(format!("{name}={text}")),
                Value::Unknown(_) if names_proxy(name) => {
                    let value = ProxyValue::ending_in(value.end());
                    unknown_proxies.push(Named { name: name.to_owned(), value });
                }
                Value::Unknown(_) if name == API_SERVER => {}
                Value::Unknown(parts) => {
                    extent = Extent::Damaged;
                    let between = if is_list(name) { list::separator(name) } else { " " };
                    entries.push(format!("{name}={}", parts.join(between)));
                }
            }
        }
        let mut environment = Self::read(bound, entries, extent);
        for proxy in unknown_proxies {
            proxy.put_in(&mut environment.proxies);
        }
        environment
    }

    /// That of a process which has a proxy and `list`, each in both letter cases.
    pub fn with_proxy_and_list(list: &str) -> Self {
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let proxies = proxies.map(|name| format!("{name}=http://proxy"));
        Self::whole(proxies).with_list(list)
    }

    /// The same, with `list` in both letter cases in place of its own.
    #[must_use]
    pub fn with_list(&self, list: &str) -> Self {
        let mut edited = self.clone();
        for name in BOTH_CASES {
            edited.keep(name, list);
        }
        edited
    }

    /// The same, as only a part of a process's settings.
    #[must_use]
    pub fn in_part(&self) -> Self {
        Self { extent: Extent::Damaged, ..self.clone() }
    }

    /// Keeps as much of each list as `bound` says, of a read that went as far as `extent` says.
    pub fn read(
        bound: ListBound,
        entries: impl IntoIterator<Item = impl AsRef<[u8]>>,
        extent: Extent,
    ) -> Self {
        let empty = Self {
            lists: Vec::new(),
            proxies: Vec::new(),
            ports: Vec::new(),
            api_server: None,
            has_node_opt_in: false,
            extent,
            bound,
            has_cut_list: false,
        };
        let mut jvm = JVM_SOURCES.map(|source| (source, empty.clone()));
        let mut this = empty;
        for entry in entries {
            let entry = String::from_utf8_lossy(entry.as_ref());
            let Some((name, value)) =
                entry.split_once('=').filter(|(name, _)| is_proxy_setting(name))
            else {
                continue;
            };
            let source = if is_property(name) { "" } else { name };
            match jvm.iter_mut().find(|(known, _)| *known == source) {
                Some(("", arguments)) => arguments.keep(name, value),
                Some((_, options)) => options.keep_options(value),
                None if name == API_SERVER => {
                    this.api_server
                        .get_or_insert_with(|| Target::new(value.trim().as_bytes(), None).host);
                }
                None if name == NODE_OPT_IN => this.has_node_opt_in = value == "1",
                // `getenv` finds the first of two variables with one name.
                None if !this.has(name) => this.keep(name, value),
                None => {}
            }
        }
        for (_, source) in jvm {
            if source.extent == Extent::Damaged {
                this.extent = Extent::Damaged;
            }
            this.has_cut_list |= source.has_cut_list;
            for port in source.ports {
                port.put_in(&mut this.ports);
            }
            for list in source.lists {
                list.put_in(&mut this.lists);
            }
            for proxy in source.proxies {
                proxy.put_in(&mut this.proxies);
            }
        }
        this
    }

    /// Whether any variable or property names a proxy.
    pub fn names_proxy(&self) -> bool {
        self.proxies().next().is_some()
    }

    /// Where the process was told that the Kubernetes API server is.
    pub fn api_server(&self) -> Option<&Host> {
        self.api_server.as_ref()
    }

    /// Whether everything was read.
    pub fn is_complete(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// The names of its lists, and then of the settings that name a proxy.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let lists = self.lists.iter().map(|list| &*list.name);
        lists.chain(self.proxies().map(|proxy| &*proxy.name))
    }

    /// The entries that a person would see in `no_proxy` and `NO_PROXY`.
    pub fn list_entries(&self) -> impl Iterator<Item = &str> {
        self.cases_of(BOTH_CASES[0]).into_iter().flat_map(|list| list::entries(&list.value))
    }

    /// Whether the setting called `name` has this very `value`.
    pub fn holds(&self, name: &str, value: &str) -> bool {
        if is_list(name) {
            return self.get(name).is_some_and(|list| list.value == value);
        }
        // A JVM's port is kept with the host beside it.
        let name = name.strip_suffix("Port").map_or(name.to_owned(), |stem| format!("{stem}Host"));
        let setting = self.proxies().find(|it| it.name == name && it.value.flaw.is_none());
        setting.and_then(|setting| self.proxy_named_by(setting)).is_some_and(|proxy| {
            [proxy.url(), proxy.host.to_string(), proxy.port().to_string()].contains(&value.into())
        })
    }

    /// What is kept of the setting called `name`. It is empty if that is not set.
    pub fn text_of(&self, name: &str) -> Cow<'_, str> {
        let Some(setting) = self.proxies().find(|proxy| proxy.name == name) else {
            return self.get(name).map_or("", |list| &list.value).into();
        };
        let url = self.proxy_named_by(setting).map_or("?".to_owned(), |proxy| proxy.url());
        (url + if setting.value.has_credentials { "@" } else { "" }).into()
    }

    /// Whether a list was longer than its bound, so that its end is missing.
    pub fn has_cut_list(&self) -> bool {
        self.has_cut_list
    }

    pub(crate) fn has_node_opt_in(&self) -> bool {
        self.has_node_opt_in
    }

    pub(crate) fn extent(&self) -> Extent {
        self.extent
    }

    /// Where its settings say that proxies are.
    pub fn named_proxies(&self) -> impl Iterator<Item = NamedProxy> {
        self.settings_with_proxies().map(|(_, proxy)| proxy)
    }

    /// The same, each after the name of its setting.
    pub fn settings_with_proxies(&self) -> impl Iterator<Item = (&str, NamedProxy)> {
        self.proxies.iter().filter_map(|it| Some((&*it.name, self.proxy_named_by(it)?)))
    }

    /// Where `setting` says that its proxy is, with the port that a JVM takes from beside it.
    pub(crate) fn proxy_named_by(&self, setting: &ProxySetting) -> Option<NamedProxy> {
        let mut named = setting.value.named.clone()?;
        if let Some(stem) = setting.name.strip_suffix("Host") {
            let port = self.ports.iter().find(|p| p.name.strip_suffix("Port") == Some(stem));
            let (scheme, default) = match stem {
                "-Dhttps.proxy" => (Scheme::Http, 443),
                "-DsocksProxy" => (Scheme::Socks, 1080),
                _ => (Scheme::Http, 80),
            };
            named.scheme = scheme;
            named.written_port = port.and_then(|port| port.value).or(Some(default));
        }
        Some(named)
    }

    /// Roughly how many bytes this holds.
    pub fn size(&self) -> usize {
        let lists = self.lists.iter().map(|list| size_of_val(list) + list.value.capacity());
        size_of::<Self>() + size_of_val(&self.proxies[..]) + lists.sum::<usize>()
    }

    /// The list of this name, even if it is empty.
    pub(crate) fn get(&self, name: &str) -> Option<&ListSetting> {
        self.lists.iter().find(|list| list.name == name)
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some() || self.proxies.iter().any(|proxy| proxy.name == name)
    }

    /// Every list, the empty ones too.
    pub(crate) fn list_settings(&self) -> &[ListSetting] {
        &self.lists
    }

    /// Every setting for a proxy, the empty ones too.
    pub(crate) fn proxy_settings(&self) -> &[ProxySetting] {
        &self.proxies
    }

    /// The list called `name`, in every letter case that is set.
    pub(crate) fn cases_of(&self, name: &str) -> Vec<&ListSetting> {
        let mut cases: Vec<_> =
            self.lists.iter().filter(|list| list.name.eq_ignore_ascii_case(name)).collect();
        cases.sort_by_key(|list| &list.name);
        cases
    }

    /// The settings that name a proxy.
    pub(crate) fn proxies(&self) -> impl Iterator<Item = &ProxySetting> {
        self.proxies.iter().filter(|proxy| !proxy.value.is_blank())
    }

    /// The lists that are not empty.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &ListSetting> {
        self.lists.iter().filter(|list| !list.value.is_empty())
    }

    /// This environment after an edit of a list.
    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let mut edited = self.clone();
        Named { name: name.to_owned(), value: value.to_owned() }.put_in(&mut edited.lists);
        edited
    }

    fn keep(&mut self, name: &str, value: &str) {
        if self.lists.len() + self.proxies.len() >= MAX_SETTINGS {
            self.extent = Extent::Damaged;
        } else if is_port(name) {
            Named { name: name.to_owned(), value: value.parse().ok() }.put_in(&mut self.ports);
        } else if is_list(name) {
            let (list, lossy) = redact::list(value);
            let limit = self.bound.room_for(&list);
            self.has_cut_list |= list.len() > limit;
            if lossy || list.len() > limit {
                self.extent = Extent::Damaged;
            }
            let value = list[..list.floor_char_boundary(limit)].to_owned();
            Named { name: name.to_owned(), value }.put_in(&mut self.lists);
        } else {
            let value = ProxyValue::new(value);
            // A property holds a bare host, and no URL.
            let flaw = value.flaw.filter(|_| !is_property(name));
            Named { name: name.to_owned(), value: ProxyValue { flaw, ..value } }
                .put_in(&mut self.proxies);
        }
    }

    /// Splits as the JVM does: at white space outside quotes, which are dropped.
    fn keep_options(&mut self, options: &str) {
        let (mut word, mut quote) = (String::new(), None);
        for c in options.chars().chain([' ']) {
            match (quote, c) {
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None, _) if c.is_ascii_whitespace() => {
                    if let Some((name, value)) = mem::take(&mut word).split_once('=')
                        && is_property(name)
                        && is_proxy_setting(name)
                    {
                        self.keep(name, value);
                    }
                }
                _ => word.push(c),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Environment, Extent, ListBound, MAX_LIST};
    use crate::syntax::WANTED;

    #[test]
    fn prefixes_fit_the_kernel_and_let_no_password_out() {
        for prefix in WANTED {
            assert!(prefix.len() <= 32 && prefix.ends_with('='), "{prefix}");
            assert!(!prefix.to_lowercase().contains("pass"), "{prefix}");
        }
    }

    #[test]
    fn properties_override_each_other_as_in_the_jvm() {
        let entries = [
            "_JAVA_OPTIONS=-Dhttp.nonProxyHosts=d",
            "-Dhttp.nonProxyHosts=c",
            "JDK_JAVA_OPTIONS=-Dhttp.nonProxyHosts=x -Dhttp.nonProxyHosts='b| b'",
            "JAVA_TOOL_OPTIONS=-Xmx1g \"-Dhttp.nonProxyHosts=a\"",
        ];
        for (skip, want) in ["d", "c", "b| b", "a"].into_iter().enumerate() {
            let environment = Environment::new(&entries[skip..], true);
            assert_eq!(environment.get("-Dhttp.nonProxyHosts").unwrap().value, want);
        }
    }

    #[test]
    fn a_jvm_proxy_takes_its_port_from_the_property_beside_it() {
        let entries = [
            "JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=a -Dhttps.proxyPort=1 -DsocksProxyHost=b",
            "-Dhttps.proxyPort=3128",
            "-Dhttp.proxyHost=c",
        ];
        let environment = Environment::new(entries, true);
        let named = environment.named_proxies().map(|it| format!("{}:{}", it.host, it.port()));
        assert_eq!(named.collect::<Vec<_>>(), ["a:3128", "b:1080", "c:80"]);
    }

    #[test]
    fn each_bound_on_a_list_holds_at_its_edge() {
        for (bound, piece, limit) in [
            (ListBound::Agent, "a.", 16 << 10),
            (ListBound::Agent, "a,", 4096),
            (ListBound::Linux, "a.", 64 << 10),
            (ListBound::Linux, "a,", 64 << 10),
        ] {
            for start in ["no_proxy=", "JAVA_OPTS=-Dhttp.nonProxyHosts="] {
                let read = |n| {
                    Environment::read(bound, [start.to_owned() + &piece.repeat(n)], Extent::Whole)
                };
                let (fitting, longer) = (read(limit), read(limit + 1));
                assert!(fitting.is_complete() && !fitting.has_cut_list(), "{bound:?} {limit}");
                assert!(!longer.is_complete() && longer.has_cut_list(), "{bound:?} {limit}");
            }
        }
    }

    #[test]
    fn a_list_beyond_the_limit_makes_the_read_incomplete() {
        let environment = Environment::new([format!("no_proxy={}", "a,".repeat(MAX_LIST))], true);
        assert!(!environment.is_complete());
        assert!(environment.size() < MAX_LIST + 1024);
    }
}
