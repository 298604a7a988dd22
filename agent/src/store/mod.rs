//! Keeps findings in the cluster, as `ProxyFault` and `NodeCoverage` objects.
//!
//! There is no leader. Every agent merges its findings into objects that all share, and the
//! [`budget`] keeps them from doing so at once.

mod backlog;
pub mod budget;
mod expiry;
mod node_faults;
mod node_state;
pub mod objects;
mod writer;

pub use expiry::expire;
pub use node_state::{AgentState, NodeState};
pub use writer::{StoreSettings, StoreWriter};
