//! Learns the cluster's layout from the API server and from the node's own files, and publishes it
//! as a read-only snapshot.
//!
//! Every source is optional, and what one has told stays until it tells otherwise.

mod cache;
mod certificate;
mod client;
mod documents;
mod entrances;
mod errors;
mod follow;
mod host;
mod kubeconfig;
mod nodes;
mod oidc;
mod openshift;
mod operator;
mod own_proxy;
mod pace;
mod plugin;
mod proxy_cache;
mod proxy_service;
mod sources;
mod stored;

pub use cache::SnapshotCache;
pub use client::{Api, count, custom, each};
pub use errors::{describe, is_refusal, status};
pub use host::{HostReader, host_snapshot};
pub use proxy_cache::ProxyCache;
pub use sources::Discovery;
