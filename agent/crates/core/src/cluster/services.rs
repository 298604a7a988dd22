//! Every Service, reduced to what finds it. These types are stored in `discovery.json`.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::api::core::v1 as core;
use proxywatch_dialects::is_top_level_domain;
use serde::{Deserialize, Serialize};

use super::{Entrance, Entrances, ObjectChange};

/// Five times what Kubernetes is tested with. Further ones are known only by their range.
const MAX_SERVICES: usize = 50_000;
const MAX_OUTSIDE_HOSTS: usize = 16;

/// A Service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// `name.namespace`
    pub name: Arc<str>,
    /// Its cluster addresses; none if it is headless.
    pub addresses: Box<[IpAddr]>,
    /// Its ports, each with its name.
    pub ports: Box<[(u16, Box<str>)]>,
    /// Its load balancer's addresses and names, and its `externalIPs`.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub outside_hosts: Box<[Box<str>]>,
    /// Whether it is an `ExternalName`, which has no addresses and yet is not headless.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_alias: bool,
}

impl Service {
    /// Reduces a Service of the API.
    pub fn new(service: core::Service) -> Self {
        let [name, namespace] =
            [service.metadata.name, service.metadata.namespace].map(Option::unwrap_or_default);
        let spec = service.spec.unwrap_or_default();
        let addresses = spec.cluster_ips.unwrap_or_else(|| Vec::from_iter(spec.cluster_ip));
        let port = |port: core::ServicePort| {
            Some((port.port.try_into().ok()?, port.name.unwrap_or_default().into()))
        };
        let balancers = service.status.and_then(|status| status.load_balancer?.ingress);
        let balancers =
            balancers.into_iter().flatten().flat_map(|it| [it.ip, it.hostname]).flatten();
        let outside_hosts = balancers.chain(spec.external_ips.into_iter().flatten());
        Self {
            outside_hosts: outside_hosts.take(MAX_OUTSIDE_HOSTS).map(Into::into).collect(),
            is_alias: spec.external_name.is_some(),
            name: format!("{name}.{namespace}").into(),
            addresses: addresses.iter().filter_map(|address| address.parse().ok()).collect(),
            ports: spec.ports.into_iter().flatten().filter_map(port).collect(),
        }
    }

    /// Its name and its namespace.
    pub fn name_and_namespace(&self) -> (&str, &str) {
        self.name.split_once('.').unwrap_or((&self.name, ""))
    }

    fn is_headless(&self) -> bool {
        self.addresses.is_empty() && !self.is_alias
    }

    fn entrance(&self) -> Option<Entrance> {
        let (name, namespace) = self.name_and_namespace();
        let hosts = self.outside_hosts.iter().map(AsRef::as_ref);
        (!self.outside_hosts.is_empty()).then(|| Entrance::new("Service", namespace, name, hosts))
    }
}

/// Services by name and by address.
#[derive(Clone, Debug, Default)]
pub struct Services {
    by_name: HashMap<Arc<str>, Arc<Service>>,
    by_address: HashMap<IpAddr, Arc<Service>>,
    /// The headless ones by their name alone.
    headless: HashMap<Box<str>, Vec<Arc<Service>>>,
    entrances: Entrances,
}

impl Services {
    /// The Service called `name.namespace`.
    pub fn by_name(&self, name: &str) -> Option<&Service> {
        self.by_name.get(name).map(AsRef::as_ref)
    }

    /// The Service that has this address.
    pub fn by_address(&self, address: IpAddr) -> Option<&Service> {
        self.by_address.get(&address).map(AsRef::as_ref)
    }

    /// The Service behind a DNS name such as `db.prod`, `db.prod.svc` or `db-0.db.prod.svc.<domain>`.
    pub fn by_dns_name(&self, name: &str) -> Option<&Service> {
        let qualified =
            name.split_once(".svc.").map(|(relative, _)| relative).or(name.strip_suffix(".svc"));
        let relative = qualified.unwrap_or(name);
        // Namespaces such as `dev` and `prod` are top-level domains too, but far likelier namespaces.
        let is_public = |end: &str| ["com", "edu", "gov", "io", "net", "org"].contains(&end);
        if qualified.is_none() && name.rsplit('.').next().is_some_and(is_public) {
            return None;
        }
        // Only a headless Service has names below its own; `www.web.dev` may well be a public site.
        let member = || {
            self.by_name(relative.split_once('.')?.1)
                .filter(|s| qualified.is_some() || s.is_headless())
        };
        self.by_name(relative).or_else(member)
    }

    /// The headless Services, of any namespace, that `member.service` may name a member of.
    pub fn by_member_name(&self, name: &str) -> &[Arc<Service>] {
        let services = name.split_once('.').and_then(|(member, service)| {
            // With a Service called `io`, `quay.io` is still public, and `io-0.io` is a member.
            let ordinal = member.strip_prefix(service).and_then(|rest| rest.strip_prefix('-'));
            let is_ordinal = ordinal.is_some_and(|number| number.parse::<u32>().is_ok());
            self.headless.get(service).filter(|_| is_ordinal || !is_top_level_domain(service))
        });
        services.map_or(&[], Vec::as_slice)
    }

    /// The hosts by which they are reached from outside.
    pub fn entrances(&self) -> &Entrances {
        &self.entrances
    }

    /// All of them, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Service> {
        self.by_name.values().map(AsRef::as_ref)
    }

    /// Whether it has `service` just as it is.
    pub fn holds(&self, service: &Service) -> bool {
        self.by_name(&service.name) == Some(service)
    }

    /// Takes in what a watch has seen.
    pub fn apply(&mut self, change: ObjectChange<Service>) {
        match change {
            ObjectChange::Listed(all) => *self = all.into_iter().collect(),
            ObjectChange::Applied(service) => self.insert(service),
            ObjectChange::Deleted(service) => self.remove(&service.name),
        }
    }

    fn insert(&mut self, service: Service) {
        self.remove(&service.name);
        if self.by_name.len() < MAX_SERVICES {
            let service = Arc::new(service);
            self.by_address
                .extend(service.addresses.iter().map(|&address| (address, Arc::clone(&service))));
            if service.is_headless() {
                let namesakes = self.headless.entry(service.name_and_namespace().0.into());
                namesakes.or_default().push(Arc::clone(&service));
            }
            if let Some(entrance) = service.entrance() {
                self.entrances.apply(ObjectChange::Applied(entrance));
            }
            self.by_name.insert(Arc::clone(&service.name), service);
        }
    }

    fn remove(&mut self, name: &str) {
        let Some(service) = self.by_name.remove(name) else { return };
        for address in &service.addresses {
            self.by_address.remove(address);
        }
        let short_name = service.name_and_namespace().0;
        if let Some(namesakes) = self.headless.get_mut(short_name) {
            namesakes.retain(|other| other.name != service.name);
            if namesakes.is_empty() {
                self.headless.remove(short_name);
            }
        }
        if let Some(entrance) = service.entrance() {
            self.entrances.apply(ObjectChange::Deleted(entrance));
        }
    }
}

impl FromIterator<Service> for Services {
    fn from_iter<I: IntoIterator<Item = Service>>(all: I) -> Self {
        let mut services = Self::default();
        for service in all {
            services.insert(service);
        }
        services
    }
}
