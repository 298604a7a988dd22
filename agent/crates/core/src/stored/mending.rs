//! Whether newer settings would repeat a finding.

use proxywatch_dialects::{
    Cause, Destination, Environment, Fault, ListedHosts, PossibleClients, Surroundings, Target,
    TargetRole, Url, is_made,
};

use crate::traffic::finding::Finding;

/// Whether a sender with this whole `environment` would no longer meet the fault of `finding`.
pub(crate) fn is_mended_by(finding: &Finding, environment: &Environment) -> bool {
    let is_made = finding.diagnosis.fix.edits.iter().all(|edit| is_made(edit, environment));
    let target = finding.target.as_ref();
    let address = target.and_then(|it| it.address).map(|address| address.to_string());
    let Some((target, host)) = target.and_then(|it| Some((it, it.host.clone().or(address)?)))
    else {
        return is_made;
    };
    match (finding.fault, finding.diagnosis.cause) {
        // Its owner may have chosen another entry than the one that was advised.
        (Fault::Misroute, _) => {
            let urls = &[true, false].map(|secure| Url::new(secure, &host, target.port));
            let around = Surroundings { role: TargetRole::Other, range: None, domain: "" };
            let destination = Destination { urls, around, stands_for: None };
            is_made || PossibleClients::of(environment, None).misroute(destination).is_none()
        }
        (_, Cause::ListTooBroad) => {
            !environment.list_entries().any(|entry| entry == "*")
                && !ListedHosts::of(environment)
                    .contains(&Target::new(host.as_bytes(), target.port))
        }
        _ => is_made,
    }
}
