//! Explains a request that was seen at the proxy, as far as its sender's settings were read.

use super::abridged::abridged;
use super::evidence::Evidence;
use super::inquiry::{Inquiry, beyond_lists};
use super::list_fault::spellings;
use crate::clients::{Basis, Client, ClientSet, Fitting, Signs};
use crate::fix::Fix;
use crate::model::Lists;
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::{Extent, Host, Url};

/// Says why the request in `evidence` went to the proxy, if one of `known` sent it or a stranger.
pub fn diagnose(evidence: &Evidence<'_>, known: &ClientSet) -> Diagnosis {
    let fitting = known.fitting(evidence.signs());
    let bare = |cause, summary: &str, fix| Diagnosis {
        client: fitting.sole_name(&fitting.clients),
        certain: cause != Cause::Unknown,
        fix,
        ..Diagnosis::new(cause, summary)
    };
    let unread = |why: &str| {
        without_settings(&fitting).unwrap_or_else(|| bare(Cause::Unknown, why, Fix::default()))
    };
    let cut_short = || unread("the process's environment was not read in full");
    let Some(environment) = evidence.sender.environment else {
        return unread("the process's environment was not read");
    };
    if !environment.names_proxy() {
        let summary =
            "no variable or property names a proxy, so a flag, a kubeconfig or the code did";
        let fix = Fix::by_hand(
            "Find where the proxy is set, and remove it or exempt the target there. A kubeconfig's \
             proxy-url has no exemptions, and applies to all that goes through that client.",
        );
        return if environment.is_complete() {
            bare(Cause::ProxySetElsewhere, summary, fix)
        } else {
            cut_short()
        };
    }
    if evidence.target.host == Host::Unix {
        let summary = "the client applies its proxy to a Unix socket, which no list can name";
        let fix = Fix::by_hand("Upgrade the client, or start it without the proxy variables.");
        return bare(Cause::ClientIgnoresNoProxy, summary, fix);
    }
    let url = Url::new(true, &evidence.target.spelling, evidence.target.port);
    let aliases = spellings(&url, evidence.aliases, evidence.around.domain);
    let shorter = abridged(environment, &url, &aliases);
    let mut diagnosis = Inquiry::new(evidence, &shorter, known, &fitting).conclude();
    let Signs { process, program, user_agent, .. } = evidence.signs();
    let own_setting = known.own_setting([process, program.executable.as_deref(), user_agent]);
    diagnosis.certain &= own_setting.is_none() && known.knows_program(evidence.signs());
    diagnosis.fix = diagnosis.fix.noting(own_setting);
    if !environment.is_complete() {
        // Only a fault that rests on what was read can stand; the others rest on what is absent.
        let seen = [Cause::ClientIgnoresNoProxy, Cause::MalformedList, Cause::SyntaxUnsupported];
        let strongest_read = |client: &Client| {
            !client.reads_list() || environment.get(client.dialect().list_name()).is_some()
        };
        let rests_on_what_was_read =
            seen.contains(&diagnosis.cause) && fitting.clients.iter().all(strongest_read);
        // A list that was read is whole, and a second one beyond the cut is most likely the same.
        let list_is_at_fault = environment.extent() == Extent::Start
            && environment.lists().next().is_some()
            && diagnosis.cause >= Cause::MalformedList;
        if !rests_on_what_was_read && !list_is_at_fault {
            return cut_short();
        }
        diagnosis.certain = false;
        diagnosis.summary.push_str("; the environment was not read in full");
    }
    diagnosis
}

/// A client that is known to read no list explains its request whatever its settings are.
fn without_settings(fitting: &Fitting) -> Option<Diagnosis> {
    let (&[client], Basis::Name) = (&fitting.clients[..], fitting.basis) else { return None };
    let Lists::Ignored { remedy } = client.dialect().lists else { return None };
    let summary = format!("{} ignores no_proxy and NO_PROXY", client.dialect().title);
    let diagnosis = Diagnosis {
        client: Some(client.name().to_owned()),
        fix: beyond_lists(remedy),
        ..Diagnosis::new(Cause::ClientIgnoresNoProxy, summary)
    };
    Some(diagnosis.resting_on("the client's name"))
}
