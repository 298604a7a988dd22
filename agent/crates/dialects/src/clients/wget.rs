//! The two programs called wget.

use super::usual::{DOMAINS, USUAL};
use crate::model::Coverage::Subdomains;
use crate::model::Lookup::FirstSet;
use crate::model::{
    ClientEntry, Dialect, Lists, Reading, Recognition, RequestLayout, Route, Rule, Split, Text,
    TrustSetting,
};

pub const BUSYBOX: ClientEntry = ClientEntry {
    name: "busybox-wget",
    familiar_names: &["busybox"],
    trust: TrustSetting::Other(
        "Add it to the system's trust store, which adds to the public roots.",
    ),
    recognition: Recognition {
        user_agents: &["Wget"],
        program_agents: &["Wget"],
        programs: &["wget", "busybox"],
        layouts: &[RequestLayout::plain(&["Host", "User-Agent", "Connection"])],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "BusyBox wget",
        measured: &["1.35.0"],
        http: &[FirstSet(&["http_proxy"])],
        https: &[FirstSet(&["http_proxy"])],
        lists: Lists::Ignored { remedy: "run wget with -Y off, or without http_proxy" },
        ..USUAL
    }],
};

pub const GNU: ClientEntry = ClientEntry {
    name: "gnu-wget",
    familiar_names: &["wget"],
    trust: TrustSetting::Other(
        "Add the line `ca_certificate = FILE` to wgetrc, where FILE has it in PEM form. That \
         adds to the public roots.",
    ),
    recognition: Recognition {
        user_agents: &["Wget/*"],
        program_agents: &["Wget/*"],
        programs: &["wget"],
        layouts: &[
            RequestLayout::connect(&["User-Agent", "Host"]),
            RequestLayout::plain(&[
                "Host",
                "User-Agent",
                "Accept",
                "Accept-Encoding",
                "Connection",
                "Proxy-Connection",
            ]),
        ],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "GNU wget",
        measured: &["1.21.3"],
        http: &[FirstSet(&["http_proxy"])],
        https: &[FirstSet(&["https_proxy"])],
        socks_proxy: Route::Error,
        lists: Lists::Read(&[GNU_LIST]),
        ..USUAL
    }],
};

/// `sufmatch` in `src/host.c`.
const GNU_LIST: Reading = Reading {
    from: FirstSet(&["no_proxy"]),
    split: Split::CommasThenSpace,
    rules: &[Rule::Text(Text { dotted: Subdomains, ..DOMAINS })],
};
