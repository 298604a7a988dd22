//! Reads hosts, URLs, lists and the other proxy settings, whichever client they are meant for.

pub(crate) mod auth_schemes;
mod authority;
pub(crate) mod entry;
pub(crate) mod environment;
pub(crate) mod host;
mod jvm_list;
pub(crate) mod list;
mod listed;
pub(crate) mod meaning;
pub(crate) mod names;
pub(crate) mod proxy_flaw;
pub(crate) mod proxy_value;
pub(crate) mod redact;
mod shape;
mod target;
mod url;
mod value;

pub use auth_schemes::AuthSchemes;
pub use environment::{Environment, Extent, LIST_TOO_LONG, ListBound};
pub use host::{Host, domains_of, is_top_level_domain};
pub use jvm_list::jvm_list;
pub use list::ListFlaw;
pub use listed::ListedHosts;
pub use names::{
    BOTH_CASES, WANTED, is_list, is_property, is_proxy_setting, may_name_proxy, names_proxy,
};
pub use proxy_value::NamedProxy;
pub use shape::{Protocol, Shape};
pub use target::{Scheme, Target};
pub use url::{InvalidUrl, SSH_PORT, Url};
pub use value::Value;
