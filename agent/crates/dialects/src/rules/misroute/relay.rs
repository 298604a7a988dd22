//! Explains a call that the API server was relaying to a pod when it went to the proxy.
//!
//! The API server chooses its route by the pod's address, which the request does not show. So the
//! list is tried on the pod ranges, and those are the fix.

use std::net::IpAddr;

use ipnet::IpNet;

use super::evidence::Evidence;
use super::fault_search::FaultSearch;
use crate::clients::Client;
use crate::fix::{Addition, Fix, Planner};
use crate::model::Ruling;
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::{Host, Url};
use crate::wording::series;

/// More than this are the ranges of single nodes, and the next node would need another.
const MAX_RANGES: usize = 4;
const LIST: &str = "NO_PROXY";

/// Says why the relayed request in `evidence` went to the proxy. Its target is the pod's address
/// if that is known.
pub fn diagnose_relay(evidence: &Evidence<'_>, pod_ranges: &[IpNet]) -> Diagnosis {
    let address = match evidence.target.host {
        Host::Address(address) => Some(address),
        _ => None,
    };
    let own_range = pod_ranges.iter().find(|range| address.is_some_and(|it| range.contains(&it)));
    // Pods of either address family can be called, so the ranges are added together.
    let needed = if pod_ranges.len() <= MAX_RANGES {
        pod_ranges
    } else {
        own_range.map_or(&[][..], std::slice::from_ref)
    };
    let found = |cause, why: &str| {
        Diagnosis::new(
            cause,
            format!("the API server relays this call to a pod's address, and {why}"),
        )
    };
    let in_words = match series(needed.iter().map(IpNet::to_string), "and") {
        none if none.is_empty() => format!("Add the cluster's pod range to {LIST}."),
        ranges => format!("Add {ranges} to {LIST}."),
    };
    let environment = evidence.sender.environment.filter(|it| it.is_complete());
    let (Some(environment), Some(go)) = (environment, Client::named("go").last()) else {
        return found(Cause::Unknown, "its environment was not read in full")
            .by_hand(LIST, in_words);
    };

    let url_of = |address: IpAddr| Url::new(false, &address.to_string(), evidence.target.port);
    let url_in = |range: &IpNet| url_of(range.hosts().next_back().unwrap_or(range.addr()));
    let is_uncovered =
        |url: &Url| !matches!(go.dialect().consult(environment, url), Ruling::Listed(..));
    let uncovered = match address {
        Some(address) => Some(url_of(address)).filter(is_uncovered),
        None => pod_ranges.iter().take(MAX_RANGES).map(url_in).find(is_uncovered),
    };
    let Some(url) = uncovered else {
        let has_list = environment.lists().next().is_some();
        let cause = if has_list { Cause::EntryMissing } else { Cause::NoProxyUnset };
        let elsewhere = format!(
            "The list has the known pod ranges, so add the range that this pod is in to {LIST}. On \
             the host's network, that is the range of the nodes."
        );
        let step = if pod_ranges.is_empty() { in_words } else { elsewhere };
        return found(cause, "its list does not cover that address").by_hand(LIST, step);
    };
    let fault = FaultSearch::new(environment, &url, &[]).fault_of(go);
    let why = fault.describe(go.dialect().title, &url.with_host("the pod range"));
    let diagnosis = Diagnosis { client: Some(go.name().to_owned()), ..found(fault.cause(), &why) };
    let mut fix = Fix::default();
    for range in needed {
        let planner = Planner { clients: &[go], is_known: true, environment, url: &url_in(range) };
        fix.merge(&planner.plan(&[Addition::range(*range)]).edits.into());
    }
    if fix.edits.is_empty() || (address.is_some() && own_range.is_none()) {
        return diagnosis.by_hand(LIST, in_words);
    }
    // A pod on the host's network has an address outside every pod range.
    Diagnosis { certain: address.is_some(), fix, ..diagnosis }
}
