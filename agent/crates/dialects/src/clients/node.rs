//! The clients of Node.js.

use super::usual::{
    DOMAINS, ENDINGS, EQUAL, EVERY_SOCKS, HTTP, HTTPS, LOWER_THEN_UPPER, UPPER_THEN_LOWER, USUAL,
    USUAL_LIST,
};
use crate::model::Coverage::{Domain, DomainAtFirstMatch, Exact, Nothing, Subdomains};
use crate::model::Lookup::{FirstFilled, FirstSet, LastOfAnyCase};
use crate::model::{
    Address, ClientEntry, Compared, Dialect, Hosts, Lists, Lookup, Port, Range, Reading,
    Recognition, RequestLayout, Route, Rule, Split, Text, Trim, TrustSetting,
};

pub const AXIOS: ClientEntry = ClientEntry {
    name: "node-axios",
    familiar_names: &["axios"],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        user_agents: &["axios/#"],
        layouts: &[
            RequestLayout::connect(&["Host", "Connection"]),
            RequestLayout::plain(&[
                "Accept",
                "User-Agent",
                "Accept-Encoding",
                "host",
                "Connection",
            ]),
        ],
        ..IN_NODE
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
    familiar_names: &[],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        user_agents: &["node"],
        layouts: &[
            UNDICI_CONNECT,
            RequestLayout::plain(&[
                "host",
                "connection",
                "accept",
                "user-agent",
                "accept-encoding",
            ]),
        ],
        ..IN_NODE
    },
    versions: &[Dialect {
        title: "Node's fetch",
        measured: &["26.10.0"],
        lists: Lists::Read(&[UNDICI_8_10]),
        caveat: OPT_IN,
        ..ANY_UNDICI
    }],
};

pub const GRPC_JS: ClientEntry = ClientEntry {
    name: "node-grpc-js",
    familiar_names: &["grpc-js"],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        layouts: &[RequestLayout::connect(&["Host", "Connection"])],
        ..IN_NODE
    },
    versions: &[
        Dialect {
            title: "grpc-js before 1.13",
            lists: Lists::Read(&[GRPC_JS_LIST]),
            ..ANY_GRPC_JS
        },
        Dialect {
            since: "1.13",
            measured: &["1.14.7"],
            lists: Lists::Read(&[GRPC_JS_1_13]),
            ..ANY_GRPC_JS
        },
    ],
};

pub const HTTP_MODULE: ClientEntry = ClientEntry {
    name: "node-http-use-env-proxy",
    familiar_names: &[],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        layouts: &[
            RequestLayout::connect(&["proxy-connection", "host"]),
            RequestLayout::plain(&["Host", "proxy-connection", "Connection"]),
            // As the library got fills it in.
            RequestLayout::plain(&[
                "user-agent",
                "accept-encoding",
                "Host",
                "proxy-connection",
                "Connection",
            ]),
        ],
        ..IN_NODE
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

pub const NPM: ClientEntry = ClientEntry {
    name: "npm",
    familiar_names: &["npx"],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        user_agents: &["npm/#"],
        program_agents: &["npm/#"],
        // npm renames its process after its command, as in `npm install`.
        programs: &["npm", "npm *"],
        scripts: &["npm", "npm-cli.js", "npx", "npx-cli.js"],
        layouts: &[
            RequestLayout::connect(&["Host", "Proxy-Connection"]),
            RequestLayout::plain(&[
                "user-agent",
                "accept",
                "Accept-Encoding",
                "Host",
                "Proxy-Connection",
                "connection",
            ]),
        ],
        socks: EVERY_SOCKS,
        ..IN_NODE
    },
    versions: &[
        Dialect {
            title: "npm before 10",
            http: &[FirstFilled(HTTPS), FirstFilled(HTTP)],
            https: &[FirstFilled(HTTPS)],
            lists: Lists::Read(&[NPM_LIST]),
            ..ANY_NPM
        },
        Dialect { since: "10", measured: &["11.19.1"], lists: Lists::Read(&[NPM_10]), ..ANY_NPM },
    ],
};

pub const REQUEST: ClientEntry = ClientEntry {
    name: "node-request",
    familiar_names: &[],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        layouts: &[
            RequestLayout::connect(&["host", "Connection"]),
            RequestLayout::plain(&["host", "Connection"]),
        ],
        ..IN_NODE
    },
    versions: &[Dialect {
        title: "Node's request",
        measured: &["2.88.2"],
        http: &[REQUEST_HTTP],
        https: &[FirstFilled(&["HTTPS_PROXY", "https_proxy"]), REQUEST_HTTP],
        bare_proxy: Route::Error,
        socks_proxy: Route::Error,
        lists: Lists::Read(&[REQUEST_LIST]),
        ..USUAL
    }],
};

pub const UNDICI: ClientEntry = ClientEntry {
    name: "node-undici",
    familiar_names: &["undici"],
    trust: TrustSetting::Adds("NODE_EXTRA_CA_CERTS"),
    recognition: Recognition {
        user_agents: &["undici"],
        layouts: &[UNDICI_CONNECT, RequestLayout::connect(&["host", "connection"])],
        ..IN_NODE
    },
    versions: &[
        Dialect {
            title: "undici before 7.22",
            measured: &["6.29.2"],
            lists: Lists::Read(&[UNDICI_LIST]),
            ..ANY_UNDICI
        },
        Dialect {
            since: "7.22",
            measured: &["7.30.5"],
            lists: Lists::Read(&[UNDICI_7_22]),
            ..ANY_UNDICI
        },
        Dialect { since: "8.10", lists: Lists::Read(&[UNDICI_8_10]), ..ANY_UNDICI },
        Dialect { since: "8.11", lists: Lists::Read(&[UNDICI_8_11]), ..ANY_UNDICI },
    ],
};

const IN_NODE: Recognition = Recognition {
    runtime: &["node", "nodejs", "node-MainThread"],
    libraries: &["libnode*"],
    ..Recognition::NONE
};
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
    subjects: &[Compared::ShortBracketed],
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
    subjects: &[Compared::ShortBracketed],
    port: Port::AfterLastColon,
    starred: Domain,
    ..DOMAINS
};
const UNDICI_8_10_NAMES: Text = Text {
    subjects: &[Compared::ShortHost],
    port: Port::AfterHost,
    trim: Trim::TrailingDot,
    ..UNDICI_NAMES
};
const UNDICI_LIST: Reading = Reading {
    from: FirstSet(LOWER_THEN_UPPER),
    split: Split::CommasOrSpace,
    rules: &[
        Rule::StarPrefix,
        Rule::Text(Text { bare: Exact, dotted: Subdomains, starred: Nothing, ..UNDICI_NAMES }),
    ],
};
const UNDICI_7_22: Reading =
    Reading { rules: &[Rule::StarAlone, Rule::Text(UNDICI_NAMES)], ..UNDICI_LIST };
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
            subjects: &[Compared::ShortHost],
            bare: Exact,
            starred: Subdomains,
            ..DOMAINS
        }),
        Rule::Text(Text {
            subjects: &[Compared::ShortHostAndPort],
            bare: Exact,
            dotted: Nothing,
            ..DOMAINS
        }),
        Rule::DashRange,
    ],
};

const GRPC_JS_PROXY: &[Lookup] = &[FirstFilled(&["grpc_proxy", "https_proxy", "http_proxy"])];
const ANY_GRPC_JS: Dialect = Dialect {
    title: "grpc-js",
    http: GRPC_JS_PROXY,
    https: GRPC_JS_PROXY,
    bare_proxy: Route::Direct,
    socks_proxy: Route::Direct,
    ..USUAL
};

/// `src/http_proxy.ts` in grpc-js.
const GRPC_JS_LIST: Reading = Reading {
    from: FirstFilled(&["no_grpc_proxy", "no_proxy"]),
    split: Split::Verbatim,
    rules: &[Rule::Text(EQUAL)],
};
const GRPC_JS_1_13: Reading =
    Reading { rules: &[Rule::Range(Range::Ipv4Atoi), Rule::Text(ENDINGS)], ..GRPC_JS_LIST };

const ANY_NPM: Dialect = Dialect {
    title: "npm",
    http: &[LastOfAnyCase("https_proxy"), LastOfAnyCase("http_proxy")],
    https: &[LastOfAnyCase("https_proxy")],
    bare_proxy: Route::Error,
    caveat: Some("unless npm's own noproxy is set"),
    ..USUAL
};

// npm: `lib/agent.js` in make-fetch-happen, and from 10 `lib/proxy.js` in `@npmcli/agent`.
const NPM_LIST: Reading =
    Reading { from: USUAL_LIST, split: Split::Commas, rules: &[Rule::Labels] };
const NPM_10: Reading = Reading { from: LastOfAnyCase("no_proxy"), ..NPM_LIST };

// request: `lib/getProxyFromURI.js`.
const REQUEST_HTTP: Lookup = FirstFilled(&["HTTP_PROXY", "http_proxy"]);
const REQUEST_LIST: Reading = Reading {
    from: FirstFilled(UPPER_THEN_LOWER),
    split: Split::Commas,
    rules: &[
        Rule::StarAlone,
        Rule::Text(Text {
            hosts: Hosts::AllButIpv6,
            port: Port::AfterLastColon,
            bare: DomainAtFirstMatch,
            dotted: DomainAtFirstMatch,
            trim: Trim::RepeatedLeadingDots,
            ..DOMAINS
        }),
    ],
};
