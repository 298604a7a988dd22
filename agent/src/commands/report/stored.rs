//! Reads what the agents have stored: the nodes' records, and then the faults.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use proxywatch_core::report::{NodeGap, ReportBuilder};

use crate::commands::progress;
use crate::commands::survey::Scope;
use crate::discovery::{describe, each, status};
use crate::store::objects;

const NO_AGENT: &str = "no agent was found; install the chart, or upgrade it";

/// A fault may hold tens of KiB.
fn in_pages() -> ListParams {
    ListParams::default().limit(100)
}

pub(super) async fn read(client: &Client, scope: &Scope, report: &mut ReportBuilder<'_>) {
    let (mut recorded, mut unreadable) = (None, 0);
    if !matches!(scope, Scope::OnlyNamespace(_)) {
        progress::show("Reading the nodes' records");
        match coverage(client, report).await {
            Ok(count) => recorded = Some(count),
            Err(error) if status(&error) == Some(404) => {}
            Err(error) => report
                .coverage
                .not_read
                .push(format!("which nodes are watched: {}", describe(&error))),
        }
    }
    progress::show("Reading faults");
    let mut has_faults = false;
    let listed = each(&objects::faults(client, scope.namespace()), in_pages(), |object| {
        has_faults = true;
        match objects::content(&object) {
            Ok(fault) => report
                .add_fault(&(object.namespace().unwrap_or_default(), object.name_any()), &fault),
            Err(_) => unreadable += 1,
        }
    })
    .await;
    let coverage = &mut report.coverage;
    match listed {
        Ok(()) if has_faults || recorded != Some(0) => {}
        Err(error) if has_faults => {
            coverage.not_read.push(format!("some faults: {}", describe(&error)));
        }
        Err(error) if status(&error) == Some(403) => {
            let why = "you may not list proxyfaults, as when the chart is missing or its findings.enabled is false";
            coverage.only_predicts_because = Some(why.to_owned());
        }
        Err(error) if status(&error) != Some(404) => {
            coverage.only_predicts_because =
                Some(format!("the faults cannot be listed ({})", describe(&error)));
        }
        _ => coverage.only_predicts_because = Some(NO_AGENT.to_owned()),
    }
    if unreadable > 0 {
        coverage.not_read.push(format!("{unreadable} of the faults, which a later version may have written; upgrade this program"));
    }
}

/// Returns how many nodes have a record.
async fn coverage(client: &Client, report: &mut ReportBuilder<'_>) -> Result<usize> {
    let mut recorded = BTreeSet::new();
    each(&objects::coverages(client), in_pages(), |object| {
        let node = object.name_any();
        match objects::content(&object) {
            Ok(record) => report.add_coverage(&node, record),
            Err(error) => report.coverage.not_asked.push(NodeGap {
                node: node.clone(),
                reason: format!("its record is there, but {error}"),
            }),
        }
        recorded.insert(node);
    })
    .await?;
    each(
        &Api::<PartialObjectMeta<Node>>::all(client.clone()),
        ListParams::default().limit(250),
        |node| {
            let node = Some(node.name_any()).filter(|name| !recorded.contains(name));
            let reason = "it has no record, so no agent runs there or none can write";
            report
                .coverage
                .not_asked
                .extend(node.map(|node| NodeGap { node, reason: reason.into() }));
        },
    )
    .await?;
    Ok(recorded.len())
}
