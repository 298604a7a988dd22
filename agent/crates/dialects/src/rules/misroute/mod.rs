//! Why internal traffic goes to the proxy.

mod abridged;
mod ahead;
mod evidence;
mod fault_search;
mod inquiry;
mod list_fault;
mod relay;
mod route;
mod seen;

pub use ahead::{Destination, ForeseenMisroute, PossibleClients};
pub use evidence::Evidence;
pub(super) use list_fault::describe_ruling;
pub use relay::diagnose_relay;
pub use route::{Decision, route};
pub use seen::diagnose;
