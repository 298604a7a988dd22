//! The downloader aria2.

use super::usual::{EQUAL, USUAL};
use crate::model::Coverage::Subdomains;
use crate::model::Lookup::FirstFilled;
use crate::model::{
    ClientEntry, Dialect, Hosts, Lists, Range, Reading, Recognition, RequestLayout, Route, Rule,
    Split, Text, TrustSetting,
};

pub const ARIA2: ClientEntry = ClientEntry {
    name: "aria2",
    familiar_names: &["aria2c"],
    trust: TrustSetting::Other(
        "Name a PEM file that has it in aria2's option --ca-certificate. That replaces the \
         public roots, so the file must have those too.",
    ),
    recognition: Recognition {
        user_agents: &["aria2/*"],
        program_agents: &["aria2/*"],
        programs: &["aria2c"],
        libraries: &["libaria2*"],
        layouts: &[
            RequestLayout::connect(&["User-Agent", "Host"]),
            RequestLayout::plain(&["User-Agent", "Accept", "Host", "Connection"]),
        ],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "aria2",
        measured: &["1.36.0"],
        http: &[FirstFilled(&["http_proxy", "all_proxy"])],
        https: &[FirstFilled(&["https_proxy", "all_proxy"])],
        socks_proxy: Route::Direct,
        lists: Lists::Read(&[LIST]),
        ..USUAL
    }],
};

/// `inNoProxy` in `src/AbstractCommand.cc`.
const LIST: Reading = Reading {
    from: FirstFilled(&["no_proxy"]),
    split: Split::Commas,
    rules: &[
        Rule::Text(EQUAL),
        Rule::Text(Text { hosts: Hosts::Names, dotted: Subdomains, ..EQUAL }),
        Rule::Range(Range::CidrClamped),
    ],
};
