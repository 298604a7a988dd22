//! Rust's reqwest.

use super::usual::{DOMAINS, EVERY_SOCKS, UPPER_THEN_LOWER, USUAL};
use crate::model::Lookup::FirstSet;
use crate::model::{
    Address, ClientEntry, Dialect, Hosts, Lists, Range, Reading, Recognition, RequestLayout, Rule,
    Split, Text,
};

pub const REQWEST: ClientEntry = ClientEntry {
    name: "reqwest",
    recognition: Recognition {
        user_agents: &["reqwest/*"],
        layouts: &[RequestLayout::connect(&["Host"])],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "reqwest",
        http: &[FirstSet(&["HTTP_PROXY", "http_proxy"]), FirstSet(&["ALL_PROXY", "all_proxy"])],
        https: &[FirstSet(&["HTTPS_PROXY", "https_proxy"]), FirstSet(&["ALL_PROXY", "all_proxy"])],
        lists: Lists::Read(&[LIST]),
        ..USUAL
    }],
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
