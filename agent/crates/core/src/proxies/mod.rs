//! Which proxies there are, and where they listen.

mod configured;
mod endpoint;
mod evidence;
mod found;
mod table;

pub use configured::{Proxies, Proxy};
pub use endpoint::Endpoint;
pub use evidence::{Suspect, WEB_PORTS};
pub use table::{ListedProxy, ProxyOrigin, ProxyTable, RequestCount, Standing};
