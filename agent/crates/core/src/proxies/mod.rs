//! Which proxies there are, and where they listen.

mod configured;
mod endpoint;

pub use configured::{Proxies, Proxy};
pub use endpoint::Endpoint;
