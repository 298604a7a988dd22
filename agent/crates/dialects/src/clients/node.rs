//! The clients of Node.js.

use super::usual::{DOMAINS, HTTP, HTTPS, LOWER_THEN_UPPER, USUAL, USUAL_LIST};
use crate::model::Coverage::{Domain, Exact, Nothing, Subdomains};
use crate::model::Lookup::{FirstFilled, FirstSet};
use crate::model::{
    Address, ClientEntry, Dialect, Hosts, Lists, Patterns, Port, Range, Reading, Recognition,
    RequestLayout, Route, Rule, Split, Subject, Text, Trim,
};

pub const AXIOS: ClientEntry = ClientEntry {
    name: "node-axios",
    recognition: Recognition {
        user_agents: &["axios/#"],
        runtime: PROCESSES,
        layouts: &[RequestLayout::connect(&["Host", "Connection"])],
        ..Recognition::NONE
    },
    versions: &[
        Dialect { title: "axios before 1.16", lists: Lists::Read(&[AXIOS_LIST]), ..USUAL },
        Dialect {
            title: "axios before 1.20",
            since: "1.16",
            lists: Lists::Read(&[AXIOS_1_16]),
            ..USUAL
        },
        Dialect {
            title: "axios",
            since: "1.20",
            measured: &["1.23.0"],
            lists: Lists::Read(&[AXIOS_1_16, AXIOS_RANGES]),
            ..USUAL
        },
    ],
};

pub const FETCH: ClientEntry = ClientEntry {
    name: "node-fetch-use-env-proxy",
    recognition: Recognition {
        user_agents: &["node"],
        runtime: PROCESSES,
        layouts: &[UNDICI_CONNECT],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "Node's fetch",
        measured: &["26.10.0"],
        lists: Lists::Read(&[UNDICI_8_10]),
        caveat: OPT_IN,
        ..ANY_UNDICI
    }],
};

pub const HTTP_MODULE: ClientEntry = ClientEntry {
    name: "node-http-use-env-proxy",
    recognition: Recognition {
        runtime: PROCESSES,
        layouts: &[
            RequestLayout::connect(&["proxy-connection", "host"]),
            RequestLayout::plain(&["Host", "proxy-connection", "Connection"]),
        ],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "Node's http",
        measured: &["26.10.0"],
        http: &[FirstFilled(HTTP)],
        https: &[FirstFilled(HTTPS)],
        bare_proxy: Route::Direct,
        socks_proxy: Route::Direct,
        lists: Lists::Read(&[NODE_HTTP]),
        caveat: OPT_IN,
        ..USUAL
    }],
};

pub const UNDICI: ClientEntry = ClientEntry {
    name: "node-undici",
    recognition: Recognition {
        user_agents: &["undici"],
        runtime: PROCESSES,
        layouts: &[UNDICI_CONNECT],
        ..Recognition::NONE
    },
    versions: &[
        Dialect { measured: &["7.30.5"], lists: Lists::Read(&[UNDICI_LIST]), ..ANY_UNDICI },
        Dialect { since: "8.10", lists: Lists::Read(&[UNDICI_8_10]), ..ANY_UNDICI },
        Dialect { since: "8.11", lists: Lists::Read(&[UNDICI_8_11]), ..ANY_UNDICI },
    ],
};

const PROCESSES: Patterns = &["node", "nodejs"];
const UNDICI_CONNECT: RequestLayout =
    RequestLayout::connect(&["host", "connection", "proxy-connection"]);
const OPT_IN: Option<&str> = Some("only with NODE_USE_ENV_PROXY=1 or --use-env-proxy");

const ANY_UNDICI: Dialect = Dialect {
    title: "undici",
    http: &[FirstSet(HTTP)],
    https: &[FirstSet(HTTPS), FirstSet(HTTP)],
    bare_proxy: Route::Error,
    caveat: Some("only with EnvHttpProxyAgent"),
    ..USUAL
};

// axios: `proxy-from-env`, and later `shouldBypassProxy.js` as well.
const AXIOS_NAMES: Text = Text {
    subjects: &[Subject::ShortBracketed],
    port: Port::AfterLastColon,
    bare: Exact,
    dotted: Subdomains,
    ..DOMAINS
};
const AXIOS_NORMALIZED: Rule =
    Rule::Text(Text { starred: Subdomains, trim: Trim::TrailingDot, ..AXIOS_NAMES });
const AXIOS_LIST: Reading = Reading {
    from: USUAL_LIST,
    split: Split::CommasOrSpace,
    rules: &[Rule::StarPrefix, Rule::Text(AXIOS_NAMES)],
};
const AXIOS_1_16: Reading = Reading {
    rules: &[
        Rule::StarPrefix,
        AXIOS_NORMALIZED,
        Rule::Address(Address::AnyForm),
        Rule::AnyLoopback,
    ],
    ..AXIOS_LIST
};
const AXIOS_RANGES: Reading =
    Reading { rules: &[Rule::Range(Range::CidrOrBracketed)], ..AXIOS_LIST };

// undici: `EnvHttpProxyAgent`.
const UNDICI_NAMES: Text = Text {
    subjects: &[Subject::ShortBracketed],
    port: Port::AfterLastColon,
    starred: Domain,
    ..DOMAINS
};
const UNDICI_8_10_NAMES: Text = Text {
    subjects: &[Subject::ShortHost],
    port: Port::AfterHost,
    trim: Trim::TrailingDot,
    ..UNDICI_NAMES
};
const UNDICI_LIST: Reading = Reading {
    from: FirstSet(LOWER_THEN_UPPER),
    split: Split::CommasOrSpace,
    rules: &[Rule::StarAlone, Rule::Text(UNDICI_NAMES)],
};
const UNDICI_8_10: Reading =
    Reading { rules: &[Rule::StarAlone, Rule::Text(UNDICI_8_10_NAMES)], ..UNDICI_LIST };
const UNDICI_8_11: Reading = Reading {
    rules: &[Rule::StarWithPort, Rule::Text(Text { starred: Subdomains, ..UNDICI_8_10_NAMES })],
    ..UNDICI_LIST
};

/// `ProxyConfig` in Node's `lib/internal/http.js`.
const NODE_HTTP: Reading = Reading {
    from: USUAL_LIST,
    split: Split::Commas,
    rules: &[
        Rule::Star(Hosts::All),
        Rule::Text(Text {
            subjects: &[Subject::ShortHost],
            bare: Exact,
            starred: Subdomains,
            ..DOMAINS
        }),
        Rule::Text(Text {
            subjects: &[Subject::ShortHostAndPort],
            bare: Exact,
            dotted: Nothing,
            ..DOMAINS
        }),
        Rule::DashRange,
    ],
};
