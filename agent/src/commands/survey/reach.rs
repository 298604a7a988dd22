//! How much of a cluster a command looks at, by what was asked for and what the user may read.

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{Namespace, Pod, Service};
use kube::api::ListParams;
use proxywatch_core::cluster::{self, Snapshot};
use proxywatch_core::stored::ProxyFault;

use crate::config::{Layers, options};
use crate::discovery::{Api, count, describe, each, status};
use crate::store::objects;

/// Which pods are audited.
pub(in crate::commands) enum Scope {
    /// A pod's own account is for its node; listing every pod from every node would cost too much.
    Node(String),
    Namespace(String),
    /// That of a user who may read nothing outside it.
    OnlyNamespace(String),
    Cluster,
}

impl Scope {
    /// What the flags ask for. Without any, that is as much as the user may list.
    pub async fn of_operator(api: &Api, layers: &Layers<'_>) -> Result<Self> {
        let wants_all = layers.one(&options::ALL_NAMESPACES)? == Some(true);
        let cannot_list =
            |error| anyhow!("cannot list pods at {}: {}", api.url(), describe(&error));
        let is_forbidden = |error: &anyhow::Error| status(error) == Some(403);
        // As with kubectl, -A beats -n.
        let name = match layers.one(&options::NAMESPACE)?.filter(|_| !wants_all) {
            Some(name) => name,
            None => match count(&kube::Api::<Pod>::all(api.client.clone())).await {
                Ok(_) => return Ok(Self::Cluster),
                Err(error) if is_forbidden(&error) && !wants_all => {
                    api.client.default_namespace().to_owned()
                }
                Err(error) => return Err(cannot_list(error)),
            },
        };
        let namespaces = kube::Api::<Namespace>::all(api.client.clone());
        match namespaces.get_metadata_opt(&name).await.map_err(Into::into) {
            Ok(found) => {
                ensure!(found.is_some(), "the cluster at {} has no namespace `{name}`", api.host());
            }
            Err(error) if is_forbidden(&error) => {}
            Err(error) => bail!(cannot_list(error)),
        }
        Ok(match count(&kube::Api::<Service>::all(api.client.clone())).await {
            Err(error) if is_forbidden(&error) => Self::OnlyNamespace(name),
            _ => Self::Namespace(name),
        })
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Namespace(name) | Self::OnlyNamespace(name) => Some(name),
            Self::Node(_) | Self::Cluster => None,
        }
    }
}

/// What can be known of the cluster from within one `namespace`: its own Services, and the ranges
/// that an agent has left in one of its faults.
pub(super) async fn seen_from(api: &Api, namespace: &str) -> Snapshot {
    let mut services = Vec::new();
    let own = kube::Api::<Service>::namespaced(api.client.clone(), namespace);
    // Whatever is missing here shows as a gap in the predictions.
    let _ =
        each(&own, ListParams::default().limit(250), |it| services.push(cluster::Service::new(it)))
            .await;

    let faults =
        objects::faults(&api.client, Some(namespace)).list(&ListParams::default().limit(50)).await;
    let faults = faults.iter().flatten().filter_map(|it| objects::content::<ProxyFault>(it).ok());
    let ranges = faults.max_by_key(|it| it.last_seen).map(|it| it.cluster).unwrap_or_default();
    Snapshot { services: cluster::Services::from_iter(services).into(), ..ranges.into() }
}
