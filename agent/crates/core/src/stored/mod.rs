//! The objects that agents keep in the cluster, without their metadata.
//!
//! Every later release must read what any release has written, so a field can be added and no more.

mod coverage;
mod fault;
mod mending;

pub use coverage::{NodeCoverage, NodeFault};
pub use fault::{ClusterRanges, ProxyFault};
pub(crate) use mending::is_mended_by;
