//! Starts a task for each source, and merges what they learn into the snapshot.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::ServiceCIDR;
use kube::runtime::watcher::Config;
use kube::{Client, Resource};
use proxywatch_core::cluster::{
    DiscoverySource, Entrances, Facts, ObjectChange, Pod, Pods, Service, Services, Snapshot,
    api_server, ranges,
};
use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::warn;

use super::client::{count, custom};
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
        self.poll(tasks, DiscoverySource::KubeadmConfig, documents::kubeadm_config);
        self.poll(tasks, DiscoverySource::ClusterInfo, documents::cluster_info);
        let config = self.api.config.clone();
        self.poll(tasks, DiscoverySource::Certificate, move |_| certificate::names(config.clone()));
        self.poll(tasks, DiscoverySource::CalicoPools, documents::calico_pools);
        self.poll(tasks, DiscoverySource::CiliumConfig, documents::cilium_config);
        self.poll(tasks, DiscoverySource::CiliumPools, documents::cilium_pools);
        self.poll(tasks, DiscoverySource::OpenshiftInfrastructure, openshift::infrastructure);
        self.poll(tasks, DiscoverySource::OpenshiftNetwork, openshift::network);
        tasks.spawn(self.clone().list_nodes(max_nodes, self.follower(DiscoverySource::Nodes)));

        let table = self.keeper(|it| &mut it.services, Services::holds, Services::apply);
        let follower = self.lister(DiscoverySource::Services);
        tasks.spawn(follower.watch(self.all(), in_pages(), Service::new, table));

        let slim = |cidr: ServiceCIDR| Facts {
            service_ranges: ranges(cidr.spec.and_then(|s| s.cidrs).unwrap_or_default()),
            ..Facts::default()
        };
        let source = DiscoverySource::ServiceCidrs;
        let publish = self.publisher(source);
        tasks.spawn(self.follower(source).mirror(self.all(), Config::default(), slim, publish));

        let slim = |slice: EndpointSlice| {
            let api_servers = proxy_service::endpoints(&slice, None)
                .map(|e| (e.ip().to_string(), Some(e.port())))
                .collect();
            Facts { api_servers, ..Facts::default() }
        };
        let slices = kube::Api::namespaced(self.api.client.clone(), "default");
        let selector = proxy_service::slices_of("kubernetes");
        let source = DiscoverySource::ApiEndpoints;
        tasks.spawn(self.follower(source).mirror(slices, selector, slim, self.publisher(source)));
    }

    /// Follows the hosts of Ingresses and Routes.
    pub fn follow_entrances(&self, tasks: &mut JoinSet<()>) {
        let table = self.keeper(|it| &mut it.ingresses, Entrances::holds, Entrances::apply);
        let slim = |ingress| entrances::of_ingress(&ingress);
        let follower = self.lister(DiscoverySource::Ingresses);
        tasks.spawn(follower.watch(self.all(), in_pages(), slim, table));

        let table = self.keeper(|it| &mut it.routes, Entrances::holds, Entrances::apply);
        let routes = custom(self.api.client.clone(), "route.openshift.io", "v1", "Route");
        let slim = |route| entrances::of_route(&route);
        let follower = self.lister(DiscoverySource::Routes);
        tasks.spawn(follower.watch(routes, in_pages(), slim, table));
    }

    /// Follows the node called `name` and its pods.
    pub fn follow_node(&self, name: &str, tasks: &mut JoinSet<()>) {
        let selector = Config::default().fields(&format!("metadata.name={name}"));
        let (mut publish, own) = (self.publisher(DiscoverySource::OwnNode), name.to_owned());
        let changed = move |found: Vec<Facts>| {
            if found.is_empty() {
                warn!(
                    "the cluster has no node called {own}, so pods cannot be named; \
                       pass --node-name"
                );
            }
            publish(found);
        };
        let follower = self.follower(DiscoverySource::OwnNode);
        tasks.spawn(follower.mirror(self.all(), selector, nodes::facts, changed));

        // Any version will do, so the list comes from the API server's cache, which is indexed by node.
        let selector = from_cache(Config::default().fields(&format!("spec.nodeName={name}")));
        let follower = self.follower(DiscoverySource::Pods);
        // Until the first attempt has failed, a pod that is not known yet is worth waiting for.
        self.snapshot.send_modify(|snapshot| snapshot.pods_are_followed = true);
        let pods = self.keeper(|it| &mut it.pods, Pods::holds, Pods::apply);
        tasks.spawn(follower.watch(self.all(), selector, |pod| Pod::new(&pod), pods));
    }

    /// Follows the proxy that `OpenShift` has for the whole cluster.
    pub fn follow_cluster_proxy(&self, tasks: &mut JoinSet<()>) {
        self.poll(tasks, DiscoverySource::OpenshiftProxy, openshift::proxy);
    }

    /// Where it publishes what it learns.
    pub fn snapshots(&self) -> watch::Sender<Snapshot> {
        self.snapshot.clone()
    }

    /// How many nodes there are, once that is known.
    pub fn node_count(&self) -> watch::Receiver<Option<u32>> {
        self.pace.node_count()
    }

    /// Adds to `proxies` the endpoints of `proxy`, for as long as it is a Service.
    pub fn follow_proxy(
        &self,
        proxy: Proxy,
        proxies: watch::Sender<Proxies>,
        tasks: &mut JoinSet<()>,
    ) {
        let (client, observer) = (self.api.client.clone(), Arc::clone(&self.observer));
        let snapshots = self.snapshot.subscribe();
        tasks.spawn(proxy_service::follow(client, observer, snapshots, proxy, proxies));
    }

    fn all<K: Resource<DynamicType = ()>>(&self) -> kube::Api<K> {
        kube::Api::all(self.api.client.clone())
    }

    fn follower(&self, source: DiscoverySource) -> Follower {
        Follower::new(source, &self.observer)
            .quiet_if(self.pace.is_hurried() && !DiscoverySource::EXPECTED.contains(&source))
    }

    /// The follower of a source whose list is large.
    fn lister(&self, source: DiscoverySource) -> Follower {
        self.follower(source).listing_in_turn(self.pace.clone())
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

    /// Applies changes to a `table` of the snapshot, unless it `holds` the object as it is.
    fn keeper<S: Clone, T>(
        &self,
        table: fn(&mut Snapshot) -> &mut Arc<S>,
        holds: fn(&S, &T) -> bool,
        apply: fn(&mut S, ObjectChange<T>),
    ) -> impl FnMut(ObjectChange<T>) + use<S, T> {
        let snapshots = self.snapshot.clone();
        move |change| {
            snapshots.send_if_modified(|snapshot| {
                let table = table(snapshot);
                let is_news = !matches!(&change, ObjectChange::Applied(new) if holds(table, new));
                is_news.then(|| apply(Arc::make_mut(table), change)).is_some()
            });
        }
    }

    fn poll<F>(
        &self,
        tasks: &mut JoinSet<()>,
        source: DiscoverySource,
        read: impl Fn(Client) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<Facts>> + Send + 'static,
    {
        let (this, mut follower) = (self.clone(), self.follower(source));
        tasks.spawn(async move {
            this.pace.turn(Cost::Small).await;
            loop {
                this.publish(
                    source,
                    follower.read(|| in_time(read(this.api.client.clone()))).await,
                );
                this.pace.rest(Cost::Small).await;
            }
        });
    }

    async fn list_nodes(self, max_nodes: u32, mut follower: Follower) {
        let mut warned = false;
        loop {
            let read = || async {
                let count = in_time(count(&self.all::<Node>())).await;
                let count = count.map(|it| u32::try_from(it).unwrap_or(u32::MAX));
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
}

/// Lists in pages, so that no more than one is ever held unreduced.
fn in_pages() -> Config {
    Config::default().page_size(250)
}
