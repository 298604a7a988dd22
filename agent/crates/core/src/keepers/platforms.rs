//! Where each platform keeps the proxy settings of a node's own programs, as its source or docs say.

use k8s_openapi::api::core::v1::Node;
use serde::{Deserialize, Serialize};

use super::terms::{KeeperKind, Terms};

/// A kind of node that does not take its settings from a unit's drop-in or a static pod's manifest.
/// k3s and `MicroK8s` are told by their units alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Platform {
    Aks,
    Bottlerocket,
    Openshift,
    Rke2,
    Talos,
}

impl Platform {
    /// That of `node`.
    pub fn of(node: &Node) -> Option<Self> {
        let has_label = |key| node.metadata.labels.as_ref().is_some_and(|it| it.contains_key(key));
        let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
        let (system, version) = info.map_or(("", ""), |it| (&*it.os_image, &*it.kubelet_version));
        let signs = [
            (Self::Openshift, has_label("node.openshift.io/os_id")),
            (Self::Aks, has_label("kubernetes.azure.com/cluster")),
            (Self::Talos, system.starts_with("Talos")),
            (Self::Bottlerocket, system.starts_with("Bottlerocket")),
            (Self::Rke2, version.contains("+rke2")),
        ];
        signs.into_iter().find_map(|(platform, is_it)| is_it.then_some(platform))
    }
}

/// Something on a node that has proxy settings.
#[derive(Clone, Copy, Debug)]
pub enum NodePart<'a> {
    /// A process outside any container, with its unit if that gives it its variables.
    Process(Option<&'a str>),
    /// A static pod in this namespace.
    StaticPod(&'a str),
}

/// Each holds starts of names.
enum Users {
    AnyProcess,
    Units(&'static [&'static str]),
    StaticPodsIn(&'static [&'static str]),
}

pub(super) struct Place {
    /// The platform that the node must be known to run.
    platform: Option<Platform>,
    users: Users,
    /// The file or the object.
    pub name: &'static str,
    pub terms: Terms,
}

impl Place {
    pub fn holds(&self, part: NodePart<'_>, platform: Option<Platform>) -> bool {
        let is_user = match (&self.users, part) {
            (Users::AnyProcess, NodePart::Process(_)) => true,
            (Users::Units(starts), NodePart::Process(Some(name)))
            | (Users::StaticPodsIn(starts), NodePart::StaticPod(name)) => {
                starts.iter().any(|start| name.starts_with(start))
            }
            _ => false,
        };
        is_user && (self.platform.is_none() || self.platform == platform)
    }
}

const fn in_file(id: &'static str, instruction: &'static str) -> Terms {
    Terms::new(id, KeeperKind::NodeFile, "{}", instruction)
}

const fn in_setting(id: &'static str, title: &'static str, instruction: &'static str) -> Terms {
    Terms::new(id, KeeperKind::Platform, title, instruction)
}

const fn of_unit(start: &'static [&'static str], name: &'static str, terms: Terms) -> Place {
    Place { platform: None, users: Users::Units(start), name, terms }
}

const fn on(platform: Platform, users: Users, name: &'static str, terms: Terms) -> Place {
    Place { platform: Some(platform), users, name, terms }
}

const K3S: Terms = in_file(
    "k3s",
    "Make the change in {}, then restart that unit. For containerd, a variable there such as \
     CONTAINERD_NO_PROXY replaces the one without the prefix, so change that too.",
);
const RKE2: Terms = in_file(
    "rke2",
    "Make the change in {}, then restart that unit, which writes the static pods anew. For \
     containerd, a variable there such as CONTAINERD_NO_PROXY replaces the one without the prefix, \
     so change that too.",
);
const RKE2_STATIC_PODS: Terms = in_file(
    "rke2_static_pods",
    "RKE2 writes this pod's manifest anew when it starts. Make the change in {}, or on an agent in \
     /etc/default/rke2-agent, then restart that unit.",
);
const MICROK8S: Terms =
    in_file("microk8s", "Make the change in {}, then run `microk8s stop` and `microk8s start`.");
const MICROK8S_CONTAINERD: Terms = Terms {
    id: "microk8s_containerd",
    instruction: "Make the change in {}, which overrides /etc/environment, then run `microk8s \
                  stop` and `microk8s start`.",
    ..MICROK8S
};
pub(super) const OPENSHIFT: Terms = in_setting(
    "openshift",
    "OpenShift's {}",
    "Make the change in {}, as with `oc edit`. Its operators then update the nodes and the pods.",
)
.with_fields(["spec.httpProxy", "spec.httpsProxy", "spec.noProxy"]);
const TALOS: Terms = in_setting(
    "talos",
    "{} in Talos's machine configuration",
    "Make the change in {}, or from Talos 1.13 on in its EnvironmentConfig, then reboot the node.",
)
.with_fields(["http_proxy", "https_proxy", "no_proxy"]);
const TALOS_STATIC_PODS: Terms = Terms {
    id: "talos_static_pods",
    instruction: "Talos writes this pod's manifest. Make the change in the component's env, below {}.",
    ..TALOS
};
const BOTTLEROCKET: Terms = in_setting(
    "bottlerocket",
    "Bottlerocket's {}",
    "Make the change in {}, in the nodes' user data, then replace the nodes.",
)
.with_fields(["https-proxy", "https-proxy", "no-proxy"]);
const AKS: Terms = in_setting(
    "aks",
    "the {} of AKS",
    "Make the change in {}, and pass it to `az aks update --http-proxy-config`. That gives every \
     node a new image.",
)
.with_fields(["httpProxy", "httpsProxy", "noProxy"]);

const RUNTIME_AND_KUBELET: Users = Users::Units(&["containerd.", "crio.", "kubelet."]);
const OF_KUBERNETES: Users = Users::StaticPodsIn(&["kube-system", "openshift-"]);

/// The first that fits counts.
pub(super) static PLACES: &[Place] = &[
    of_unit(&["k3s.service"], "/etc/systemd/system/k3s.service.env", K3S),
    of_unit(&["k3s-agent.service"], "/etc/systemd/system/k3s-agent.service.env", K3S),
    of_unit(&["rke2-server.service"], "/etc/default/rke2-server", RKE2),
    of_unit(&["rke2-agent.service"], "/etc/default/rke2-agent", RKE2),
    on(Platform::Rke2, OF_KUBERNETES, "/etc/default/rke2-server", RKE2_STATIC_PODS),
    of_unit(
        &["snap.microk8s.daemon-containerd."],
        "/var/snap/microk8s/current/args/containerd-env",
        MICROK8S_CONTAINERD,
    ),
    of_unit(&["snap.microk8s."], "/etc/environment", MICROK8S),
    on(Platform::Openshift, RUNTIME_AND_KUBELET, "proxy/cluster", OPENSHIFT),
    on(Platform::Openshift, Users::Units(&["machine-config-"]), "proxy/cluster", OPENSHIFT),
    on(Platform::Openshift, OF_KUBERNETES, "proxy/cluster", OPENSHIFT),
    on(Platform::Talos, Users::AnyProcess, "machine.env", TALOS),
    on(Platform::Talos, OF_KUBERNETES, "cluster", TALOS_STATIC_PODS),
    on(Platform::Bottlerocket, Users::AnyProcess, "settings.network", BOTTLEROCKET),
    on(Platform::Aks, RUNTIME_AND_KUBELET, "HTTP proxy configuration", AKS),
];
