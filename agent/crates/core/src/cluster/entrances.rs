//! The names and addresses by which traffic from outside comes into the cluster.

use std::sync::Arc;

use foldhash::HashMap;
use proxywatch_dialects::Host;

use super::ObjectChange;

/// Hosts beyond this limit or the next are taken for external.
const MAX_HOSTS: usize = 20_000;
const MAX_HOSTS_AN_OBJECT: usize = 64;
const MAX_NAME: usize = 253;

/// An object, such as an Ingress, with its hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entrance {
    /// Such as `Ingress auth/login`.
    pub object: Arc<str>,
    /// Addresses and names. A name may have `*` for its first label.
    pub hosts: Box<[Host]>,
}

impl Entrance {
    /// The object of this `kind`, `namespace` and `name`.
    pub fn new<'a>(
        kind: &str,
        namespace: &str,
        name: &str,
        hosts: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // `*.com` would take in much of the internet.
        let is_modest = |host: &&str| {
            let host = host.trim_end_matches('.');
            (1..=MAX_NAME).contains(&host.len())
                && host.strip_prefix("*.").is_none_or(|domain| domain.contains('.'))
        };
        let mut hosts: Vec<_> = hosts.into_iter().filter(is_modest).map(Host::parse).collect();
        hosts.sort();
        hosts.dedup();
        hosts.truncate(MAX_HOSTS_AN_OBJECT);
        Self { object: format!("{kind} {namespace}/{name}").into(), hosts: hosts.into() }
    }
}

/// Entrances by their hosts.
#[derive(Clone, Debug, Default)]
pub struct Entrances {
    by_object: HashMap<Arc<str>, Box<[Host]>>,
    /// Several objects may share a host.
    by_host: HashMap<Host, Vec<Arc<str>>>,
    hosts: usize,
}

impl Entrances {
    /// An object that has `host`.
    pub fn object_of(&self, host: &Host) -> Option<&str> {
        let by_wildcard = || match host {
            Host::Name(name) if !self.by_host.is_empty() => {
                self.by_host.get(&Host::Name(format!("*.{}", name.split_once('.')?.1)))
            }
            _ => None,
        };
        self.by_host.get(host).or_else(by_wildcard)?.first().map(AsRef::as_ref)
    }

    /// Whether it has `entrance` just as it is. One without hosts is not kept.
    pub fn holds(&self, entrance: &Entrance) -> bool {
        self.by_object.get(&entrance.object).map_or(&[][..], AsRef::as_ref) == &*entrance.hosts
    }

    /// Takes in what a watch has seen.
    pub fn apply(&mut self, change: ObjectChange<Entrance>) {
        match change {
            ObjectChange::Listed(all) => {
                *self = Self::default();
                for entrance in all {
                    self.insert(entrance);
                }
            }
            ObjectChange::Applied(entrance) => self.insert(entrance),
            ObjectChange::Deleted(entrance) => self.remove(&entrance.object),
        }
    }

    fn insert(&mut self, Entrance { object, hosts }: Entrance) {
        self.remove(&object);
        if hosts.is_empty() || self.hosts + hosts.len() > MAX_HOSTS {
            return;
        }
        self.hosts += hosts.len();
        for host in &hosts {
            self.by_host.entry(host.clone()).or_default().push(Arc::clone(&object));
        }
        self.by_object.insert(object, hosts);
    }

    fn remove(&mut self, object: &str) {
        for host in self.by_object.remove(object).unwrap_or_default() {
            self.hosts -= 1;
            let Some(objects) = self.by_host.get_mut(&host) else { continue };
            objects.retain(|it| **it != *object);
            if objects.is_empty() {
                self.by_host.remove(&host);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Entrance, Entrances, Host, ObjectChange};

    #[test]
    fn a_shared_host_stays_while_any_object_has_it_and_a_wildcard_covers_one_label() {
        let ingress =
            |name, hosts: &[&str]| Entrance::new("Ingress", "n", name, hosts.iter().copied());
        let [first, second] = [
            ingress("a", &["shop.example.org"]),
            ingress("b", &["Shop.example.org", "*.apps.example.org", "*.com"]),
        ];
        let mut all = Entrances::default();
        all.apply(ObjectChange::Listed(vec![first.clone(), second]));
        all.apply(ObjectChange::Deleted(first));
        for (host, is_known) in [
            ("shop.example.org", true),
            ("a.apps.example.org", true),
            ("a.b.apps.example.org", false),
            ("github.com", false),
        ] {
            assert_eq!(
                all.object_of(&Host::parse(host)),
                is_known.then_some("Ingress n/b"),
                "{host}"
            );
        }
    }
}
