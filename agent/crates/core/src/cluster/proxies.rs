//! The proxies that the cluster's objects name, for a back end that cannot read a process.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::Host;

use super::Snapshot;
use super::pods::MAX_PROXIES_PER_NAMESPACE;
use crate::traffic::proxies::Proxy;

/// Further ones are not watched. The namespaces take turns.
const MAX_PROXIES: usize = 64;

impl Snapshot {
    /// The proxies of the whole cluster, and those of this node's pods. The namespaces take turns,
    /// so that none can crowd out another.
    pub fn proxies(&self) -> BTreeSet<Proxy> {
        let of_cluster = self.facts.values().flat_map(|facts| &facts.proxies);
        let mut all: BTreeSet<_> =
            of_cluster.map(|(host, port)| Proxy::new(Host::parse(host), *port)).collect();
        let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
        for pod in self.pods.iter() {
            by_namespace.entry(&pod.namespace).or_default().extend(&pod.proxies);
        }
        for turn in 0..MAX_PROXIES_PER_NAMESPACE {
            for &proxy in by_namespace.values().filter_map(|proxies| proxies.iter().nth(turn)) {
                if all.len() < MAX_PROXIES {
                    all.insert(proxy.clone());
                }
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::{MAX_PROXIES_PER_NAMESPACE, Snapshot};
    use crate::cluster::Pod;

    fn proxies(pods: &[(&str, String)]) -> Vec<String> {
        let pod = |(uid, (namespace, proxy)): (usize, &(&str, String))| {
            let env = [json!({"name": "HTTPS_PROXY", "value": proxy})];
            let object = json!({
                "metadata": {"namespace": namespace, "uid": uid.to_string()},
                "spec": {"containers": [{"name": "app", "env": env}]},
            });
            Pod::new(&serde_json::from_value(object).unwrap())
        };
        let pods = Arc::new(pods.iter().enumerate().map(pod).collect());
        Snapshot { pods, ..Snapshot::default() }.proxies().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_spec_gives_only_proxies_that_the_node_can_watch_and_no_password() {
        let values = ["http://u:secret@egress:3128", "127.0.0.1:1", "0.0.0.0:443", "$(PROXY)"];
        assert_eq!(proxies(&values.map(|value| ("shop", value.into()))), ["egress:3128"]);
    }

    #[test]
    fn one_namespace_cannot_crowd_out_another() {
        let mut pods: Vec<_> = (1..200).map(|port| ("a", format!("10.0.0.1:{port}"))).collect();
        pods.push(("z", "egress:3128".into()));
        let found = proxies(&pods);
        assert_eq!(found.len(), MAX_PROXIES_PER_NAMESPACE + 1);
        assert!(found.contains(&"egress:3128".to_owned()));
    }
}
