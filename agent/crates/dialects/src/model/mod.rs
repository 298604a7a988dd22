//! The vocabulary in which a client's entry says how it chooses a proxy and how it is recognised.

mod client_entry;
mod dialect;
mod lookup;
mod recognition;
mod rule;
mod split;
mod text;

pub(crate) use client_entry::{ClientEntry, TrustSetting};
pub use dialect::Route;
pub(crate) use dialect::{Dialect, Exempt, Lists, Reading, Ruling};
pub(crate) use lookup::Lookup;
pub(crate) use recognition::{OwnSetting, Patterns, Recognition, RequestLayout, version_in};
pub(crate) use rule::{Address, Range, Rule};
pub(crate) use split::Split;
pub(crate) use text::{Case, Compared, Coverage, Hosts, Port, Text, Trim};
