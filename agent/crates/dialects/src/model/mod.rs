//! The vocabulary in which a client's entry says how it chooses a proxy and how it is recognised.

mod client;
mod dialect;
mod entry;
mod lookup;
mod recognition;
mod rule;
mod split;
mod text;

pub(crate) use client::ClientEntry;
pub use client::{Client, UnknownClient};
pub use dialect::Route;
pub(crate) use dialect::{Dialect, Exempt, Lists, Reading, Ruling};
pub(crate) use entry::{dash_range, is_below, range, split_port};
pub(crate) use lookup::Lookup;
pub(crate) use recognition::{Patterns, Recognition, RequestLayout, version_in};
pub(crate) use rule::{Address, Range, Rule};
pub(crate) use split::Split;
pub(crate) use text::{Case, Coverage, Hosts, Port, Subject, Text, Trim};
