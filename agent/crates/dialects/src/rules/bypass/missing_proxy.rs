//! Finds why a client has no proxy for a URL, and the settings that give it one.

use super::case::{BypassCase, Familiarity, both};
use crate::clients::Client;
use crate::fix::{Edit, Fix, additions_to};
use crate::model::{Route, Ruling};
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::rules::misroute::describe_ruling;
use crate::syntax::environment::ProxySetting;
use crate::syntax::names::{BOTH_CASES, JVM_LIST, NODE_OPT_IN};
use crate::syntax::{Environment, NamedProxy, Scheme, jvm_list, list};
use crate::wording::{distinct, series, shown};

const HTTP: [&str; 2] = ["http_proxy", "HTTP_PROXY"];
const HTTPS: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];

const IN_VARIABLES: &str = "Name the proxy in http_proxy and https_proxy, and the internal hosts \
    in no_proxy, all in both letter cases.";
const IN_PROPERTIES: &str = "Name the proxy in -Dhttp.proxyHost and -Dhttps.proxyHost, and the \
    internal hosts in -Dhttp.nonProxyHosts.";
/// No edit sets the variable, since nothing tells whether this Node is new enough to read it.
const NODE_VERSIONS: &str = "With Node 22.21, 24.5 or later, set NODE_USE_ENV_PROXY to 1. An older \
    Node ignores that, and the program must give its requests a proxy agent.";
const IN_OTHER_CODE: &str = "No variable changes that. The code that makes this connection must be \
    given the proxy, or the firewall must allow the host.";
const IN_THE_PROGRAM: &str = "If the program has a proxy setting of its own, use that. Otherwise its \
    code must be given the proxy, or the firewall must allow the host.";
const JVM_OPTIONS: &str = "JAVA_TOOL_OPTIONS can carry the properties.";
const JVM_LIBRARIES: &str = "Netty, Apache HttpClient and some other libraries must also be told to use the system's proxy.";
const JVM_CREDENTIALS: &str = "A JVM takes the proxy's password only from its own code.";

/// `settings` are the sender's, with its lists as they are to be.
pub(super) fn missing_proxy(case: &BypassCase<'_>, settings: &Environment) -> Option<Diagnosis> {
    let lack = Lack { case, settings };
    if !settings.names_proxy() {
        Some(lack.of_any_setting())
    } else if case.is_jvm() {
        lack.of_property()
    } else if case.is_plain_node() && !settings.has_node_opt_in() {
        Some(lack.of_opt_in())
    } else {
        lack.of_variable()
    }
}

/// For settings that most clients would follow to the proxy.
pub(super) fn unused_settings(case: &BypassCase<'_>) -> Diagnosis {
    let (lack, set) = (Lack { case, settings: case.environment }, case.set_proxies());
    let found = |what: &str| {
        let summary = format!("{set} set and no list covers the host, but the program {what}");
        Diagnosis::new(Cause::ClientIgnoresVariables, summary)
    };
    if case.evidence.uses_proxy {
        let diagnosis = found("went direct, though it uses the proxy for other hosts");
        return Diagnosis { fix: Fix::by_hand(IN_OTHER_CODE), ..diagnosis };
    }
    let is_known = case.is_jvm() || case.familiarity == Familiarity::Named;
    let unset = if is_known { Vec::new() } else { lack.unset_cases() };
    let diagnosis = found("went direct");
    let (mut reason, step) = match lack.copy_of_source(&unset, &diagnosis) {
        Some(reason) => (reason, "If that changes nothing, the program ignores the variables."),
        None => (diagnosis, IN_THE_PROGRAM),
    };
    let for_node = case.is_plain_node().then_some(NODE_VERSIONS);
    let remarks = [Some(step), case.is_jvm().then_some(JVM_LIBRARIES), for_node];
    reason.fix = reason.fix.noting(remarks.into_iter().flatten());
    reason
}

/// What a client lacks in these settings.
struct Lack<'a> {
    case: &'a BypassCase<'a>,
    settings: &'a Environment,
}

impl<'a> Lack<'a> {
    /// It is never certain: the host may be meant to be reached directly, and merely be down.
    fn of_any_setting(&self) -> Diagnosis {
        let diagnosis = self.of_proxy();
        if self.case.is_plain_node() {
            diagnosis.by_hand(HTTPS[0], NODE_VERSIONS)
        } else {
            diagnosis
        }
    }

    fn of_proxy(&self) -> Diagnosis {
        let is_jvm = self.case.is_jvm();
        let Some(proxy) = self.case.evidence.node_proxy else {
            let summary = "the process has no proxy setting, and this node has a proxy";
            let (setting, step) =
                if is_jvm { (JVM_LIST, IN_PROPERTIES) } else { (HTTPS[0], IN_VARIABLES) };
            return Diagnosis::new(Cause::ProxyUnset, summary).by_hand(setting, step);
        };
        let edits = if is_jvm {
            self.properties(proxy)
        } else {
            let proxies = HTTP.into_iter().chain(HTTPS).map(|name| Edit::set(name, &proxy.url()));
            proxies.chain(self.missing_lists()).collect()
        };
        let fix = Fix::from(edits)
            .noting(is_jvm.then_some(JVM_OPTIONS))
            .noting(["Add credentials if the proxy asks for them."]);
        let others = proxy.authority();
        let summary =
            format!("the process has no proxy setting, and others on this node use {others}");
        Diagnosis { fix, ..Diagnosis::new(Cause::ProxyUnset, summary) }
    }

    fn of_property(&self) -> Option<Diagnosis> {
        let Self { case, settings } = *self;
        let mut jvms = case.suspects.iter().filter(|client| client.dialect().is_jvm());
        if jvms.any(|client| client.dialect().proxy(settings, case.url.secure).is_some()) {
            return None;
        }
        let (property, set) = (format!("-D{}.proxyHost", case.url.scheme()), case.set_proxies());
        let mut diagnosis = if settings.proxies().any(ProxySetting::is_property) {
            Diagnosis::new(
                Cause::VariableNotRead,
                format!("{set} set, but the JVM needs {property}"),
            )
        } else {
            let summary = format!("{set} set, but the JVM reads only properties");
            Diagnosis::new(Cause::ClientIgnoresVariables, summary)
        };
        let source = self.source()?;
        match settings.proxy_named_by(source) {
            Some(proxy) => diagnosis.fix = self.properties(&proxy).into(),
            None => diagnosis = diagnosis.by_hand(&property, IN_PROPERTIES),
        }
        let credentials = source.value.has_credentials.then_some(JVM_CREDENTIALS);
        diagnosis.fix = diagnosis.fix.noting([JVM_OPTIONS, JVM_LIBRARIES]).noting(credentials);
        Some(diagnosis)
    }

    fn of_opt_in(&self) -> Diagnosis {
        let set = self.case.set_proxies();
        let summary = format!(
            "{set} set, but Node's fetch and http read no proxy variable without {NODE_OPT_IN}"
        );
        let reason = Diagnosis::new(Cause::ClientIgnoresVariables, summary);
        let reason = Diagnosis { fix: self.missing_lists().into(), ..reason };
        let reason = reason.by_hand(HTTPS[0], NODE_VERSIONS);
        self.of_variable().into_iter().fold(reason, both)
    }

    fn of_variable(&self) -> Option<Diagnosis> {
        let Self { case, settings } = *self;
        let url = &case.url;
        let ruling = |client: &Client| client.dialect().judge(settings, url);
        let lacks_proxy = |client: &Client| {
            matches!(ruling(client), Ruling::NoProxy | Ruling::Unusable(_, Route::Direct))
                && !client.dialect().stands_aside(settings, url.secure)
        };
        let is_named = case.familiarity == Familiarity::Named;
        let is_unset = self.unset_cases().len() == HTTP.len();
        // Two programs may share a name. The one that would have used the proxy is not this one.
        let lacking: Vec<_> = case.suspects.iter().copied().filter(lacks_proxy).collect();
        let is_at_fault =
            if is_named { !lacking.is_empty() } else { is_unset || lacking == case.suspects };
        if !is_at_fault {
            return None;
        }
        if is_named && case.suspects.iter().all(|it| it.dialect().proxy_name(url.secure).is_none())
        {
            let (set, who, scheme) = (case.set_proxies(), case.who(), url.scheme());
            let summary = format!("{set} set, but for {scheme} {who} reads no proxy variable");
            let diagnosis = Diagnosis::new(Cause::ClientIgnoresVariables, summary);
            return Some(Diagnosis { fix: Fix::by_hand(IN_THE_PROGRAM), ..diagnosis });
        }
        let read = lacking.iter().filter_map(|it| it.dialect().proxy_name(url.secure));
        let names = match distinct(read) {
            names if is_named && !names.is_empty() && !is_unset => names,
            names if is_named => distinct(names.into_iter().chain(self.unset_cases())),
            _ => self.unset_cases(),
        };
        let unusable = lacking.last().map(ruling).filter(|it| matches!(it, Ruling::Unusable(..)));
        let summary = unusable.and_then(|ruling| describe_ruling(&ruling, case.who(), url));
        let summary = summary.unwrap_or_else(|| {
            let (set, who, scheme) = (case.set_proxies(), case.who(), url.scheme());
            format!("{set} set, but for {scheme} {who} reads {}", series(&names, "or"))
        });
        let diagnosis =
            Diagnosis { certain: true, ..Diagnosis::new(Cause::VariableNotRead, summary) };
        self.copy_of_source(&names, &diagnosis)
    }

    /// Gives the variables of these `names` the proxy that another setting has.
    fn copy_of_source(&self, names: &[&str], diagnosis: &Diagnosis) -> Option<Diagnosis> {
        let (first, source) = (names.first()?, self.source()?);
        let proxy = self.settings.proxy_named_by(source).filter(|_| !source.value.has_credentials);
        let proxies =
            proxy.iter().flat_map(|it| names.iter().map(|name| Edit::set(name, &it.url())));
        let fix = proxies.chain(self.missing_lists()).collect::<Vec<_>>().into();
        let diagnosis = Diagnosis { fix, ..diagnosis.clone() };
        if proxy.is_some() {
            return Some(diagnosis);
        }
        let step = format!("Set {} to the value of {}.", series(names, "and"), shown(&source.name));
        Some(diagnosis.by_hand(first, step))
    }

    /// A client that is given a proxy must find the cluster's hosts in its list, or it would send it
    /// what goes direct today.
    fn missing_lists(&self) -> Vec<Edit> {
        let finds_none = |client: &Client| {
            client.reads_list()
                && client.dialect().list(self.settings).is_none_or(|it| it.value.is_empty())
        };
        let is_unset = |name: &&str| self.settings.get(name).is_none_or(|it| it.value.is_empty());
        let is_needed = self.case.suspects.iter().any(finds_none);
        // Other programs beside it may read the new variable too, and then only `no_proxy`.
        let lists = BOTH_CASES
            .into_iter()
            .filter(|name| !is_unset(name) || is_needed || *name == BOTH_CASES[0]);
        lists.flat_map(|name| self.filling(name, self.case.evidence.cluster_list)).collect()
    }

    /// Gives `variable` the entries of `cluster`, and if it is empty, those of the sender's variables.
    fn filling(&self, variable: &str, cluster: &str) -> Vec<Edit> {
        let own = self.case.environment.cases_of(BOTH_CASES[0]);
        let has_others = own.iter().any(|list| list::entries(&list.value).next().is_some());
        let is_empty = self.settings.text_of(variable).is_empty();
        let mut edits = Vec::from_iter((is_empty && has_others).then(|| Edit::align(variable)));
        edits.extend(additions_to(variable, list::entries(cluster), &edits, self.settings));
        edits
    }

    /// The setting to take the proxy from: one for this scheme, if there is one.
    fn source(&self) -> Option<&'a ProxySetting> {
        let is_for_scheme = |it: &&ProxySetting| it.name.eq_ignore_ascii_case(self.cases()[0]);
        self.settings.proxies().find(is_for_scheme).or_else(|| self.settings.proxies().next())
    }

    fn cases(&self) -> [&'static str; 2] {
        if self.case.url.secure { HTTPS } else { HTTP }
    }

    fn unset_cases(&self) -> Vec<&'static str> {
        let is_unset = |name: &&str| self.settings.proxies().all(|proxy| proxy.name != *name);
        self.cases().into_iter().filter(is_unset).collect()
    }

    fn properties(&self, proxy: &NamedProxy) -> Vec<Edit> {
        let stems: &[&str] = match (proxy.scheme, self.case.url.secure) {
            (Scheme::Socks, _) => &["-DsocksProxy"],
            (_, true) => &["-Dhttps.proxy", "-Dhttp.proxy"],
            (_, false) => &["-Dhttp.proxy", "-Dhttps.proxy"],
        };
        let mut edits = Vec::new();
        for stem in stems {
            let host = format!("{stem}Host");
            if self.settings.proxies().all(|it| it.name != host) {
                edits.push(Edit::set(&host, &proxy.host.to_string()));
                edits.push(Edit::set(&format!("{stem}Port"), &proxy.port().to_string()));
            }
        }
        edits.extend(self.filling(JVM_LIST, &jvm_list(self.case.evidence.cluster_list)));
        edits
    }
}
