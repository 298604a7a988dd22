//! Rust's reqwest, uv, which uses it, and Deno, whose rules descend from it.

use super::usual::{DOMAINS, EVERY_SOCKS, UPPER_THEN_LOWER, USUAL};
use crate::model::Lookup::{FirstFilled, FirstSet};
use crate::model::{
    Address, Case, ClientEntry, Dialect, Hosts, Lists, Range, Reading, Recognition, RequestLayout,
    Rule, Split, Text, TrustSetting,
};
use crate::syntax::Protocol;

pub const DENO: ClientEntry = ClientEntry {
    name: "deno",
    familiar_names: &[],
    trust: TrustSetting::Adds("DENO_CERT"),
    recognition: Recognition {
        user_agents: &["Deno/*"],
        programs: &["deno"],
        layouts: &[
            RequestLayout::connect(&["Host", "User-Agent"]),
            RequestLayout::plain(&["accept", "user-agent", "accept-encoding", "host"]),
        ],
        socks: &[Protocol::Socks5],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "Deno",
        measured: &["2.8.0"],
        http: &[FirstFilled(ALL), FirstFilled(HTTP)],
        https: &[FirstFilled(ALL), FirstFilled(HTTPS)],
        lists: Lists::Read(&[DENO_LIST]),
        ..USUAL
    }],
};

pub const REQWEST: ClientEntry = ClientEntry {
    name: "reqwest",
    familiar_names: &[],
    trust: TrustSetting::Other(
        "If the program uses the system's roots, add it to those. If it has its roots built \
         in, only its own options or its code can add one.",
    ),
    recognition: Recognition {
        user_agents: &["reqwest/*"],
        layouts: &[RequestLayout::connect(&["Host"])],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[ANY_REQWEST],
};

pub const UV: ClientEntry = ClientEntry {
    name: "uv",
    familiar_names: &["uvx"],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        user_agents: &["uv/*"],
        program_agents: &["uv/*"],
        programs: &["uv", "uvx"],
        layouts: &[
            RequestLayout::connect(&["Host", "user-agent"]),
            RequestLayout::plain(&["Accept-Encoding", "Accept", "User-Agent", "Host"]),
        ],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[Dialect { title: "uv", measured: &["0.13.15"], ..ANY_REQWEST }],
};

const HTTP: &[&str] = &["HTTP_PROXY", "http_proxy"];
const HTTPS: &[&str] = &["HTTPS_PROXY", "https_proxy"];
const ALL: &[&str] = &["ALL_PROXY", "all_proxy"];

const ANY_REQWEST: Dialect = Dialect {
    title: "reqwest",
    http: &[FirstSet(HTTP), FirstSet(ALL)],
    https: &[FirstSet(HTTPS), FirstSet(ALL)],
    lists: Lists::Read(&[LIST]),
    ..USUAL
};

/// `client::proxy::matcher` in hyper-util.
const LIST: Reading = Reading {
    from: FirstSet(UPPER_THEN_LOWER),
    split: Split::Commas,
    rules: &[
        Rule::Star(Hosts::Names),
        Rule::Range(Range::Cidr),
        Rule::Address(Address::Bare),
        Rule::Text(Text { hosts: Hosts::Names, ..DOMAINS }),
    ],
};

/// `ext/fetch/proxy.rs` in Deno.
const DENO_LIST: Reading = Reading {
    rules: &[
        Rule::Star(Hosts::Names),
        Rule::Range(Range::Cidr),
        Rule::Address(Address::Bare),
        Rule::Text(Text { hosts: Hosts::Names, case: Case::HostLowered, ..DOMAINS }),
    ],
    ..LIST
};
