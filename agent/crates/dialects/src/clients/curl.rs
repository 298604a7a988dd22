//! curl, and git and PHP, which use libcurl.

use super::usual::{ALL, DOMAINS, EVERY_SOCKS, LOWER_THEN_UPPER, USUAL, USUAL_LIST};
use crate::model::Lookup::{FirstFilled, FirstSet};
use crate::model::{
    ClientEntry, Compared, Dialect, Hosts, Lists, Patterns, Range, Reading, Recognition,
    RequestLayout, Rule, Split, Text, Trim, TrustSetting,
};

pub const CURL: ClientEntry = ClientEntry {
    name: "curl",
    familiar_names: &[],
    trust: TrustSetting::Replaces("CURL_CA_BUNDLE"),
    recognition: Recognition {
        user_agents: &["curl/#", "libcurl/#"],
        program_agents: &["curl/*"],
        programs: &["curl"],
        libraries: LIBCURL,
        layouts: &[
            RequestLayout::connect(&["Host", "User-Agent", "Proxy-Connection"]),
            RequestLayout::plain(&["Host", "User-Agent", "Accept", "Proxy-Connection"]),
        ],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[
        Dialect { title: "curl before 7.86", lists: Lists::Read(&[LIST]), ..ANY_CURL },
        Dialect {
            since: "7.86",
            measured: &["7.88.1"],
            lists: Lists::Read(&[LIST_7_86]),
            ..ANY_CURL
        },
        Dialect { since: "8.9", lists: Lists::Read(&[LIST_8_9]), ..ANY_CURL },
        Dialect {
            since: "8.18",
            measured: &["8.23.0"],
            lists: Lists::Read(&[LIST_8_18]),
            ..ANY_CURL
        },
    ],
};

pub const GIT: ClientEntry = ClientEntry {
    name: "git",
    familiar_names: &[],
    trust: TrustSetting::Replaces("GIT_SSL_CAINFO"),
    recognition: Recognition {
        user_agents: &["git/*"],
        program_agents: &["git/*"],
        programs: &["git", "git-remote-htt*"],
        libraries: LIBCURL,
        layouts: &[
            RequestLayout::connect(&["Host", "User-Agent", "Proxy-Connection"]),
            RequestLayout::plain(&[
                "Host",
                "User-Agent",
                "Accept",
                "Accept-Encoding",
                "Proxy-Connection",
            ]),
        ],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "git",
        measured: &["2.47.3"],
        http: &[FirstSet(&["http_proxy", "all_proxy", "ALL_PROXY"])],
        https: &[FirstSet(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"])],
        lists: Lists::Read(&[GIT_LIST]),
        caveat: Some("with libcurl 7.86 to 8.8; otherwise entries match as in that curl"),
        ..USUAL
    }],
};

pub const PHP: ClientEntry = ClientEntry {
    name: "php-curl",
    familiar_names: &["php"],
    trust: TrustSetting::Other(
        "Name a PEM file that has it in curl.cainfo, in php.ini. That replaces the public \
         roots, so the file must have those too.",
    ),
    recognition: Recognition {
        libraries: &["libcurl*", "libphp*"],
        runtime: &["php*"],
        layouts: &[
            RequestLayout::connect(&["Host", "Proxy-Connection"]),
            RequestLayout::plain(&["Host", "Accept", "Proxy-Connection"]),
        ],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[
        Dialect { title: "PHP's libcurl before 7.86", lists: Lists::Read(&[LIST]), ..ANY_PHP },
        Dialect {
            since: "7.86",
            measured: &["7.88.1"],
            lists: Lists::Read(&[LIST_7_86]),
            ..ANY_PHP
        },
        Dialect { since: "8.9", lists: Lists::Read(&[LIST_8_9]), ..ANY_PHP },
        Dialect { since: "8.18", lists: Lists::Read(&[LIST_8_18]), ..ANY_PHP },
    ],
};

const LIBCURL: Patterns = &["libcurl*"];

/// PHP's extension leaves the variables to libcurl.
const ANY_PHP: Dialect =
    Dialect { title: "PHP's libcurl", caveat: Some("the version is libcurl's"), ..ANY_CURL };
const ANY_CURL: Dialect =
    Dialect { title: "curl", http: &[FirstFilled(&["http_proxy"]), FirstFilled(ALL)], ..USUAL };

// curl: `lib/noproxy.c`, and `lib/url.c` before 7.86. Until 8.18 an IPv6 host arrives there
// without the brackets that would mark it as an address, and is compared as a name.
const CURL_NAMES: Text = Text {
    hosts: Hosts::AllButIpv4,
    subjects: &[Compared::ShortHost],
    trim: Trim::TrailingDot,
    ..DOMAINS
};
const LIST: Reading = Reading {
    from: USUAL_LIST,
    split: Split::AnyOf(&[',', ' ']),
    rules: &[Rule::StarAlone, Rule::Text(DOMAINS)],
};
const LIST_7_86: Reading = Reading {
    from: USUAL_LIST,
    split: Split::AnyOf(&[',', ' ', '\t']),
    rules: &[Rule::StarAlone, Rule::Text(CURL_NAMES), Rule::Range(Range::Ipv4Atoi)],
};
const LIST_8_9: Reading = Reading { split: Split::CommasUntilBlank, ..LIST_7_86 };
const LIST_8_18: Reading = Reading {
    rules: &[
        Rule::StarAlone,
        Rule::Text(Text { hosts: Hosts::Names, ..CURL_NAMES }),
        Rule::Range(Range::ZeroIsExact),
    ],
    ..LIST_8_9
};

/// git picks the variable and hands it to libcurl, whose version it does not announce.
const GIT_LIST: Reading = Reading { from: FirstSet(LOWER_THEN_UPPER), ..LIST_7_86 };
