//! Finds the endpoints of a proxy that is itself a Service. Cilium rewrites a cluster address at
//! `connect`, so those are what the capture sees.

use std::net::{IpAddr, SocketAddr};

use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use proxywatch_core::cluster::{DiscoverySource, Service, Services, Snapshot};
use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use tokio::sync::watch;

use super::follow::{Follower, SourceObserver};

pub(super) fn slices_of(service: &str) -> Config {
    Config::default().labels(&format!("kubernetes.io/service-name={service}"))
}

/// A slice's addresses, with the port called `port_name` or else with each port.
pub(super) fn endpoints<'a>(
    slice: &'a EndpointSlice,
    port_name: Option<&'a str>,
) -> impl Iterator<Item = SocketAddr> + 'a {
    let ports = slice.ports.iter().flatten().filter(move |port| {
        port_name.is_none_or(|name| port.name.as_deref().unwrap_or_default() == name)
    });
    ports.filter_map(|port| u16::try_from(port.port?).ok()).flat_map(|port| {
        let addresses = slice.endpoints.iter().flat_map(|endpoint| &endpoint.addresses);
        addresses
            .filter_map(move |address| Some(SocketAddr::new(address.parse::<IpAddr>().ok()?, port)))
    })
}

fn service_of<'a>(proxy: &Proxy, services: &'a Services) -> Option<&'a Service> {
    match proxy {
        Proxy::At(endpoint) => services.by_address(endpoint.address?),
        Proxy::Named(name, _) => services.by_dns_name(name),
    }
}

pub(super) async fn follow(
    client: Client,
    observer: SourceObserver,
    mut snapshot: watch::Receiver<Snapshot>,
    proxy: Proxy,
    proxies: watch::Sender<Proxies>,
) {
    loop {
        let service = service_of(&proxy, &snapshot.borrow_and_update().services).cloned();
        let own = service
            .iter()
            .flat_map(|service| &service.addresses)
            .map(|&address| SocketAddr::new(address, proxy.port()));
        let publish = |slices: Vec<Vec<SocketAddr>>| {
            proxies.send_modify(|all| {
                all.served_by(&proxy, own.clone().chain(slices.into_iter().flatten()));
            });
        };
        publish(Vec::new());
        let watch_slices = async {
            let Some(service) = &service else { return std::future::pending().await };
            let (name, namespace) = service.name_and_namespace();
            let port_name = service
                .ports
                .iter()
                .find(|(port, _)| *port == proxy.port())
                .map(|(_, name)| &**name);
            let slim = |slice| {
                port_name.map(|name| endpoints(&slice, Some(name)).collect()).unwrap_or_default()
            };
            let slices = Api::namespaced(client.clone(), namespace);
            Follower::new(DiscoverySource::ProxyEndpoints, &observer)
                .mirror(slices, slices_of(name), slim, publish)
                .await;
        };
        let has_changed = |now: &Snapshot| service_of(&proxy, &now.services) != service.as_ref();
        let is_closed = async { snapshot.wait_for(has_changed).await.is_err() };
        tokio::select! {
            () = watch_slices => return,
            closed = is_closed => if closed { return },
        }
    }
}
