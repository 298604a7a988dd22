//! Finds the faults that are no misroutes: traffic that skipped the proxy, and a proxy that cannot
//! be used.
//!
//! A failure is first only a trouble. It waits for two seconds, in which a success may show that
//! it was harmless, and is then judged by all that is known of the node.

mod breadth;
mod bypass;
mod certificates;
mod detector;
mod failed_sites;
mod names;
mod node;
mod node_proxy;
mod proxy_failure;
mod troubles;
mod watch;

pub(super) use detector::{FaultDetector, FaultFacts, SeenFault, Tunnel};
pub(super) use troubles::{LEAST_PATIENCE, Symptom};
pub use watch::{BypassState, BypassWatch, FaultWatch};
