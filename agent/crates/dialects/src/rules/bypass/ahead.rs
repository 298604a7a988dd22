//! Says from its settings alone whether a process would skip its proxy.

use super::case::{BypassCase, BypassEvidence, Familiarity};
use super::seen::in_settings;
use crate::clients::{Client, Program};
use crate::model::{Route, Ruling};
use crate::rules::cause::Cause;
use crate::rules::diagnosis::{Diagnosis, Sender};
use crate::syntax::entry::{covers_all, is_too_broad};
use crate::syntax::environment::ProxySetting;
use crate::syntax::{Environment, Url};

/// The scheme for which a process of this name would skip the proxy that `environment` names, and
/// why. `cluster_list` is for a process that has no list.
pub fn foresee_bypass(
    environment: &Environment,
    process: Option<&str>,
    cluster_list: &str,
) -> Option<(&'static str, Diagnosis)> {
    let listed = environment.list_entries().find(|it| is_too_broad(it) && !covers_all(it));
    let host = &format!("any-external-host{}", listed.unwrap_or(".com").trim_start_matches('*'));
    let program = &Program::default();
    let evidence = &BypassEvidence {
        sender: Sender { environment: Some(environment), process, program },
        host,
        port: None,
        node_proxy: None,
        cluster_list,
        uses_proxy: false,
        proxy_reaches_host: false,
    };
    let ask = |secure| {
        let case = BypassCase::new(evidence, environment, Url::new(secure, host, None));
        let (scheme, variable) = (case.url.scheme(), format!("{}_proxy", case.url.scheme()));
        let is_wanted = environment.proxies().any(|it| it.name.eq_ignore_ascii_case(&variable));
        // Whoever gives properties to a program has a JVM, whatever starts it.
        let is_hidden_jvm = case.familiarity == Familiarity::Stranger
            && environment.proxies().any(ProxySetting::is_property);
        // Many need no plain HTTP, and so name no proxy for it.
        let reason = in_settings(&case).filter(|_| (secure || is_wanted) && !is_hidden_jvm)?;
        let diagnosis = case.conclude(reason);
        Some((scheme, Diagnosis { certain: diagnosis.certain && is_wanted, ..diagnosis }))
    };
    [true, false]
        .into_iter()
        .filter_map(ask)
        .min_by_key(|(_, it)| (it.cause != Cause::ListTooBroad, !it.certain))
}

/// Why `client` would skip the proxy that `environment` names, on its way to `url`.
pub fn why_skipped(
    client: Client,
    environment: &Environment,
    url: &Url,
    cluster_list: &str,
) -> Option<Diagnosis> {
    let ruling = client.dialect().judge(environment, url);
    let is_direct = ruling.route() == Route::Direct && !matches!(ruling, Ruling::Exempt);
    let stands_aside = client.dialect().stands_aside(environment, url.secure);
    if !environment.names_proxy() || !is_direct || stands_aside {
        return None;
    }
    let program = &Program::default();
    let evidence = &BypassEvidence {
        sender: Sender { environment: Some(environment), process: None, program },
        host: &url.host,
        port: Some(url.port()),
        node_proxy: None,
        cluster_list,
        uses_proxy: false,
        proxy_reaches_host: false,
    };
    let (suspects, familiarity) = (vec![client], Familiarity::Named);
    let case = BypassCase { evidence, environment, suspects, familiarity, url: url.clone() };
    in_settings(&case).map(|reason| case.conclude(reason))
}
