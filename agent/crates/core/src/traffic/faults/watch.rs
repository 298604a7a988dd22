//! What the absence of a fault is worth on this node.

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

/// What was passed over in the search for faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FaultWatch {
    /// How far bypasses can be found.
    pub bypass_watch: BypassWatch,
    /// How many external requests a proxy has not served, for too few sites to blame it.
    pub unserved_requests: u64,
}

impl FaultWatch {
    /// What no agent sees, in whole sentences.
    pub const NEVER_SEEN: &str = "An agent cannot see a connection that fails at once for lack of \
        a route, as on a node without a default route. Nor can it see a program that rejects its \
        proxy's URL and ends before it connects anywhere.";
}

/// How far bypasses can be found on this node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BypassWatch {
    /// Whether they can.
    pub state: BypassState,
    /// How many direct connections and lookups have failed that the node's state excused.
    pub not_counted: u64,
}

/// Whether a direct connection that fails is taken for a bypass.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumIter,
    IntoStaticStr
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BypassState {
    /// It is not even seen.
    #[default]
    Off,
    /// Only if its own process names a proxy.
    NoProxyKnown,
    /// The same, since several tenants reach several sites directly.
    DirectAccessWorks,
    /// It is.
    Watching,
}
