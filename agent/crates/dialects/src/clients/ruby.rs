//! Ruby's `Net::HTTP`.

use super::usual::{DOMAINS, HTTP, LOWER_THEN_UPPER, USUAL};
use crate::model::Coverage::Subdomains;
use crate::model::Lookup::FirstSet;
use crate::model::{
    ClientEntry, Dialect, Exempt, Lists, Port, Range, Reading, Recognition, RequestLayout, Rule,
    Split, Text, TrustSetting,
};

pub const NET_HTTP: ClientEntry = ClientEntry {
    name: "ruby-net-http",
    familiar_names: &["ruby"],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        user_agents: &["Ruby"],
        libraries: &["libruby*"],
        runtime: &["ruby*", "bundle", "fluentd"],
        layouts: &[
            RequestLayout::connect(&["Host"]),
            RequestLayout::plain(&["Accept-Encoding", "Accept", "User-Agent", "Host"]),
        ],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "Ruby's Net::HTTP",
        measured: &["3.1.7", "4.0.6"],
        http: &[FirstSet(HTTP)],
        https: &[FirstSet(HTTP)],
        lists: Lists::Read(&[LIST]),
        exempt: Exempt::ResolvedLoopback,
        caveat: Some("a name also goes direct if it resolves to loopback or a listed IPv4 address"),
        ..USUAL
    }],
};

/// `URI::Generic.use_proxy?`.
const LIST: Reading = Reading {
    from: FirstSet(LOWER_THEN_UPPER),
    split: Split::HostsAndPorts,
    rules: &[
        Rule::Text(Text { port: Port::AfterLastColon, dotted: Subdomains, ..DOMAINS }),
        Rule::Range(Range::Ipv4WithPort),
    ],
};
