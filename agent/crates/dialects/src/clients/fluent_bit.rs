//! The log shipper Fluent Bit, which takes its HTTP proxy for every connection.

use super::usual::{EQUAL, UPPER_THEN_LOWER, USUAL};
use crate::model::Lookup::FirstFilled;
use crate::model::{
    ClientEntry, Dialect, Lists, Lookup, Reading, Recognition, RequestLayout, Route, Rule, Split,
    TrustSetting,
};

pub const FLUENT_BIT: ClientEntry = ClientEntry {
    name: "fluent-bit",
    familiar_names: &[],
    trust: TrustSetting::Other(
        "Name a PEM file that has it in the output's tls.ca_file. That replaces the public \
         roots, so the file must have those too.",
    ),
    recognition: Recognition {
        user_agents: &["Fluent-Bit"],
        program_agents: &["Fluent-Bit"],
        // Its threads have names such as `flb-pipeline`.
        programs: &["fluent-bit", "td-agent-bit", "flb-*"],
        libraries: &["libfluent-bit*"],
        layouts: &[RequestLayout::connect(&["Proxy-Connection", "Host", "User-Agent"])],
        ..Recognition::NONE
    },
    versions: &[
        Dialect {
            title: "Fluent Bit before 1.7.9",
            lists: Lists::Ignored { remedy: "upgrade Fluent Bit to 1.7.9 or later" },
            caveat: Some(
                "1.7.5 to 1.7.8 read NO_PROXY, but exempt the hosts that an entry does not name",
            ),
            ..ANY_FLUENT_BIT
        },
        Dialect {
            title: "Fluent Bit before 1.9",
            since: "1.7.9",
            lists: Lists::Read(&[LIST]),
            ..ANY_FLUENT_BIT
        },
        Dialect {
            since: "1.9",
            http: PROXY_1_9,
            https: PROXY_1_9,
            lists: Lists::Read(&[LIST_1_9]),
            ..ANY_FLUENT_BIT
        },
    ],
};

const PROXY: &[Lookup] = &[FirstFilled(&["HTTP_PROXY"])];
const PROXY_1_9: &[Lookup] = &[FirstFilled(&["HTTP_PROXY", "http_proxy"])];

const ANY_FLUENT_BIT: Dialect =
    Dialect { title: "Fluent Bit", http: PROXY, https: PROXY, socks_proxy: Route::Error, ..USUAL };

/// `flb_upstream_needs_proxy` in `src/flb_upstream.c`.
const LIST: Reading = Reading {
    from: FirstFilled(&["NO_PROXY"]),
    split: Split::Commas,
    rules: &[Rule::StarAlone, Rule::Text(EQUAL)],
};
const LIST_1_9: Reading = Reading { from: FirstFilled(UPPER_THEN_LOWER), ..LIST };
