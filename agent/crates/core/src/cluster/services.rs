//! Every Service, reduced to what finds it. These types are stored in `discovery.json`.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, Serialize};

use super::ObjectChange;

/// Five times what Kubernetes is tested with. Further ones are known only by their range.
const MAX_SERVICES: usize = 50_000;

/// A Service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// `name.namespace`
    pub name: Arc<str>,
    /// Its cluster addresses; none if it is headless.
    pub addresses: Box<[IpAddr]>,
    /// Its ports, each with its name.
    pub ports: Box<[(u16, Box<str>)]>,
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
        Self {
            name: format!("{name}.{namespace}").into(),
            addresses: addresses.iter().filter_map(|address| address.parse().ok()).collect(),
            ports: spec.ports.into_iter().flatten().filter_map(port).collect(),
        }
    }

    /// Its name and its namespace.
    pub fn name_and_namespace(&self) -> (&str, &str) {
        self.name.split_once('.').unwrap_or((&self.name, ""))
    }
}

/// Services by name and by address.
#[derive(Clone, Debug, Default)]
pub struct Services {
    by_name: HashMap<Arc<str>, Arc<Service>>,
    by_address: HashMap<IpAddr, Arc<Service>>,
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
        // Only a headless Service has names below its own; `www.web.dev` may well be a public site.
        let member = || {
            self.by_name(relative.split_once('.')?.1)
                .filter(|s| qualified.is_some() || s.addresses.is_empty())
        };
        self.by_name(relative).or_else(member)
    }

    /// All of them, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Service> {
        self.by_name.values().map(AsRef::as_ref)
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
            self.by_name.insert(Arc::clone(&service.name), service);
        }
    }

    fn remove(&mut self, name: &str) {
        for address in self.by_name.remove(name).iter().flat_map(|service| &service.addresses) {
            self.by_address.remove(address);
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
