//! What happened, or would happen, and where to change it, in words.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use proxywatch_dialects::{
    Cause, Difference, Edit, Fault, Fix, Protocol, sentences, take_differences,
};

use super::page::some_of;
use crate::cluster::{ProbeKind, Workload};
use crate::diagnostic::{
    Access, Affected, Diagnostic, Few, OUTSIDE_KUBERNETES, OriginKind, Owner, SettingOrigin,
    Severity,
};
use crate::predict::Unjudged;
use crate::traffic::attribute::{Source, SourceKind};
use crate::traffic::decode::Outcome;
use crate::traffic::finding::{Finding, FoundTarget};

const SHOWN_NAMES: usize = 4;
const SPELLED_ENTRIES: usize = 10;
const REJECTED_CERTIFICATE: &str = ". The client then rejected the certificate in the tunnel. A proxy \
    that inspects TLS shows its own, so the misroute is the likely reason for that certificate error";

/// What to change and where, if there is anything to say.
pub(super) fn fix(
    fix: &Fix,
    owner: Option<&Owner>,
    origin: Option<&SettingOrigin>,
) -> Option<String> {
    let words = sentences(&in_terms_of(owner, fix));
    with_place(words, fix, owner, origin)
}

/// How many entries `fix` adds, if they are more than a sentence can carry.
pub(super) fn many_entries(fix: &Fix) -> Option<usize> {
    let entries = fix.edits.iter().filter_map(|edit| match edit {
        Edit::Add { entry, .. } => Some(entry),
        _ => None,
    });
    Some(entries.collect::<BTreeSet<_>>().len()).filter(|&count| count > SPELLED_ENTRIES)
}

/// The words of `fix` above its new values, which stand for the `count` entries that it adds.
pub(super) fn fix_above_values(
    fix: &Fix,
    count: usize,
    owner: &Owner,
    origin: Option<&SettingOrigin>,
) -> Option<String> {
    let mut rest = fix.clone();
    rest.edits.retain(|edit| !matches!(edit, Edit::Add { .. }));
    rest.remarks.insert(0, format!("Use the new list below, which adds {count} entries."));
    with_place(sentences(&rest), fix, Some(owner), origin)
}

/// The words of `fix`, with its entries and values apart from them.
pub(super) fn fix_in_parts(
    fix: &Fix,
    owner: &Owner,
    origin: Option<&SettingOrigin>,
) -> (Vec<Difference>, Option<String>) {
    let mut rest = in_terms_of(Some(owner), fix);
    let differences = take_differences(&mut rest);
    (differences, with_place(sentences(&rest), fix, Some(owner), origin))
}

fn in_terms_of(owner: Option<&Owner>, fix: &Fix) -> Fix {
    match owner {
        Some(Owner::Kept(keeper)) => keeper.in_own_terms(fix),
        _ => fix.clone(),
    }
}

fn with_place(
    mut all: Vec<String>,
    fix: &Fix,
    owner: Option<&Owner>,
    origin: Option<&SettingOrigin>,
) -> Option<String> {
    let is_of_setting = !fix.edits.is_empty() || (origin.is_some() && !all.is_empty());
    all.extend(owner.filter(|_| is_of_setting).and_then(|it| place(it, origin)));
    (!all.is_empty()).then(|| all.join(" "))
}

fn place(owner: &Owner, origin: Option<&SettingOrigin>) -> Option<String> {
    let (kind, access) = (origin.map(|it| it.kind), origin.map(|it| it.access).unwrap_or_default());
    let then = match (owner, kind) {
        (Owner::Process { name }, _) if name.ends_with(OUTSIDE_KUBERNETES) => {
            ". Docker gives each new container the proxies in ~/.docker/config.json"
        }
        (Owner::File(_) | Owner::Proxy { .. }, _) | (Owner::Process { .. }, None) => return None,
        (Owner::Kept(keeper), Some(OriginKind::ConfigMap)) => {
            let (how, name) = (keeper.instruction(), origin?.name.as_ref()?);
            return Some(format!("{how} Then restart the pods that use its ConfigMap {name}."));
        }
        (Owner::Kept(keeper), _) => return Some(keeper.instruction()),
        (Owner::ConfigMap { .. } | Owner::Secret { .. }, _) if access == Access::Unread => {
            return Some(format!(
                "Unless the process sets its own value, make the change in {owner}, then restart \
                 the pods that use it."
            ));
        }
        (Owner::ConfigMap { .. } | Owner::Secret { .. }, _) if access == Access::Guessed => {
            return Some(format!(
                "Make the change in whichever object of the container's envFrom has the variable, \
                 most likely {owner}. Then restart the pods that use it."
            ));
        }
        (Owner::ConfigMap { .. }, _) if access == Access::Immutable => {
            ", which is immutable and so must be made anew. Then restart the pods that use it"
        }
        (Owner::ConfigMap { .. } | Owner::Secret { .. }, _) => {
            ", then restart the pods that use it"
        }
        (Owner::Unit { .. }, _) => {
            ": in its EnvironmentFile= if that has the variable, or else with `systemctl edit`. \
             Then restart it"
        }
        (Owner::Process { .. }, _) => ", which may be a shell, a script, a playbook or an image",
        (_, Some(OriginKind::OutsidePodSpec)) => {
            ", whose env overrides the image. If the image's entry point sets the proxy, make it there"
        }
        _ => "",
    };
    Some(format!("Make the change in {owner}{then}."))
}

/// What would follow from a predicted problem, unless its reason says it all.
pub(super) fn consequence(diagnostic: &Diagnostic) -> Option<String> {
    let verb = if diagnostic.severity == Severity::Error { "would" } else { "may" };
    match diagnostic.fault {
        Fault::Bypass => Some(format!("external requests {verb} skip the proxy")),
        _ if diagnostic.targets.names.is_empty() => None,
        _ => Some(format!("requests for {} {verb} go to the proxy", few(&diagnostic.targets))),
    }
}

pub(super) fn few(few: &Few) -> String {
    let names = Vec::from_iter(&few.names);
    if few.has_more {
        let shown: Vec<_> = names.iter().take(SHOWN_NAMES).map(|it| it.as_str()).collect();
        return shown.join(", ") + " and many more";
    }
    some_of(&names, SHOWN_NAMES, ", ")
}

pub(super) fn affected(Affected { namespace, workload, container }: &Affected) -> String {
    let namespace = namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let container = container.as_ref().map(|it| format!(" (container {it})")).unwrap_or_default();
    format!("{workload}{namespace}{container}")
}

/// Where something is that was not judged, and whose it is.
pub(super) fn unjudged(Unjudged { source, location, .. }: &Unjudged) -> String {
    let is_named = |it: &&Source| location.is_none() || it.container.is_some();
    let who = source.as_ref().filter(is_named).map(|source| affected(&source.into()));
    location.iter().map(ToString::to_string).chain(who).collect::<Vec<_>>().join(": ")
}

/// Who sent what where, and how it ended.
pub(super) fn sighting(finding: &Finding) -> String {
    let late =
        finding.late_outcome.map(|outcome| ending(outcome, finding.protocol, finding.late_status));
    let late = late.map(|it| format!(" within two seconds, and then {it}")).unwrap_or_default();
    let certificate = match finding.diagnosis.cause {
        Cause::CertificateRejected => ", and then left at the certificate",
        _ if finding.certificate_rejected => REJECTED_CERTIFICATE,
        _ => "",
    };
    request(finding) + &late + certificate
}

fn request(finding: &Finding) -> String {
    let (who, ending) =
        (who(&finding.source), ending(finding.outcome, finding.protocol, finding.status));
    let proxy =
        finding.proxy.map_or_else(|| "a proxy".to_owned(), |proxy| format!("proxy {proxy}"));
    match (finding.fault, finding.target.as_ref().map(target)) {
        (Fault::Bypass, Some(target)) if finding.outcome == Outcome::NoSuchName => {
            format!("{who} skipped the proxy and looked up {target}, which {ending}")
        }
        (Fault::Bypass, Some(target)) => {
            format!("{who} skipped the proxy and tried {target}, which {ending}")
        }
        _ if finding.outcome == Outcome::NotTried => {
            format!("{who} uses the network, and has a proxy that {ending}")
        }
        (_, Some(target)) => format!("{who} sent {target} to {proxy}, which {ending}"),
        (_, None) if finding.proxy.is_none() => {
            format!("{who} could not use its proxy, which {ending}")
        }
        (_, None) => format!("{who} could not use {proxy}, which {ending}"),
    }
}

/// What the proxy or the server did.
fn ending(outcome: Outcome, protocol: Option<Protocol>, code: Option<u16>) -> String {
    let status = code.map(|code| format!(" ({code})")).unwrap_or_default();
    match (outcome, protocol, code) {
        (Outcome::NoAnswer, ..) => "did not answer".to_owned(),
        (Outcome::TimedOut, ..) => "timed out".to_owned(),
        (Outcome::Refused, ..) => "refused the connection".to_owned(),
        (Outcome::Unreachable, ..) => "cannot be reached".to_owned(),
        (Outcome::Abandoned, ..) => "had not answered when the client gave up".to_owned(),
        (Outcome::NoSuchName, ..) => "does not resolve".to_owned(),
        (Outcome::NotTried, ..) => "cannot be reached by its URL".to_owned(),
        (Outcome::AuthRequired, ..) => format!("asked for credentials{status}"),
        (_, None, _) => "did not take its TLS handshake".to_owned(),
        // The status may be the target's, passed on.
        (_, Some(Protocol::Http), Some(status)) => format!("answered {status}"),
        (Outcome::Forwarded, ..) => format!("forwarded it{status}"),
        (Outcome::Denied, ..) => format!("refused it{status}"),
        (Outcome::Failed, ..) => format!("could not reach it{status}"),
    }
}

/// A sender in a few words.
pub fn who(source: &Source) -> String {
    let mut text = match (&source.process, source.address) {
        (Some(process), _) => process.clone(),
        (None, Some(address)) => address.to_string(),
        (None, None) => "a process".to_owned(),
    };
    let pod = match (&source.namespace, &source.pod, &source.pod_uid) {
        (Some(namespace), Some(pod), _) => Some(format!("pod {namespace}/{pod}")),
        (.., uid) => uid.as_ref().map(|uid| format!("pod {uid}")),
    };
    let owner = source
        .workload
        .as_ref()
        .filter(|it| source.namespace.is_some() && **it != Workload::LonePod);
    let details = [
        source.pid.map(|pid| format!("pid {pid}")),
        source.unit.clone(),
        (source.kind == SourceKind::Probe)
            .then(|| source.probe.map_or("probe", ProbeKind::title).into()),
        pod,
        source.container.as_ref().map(|container| format!("container {container}")),
        owner.map(ToString::to_string),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    if !details.is_empty() {
        let _ = write!(text, " ({})", details.join(", "));
    }
    text
}

fn target(target: &FoundTarget) -> String {
    let address = target.address.map(|address| address.to_string());
    let place = match (target.host.as_deref().or(address.as_deref()), target.port) {
        (None, _) if target.object.is_none() => "many targets".to_owned(),
        // A call that the API server relays shows its object, and no address.
        (None, Some(port)) => format!("a call for port {port}"),
        (None, None) => "a call".to_owned(),
        (Some(""), None) => "no host".to_owned(),
        (Some(_), _) => target.place().unwrap_or_default(),
    };
    let kind: &str = target.kind.into();
    match target.object.as_ref().or(target.host.as_ref().and(address.as_ref())) {
        Some(detail) => format!("{place} ({kind}, {detail})"),
        None => format!("{place} ({kind})"),
    }
}
