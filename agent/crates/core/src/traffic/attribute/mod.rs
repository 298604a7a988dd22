//! Says who sent a request: the process, and its pod or systemd unit.

mod cgroup_path;
pub(crate) mod exec_probe;
mod source;

use proxywatch_dialects::{Host, Protocol, printable};

use crate::cluster::{Action, Container, Pod, Pods, Probe, ProbeKind, Workload};
use crate::traffic::classify::{Classifier, Kind};
use crate::traffic::decode::Request;
use crate::traffic::observation::{ConnectionOrigin, EntryProcess, until_nul};

pub use cgroup_path::CgroupOwner;
pub use source::{Source, SourceKind};

/// Where a process belongs, as the kernel told while it still existed.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// What its cgroup belongs to.
    pub owner: CgroupOwner,
    /// How it came into that cgroup.
    pub entry: Option<EntryProcess>,
    /// The name of its parent, if that is in the same cgroup.
    pub parent: Option<String>,
}

/// Looks a cgroup up by its id, for when the kernel did not give its path.
pub type CgroupLookup = Box<dyn FnMut(u64) -> Option<CgroupOwner> + Send>;

/// Who opened a connection.
pub(super) fn sender(
    origin: &ConnectionOrigin,
    lineage: Option<&Lineage>,
    cgroups: Option<&mut CgroupLookup>,
    cluster: &Classifier,
) -> Source {
    let pods = &cluster.snapshot().pods;
    let process = origin.caller.map(|caller| printable(until_nul(&caller.name)));
    let owner = lineage.map(|known| known.owner.clone()).or_else(|| cgroups?(origin.cgroup?));
    let mut source = match owner {
        Some(owner) => {
            of_process(owner, process, lineage.and_then(|known| known.entry.as_ref()), pods)
        }
        None => Source { process, ..of_address(origin, cluster) },
    };
    (source.pid, source.address) = (origin.caller.map(|caller| caller.pid), origin.client);
    source.parent = lineage.and_then(|known| known.parent.clone());
    source
}

/// Names a process from its cgroup.
pub fn of_process(
    owner: CgroupOwner,
    process: Option<String>,
    entry: Option<&EntryProcess>,
    pods: &Pods,
) -> Source {
    let CgroupOwner { pod_uid, container_id, unit } = owner;
    let Some(uid) = pod_uid else {
        let stable_unit = unit.as_deref().map(cgroup_path::stable_unit_name);
        let workload = stable_unit.or_else(|| process.clone()).map(Workload::Named);
        return Source {
            kind: SourceKind::Host,
            process,
            workload,
            unit,
            container_id,
            ..Source::default()
        };
    };
    let pod = pods.sender(&uid);
    let container = pod.and_then(|pod| pod.container(container_id.as_deref()));
    let mut source = Source {
        kind: SourceKind::Pod,
        process,
        pod_uid: Some(uid),
        container_id,
        ..Source::default()
    };
    if let Some(pod) = pod {
        source.name(pod, container);
    }
    let started_it = |probe: &&Probe| match (&probe.action, entry) {
        (Action::Exec(command), Some(entry)) => exec_probe::is_started_by(entry, command),
        _ => false,
    };
    let fitting: Vec<_> =
        container.iter().flat_map(|container| &container.probes).filter(started_it).collect();
    if !fitting.is_empty() {
        (source.kind, source.probe) = (SourceKind::Probe, only(&fitting).map(|probe| probe.kind));
    }
    source
}

fn of_address(origin: &ConnectionOrigin, cluster: &Classifier) -> Source {
    let kind = match origin.client.and_then(|address| cluster.by_address(address)) {
        _ if origin.on_host => SourceKind::Host,
        Some(Kind::Pod) => SourceKind::Pod,
        Some(Kind::Node) => SourceKind::Host,
        _ => SourceKind::Unknown,
    };
    let mut source = Source { kind, ..Source::default() };
    if let Some(pod) = origin.client.and_then(|address| cluster.snapshot().pods.by_address(address))
    {
        source.name(pod, pod.container(None));
        source.spec = pod.common_spec();
    }
    source
}

/// If `request` is one of the kubelet's HTTP probes or hooks, makes `source` name the probed pod.
pub fn recognise_kubelet_probe(
    source: &mut Source,
    request: &Request,
    kind: Kind,
    cluster: &Classifier,
) {
    let user_agent = request.user_agent.as_deref().unwrap_or_default();
    let (is_probe, is_hook) =
        (user_agent.starts_with("kube-probe/"), user_agent.starts_with("kube-lifecycle/"));
    let kubelet_to_pod = (source.process.as_deref(), request.protocol, kind)
        == (Some("kubelet"), Protocol::Http, Kind::Pod);
    if !(is_probe || is_hook || kubelet_to_pod) {
        return;
    }
    // A sidecar that passes a probe on keeps its User-Agent; it is the pod's own doing all the same.
    source.by_kubelet =
        source.kind != SourceKind::Pod || source.process.as_deref() == Some("kubelet");
    source.kind = SourceKind::Probe;
    if !source.by_kubelet {
        return;
    }
    let fits = |probe: &Probe| {
        let hook = matches!(probe.kind, ProbeKind::PostStart | ProbeKind::PreStop);
        request.target.port.is_some_and(|port| probe.action == Action::Http(port))
            && !(if hook { is_probe } else { is_hook })
    };
    let probes_of = |pod| probes(pod).filter(|(_, probe)| fits(probe)).collect::<Vec<_>>();
    // Pods on the host's network share its address, so there only the port tells them apart.
    let on_host_network = || {
        let here = |pod: &Pod| {
            kind == Kind::Loopback
                || pod.addresses.iter().any(|&a| request.target.host == Host::Address(a))
        };
        let pods = cluster.snapshot().pods.iter().filter(|pod| pod.host_network && here(pod));
        only(&pods.filter(|pod| !probes_of(pod).is_empty()).collect::<Vec<_>>())
    };
    (source.workload, source.namespace, source.pod, source.container) = (None, None, None, None);
    if let Some(pod) = cluster.pod(&request.target.host).or_else(on_host_network) {
        let fitting = probes_of(pod);
        source.name(pod, fitting.first().map(|(container, _)| *container));
        source.probe = only(&fitting).map(|(_, probe)| probe.kind);
    }
}

fn probes(pod: &Pod) -> impl Iterator<Item = (&Container, &Probe)> {
    pod.containers
        .iter()
        .flat_map(|container| container.probes.iter().map(move |probe| (container, probe)))
}

fn only<T: Copy>(items: &[T]) -> Option<T> {
    items.first().copied().filter(|_| items.len() == 1)
}
