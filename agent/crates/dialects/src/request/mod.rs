//! What a request to a proxy shows of its target and of the client that sent it.

pub(crate) mod address;
pub(crate) mod authority;
mod shape;
mod target;

pub use address::{Host, is_top_level_domain};
use serde::{Deserialize, Serialize};
pub use shape::Shape;
pub use target::{Scheme, Target};

/// How a request was put to the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// HTTP `CONNECT`.
    HttpConnect,
    /// Any other HTTP method, with an absolute URL.
    Http,
    /// SOCKS4 or 4a.
    Socks4,
    /// SOCKS5.
    Socks5,
}
