//! Says which Kubernetes object is behind a target, and what else it is called.

use std::net::IpAddr;
use std::sync::Arc;

use proxywatch_dialects::{Host, is_public_suffix};

use super::{Classifier, Kind};
use crate::cluster::{Node, Pod, Service};

/// What is known of an internal target beyond its kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Such as `Service prod/db`.
    pub object: Option<String>,
    /// Other names and addresses that lead to the same place.
    pub aliases: Vec<Host>,
}

/// Whether the cluster gives no ground to list the short `name`, behind which is `object`. An entry
/// such as `app` would cover a whole top-level domain too.
pub(crate) fn is_unknown_short_name(name: &str, object: Option<&str>) -> bool {
    object.is_none() || is_public_suffix(name.trim_end_matches('.'))
}

impl Classifier {
    /// Identifies `host`, which a client in `namespace` asked for.
    pub fn identify(&self, host: &Host, kind: Kind, namespace: Option<&str>) -> Identity {
        let services = &self.snapshot.services;
        let mut identity = match (kind, host) {
            (Kind::ApiServer, _) if self.api_service.contains(host) => Identity {
                object: Some("Service default/kubernetes".into()),
                aliases: self.api_aliases.clone(),
            },
            (Kind::ApiServer | Kind::Node, _) => self.node(host).map(of_node).unwrap_or_default(),
            (Kind::Service, Host::Address(address)) => {
                self.of_service(services.by_address(*address))
            }
            (Kind::Service, Host::Name(name)) => match services.by_member_name(name) {
                [] => self.of_service(services.by_dns_name(name)),
                // Only the sender's own namespace is in its search path.
                namesakes => {
                    let is_meant = |it: &&Arc<Service>| {
                        namesakes.len() == 1 || Some(it.name_and_namespace().1) == namespace
                    };
                    self.of_service(
                        services
                            .by_dns_name(name)
                            .or(namesakes.iter().find(is_meant).map(AsRef::as_ref)),
                    )
                }
            },
            (Kind::ShortName, Host::Name(name)) => {
                self.of_service(namespace.and_then(|n| services.by_name(&format!("{name}.{n}"))))
            }
            (Kind::Pod, _) => Identity {
                object: self.pod(host).map(|pod| format!("Pod {}/{}", pod.namespace, pod.name)),
                aliases: Vec::new(),
            },
            _ => Identity::default(),
        };
        identity.object =
            identity.object.or_else(|| self.snapshot.entrance(host).map(str::to_owned));
        identity.aliases.retain(|alias| alias != host);
        identity
    }

    /// The pod on this node that `host` stands for.
    pub fn pod(&self, host: &Host) -> Option<&Pod> {
        let address: IpAddr = match host {
            Host::Address(address) => *address,
            Host::Name(name) => {
                // As in `10-244-1-7.prod.pod`.
                let label = name.split('.').next()?;
                label.replace('-', ".").parse().or_else(|_| label.replace('-', ":").parse()).ok()?
            }
            Host::Unix => return None,
        };
        self.snapshot.pods.by_address(address)
    }

    fn of_service(&self, service: Option<&Service>) -> Identity {
        let Some(service) = service else { return Identity::default() };
        let (name, namespace) = service.name_and_namespace();
        let names =
            [format!("{}.svc", service.name), format!("{}.svc.{}", service.name, self.domain)];
        let addresses = service.addresses.iter().copied().map(Host::Address);
        Identity {
            object: Some(format!("Service {namespace}/{name}")),
            aliases: addresses.chain(names.map(Host::Name)).collect(),
        }
    }
}

fn of_node(node: &Node) -> Identity {
    Identity {
        object: Some(format!("Node {}", node.name)),
        aliases: node.hosts.iter().map(|host| Host::parse(host)).collect(),
    }
}
