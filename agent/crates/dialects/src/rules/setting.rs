//! Finds what is wrong with settings, whatever the destination.

use foldhash::HashSet;

use super::cause::Cause;
use super::diagnosis::Diagnosis;
use crate::fix::{Edit, Fix, mending};
use crate::syntax::entry::{covers_all, is_too_broad};
use crate::syntax::environment::ListSetting;
use crate::syntax::names::{BOTH_CASES, JVM_LIST, UNREAD_JVM_LIST};
use crate::syntax::{Environment, ListFlaw, Scheme, list, redact};
use crate::wording::{distinct, series, shown};

/// The flaws of `environment`. One is certain if the setting cannot work in any client.
pub fn flaws(environment: &Environment) -> Vec<Diagnosis> {
    let malformed = environment.lists().flat_map(|it| [spoiled(it, environment), unwritten(it)]);
    // Which list counts does not matter until there is a proxy, but a malformed one never works.
    if !environment.names_proxy() {
        return malformed.flatten().filter(|flaw| flaw.certain).collect();
    }
    let others =
        [shadowed(environment), unread_property(environment), tls_to_plain_port(environment)];
    malformed.chain(others).flatten().chain(invalid_urls(environment)).collect()
}

fn malformed(summary: String) -> Diagnosis {
    Diagnosis { certain: true, ..Diagnosis::new(Cause::MalformedList, summary) }
}

fn spoiled(
    ListSetting { name, value }: &ListSetting,
    environment: &Environment,
) -> Option<Diagnosis> {
    let flaws = Some(ListFlaw::serious(name, value)).filter(|flaws| !flaws.is_empty())?;
    let fix = mending(&[name], environment).into();
    Some(Diagnosis { fix, ..malformed(format!("{name} has {}", series(flaws, "and"))) })
}

/// What only the author can put right.
fn unwritten(ListSetting { name, value }: &ListSetting) -> Option<Diagnosis> {
    if value.contains('$') {
        let diagnosis = malformed(format!("{name} refers to a variable that was never expanded"));
        Some(diagnosis.by_hand(name, format!("Write out what each $ in {name} refers to.")))
    } else if value.contains(char::REPLACEMENT_CHARACTER) {
        let diagnosis = malformed(format!("{name} has a byte that is not UTF-8"));
        Some(diagnosis.by_hand(name, format!("Type {name} again, in plain ASCII.")))
    } else {
        let at = redact::first_hidden(value)?;
        let summary =
            format!("entry {at} of {name} is no host, range or wildcard, and is not shown");
        let diagnosis = Diagnosis::new(Cause::MalformedList, summary);
        Some(diagnosis.by_hand(name, format!("Correct entry {at} of {name}, or take it out.")))
    }
}

fn shadowed(environment: &Environment) -> Option<Diagnosis> {
    let entries = |list: &ListSetting| -> HashSet<_> {
        list::mended_entries(&list.value.to_lowercase()).into_iter().collect()
    };
    let summary = match BOTH_CASES.map(|name| environment.get(name)) {
        [Some(lower), Some(upper)] if entries(lower) == entries(upper) => return None,
        [Some(lower), Some(_)] if lower.value.is_empty() => {
            "the empty no_proxy hides NO_PROXY from Python, Ruby and git"
        }
        [Some(_), Some(upper)] if upper.value.is_empty() => {
            "the empty NO_PROXY hides no_proxy from reqwest"
        }
        [Some(_), Some(_)] => {
            "no_proxy and NO_PROXY differ: Go obeys NO_PROXY, and most others no_proxy"
        }
        // wget and gRPC read lower case only, for the proxy as for the list.
        [None, Some(upper)] if !upper.value.is_empty() && environment.is_complete() => {
            environment.proxies().find(|it| ["http_proxy", "https_proxy"].contains(&&*it.name))?;
            "only NO_PROXY is set, which GNU wget and gRPC's C core do not read"
        }
        _ => return None,
    };
    // Any further entry would take the meaning from a lone `*`, whose removal is another fix.
    let mut variables = BOTH_CASES.to_vec();
    variables.retain(|name| environment.get(name).is_none_or(|list| list.value != "*"));
    let mut fix = Fix::from(mending(&variables, environment));
    // What is too broad is not copied, so it has to go from the one list that has it.
    for (name, other) in BOTH_CASES.into_iter().zip(BOTH_CASES.into_iter().rev()) {
        let value = environment.get(name).map_or("", |list| &list.value);
        let other = environment.get(other).map(entries).unwrap_or_default();
        for entry in list::entries(value).filter(|it| is_too_broad(it) && !other.contains(*it)) {
            if covers_all(entry) {
                fix.remarks
                    .push(format!("Replace {} in {name} by the internal hosts.", shown(entry)));
            } else {
                fix.edits.push(Edit::remove(name, entry));
            }
        }
    }
    let setting = Some(BOTH_CASES[0].into());
    Some(Diagnosis { fix, setting, ..Diagnosis::new(Cause::VariableShadowed, summary) })
}

fn unread_property(environment: &Environment) -> Option<Diagnosis> {
    let unread = environment.get(UNREAD_JVM_LIST).filter(|_| environment.is_complete())?;
    let read = environment.get(JVM_LIST).map_or("", |list| &list.value);
    let read: HashSet<_> = list::entries(read).chain(["*"]).collect();
    list::entries(&unread.value).any(|entry| !read.contains(entry)).then(|| Diagnosis {
        fix: vec![Edit::align(JVM_LIST)].into(),
        ..Diagnosis::new(
            Cause::VariableShadowed,
            format!("the JVM does not read {UNREAD_JVM_LIST}"),
        )
    })
}

fn tls_to_plain_port(environment: &Environment) -> Option<Diagnosis> {
    /// The ports on which proxies usually speak plain HTTP.
    const PLAIN_PORTS: [u16; 8] = [80, 911, 912, 3128, 8000, 8080, 8118, 8888];
    let settings = environment.settings_with_proxies();
    let suspects =
        settings.filter(|(_, it)| it.scheme == Scheme::Https && PLAIN_PORTS.contains(&it.port()));
    let (names, proxies): (Vec<_>, Vec<_>) = suspects.unzip();
    let (port, all) = (proxies.first()?.port(), series(&names, "and"));
    let summary = format!(
        "https:// in {all} makes clients speak TLS to port {port}, where proxies usually take plain HTTP"
    );
    let step = format!("Unless the proxy itself speaks TLS, write http:// in {all}.");
    Some(Diagnosis::new(Cause::ProxySchemeWrong, summary).by_hand(names[0], step))
}

/// A proxy's URL in `environment` that cannot work, if it has one.
pub fn fatal_url(environment: &Environment) -> Option<Diagnosis> {
    invalid_urls(environment).into_iter().find(|flaw| flaw.certain)
}

/// One for each flaw, however many variables have it.
fn invalid_urls(environment: &Environment) -> Vec<Diagnosis> {
    let settings = || environment.proxy_settings().iter();
    let of_flaw = |flaw| {
        let names: Vec<_> =
            settings().filter(|it| it.value.flaw == Some(flaw)).map(|it| &it.name).collect();
        let verb = if names.len() == 1 { "has" } else { "have" };
        let summary = format!("{} {verb} {}", series(&names, "and"), flaw.what);
        // Few programs use FTP, and some of those take a URL that no other client would.
        let certain = flaw.is_fatal && names.iter().any(|it| !it.eq_ignore_ascii_case("ftp_proxy"));
        let diagnosis = Diagnosis { certain, ..Diagnosis::new(Cause::ProxyUrlInvalid, summary) };
        diagnosis.by_hand(names[0], flaw.remedy)
    };
    distinct(settings().filter_map(|it| it.value.flaw)).into_iter().map(of_flaw).collect()
}
