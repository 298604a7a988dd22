//! Who sent a request, in the form that findings show.

use std::hash::Hash;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use proxywatch_dialects::{Fault, Target};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::cluster::{Container, Pod, Pods, ProbeKind, SpecSettings, Workload};
use crate::config::PodRules;
use crate::traffic::classify::{Candidate, Kind};

/// What sort of sender it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SourceKind {
    /// A kubelet probe or lifecycle hook.
    Probe,
    /// A process in a pod.
    Pod,
    /// A process outside any pod.
    Host,
    /// It cannot be told.
    #[default]
    Unknown,
}

/// Who sent a request. Every text is safe to print. For a probe, the pod is the one that is probed.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// What sort of sender it is.
    pub kind: SourceKind,
    /// The process's id in the host's PID namespace.
    pub pid: Option<u32>,
    /// The process's name.
    pub process: Option<String>,
    /// The client's address.
    pub address: Option<IpAddr>,
    /// The pod's namespace.
    pub namespace: Option<String>,
    /// The pod's name.
    pub pod: Option<String>,
    /// The container's name.
    pub container: Option<String>,
    /// What owns the pod, or the unit or process on the host, without generated parts.
    pub workload: Option<Workload>,
    /// Which probe, if only one fits.
    pub probe: Option<ProbeKind>,
    /// The systemd unit.
    pub unit: Option<String>,
    /// The pod's UID.
    pub pod_uid: Option<String>,
    /// The container's id.
    pub container_id: Option<String>,
    /// The kubelet sent it, so the settings that matter are not those of the pod that is named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_kubelet: bool,
    /// Its pod's own allow rules.
    #[serde(skip)]
    pub rules: PodRules,
    /// What its container's spec says of proxies.
    #[serde(skip)]
    pub spec: Option<Arc<SpecSettings>>,
    /// The name of its parent, if that is in the same cgroup.
    #[serde(skip)]
    pub parent: Option<String>,
    /// Stands for the settings that its diagnosis was made from.
    #[serde(skip)]
    pub settings_hash: Option<u64>,
}

impl Source {
    /// What stays the same when the sender is run again.
    pub fn identity(&self) -> impl Hash {
        let container = self.container.as_ref().or(self.container_id.as_ref());
        (self.kind, &self.process, self.address, &self.unit, &self.pod_uid, container, self.probe)
    }

    /// Whose settings it has. The pods of one workload share theirs.
    pub fn settings_owner(&self) -> impl Hash + Eq {
        let lone_pod = self
            .pod_uid
            .as_ref()
            .filter(|_| self.workload.as_ref().is_none_or(|it| *it == Workload::LonePod));
        let pod = (!self.by_kubelet).then_some((
            &self.namespace,
            &self.workload,
            &self.container,
            lone_pod,
        ));
        (pod, &self.unit)
    }

    /// Roughly how many bytes its texts hold.
    pub fn text_bytes(&self) -> usize {
        let texts = [
            &self.process,
            &self.namespace,
            &self.pod,
            &self.container,
            &self.unit,
            &self.pod_uid,
            &self.container_id,
            &self.parent,
        ];
        let workload = self.workload.as_ref().map_or(0, |it| it.name().len());
        texts.into_iter().flatten().map(String::len).sum::<usize>() + workload
    }

    /// Whether it is in a pod whose name, or whose container's, is still to be learned.
    pub fn lacks_names(&self) -> bool {
        self.kind == SourceKind::Pod
            && (self.pod.is_none() || (self.container_id.is_some() && self.container.is_none()))
    }

    /// Whether its loopback is a container's, and not the node's.
    pub fn has_own_loopback(&self, pods: &Pods) -> bool {
        match &self.pod_uid {
            Some(uid) => pods.sender(uid).is_none_or(|pod| !pod.host_network),
            None => self.container_id.is_some(),
        }
    }

    /// Whether its workload is only its process's name, for want of a pod or a unit.
    pub fn is_named_after_process(&self) -> bool {
        match &self.workload {
            Some(Workload::Named(name)) => self.process.as_ref() == Some(name),
            workload => workload.is_none() && self.process.is_none(),
        }
    }

    /// Its workload, as an operator would name it.
    pub fn owning_workload(&self) -> Workload {
        match (self.workload.clone(), &self.pod) {
            (Some(workload), Some(pod)) => workload.or_pod(pod),
            (Some(workload), None) => workload,
            (None, _) => {
                let name = self.process.clone().or_else(|| Some(self.address?.to_string()));
                let name = name.unwrap_or_else(|| "an unknown sender".to_owned());
                let pod = self.pod_uid.as_ref().map(|uid| format!(" in pod {uid}"));
                Workload::Named(name + &pod.unwrap_or_default())
            }
        }
    }

    /// Its misrouted request for `target`, as allow rules see it.
    pub fn asking<'a>(
        &'a self,
        target: &'a Target,
        kind: Kind,
        proxy: Option<SocketAddr>,
    ) -> Candidate<'a> {
        Candidate {
            fault: Fault::Misroute,
            address: None,
            process: self.process.as_deref(),
            namespace: self.namespace.as_deref(),
            workload: self.workload.as_ref(),
            pod: self.pod.as_deref(),
            target,
            kind,
            proxy,
        }
    }

    pub(super) fn name(&mut self, pod: &Pod, container: Option<&Container>) {
        self.namespace = Some(pod.namespace.clone());
        self.pod = Some(pod.name.clone());
        self.pod_uid = Some(pod.uid.clone());
        self.workload = Some(pod.workload.clone());
        self.rules = pod.rules.clone();
        self.container = container.map(|container| container.name.clone());
        self.spec = container.map(|container| Arc::clone(&container.spec));
    }
}
