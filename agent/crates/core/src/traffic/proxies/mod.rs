//! Which proxies there are, and where they listen.

mod configured;
mod endpoint;
mod evidence;
mod found;
mod request_count;
mod table;

pub use configured::{Proxies, Proxy};
pub use endpoint::Endpoint;
pub use evidence::{Suspect, WEB_PORTS};
pub use request_count::RequestCount;
pub use table::{ListedProxy, ProxyOrigin, ProxyTable, Standing};
