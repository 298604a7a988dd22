//! Takes from each of a node's files the little that says what is internal.

use std::collections::BTreeMap;
use std::net::IpAddr;

use proxywatch_core::cluster::{Facts, api_server, ranges};
use proxywatch_dialects::{Host, printable};
use serde_json::Value;

use super::super::documents::{items, texts};

/// A list that blocks advertisers can have a hundred thousand.
const MAX_HOSTS_LINES: usize = 4096;
const MAX_NAMES_A_LINE: usize = 35;
const MAX_NAME: usize = 253;
const API_PORT: u16 = 6443;

/// Reads the flags of the control plane's components.
pub(super) fn static_pod(pod: &Value) -> Facts {
    items(&pod["spec"]["containers"]).map(container).collect()
}

fn container(container: &Value) -> Facts {
    // A shell may be given the whole command as one argument.
    let is_break = |c: char| c.is_whitespace() || ['=', '"', '\''].contains(&c);
    let arguments = texts(&container["command"]).chain(texts(&container["args"]));
    let words: Vec<_> =
        arguments.flat_map(|it| it.split(is_break)).filter(|it| !it.is_empty()).collect();
    let value_of = |flag| words.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1]);
    let port = value_of("--secure-port").and_then(|port| port.parse().ok()).unwrap_or(API_PORT);
    let is_api_server = words.iter().any(|word| word.ends_with("kube-apiserver"));
    let address =
        value_of("--advertise-address").filter(|it| is_api_server && it.parse::<IpAddr>().is_ok());
    Facts {
        service_ranges: ranges(value_of("--service-cluster-ip-range")),
        pod_ranges: ranges(value_of("--cluster-cidr")),
        api_servers: address.map(|address| (address.to_owned(), Some(port))).into_iter().collect(),
        ..Facts::default()
    }
}

/// One key of the config of k3s or RKE2.
pub(super) struct RancherSetting {
    key: &'static str,
    /// With `key+`, a drop-in adds to what came before.
    appends: bool,
    values: Vec<String>,
}

/// The keys that matter. The same file holds the cluster's token.
pub(super) fn rancher_settings(config: &Value) -> Vec<RancherSetting> {
    let setting = |key: &'static str, appends| {
        let value = config.get(if appends { format!("{key}+") } else { key.to_owned() })?;
        Some(RancherSetting { key, appends, values: texts(value).map(str::to_owned).collect() })
    };
    let keys = ["cluster-cidr", "service-cidr", "cluster-domain", "server"];
    keys.into_iter().flat_map(|key| [setting(key, false), setting(key, true)]).flatten().collect()
}

/// What `settings` come to, taken in order.
pub(super) fn rancher_facts(settings: &[&RancherSetting]) -> Facts {
    let mut in_force = BTreeMap::<_, Vec<_>>::new();
    for setting in settings {
        let values = in_force.entry(setting.key).or_default();
        if !setting.appends {
            values.clear();
        }
        values.extend(&setting.values);
    }
    let values = |key| in_force.get(key).into_iter().flatten();
    Facts {
        service_ranges: ranges(values("service-cidr")),
        pod_ranges: ranges(values("cluster-cidr")),
        api_servers: values("server").map(|url| api_server(url)).collect(),
        domain: values("cluster-domain").next().map(|domain| printable(domain.as_bytes())),
        ..Facts::default()
    }
}

/// Reads `etc/hosts`. Like the resolver, it passes over a line that it does not understand.
pub(super) fn hosts(text: &str) -> Vec<(IpAddr, Vec<String>)> {
    let entry = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let Host::Address(address) = Host::parse(words.next()?) else { return None };
        let names = words.filter(|name| name.len() <= MAX_NAME).take(MAX_NAMES_A_LINE);
        let names = names.map(|name| Host::parse(&printable(name.as_bytes())).to_string());
        (!address.is_unspecified()).then(|| (address, names.collect()))
    };
    text.split(['\r', '\n']).filter_map(entry).take(MAX_HOSTS_LINES).collect()
}
