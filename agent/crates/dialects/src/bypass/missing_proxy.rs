//! Finds why a client has no proxy for a URL, and the settings that give it one.

use super::{BypassInquiry, Familiarity, Remedy};
use crate::cause::Cause;
use crate::change::Change;
use crate::environment::{Environment, NODE_OPT_IN, ProxySetting};
use crate::jvm_list::jvm_list;
use crate::list_fault::describe_ruling;
use crate::model::{Client, Route, Ruling};
use crate::proxy_value::NamedProxy;
use crate::request::Scheme;
use crate::wording::{distinct, series, shown};

const HTTP: [&str; 2] = ["http_proxy", "HTTP_PROXY"];
const HTTPS: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];
const LISTS: [&str; 2] = ["no_proxy", "NO_PROXY"];
const JVM_LIST: &str = "-Dhttp.nonProxyHosts";

const IN_VARIABLES: &str =
    "http_proxy and https_proxy, and the internal hosts in no_proxy, all in both letter cases";
const IN_PROPERTIES: &str =
    "-Dhttp.proxyHost and -Dhttps.proxyHost, and the internal hosts in -Dhttp.nonProxyHosts";

const NODE_VERSIONS: &str = "that takes Node 22.21 or 24, and before those the program must give \
    its requests a proxy agent";
const JVM_LIBRARIES: &str =
    "Netty, Apache HttpClient and some other libraries must also be told to use the system's proxy";
const JVM_CREDENTIALS: &str = "a JVM takes the proxy's password only from its own code";

impl BypassInquiry<'_> {
    /// `settings` are the sender's, with its lists as they are to be.
    pub(super) fn missing_proxy(&self, settings: &Environment) -> Option<Remedy> {
        if !settings.names_proxy() {
            Some(self.no_setting(settings))
        } else if self.is_jvm() {
            self.no_property(settings)
        } else if self.is_plain_node() && !settings.has_node_opt_in() {
            Some(self.no_opt_in(settings))
        } else {
            self.no_variable(settings)
        }
    }

    fn no_setting(&self, settings: &Environment) -> Remedy {
        let proxy = self.evidence.node_proxy;
        let (variable, what, changes) = if self.is_jvm() {
            let changes = proxy.map(|proxy| self.properties(proxy, settings));
            ("-Dhttps.proxyHost", IN_PROPERTIES, changes)
        } else {
            let changes = proxy.map(|proxy| self.variables(proxy, settings));
            (HTTPS[0], IN_VARIABLES, changes)
        };
        let (others, to) = match proxy.map(NamedProxy::authority) {
            Some(proxy) => (format!("others on this node use {proxy}"), proxy),
            None => ("this node has a proxy".to_owned(), "the proxy".to_owned()),
        };
        let opt_in = if self.is_plain_node() { " and set NODE_USE_ENV_PROXY=1," } else { "" };
        Remedy {
            cause: Cause::ProxyUnset,
            summary: format!("the process has no proxy setting, and {others}"),
            // The host may be meant to be reached directly, and merely be down.
            is_sure: false,
            step: format!("name {to} in {what},{opt_in}"),
            variable: variable.to_owned(),
            changes,
            remarks: vec!["add credentials if the proxy asks for them"],
        }
    }

    fn no_property(&self, settings: &Environment) -> Option<Remedy> {
        let mut jvms = self.suspects.iter().filter(|client| client.dialect().is_jvm());
        if jvms.any(|client| client.dialect().proxy(settings, self.url.secure).is_some()) {
            return None;
        }
        let property = format!("-D{}.proxyHost", self.url.scheme());
        let set = self.set_proxies();
        let (cause, summary) = if settings.proxies().any(ProxySetting::is_property) {
            (Cause::VariableNotRead, format!("{set} set, but the JVM needs {property}"))
        } else {
            (Cause::ClientIgnoresVariables, format!("{set} set, but the JVM reads only properties"))
        };
        let source = self.source(settings)?;
        let changes = settings.proxy_named_by(source).map(|it| self.properties(&it, settings));
        let credentials = source.value.has_credentials.then_some(JVM_CREDENTIALS);
        Some(Remedy {
            cause,
            summary,
            is_sure: false,
            step: format!("set {property}, its port and {JVM_LIST}"),
            variable: property,
            changes,
            remarks: [JVM_LIBRARIES].into_iter().chain(credentials).collect(),
        })
    }

    fn no_opt_in(&self, settings: &Environment) -> Remedy {
        let opt_in = Change::new(NODE_OPT_IN, "1");
        let mut remedy = Remedy {
            cause: Cause::ClientIgnoresVariables,
            summary: format!(
                "{} set, but Node's fetch and http read no proxy variable without {NODE_OPT_IN}",
                self.set_proxies()
            ),
            is_sure: false,
            step: format!("set {NODE_OPT_IN}=1"),
            variable: NODE_OPT_IN.to_owned(),
            changes: Some(vec![opt_in.clone()]),
            remarks: vec![NODE_VERSIONS],
        };
        if let Some(also) = self.no_variable(settings) {
            remedy.step = format!("{}, and {}", remedy.step, also.step);
            remedy.changes = also.changes.map(|changes| [vec![opt_in], changes].concat());
        }
        remedy
    }

    fn no_variable(&self, settings: &Environment) -> Option<Remedy> {
        let url = &self.url;
        let ruling = |client: &Client| client.dialect().judge(settings, url);
        let lacks_proxy = |client: &Client| {
            matches!(ruling(client), Ruling::NoProxy | Ruling::Unusable(_, Route::Direct))
        };
        let is_named = self.familiarity == Familiarity::Named;
        let is_unset = self.unset_cases(settings).len() == HTTP.len();
        // Two programs may share a name. The one that would have used the proxy is not this one.
        let lacking: Vec<_> = self.suspects.iter().copied().filter(lacks_proxy).collect();
        let is_at_fault =
            if is_named { !lacking.is_empty() } else { is_unset || lacking == self.suspects };
        if !is_at_fault {
            return None;
        }
        let read = lacking.iter().filter_map(|it| it.dialect().proxy_name(url.secure));
        let names = match distinct(read) {
            names if is_named && !names.is_empty() && !is_unset => names,
            names if is_named => distinct(names.into_iter().chain(self.unset_cases(settings))),
            _ => self.unset_cases(settings),
        };
        let unusable = lacking.last().map(ruling).filter(|it| matches!(it, Ruling::Unusable(..)));
        let summary = unusable.and_then(|ruling| describe_ruling(&ruling, self.who(), url));
        let summary = summary.unwrap_or_else(|| {
            let (set, who, scheme) = (self.set_proxies(), self.who(), url.scheme());
            format!("{set} set, but for {scheme} {who} reads {}", series(&names, "or"))
        });
        let remedy = self.copy_of_source(settings, &names)?;
        Some(Remedy { cause: Cause::VariableNotRead, summary, is_sure: true, ..remedy })
    }

    /// For settings that most clients would follow to the proxy.
    pub(super) fn unused_settings(&self) -> Remedy {
        const OWN_SUPPORT: &str = "turn on the program's own support for a proxy";
        let is_python = self.familiarity == Familiarity::Runtime
            && self.suspects.iter().any(|client| client.name() == "python-aiohttp");
        let hint = match (self.is_jvm(), is_python) {
            (true, _) => Some(JVM_LIBRARIES),
            (_, true) => Some("aiohttp needs trust_env=True, and urllib3 a ProxyManager"),
            _ => None,
        };
        let unset = if self.is_jvm() || self.familiarity == Familiarity::Named {
            Vec::new()
        } else {
            self.unset_cases(self.environment)
        };
        let remedy = match self.copy_of_source(self.environment, &unset) {
            Some(mut remedy) => {
                remedy.remarks.push("if that changes nothing, the program ignores the variables");
                remedy
            }
            None => Remedy { step: OWN_SUPPORT.to_owned(), ..Remedy::blank() },
        };
        let set = self.set_proxies();
        Remedy {
            summary: format!("{set} set and no list covers the host, but the program went direct"),
            remarks: remedy.remarks.iter().copied().chain(hint).collect(),
            ..remedy
        }
    }

    /// Gives the variables of these `names` the proxy that another setting has.
    fn copy_of_source(&self, settings: &Environment, names: &[&str]) -> Option<Remedy> {
        let (variable, source) = (names.first()?, self.source(settings)?);
        let proxy = settings.proxy_named_by(source).filter(|_| !source.value.has_credentials);
        let url = proxy.as_ref().map(NamedProxy::url);
        let value = url.clone().unwrap_or_else(|| format!("the value of {}", shown(&source.name)));
        let lists = self.missing_lists(settings);
        let and_lists = match series(lists.iter().map(|list| &list.variable), "and") {
            none if none.is_empty() => none,
            lists => format!(", with the internal hosts in {lists},"),
        };
        let to_proxy = |url: String| names.iter().map(move |name| Change::new(name, &url));
        Some(Remedy {
            step: format!("set {} to {value}{and_lists}", series(names, "and")),
            variable: (*variable).to_owned(),
            changes: url.map(|url| to_proxy(url).chain(lists).collect()),
            ..Remedy::blank()
        })
    }

    /// A client that is given a proxy must find a list too, or it would send it the cluster's own
    /// traffic.
    fn missing_lists(&self, settings: &Environment) -> Vec<Change> {
        let finds_none = |client: &Client| {
            client.reads_list()
                && client.dialect().list(settings).is_none_or(|it| it.value.is_empty())
        };
        let is_unset = |name: &&str| settings.get(name).is_none_or(|list| list.value.is_empty());
        let unset =
            LISTS.into_iter().filter(is_unset).filter(|_| self.suspects.iter().any(finds_none));
        unset.map(|name| Change::new(name, self.variable_list(settings))).collect()
    }

    /// The setting to take the proxy from: one for this scheme, if there is one.
    fn source<'s>(&self, settings: &'s Environment) -> Option<&'s ProxySetting> {
        let is_for_scheme = |it: &&ProxySetting| it.name.eq_ignore_ascii_case(self.cases()[0]);
        settings.proxies().find(is_for_scheme).or_else(|| settings.proxies().next())
    }

    fn cases(&self) -> [&'static str; 2] {
        if self.url.secure { HTTPS } else { HTTP }
    }

    fn unset_cases(&self, settings: &Environment) -> Vec<&'static str> {
        let is_unset = |name: &&str| settings.proxies().all(|proxy| proxy.name != *name);
        self.cases().into_iter().filter(is_unset).collect()
    }

    fn variables(&self, proxy: &NamedProxy, settings: &Environment) -> Vec<Change> {
        let url = proxy.url();
        let proxies = HTTP.into_iter().chain(HTTPS).map(|name| Change::new(name, &url));
        let lists = self.missing_lists(settings);
        let opt_in = self.is_plain_node().then(|| Change::new(NODE_OPT_IN, "1"));
        proxies.chain(lists).chain(opt_in).collect()
    }

    fn properties(&self, proxy: &NamedProxy, settings: &Environment) -> Vec<Change> {
        let stems: &[&str] = match (proxy.scheme, self.url.secure) {
            (Scheme::Socks, _) => &["-DsocksProxy"],
            (_, true) => &["-Dhttps.proxy", "-Dhttp.proxy"],
            (_, false) => &["-Dhttp.proxy", "-Dhttps.proxy"],
        };
        let mut changes = Vec::new();
        for stem in stems {
            let host = format!("{stem}Host");
            if settings.proxies().all(|it| it.name != host) {
                changes.push(Change::new(&host, &proxy.host.to_string()));
                changes.push(Change::new(&format!("{stem}Port"), &proxy.port().to_string()));
            }
        }
        if settings.get(JVM_LIST).is_none() {
            changes.push(Change::new(JVM_LIST, &jvm_list(self.variable_list(settings))));
        }
        changes
    }

    fn variable_list<'s>(&'s self, settings: &'s Environment) -> &'s str {
        let own = settings.lists().find(|list| list.name.eq_ignore_ascii_case(LISTS[0]));
        own.map_or(self.evidence.cluster_list, |list| &list.value)
    }
}

impl Remedy {
    /// A client that does not use its settings, with nothing said yet.
    fn blank() -> Self {
        Self {
            cause: Cause::ClientIgnoresVariables,
            summary: String::new(),
            is_sure: false,
            step: String::new(),
            variable: String::new(),
            changes: None,
            remarks: Vec::new(),
        }
    }
}
