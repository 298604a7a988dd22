//! The answer of `audit`, which has an entry for each subject.

use proxywatch_dialects::{Cause, Fault};
use serde::{Serialize, Serializer};

use super::advice::Advice;
use super::report::WrittenProblem;
use crate::diagnostic::{Item, Severity};
use crate::predict::{ClusterList, Exposure, Predicted, Predictions, Unjudged};
use crate::render::account;
use crate::traffic::attribute::Source;

#[derive(Serialize)]
struct WrittenAudit<'a> {
    processes: usize,
    containers: usize,
    with_proxy: usize,
    without_proxy: usize,
    #[serde(serialize_with = "findings")]
    findings: Vec<&'a Predicted>,
    #[serde(serialize_with = "bypasses")]
    bypasses: Vec<&'a Predicted>,
    no_proxy: &'a ClusterList,
    not_judged: &'a [Unjudged],
    not_read: Vec<String>,
}

/// A subject, with what ends all its problems.
#[derive(Serialize)]
struct WrittenSubject<'a, T> {
    source: &'a Source,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pids: &'a [u32],
    #[serde(flatten)]
    details: T,
    #[serde(flatten)]
    advice: Advice,
}

#[derive(Serialize)]
struct FindingDetails<'a> {
    severity: Severity,
    problems: Vec<WrittenProblem>,
    misroutes: &'a [Exposure],
    flaws: Vec<WrittenFlaw<'a>>,
}

#[derive(Serialize)]
struct WrittenFlaw<'a> {
    cause: Cause,
    summary: &'a str,
    fix: String,
}

#[derive(Serialize)]
struct BypassDetails<'a> {
    severity: Severity,
    scheme: Option<&'static str>,
    cause: Cause,
    likely: bool,
    summary: &'a str,
}

/// The whole of `audit`, which ends with `list`.
pub fn audit<'a>(
    Predictions { survey, found }: &'a Predictions,
    list: &'a ClusterList,
) -> impl Serialize {
    let having = |is_bypass: bool| {
        let worst = |it: &Predicted| {
            let all = it.prediction.diagnostics.iter();
            all.filter(|it| (it.fault == Fault::Bypass) == is_bypass).map(|it| it.severity).min()
        };
        let mut subjects: Vec<_> = found.iter().filter(|it| worst(it).is_some()).collect();
        subjects
            .sort_by_cached_key(|it| (worst(it), account::affected(&(&it.subject.source).into())));
        subjects
    };
    let secrets =
        survey.secrets.iter().map(|name| format!("Secret {name}: Secrets are never read"));
    WrittenAudit {
        processes: survey.processes,
        containers: survey.containers,
        with_proxy: survey.with_proxy().count(),
        without_proxy: survey.without_proxy,
        findings: having(false),
        bypasses: having(true),
        no_proxy: list,
        not_judged: &survey.not_judged,
        not_read: survey.not_read.iter().cloned().chain(secrets).collect(),
    }
}

/// Its fix serves all its problems together, so that a variable has one new value wherever it is named.
fn subject<T>(predicted: &Predicted, details: T) -> Option<WrittenSubject<'_, T>> {
    let (owner, first) = predicted.diagnostics().next()?;
    let (source, mut item) = (&predicted.subject.source, Item::new(owner));
    for (_, diagnostic) in predicted.diagnostics() {
        item.add(source, diagnostic, [predicted.subject.present()]);
    }
    let advice = Advice::new(&item.fix(), Some(&item.owner), first.origin.as_ref(), item.changes());
    Some(WrittenSubject { source, pids: &predicted.pids, details, advice })
}

fn findings<S: Serializer>(all: &[&Predicted], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().filter_map(|predicted| {
        let prediction = &predicted.prediction;
        let flaws = prediction.flaws.iter().map(|flaw| WrittenFlaw {
            cause: flaw.cause,
            summary: &flaw.summary,
            fix: account::fix(&flaw.fix, None, None).unwrap_or_else(|| flaw.cause.remedy().into()),
        });
        let details = FindingDetails {
            severity: prediction.diagnostics.iter().map(|it| it.severity).min()?,
            problems: predicted
                .diagnostics()
                .map(|(owner, it)| WrittenProblem::new(&it, &owner))
                .collect(),
            misroutes: &prediction.exposures,
            flaws: flaws.collect(),
        };
        subject(predicted, details)
    }))
}

fn bypasses<S: Serializer>(all: &[&Predicted], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().filter_map(|predicted| {
        let prediction = &predicted.prediction;
        let bypass = prediction.diagnostics.iter().find(|it| it.fault == Fault::Bypass)?;
        let details = BypassDetails {
            severity: bypass.severity,
            scheme: prediction.bypassed_scheme,
            cause: bypass.diagnosis.cause,
            likely: bypass.diagnosis.certain,
            summary: &bypass.diagnosis.summary,
        };
        subject(predicted, details)
    }))
}
