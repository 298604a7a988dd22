//! Explains a direct connection or a lookup that failed.

use super::broad_entry::BroadEntry;
use super::case::{BypassCase, BypassEvidence, both};
use super::missing_proxy::{missing_proxy, unused_settings};
use super::ssh::{is_ssh, over_ssh};
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::rules::setting::fatal_url;
use crate::syntax::{Url, list};

/// Says why the connection in `evidence` skipped the proxy.
pub fn diagnose_bypass(evidence: &BypassEvidence<'_>) -> Diagnosis {
    let Some(environment) = evidence.sender.environment else {
        return Diagnosis::new(Cause::Unknown, "the process's environment was not read");
    };
    if environment.names_proxy() && is_ssh(evidence) {
        return over_ssh(environment);
    }
    if !environment.is_complete() {
        // Every cause here rests on a setting's absence, or on a whole list.
        let why_not = "the process's environment was not read in full";
        return Diagnosis::new(Cause::Unknown, why_not);
    }
    // A lookup does not show its scheme. The likelier comes first.
    let schemes: &[bool] = match evidence.port {
        Some(80 | 8080) => &[false],
        Some(_) => &[true],
        None => &[true, false],
    };
    let case = |&secure| {
        BypassCase::new(evidence, environment, Url::new(secure, evidence.host, evidence.port))
    };
    let cases: Vec<_> = schemes.iter().map(case).collect();
    // The fix must then hold for either.
    let for_all = cases.iter().filter_map(in_settings).reduce(both);
    for_all.map_or_else(|| in_code(&cases[0]), |reason| cases[0].conclude(reason))
}

/// A client may lack a proxy and have too broad a list as well, and then the fix mends both.
pub(super) fn in_settings(case: &BypassCase<'_>) -> Option<Diagnosis> {
    let Some(broad) = BroadEntry::find(case) else { return missing_proxy(case, case.environment) };
    let Some(missing) = missing_proxy(case, &broad.mended) else { return Some(broad.reason(case)) };
    // With both, the owner may have meant no proxy at all.
    Some(Diagnosis { certain: false, ..both(missing, broad.reason(case)) })
}

/// The diagnosis where the settings, as most clients read them, lead to the proxy.
fn in_code(case: &BypassCase<'_>) -> Diagnosis {
    // Go passes over a URL that it cannot parse.
    if let Some(flaw) = fatal_url(case.environment) {
        return flaw;
    }
    let lists_names = |list: &str| {
        let is_of_cluster = |entry: &str| [".svc", ".local"].iter().any(|end| entry.ends_with(end));
        list::entries(list).any(|entry| {
            entry.contains('.') && entry.ends_with(char::is_alphabetic) && !is_of_cluster(entry)
        })
    };
    let list = case.environment.lists().find(|list| lists_names(&list.value));
    if let Some(list) = list.filter(|_| case.url.address.is_some()) {
        let summary = format!(
            "no DNS answer told the name that it wanted, so it is not known whether {} covers \
                 that name or the program ignores its proxy settings",
            list.name
        );
        return Diagnosis::new(Cause::Unknown, summary);
    }
    Diagnosis { settings_suffice: true, ..case.conclude(unused_settings(case)) }
}
