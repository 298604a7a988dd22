//! The `HttpClient` of .NET.

use super::usual::{DOMAINS, EVERY_SOCKS, LOWER_THEN_UPPER, USUAL};
use crate::model::Coverage::Exact;
use crate::model::Lookup::FirstSet;
use crate::model::{
    ClientEntry, Compared, Dialect, Lists, Reading, Recognition, RequestLayout, Rule, Split, Text,
    TrustSetting,
};

pub const DOTNET: ClientEntry = ClientEntry {
    name: "dotnet",
    familiar_names: &[],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        libraries: &["libcoreclr.so"],
        runtime: &["dotnet", ".NET *"],
        layouts: &[RequestLayout::connect(&["Host"]), RequestLayout::plain(&["Host"])],
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: ".NET",
        measured: &["10.0.12"],
        lists: Lists::Read(&[LIST]),
        ..USUAL
    }],
};

/// `HttpEnvironmentProxy`.
const LIST: Reading = Reading {
    from: FirstSet(LOWER_THEN_UPPER),
    split: Split::Commas,
    rules: &[Rule::Text(Text { subjects: &[Compared::ShortBracketed], bare: Exact, ..DOMAINS })],
};
