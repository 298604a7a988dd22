//! This node's pods, reduced to what names a sender. Of their variables, only the
//! proxy settings are kept, without credentials.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use proxywatch_dialects::Host;

use super::{ContainerSpec, ObjectChange, ProbeKind, SpecSettings, Workload};
use crate::config::PodRules;
use crate::traffic::classify::is_loopback;
use crate::traffic::proxies::Proxy;

/// How many deleted pods stay known, for requests that they sent just before.
const MAX_DELETED: usize = 128;
pub(super) const MAX_PROXIES_PER_NAMESPACE: usize = 8;

/// What a probe does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Runs this command in the container. It is for comparing, never for output.
    Exec(Vec<String>),
    /// Has the kubelet send a request to this port.
    Http(u16),
}

/// A probe or a lifecycle hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Which.
    pub kind: ProbeKind,
    /// What it does.
    pub action: Action,
}

/// A container.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    /// Its name.
    pub name: String,
    /// The runtime's ids of its present and its previous run.
    pub ids: Vec<String>,
    /// Its probes and hooks.
    pub probes: Vec<Probe>,
    /// What its spec says of proxies.
    pub spec: Arc<SpecSettings>,
}

/// A pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    /// The UID as the kubelet has it: for a static pod, the hash of its manifest.
    pub uid: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What owns it, such as `Deployment/web`.
    pub workload: Workload,
    /// Its addresses, while it runs.
    pub addresses: Vec<IpAddr>,
    /// Whether those are the node's.
    pub host_network: bool,
    /// Its containers of every sort.
    pub containers: Vec<Container>,
    /// The proxies that its spec names, while it runs.
    pub proxies: Vec<Proxy>,
    /// Its own allow rules.
    pub rules: PodRules,
}

/// The UID that the kubelet has for `pod`: for a static pod, the hash of its manifest.
pub fn kubelet_uid(pod: &core::Pod) -> String {
    let meta = &pod.metadata;
    let mirrored = meta.annotations.as_ref().and_then(|all| all.get("kubernetes.io/config.mirror"));
    mirrored.or(meta.uid.as_ref()).cloned().unwrap_or_default()
}

impl Pod {
    /// Reduces a pod of the API.
    pub fn new(pod: &core::Pod) -> Self {
        let (meta, spec, status) = (&pod.metadata, pod.spec.as_ref(), pod.status.as_ref());
        let phase = status.and_then(|status| status.phase.as_deref());
        let has_ended = matches!(phase, Some("Succeeded" | "Failed"));
        let running = status.filter(|_| !has_ended);
        let listed = running.iter().flat_map(|status| {
            status.pod_ips.iter().flatten().map(|entry| &entry.ip).chain(&status.pod_ip)
        });
        let mut addresses: Vec<_> = listed.filter_map(|address| address.parse().ok()).collect();
        addresses.sort();
        addresses.dedup();

        let regular = spec
            .iter()
            .flat_map(|spec| spec.init_containers.iter().flatten().chain(&spec.containers));
        let ephemeral = spec.iter().flat_map(|spec| spec.ephemeral_containers.iter().flatten());
        let named =
            regular.map(|c| (&c.name, probes(c))).chain(ephemeral.map(|c| (&c.name, Vec::new())));
        let mut settings = spec
            .cloned()
            .into_iter()
            .flat_map(|it| ContainerSpec::all_of(it, PodRules::default()))
            .map(|it| it.settings());
        let containers = named.map(|(name, probes)| Container {
            name: name.clone(),
            ids: ids(status, name),
            probes,
            // Both lists have the same order, and an ephemeral container is not in this one.
            spec: Arc::new(settings.next().unwrap_or_default()),
        });
        let containers: Vec<_> = containers.collect();
        let host_network = spec.and_then(|spec| spec.host_network).unwrap_or(false);
        Self {
            uid: kubelet_uid(pod),
            namespace: meta.namespace.clone().unwrap_or_default(),
            name: meta.name.clone().unwrap_or_default(),
            workload: Workload::of(pod),
            addresses,
            host_network,
            proxies: if has_ended {
                Vec::new()
            } else {
                proxies_in_specs(&containers, host_network)
            },
            containers,
            rules: PodRules::of(meta),
        }
    }

    /// For a sender whose container is not known: the spec of those that name a proxy, if they agree.
    pub fn common_spec(&self) -> Option<Arc<SpecSettings>> {
        let mut specs = self.containers.iter().map(|it| &it.spec).filter(|it| it.written.is_some());
        let last = specs.next_back()?;
        specs.all(|spec| spec.written == last.written).then(|| Arc::clone(last))
    }

    /// The container that has this id. An only container is known before its id has been reported.
    pub fn container(&self, id: Option<&str>) -> Option<&Container> {
        match &self.containers[..] {
            [only] => Some(only),
            all => {
                all.iter().find(|container| container.ids.iter().any(|known| Some(&**known) == id))
            }
        }
    }
}

/// The proxies that are written out in the specs of `containers`, and that the node's network leads to.
fn proxies_in_specs(containers: &[Container], host_network: bool) -> Vec<Proxy> {
    let is_visible = |host: &Host| match host {
        Host::Address(address) if address.is_unspecified() => false,
        host => host_network || !is_loopback(host),
    };
    let mut proxies = BTreeSet::new();
    for (environment, _) in
        containers.iter().filter_map(|container| container.spec.written.as_ref())
    {
        for named in environment.named_proxies().filter(|named| is_visible(&named.host)) {
            let port = named.port();
            proxies.insert(Proxy::new(named.host, port));
        }
    }
    proxies.into_iter().take(MAX_PROXIES_PER_NAMESPACE).collect()
}

fn ids(status: Option<&core::PodStatus>, container: &str) -> Vec<String> {
    let lists = status.iter().flat_map(|s| {
        [&s.init_container_statuses, &s.container_statuses, &s.ephemeral_container_statuses]
    });
    let own = lists.flatten().flatten().filter(|status| status.name == container);
    let previous = |status: &core::ContainerStatus| {
        status.last_state.as_ref()?.terminated.as_ref()?.container_id.clone()
    };
    let urls = own.flat_map(|status| [status.container_id.clone(), previous(status)]).flatten();
    urls.filter_map(|url| Some(url.split_once("://")?.1.to_owned())).collect()
}

fn probes(container: &core::Container) -> Vec<Probe> {
    let number = |port: &IntOrString| match port {
        IntOrString::Int(number) => Some(*number),
        IntOrString::String(name) => {
            let mut ports = container.ports.iter().flatten();
            Some(ports.find(|port| port.name.as_ref() == Some(name))?.container_port)
        }
    };
    let probes = ProbeKind::all_of(container).filter_map(|(kind, exec, http)| {
        let action = match exec {
            Some(exec) => Action::Exec(exec.command.clone()?),
            None => Action::Http(number(&http?.port)?.try_into().ok()?),
        };
        Some(Probe { kind, action })
    });
    probes.collect()
}

/// Pods by UID and by address.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_uid: HashMap<String, Arc<Pod>>,
    by_address: HashMap<IpAddr, Arc<Pod>>,
    deleted: VecDeque<Arc<Pod>>,
}

impl Pods {
    /// The pod that exists and has this UID.
    fn by_uid(&self, uid: &str) -> Option<&Pod> {
        self.by_uid.get(uid).map(AsRef::as_ref)
    }

    /// The pod that has this UID, or had it until just now.
    pub fn sender(&self, uid: &str) -> Option<&Pod> {
        self.by_uid(uid)
            .or_else(|| self.deleted.iter().rfind(|pod| pod.uid == uid).map(AsRef::as_ref))
    }

    /// The pod that has this address to itself.
    pub fn by_address(&self, address: IpAddr) -> Option<&Pod> {
        self.by_address.get(&address).map(AsRef::as_ref)
    }

    /// The pods that exist, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Pod> {
        self.by_uid.values().map(AsRef::as_ref)
    }

    /// Whether it has `pod` just as it is.
    pub fn holds(&self, pod: &Pod) -> bool {
        self.by_uid(&pod.uid) == Some(pod)
    }

    /// Takes in what a watch has seen.
    pub fn apply(&mut self, change: ObjectChange<Pod>) {
        match change {
            ObjectChange::Listed(all) => {
                let before = std::mem::replace(
                    &mut self.by_uid,
                    all.into_iter().map(|pod| (pod.uid.clone(), Arc::new(pod))).collect(),
                );
                self.deleted
                    .extend(before.into_values().filter(|pod| !self.by_uid.contains_key(&pod.uid)));
            }
            ObjectChange::Applied(pod) => drop(self.by_uid.insert(pod.uid.clone(), Arc::new(pod))),
            ObjectChange::Deleted(pod) => {
                self.by_uid.remove(&pod.uid);
                self.deleted.push_back(Arc::new(pod));
            }
        }
        self.deleted.drain(..self.deleted.len().saturating_sub(MAX_DELETED));
        let own_network = self.by_uid.values().filter(|pod| !pod.host_network);
        self.by_address = own_network
            .flat_map(|pod| pod.addresses.iter().map(|&address| (address, Arc::clone(pod))))
            .collect();
    }
}

impl FromIterator<Pod> for Pods {
    fn from_iter<I: IntoIterator<Item = Pod>>(all: I) -> Self {
        let mut pods = Self::default();
        pods.apply(ObjectChange::Listed(all.into_iter().collect()));
        pods
    }
}
