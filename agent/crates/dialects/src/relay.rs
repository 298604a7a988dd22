//! Explains a call that the API server was relaying to a pod when it went to the proxy.
//!
//! The API server chooses its route by the pod's address, which the request does not show. So the
//! list is tried on the pod ranges, and those are the fix.

use ipnet::IpNet;

use super::additions::{Addition, is_modest};
use super::cause::Cause;
use super::diagnosis::{Diagnosis, Evidence};
use super::environment::Environment;
use super::fault_search::FaultSearch;
use super::fix::Planner;
use super::model::Client;
use super::url::Url;
use crate::request::Host;

/// More than this are the ranges of single nodes, and the next node would need another.
const MAX_RANGES: usize = 4;
const WHAT_HAPPENED: &str = "the API server relays this call to a pod's address";

/// Says why the relayed request in `evidence` went to the proxy. Its target is the pod's address
/// if that is known.
pub fn diagnose_relay(evidence: &Evidence<'_>, pod_ranges: &[IpNet]) -> Diagnosis {
    let origin = evidence.environment.and_then(|it| evidence.place.origin("NO_PROXY", it));
    let place = evidence.place.phrase(origin.as_ref());
    let has_pod =
        |range: &&IpNet| matches!(evidence.target.host, Host::Address(it) if range.contains(&it));
    let own_range = pod_ranges.iter().find(has_pod).filter(|_| pod_ranges.len() > MAX_RANGES);
    let pod_ranges = own_range.map_or(pod_ranges, std::slice::from_ref);
    let can_be_named =
        (1..=MAX_RANGES).contains(&pod_ranges.len()) && pod_ranges.iter().copied().all(is_modest);
    let named = can_be_named
        .then(|| pod_ranges.iter().map(ToString::to_string).collect::<Vec<_>>().join(","));
    let in_words = |cause, why: &str| Diagnosis {
        fix: Some(match &named {
            Some(ranges) => format!("add {ranges} to NO_PROXY{place}"),
            None => format!("add the cluster's pod range to NO_PROXY{place}"),
        }),
        origin: origin.clone(),
        ..Diagnosis::unexplained(cause, &format!("{WHAT_HAPPENED}, and {why}"))
    };
    let (Some(environment), Some(go)) =
        (evidence.environment.filter(|it| it.is_complete()), Client::named("go").last())
    else {
        return in_words(Cause::Unknown, "its environment was not read in full");
    };
    let Some(url) = uncovered(evidence, pod_ranges, go, environment) else {
        let cause = match environment.lists().next() {
            Some(_) => Cause::EntryMissing,
            None => Cause::NoProxyUnset,
        };
        let mut diagnosis = in_words(cause, "its list does not cover that address");
        if !pod_ranges.is_empty() {
            diagnosis.fix = Some(format!(
                "the list has the known pod ranges, so add the range that this pod is in, which on \
                 the host's network is that of the nodes, to NO_PROXY{place}"
            ));
        }
        return diagnosis;
    };
    let fault = FaultSearch::new(environment, &url, &[]).fault_of(go);
    let why = fault.describe(go.dialect().title, &url.with_host("the pod range"));
    let mut diagnosis = in_words(fault.cause(), &why);
    diagnosis.client = Some(go.name().to_owned());
    // Pods of either address family can be called, so the ranges are added together.
    let all_ranges =
        named.clone().map(|in_variable| Addition { in_variable, ..Addition::range(pod_ranges[0]) });
    let planner = Planner { clients: &[go], is_known: true, environment, url: &url };
    let Some(edit) = planner.plan(all_ranges.as_slice()) else { return diagnosis };
    // A pod on the host's network has an address outside every pod range.
    let certain = matches!(evidence.target.host, Host::Address(_));
    Diagnosis { certain, fix: Some(edit.advice + &place), ..diagnosis }.with_changes(edit.changes)
}

/// An address that the pod may have, and that the list does not cover.
fn uncovered(
    evidence: &Evidence<'_>,
    pod_ranges: &[IpNet],
    go: Client,
    environment: &Environment,
) -> Option<Url> {
    let addresses = match evidence.target.host {
        Host::Address(address) => vec![address],
        _ => pod_ranges.iter().take(MAX_RANGES).filter_map(|it| it.hosts().next_back()).collect(),
    };
    let urls =
        addresses.into_iter().map(|it| Url::new(false, &it.to_string(), evidence.target.port));
    urls.into_iter().find(|url| {
        !matches!(go.dialect().consult(environment, url), super::model::Ruling::Listed(..))
    })
}
