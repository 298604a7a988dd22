//! Starts a task for each source, and merges what they learn into the snapshot.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::ServiceCIDR;
use kube::runtime::watcher::Config;
use proxywatch_core::cluster::{
    DiscoverySource, Entrances, Facts, ObjectChange, Pod, Service, Snapshot, api_server, ranges,
};
use proxywatch_core::proxies::{Proxies, Proxy};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::warn;

use super::follow::{Follower, SourceObserver, from_cache, in_time};
use super::pace::{Cost, Pace};
use super::{Api, certificate, documents, entrances, is_refusal, nodes, openshift, proxy_service};

/// What the sources' tasks share.
#[derive(Clone)]
pub struct Discovery {
    api: Api,
    snapshot: watch::Sender<Snapshot>,
    observer: SourceObserver,
    pace: Pace,
}

impl Discovery {
    /// Discovery that adds to `snapshot`, and tells `observer` whether each source's last read worked.
    pub fn new(
        api: Api,
        snapshot: watch::Sender<Snapshot>,
        observer: impl Fn(DiscoverySource, bool) + Send + Sync + 'static,
    ) -> Self {
        let pods = snapshot.clone();
        let observer = Arc::new(move |source, up| {
            if source == DiscoverySource::Pods {
                pods.send_if_modified(|snapshot| {
                    std::mem::replace(&mut snapshot.pods_are_followed, up) != up
                });
            }
            observer(source, up);
        });
        Self { api, snapshot, observer, pace: Pace::default() }
    }

    /// The same, for a command that one person runs: it need not wait for a turn among all agents.
    #[must_use]
    pub fn unpaced(self) -> Self {
        Self { pace: Pace::hurried(), ..self }
    }

    /// Follows the cluster's ranges, nodes, Services and API server. With more than `max_nodes`
    /// nodes, they are not listed.
    pub fn follow_layout(&self, max_nodes: u32, tasks: &mut JoinSet<()>) {
        let api_servers = vec![api_server(&self.api.url())];
        self.publish(DiscoverySource::Connection, Facts { api_servers, ..Facts::default() });
        self.poll(tasks, DiscoverySource::KubeadmConfig, |api| {
            documents::kubeadm_config(api.client)
        });
        self.poll(tasks, DiscoverySource::ClusterInfo, |api| documents::cluster_info(api.client));
        self.poll(tasks, DiscoverySource::Certificate, |api| certificate::names(api.config));
        self.poll(tasks, DiscoverySource::CalicoPools, |api| documents::calico_pools(api.client));
        self.poll(tasks, DiscoverySource::CiliumConfig, |api| documents::cilium_config(api.client));
        self.poll(tasks, DiscoverySource::CiliumPools, |api| documents::cilium_pools(api.client));
        self.poll(tasks, DiscoverySource::OpenshiftInfrastructure, |api| {
            openshift::infrastructure(api.client)
        });
        self.poll(tasks, DiscoverySource::OpenshiftNetwork, |api| openshift::network(api.client));
        tasks.spawn(self.clone().list_nodes(max_nodes, self.follower(DiscoverySource::Nodes)));
        tasks.spawn(self.clone().watch_services(self.follower(DiscoverySource::Services)));

        let slim = |cidr: ServiceCIDR| Facts {
            service_ranges: ranges(cidr.spec.and_then(|s| s.cidrs).unwrap_or_default()),
            ..Facts::default()
        };
        let (follower, publish) = (
            self.follower(DiscoverySource::ServiceCidrs),
            self.publisher(DiscoverySource::ServiceCidrs),
        );
        tasks.spawn(follower.mirror(
            kube::Api::all(self.api.client.clone()),
            Config::default(),
            slim,
            publish,
        ));

        let slim = |slice: EndpointSlice| {
            let api_servers = proxy_service::endpoints(&slice, None)
                .map(|e| (e.ip().to_string(), Some(e.port())))
                .collect();
            Facts { api_servers, ..Facts::default() }
        };
        let (follower, publish) = (
            self.follower(DiscoverySource::ApiEndpoints),
            self.publisher(DiscoverySource::ApiEndpoints),
        );
        let slices = kube::Api::namespaced(self.api.client.clone(), "default");
        tasks.spawn(follower.mirror(slices, proxy_service::slices_of("kubernetes"), slim, publish));
    }

    /// Follows the hosts of Ingresses and Routes.
    pub fn follow_entrances(&self, tasks: &mut JoinSet<()>) {
        let follower = |source| self.follower(source).listing_in_turn(self.pace.clone());
        let keep_in = |table: fn(&mut Snapshot) -> &mut Arc<Entrances>| {
            let snapshots = self.snapshot.clone();
            move |change| {
                snapshots.send_if_modified(|snapshot| {
                    let table = table(snapshot);
                    table.is_news(&change).then(|| Arc::make_mut(table).apply(change)).is_some()
                });
            }
        };
        let (client, in_pages) = (&self.api.client, Config::default().page_size(250));
        tasks.spawn(follower(DiscoverySource::Ingresses).watch(
            kube::Api::all(client.clone()),
            in_pages.clone(),
            |ingress| entrances::of_ingress(&ingress),
            keep_in(|snapshot| &mut snapshot.ingresses),
        ));
        tasks.spawn(follower(DiscoverySource::Routes).watch(
            kube::Api::all_with(client.clone(), &entrances::routes()),
            in_pages,
            |route| entrances::of_route(&route),
            keep_in(|snapshot| &mut snapshot.routes),
        ));
    }

    /// Follows the node called `name` and its pods.
    pub fn follow_node(&self, name: &str, tasks: &mut JoinSet<()>) {
        let (follower, mut publish) =
            (self.follower(DiscoverySource::OwnNode), self.publisher(DiscoverySource::OwnNode));
        let (selector, own) =
            (Config::default().fields(&format!("metadata.name={name}")), name.to_owned());
        let changed = move |found: Vec<Facts>| {
            if found.is_empty() {
                warn!(
                    "the cluster has no node called {own}, so pods cannot be named; \
                       pass --node-name"
                );
            }
            publish(found);
        };
        let nodes = kube::Api::all(self.api.client.clone());
        tasks.spawn(follower.mirror(nodes, selector, nodes::facts, changed));

        // Any version will do, so the list comes from the API server's cache, which is indexed by node.
        let selector = from_cache(Config::default().fields(&format!("spec.nodeName={name}")));
        let (follower, snapshot) = (self.follower(DiscoverySource::Pods), self.snapshot.clone());
        // Until the first attempt has failed, a pod that is not known yet is worth waiting for.
        snapshot.send_modify(|snapshot| snapshot.pods_are_followed = true);
        let pods = kube::Api::<core::Pod>::all(self.api.client.clone());
        let changed = move |change: ObjectChange<Pod>| {
            snapshot.send_if_modified(|snapshot| {
                let is_news = match &change {
                    ObjectChange::Applied(pod) => snapshot.pods.by_uid(&pod.uid) != Some(pod),
                    _ => true,
                };
                is_news.then(|| Arc::make_mut(&mut snapshot.pods).apply(change)).is_some()
            });
        };
        tasks.spawn(follower.watch(pods, selector, |pod| Pod::new(&pod), changed));
    }

    /// Follows the proxy that `OpenShift` has for the whole cluster.
    pub fn follow_cluster_proxy(&self, tasks: &mut JoinSet<()>) {
        self.poll(tasks, DiscoverySource::OpenshiftProxy, |api| openshift::proxy(api.client));
    }

    /// Where it publishes what it learns.
    pub fn snapshots(&self) -> watch::Sender<Snapshot> {
        self.snapshot.clone()
    }

    /// Adds to `proxies` the endpoints of `proxy`, for as long as it is a Service.
    pub fn follow_proxy(
        &self,
        proxy: Proxy,
        proxies: watch::Sender<Proxies>,
        tasks: &mut JoinSet<()>,
    ) {
        let (client, observer) = (self.api.client.clone(), Arc::clone(&self.observer));
        tasks.spawn(proxy_service::follow(
            client,
            observer,
            self.snapshot.subscribe(),
            proxy,
            proxies,
        ));
    }

    fn follower(&self, source: DiscoverySource) -> Follower {
        Follower::new(source, &self.observer)
    }

    fn publish(&self, source: DiscoverySource, facts: Facts) {
        self.snapshot.send_if_modified(|snapshot| {
            let is_news = snapshot.facts.get(&source) != Some(&facts);
            is_news.then(|| Arc::make_mut(&mut snapshot.facts).insert(source, facts)).is_some()
        });
    }

    fn publisher(&self, source: DiscoverySource) -> impl FnMut(Vec<Facts>) + use<> {
        let this = self.clone();
        move |parts| this.publish(source, parts.into_iter().collect())
    }

    fn poll<F>(&self, tasks: &mut JoinSet<()>, source: DiscoverySource, read: fn(Api) -> F)
    where
        F: Future<Output = Result<Facts>> + Send + 'static,
    {
        let (this, mut follower) = (self.clone(), self.follower(source));
        tasks.spawn(async move {
            this.pace.turn(Cost::Small).await;
            loop {
                this.publish(source, follower.read(|| in_time(read(this.api.clone()))).await);
                this.pace.rest(Cost::Small).await;
            }
        });
    }

    async fn list_nodes(self, max_nodes: u32, mut follower: Follower) {
        let mut warned = false;
        loop {
            let read = || async {
                let count = in_time(nodes::count(&self.api.client)).await;
                match &count {
                    Ok(count) => self.pace.set_nodes(*count),
                    Err(error) if is_refusal(error) => self.pace.give_up(),
                    // Agents that started during an outage must not all list when it ends.
                    Err(_) => {}
                }
                if count? > max_nodes {
                    return Ok(None);
                }
                self.pace.turn(Cost::WholeList).await;
                in_time(nodes::list(&self.api.client)).await.map(Some)
            };
            match follower.read(read).await {
                Some(facts) => self.publish(DiscoverySource::Nodes, facts),
                None if std::mem::replace(&mut warned, true) => {}
                None => warn!(
                    "the cluster has more than {max_nodes} nodes, so they are not listed; pass \
                     --node-cidr and --pod-cidr, or raise --max-nodes"
                ),
            }
            self.pace.rest(Cost::WholeList).await;
        }
    }

    async fn watch_services(self, follower: Follower) {
        let follower = follower.listing_in_turn(self.pace.clone());
        let services = kube::Api::<core::Service>::all(self.api.client.clone());
        let changed = |change: ObjectChange<Service>| {
            self.snapshot.send_if_modified(|snapshot| {
                let is_news = match &change {
                    ObjectChange::Applied(new) => snapshot.services.by_name(&new.name) != Some(new),
                    _ => true,
                };
                is_news.then(|| Arc::make_mut(&mut snapshot.services).apply(change)).is_some()
            });
        };
        // In pages, so that no more than one is ever held unreduced.
        follower.watch(services, Config::default().page_size(250), Service::new, changed).await;
    }
}
