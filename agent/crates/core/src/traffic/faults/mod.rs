//! Finds the faults that are no misroutes: traffic that skipped the proxy, and a proxy that cannot
//! be used.
//!
//! A failure is first only a trouble. It waits for two seconds, in which a success may show that
//! it was harmless, and is then judged by all that is known of the node.

mod breadth;
mod bypass;
mod detector;
mod names;
mod node;
mod node_proxy;
mod proxy_failure;
mod troubles;

pub use detector::{BypassState, BypassWatch};
pub(super) use detector::{FaultDetector, FaultFacts, SeenFault};
pub(super) use troubles::{ExternalRequest, Symptom};
