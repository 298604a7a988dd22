//! What most clients do. An entry states only where its client differs.

use crate::model::Coverage::{Domain, Ending, Exact, Nothing};
use crate::model::Lookup::FirstFilled;
use crate::model::{
    Case, Compared, Dialect, Exempt, Hosts, Lists, Lookup, Port, Route, Text, Trim,
};
use crate::syntax::Protocol;

pub const HTTP: &[&str] = &["http_proxy", "HTTP_PROXY"];
pub const HTTPS: &[&str] = &["https_proxy", "HTTPS_PROXY"];
pub const ALL: &[&str] = &["all_proxy", "ALL_PROXY"];

pub const LOWER_THEN_UPPER: &[&str] = &["no_proxy", "NO_PROXY"];
pub const UPPER_THEN_LOWER: &[&str] = &["NO_PROXY", "no_proxy"];
pub const USUAL_LIST: Lookup = FirstFilled(LOWER_THEN_UPPER);

pub const EVERY_SOCKS: &[Protocol] = &[Protocol::Socks4, Protocol::Socks5];

/// The commonest comparison: a name covers itself and its subdomains, with or without a dot.
pub const DOMAINS: Text = Text {
    hosts: Hosts::All,
    subjects: &[Compared::Host],
    port: Port::Never,
    bare: Domain,
    dotted: Domain,
    starred: Nothing,
    trim: Trim::Nothing,
    case: Case::Ignored,
};

/// The host is the entry, letter for letter.
pub const EQUAL: Text = Text { bare: Exact, dotted: Nothing, case: Case::Kept, ..DOMAINS };

/// The host ends in the entry, letter for letter. An empty entry therefore covers every host.
pub const ENDINGS: Text = Text { bare: Ending, dotted: Ending, ..EQUAL };

pub const USUAL: Dialect = Dialect {
    title: "",
    since: "",
    measured: &[],
    http: &[FirstFilled(HTTP), FirstFilled(ALL)],
    https: &[FirstFilled(HTTPS), FirstFilled(ALL)],
    bare_proxy: Route::Proxy,
    socks_proxy: Route::Proxy,
    lists: Lists::Read(&[]),
    exempt: Exempt::Nothing,
    strict_server_name: false,
    caveat: None,
};
