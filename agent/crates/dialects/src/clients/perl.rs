//! Perl's LWP.

use super::usual::{ENDINGS, USUAL};
use crate::model::Lookup::CapitalsFirst;
use crate::model::{
    ClientEntry, Dialect, Lists, Reading, Recognition, RequestLayout, Route, Rule, Split,
    TrustSetting,
};

pub const LWP: ClientEntry = ClientEntry {
    name: "perl-lwp",
    familiar_names: &["lwp", "perl"],
    trust: TrustSetting::Replaces("PERL_LWP_SSL_CA_FILE"),
    recognition: Recognition {
        user_agents: &["libwww-perl/*", "lwp-request/*", "lwp-download/*", "LWP::Simple/*"],
        program_agents: &["lwp-request/*", "lwp-download/*"],
        scripts: &["lwp-request", "lwp-download", "lwp-mirror"],
        libraries: &["libperl*"],
        runtime: &["perl*"],
        layouts: &[
            RequestLayout::connect(&["Connection", "Host"]),
            RequestLayout::plain(&["Connection", "Host", "User-Agent"]),
        ],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        title: "Perl's LWP",
        measured: &["6.68"],
        http: &[CapitalsFirst("HTTP_PROXY")],
        https: &[CapitalsFirst("HTTPS_PROXY")],
        bare_proxy: Route::Error,
        socks_proxy: Route::Error,
        lists: Lists::Read(&[LIST]),
        caveat: Some("only with env_proxy"),
        ..USUAL
    }],
};

/// `env_proxy` and `_need_proxy` in `LWP::UserAgent`.
const LIST: Reading = Reading {
    from: CapitalsFirst("NO_PROXY"),
    split: Split::PaddedCommas,
    rules: &[Rule::Text(ENDINGS)],
};
