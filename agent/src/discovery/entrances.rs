//! Reduces Ingresses and Routes to their hosts.

use k8s_openapi::api::networking::v1::Ingress;
use kube::ResourceExt;
use kube::api::DynamicObject;
use proxywatch_core::cluster::Entrance;

use super::documents::{items, texts};

pub(super) fn of_ingress(ingress: &Ingress) -> Entrance {
    let rules = ingress.spec.iter().flat_map(|spec| spec.rules.iter().flatten());
    let hosts = rules.filter_map(|rule| rule.host.as_deref());
    Entrance::new("Ingress", &ingress.namespace().unwrap_or_default(), &ingress.name_any(), hosts)
}

/// A Route may hold a private key, which is dropped here with all the rest.
pub(super) fn of_route(route: &DynamicObject) -> Entrance {
    // A Route that gives only a subdomain gets its host from each router that admits it.
    let places = items(&route.data["status"]["ingress"]).chain([&route.data["spec"]]);
    let hosts = places.flat_map(|place| texts(&place["host"]));
    Entrance::new("Route", &route.namespace().unwrap_or_default(), &route.name_any(), hosts)
}
