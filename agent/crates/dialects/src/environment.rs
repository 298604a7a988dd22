//! The proxy settings of one process, free of credentials and of everything else it was given.

use std::mem;

use super::proxy_value::{NamedProxy, ProxyKind, ProxyValue};
use super::redact;
use crate::request::{Host, Scheme, Target};

/// The prefixes of the variables and arguments that matter, to be matched without regard to case.
pub const WANTED: &[&str] = &[
    "no_proxy=",
    "http_proxy=",
    "https_proxy=",
    "all_proxy=",
    "ftp_proxy=",
    "grpc_proxy=",
    "no_grpc_proxy=",
    "KUBERNETES_SERVICE_HOST=",
    "NODE_USE_ENV_PROXY=",
    "JAVA_TOOL_OPTIONS=",
    "JDK_JAVA_OPTIONS=",
    "JAVA_OPTS=",
    "_JAVA_OPTIONS=",
    "-Dhttp.proxyHost=",
    "-Dhttps.proxyHost=",
    "-DproxyHost=",
    "-DsocksProxyHost=",
    "-Dhttp.proxyPort=",
    "-Dhttps.proxyPort=",
    "-DproxyPort=",
    "-DsocksProxyPort=",
    "-Dhttp.nonProxyHosts=",
    "-Dhttps.nonProxyHosts=",
];

/// Whether a setting that starts with `prefix`, one of [`WANTED`], can make a client use a proxy.
pub fn may_name_proxy(prefix: &str) -> bool {
    let name = prefix.trim_end_matches('=');
    !is_list(name) && !is_port(name) && name != API_SERVER && name != NODE_OPT_IN
}

/// Where JVM properties come from, weakest first. The empty name is the command line.
const JVM_SOURCES: [&str; 5] =
    ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "", "_JAVA_OPTIONS"];

/// The kubelet gives every container this variable.
const API_SERVER: &str = "KUBERNETES_SERVICE_HOST";

/// Node's own `fetch` and `http` read the proxy variables only when this is 1.
pub(super) const NODE_OPT_IN: &str = "NODE_USE_ENV_PROXY";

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
                let mut separators = list.match_indices(redact::is_separator).map(|(at, _)| at);
                separators.nth(MAX_ENTRIES).unwrap_or(MAX_LIST).min(MAX_LIST)
            }
            Self::Linux => MAX_LIST_OF_LINUX,
        }
    }
}

/// A variable, or a JVM property with its `-D`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Named<V> {
    pub name: String,
    pub value: V,
}

/// A setting that lists the hosts which bypass the proxy.
pub(super) type ListSetting = Named<String>;
/// A setting that names a proxy.
pub(super) type ProxySetting = Named<ProxyValue>;

/// The value of a setting, which clients treat differently when it is empty.
pub(super) trait SettingValue {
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

fn is_list(name: &str) -> bool {
    name.ends_with("nonProxyHosts") || name.get(..3).is_some_and(|n| n.eq_ignore_ascii_case("no_"))
}

fn is_port(name: &str) -> bool {
    name.ends_with("Port")
}

pub(super) fn is_property(name: &str) -> bool {
    name.starts_with("-D")
}

fn is_wanted(name: &str) -> bool {
    WANTED.iter().filter_map(|prefix| prefix.strip_suffix('=')).any(|wanted| {
        if wanted.ends_with("_proxy") { wanted.eq_ignore_ascii_case(name) } else { wanted == name }
    })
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
        Self::within(ListBound::Agent, entries, complete)
    }

    /// The same, keeping as much of each list as `bound` says.
    pub fn within(
        bound: ListBound,
        entries: impl IntoIterator<Item = impl AsRef<[u8]>>,
        complete: bool,
    ) -> Self {
        Self::gather(bound, entries, if complete { Extent::Whole } else { Extent::Damaged })
    }

    /// Like [`Self::new`], for a read that went as far as `extent` says.
    pub fn read(entries: impl IntoIterator<Item = impl AsRef<[u8]>>, extent: Extent) -> Self {
        Self::gather(ListBound::Agent, entries, extent)
    }

    fn gather(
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
            let Some((name, value)) = entry.split_once('=').filter(|(name, _)| is_wanted(name))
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

    /// Whether a list was longer than its bound, so that its end is missing.
    pub fn has_cut_list(&self) -> bool {
        self.has_cut_list
    }

    pub(super) fn has_node_opt_in(&self) -> bool {
        self.has_node_opt_in
    }

    pub(super) fn extent(&self) -> Extent {
        self.extent
    }

    /// Where its settings say that proxies are.
    pub fn named_proxies(&self) -> impl Iterator<Item = NamedProxy> {
        self.proxies.iter().filter_map(|setting| self.proxy_named_by(setting))
    }

    /// Where `setting` says that its proxy is, with the port that a JVM takes from beside it.
    pub(super) fn proxy_named_by(&self, setting: &ProxySetting) -> Option<NamedProxy> {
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
    pub(super) fn get(&self, name: &str) -> Option<&ListSetting> {
        self.lists.iter().find(|list| list.name == name)
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some() || self.proxies.iter().any(|proxy| proxy.name == name)
    }

    /// Every list, the empty ones too.
    pub(super) fn list_settings(&self) -> &[ListSetting] {
        &self.lists
    }

    /// Every setting for a proxy, the empty ones too.
    pub(super) fn proxy_settings(&self) -> &[ProxySetting] {
        &self.proxies
    }

    /// The settings that name a proxy.
    pub(super) fn proxies(&self) -> impl Iterator<Item = &ProxySetting> {
        self.proxies.iter().filter(|proxy| !proxy.value.is_blank())
    }

    /// The lists that are not empty.
    pub(super) fn lists(&self) -> impl Iterator<Item = &ListSetting> {
        self.lists.iter().filter(|list| !list.value.is_empty())
    }

    /// This environment after an edit of a list.
    pub(super) fn with(&self, name: &str, value: &str) -> Self {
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
            Named { name: name.to_owned(), value: ProxyValue::new(value) }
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
                        && is_wanted(name)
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
    use super::{Environment, ListBound, MAX_LIST, WANTED};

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
            (ListBound::Agent, "a", 32 << 10),
            (ListBound::Agent, "a,", 4096),
            (ListBound::Linux, "a", 128 << 10),
            (ListBound::Linux, "a,", 64 << 10),
        ] {
            for start in ["no_proxy=", "JAVA_OPTS=-Dhttp.nonProxyHosts="] {
                let read =
                    |n| Environment::within(bound, [start.to_owned() + &piece.repeat(n)], true);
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
