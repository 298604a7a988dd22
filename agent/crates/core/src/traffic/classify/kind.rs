//! The kinds of target.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

/// What a target is. The first that fits counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// `unix:...`
    UnixSocket,
    /// The caller's own host or pod.
    Loopback,
    /// The Kubernetes API server.
    ApiServer,
    /// A Service.
    Service,
    /// A node.
    Node,
    /// A pod.
    Pod,
    /// A link-local address or a cloud's metadata service.
    LinkLocal,
    /// Listed by the operator or by the sender itself, or the host of an Ingress or a Route.
    Internal,
    /// Any other name of one label.
    ShortName,
    /// None of these. Only a bypass and a proxy failure have such a target.
    External,
}
