//! Takes findings from the agents' Events, for the nodes that could not be asked.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use proxywatch_core::diagnostic::OriginKind;
use proxywatch_core::render::json::WrittenFinding;
use proxywatch_core::report::ReportBuilder;
use proxywatch_core::traffic::finding::Sighting;

use crate::discovery::{describe, each};
use crate::export::events::{COMPONENT, FINDING_ANNOTATION};

/// Adds the Events of every node but those that have `answered`.
pub(super) async fn stand_in(
    client: &Client,
    namespace: Option<&str>,
    answered: &BTreeSet<String>,
    report: &mut ReportBuilder<'_>,
) {
    let events: Api<Event> = namespace
        .map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name));
    let listing = ListParams::default().fields(&format!("source={COMPONENT}")).limit(250);
    let mut unreadable = 0;
    let listed = each(&events, listing, |event| {
        let node = event.source.as_ref().and_then(|source| source.host.as_ref());
        let Some(node) = node.filter(|node| !answered.contains(*node)) else { return };
        if let Some(sighting) = sighting(&event) {
            report.add_sighting(node, sighting);
            report.coverage.events += 1;
        } else {
            unreadable += 1;
        }
    })
    .await;
    let not_read = &mut report.coverage.not_read;
    not_read.extend(listed.err().map(|error| format!("the agents' Events: {}", describe(&error))));
    if unreadable > 0 {
        not_read.push(format!(
            "{unreadable} of the agents' Events, which carry no usable finding; see `kubectl get events \
             --all-namespaces --field-selector source={COMPONENT}`"
        ));
    }
}

/// Whoever owns a namespace can write Events there, so one speaks only for its own namespace.
fn sighting(event: &Event) -> Option<Sighting> {
    let written: WrittenFinding =
        serde_json::from_str(event.annotations().get(FINDING_ANNOTATION)?).ok()?;
    let mut sighting = Sighting::from(written);
    let finding = &mut sighting.finding;
    // The report finds the keeper by itself, so that an Event cannot add to another's item.
    finding.origin.iter_mut().for_each(|origin| origin.keeper = None);
    let is_of_unit = finding.origin.as_ref().is_some_and(|it| it.kind == OriginKind::Unit);
    let home = finding.source.namespace.as_deref().filter(|_| !is_of_unit).unwrap_or("default");
    if event.namespace()? != home {
        return None;
    }
    finding.count = event.count?.try_into().ok()?;
    Some(sighting)
}
