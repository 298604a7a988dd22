//! The answer of `report`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use proxywatch_dialects::{Cause, Change, Edit, Fault};
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

use crate::diagnostic::{Affected, Diagnostic, Item, Owner, Severity, State};
use crate::render::account;
use crate::report::{ClusterName, Report, ReportCoverage, ReportScope};
use crate::traffic::finding::to_the_second;

#[skip_serializing_none]
#[derive(Serialize)]
struct WrittenReport<'a> {
    #[serde(serialize_with = "to_the_second")]
    time: Timestamp,
    #[serde(serialize_with = "to_the_second")]
    since: Timestamp,
    cluster: &'a ClusterName,
    namespace: Option<&'a str>,
    #[serde(serialize_with = "one_by_one")]
    items: &'a [Item],
    #[serde(flatten)]
    coverage: &'a ReportCoverage,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct WrittenItem<'a> {
    edit: &'a Owner,
    severity: Severity,
    state: State,
    last_seen: Option<Timestamp>,
    affected: &'a BTreeSet<Affected>,
    nodes: &'a BTreeSet<String>,
    problems: Vec<WrittenProblem>,
    edits: Vec<Edit>,
    changes: Vec<Change>,
    commands: &'a [String],
}

#[skip_serializing_none]
#[derive(Serialize)]
pub(super) struct WrittenProblem {
    state: State,
    severity: Severity,
    fault: Fault,
    cause: Cause,
    count: u64,
    targets: BTreeSet<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_more_targets: bool,
    why: String,
    fix: Option<String>,
}

impl WrittenProblem {
    pub fn new(diagnostic: &Diagnostic, owner: &Owner) -> Self {
        let Diagnostic { state, severity, fault, count, .. } = *diagnostic;
        let Diagnostic { diagnosis, origin, targets, .. } = diagnostic;
        Self {
            state,
            severity,
            fault,
            cause: diagnosis.cause,
            count,
            targets: targets.names.clone(),
            has_more_targets: targets.has_more,
            why: diagnosis.summary.clone(),
            fix: account::fix(&diagnosis.fix, Some(owner), origin.as_ref()),
        }
    }
}

/// The whole of `report`.
pub fn report(Report { about, items, coverage }: &Report) -> impl Serialize {
    let ReportScope { time, since, cluster, namespace } = about;
    WrittenReport {
        time: *time,
        namespace: namespace.as_deref(),
        since: time.saturating_sub(*since).unwrap_or(*time),
        cluster,
        items,
        coverage,
    }
}

fn one_by_one<S: Serializer>(items: &&[Item], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(items.iter().map(item))
}

fn item(item: &Item) -> WrittenItem<'_> {
    WrittenItem {
        edit: &item.owner,
        severity: item.severity(),
        state: item.state(),
        last_seen: item.last_seen(),
        affected: &item.affected,
        nodes: &item.nodes,
        problems: item.diagnostics.iter().map(|it| WrittenProblem::new(it, &item.owner)).collect(),
        edits: item.fix().edits,
        changes: item.changes(),
        commands: &item.commands,
    }
}
