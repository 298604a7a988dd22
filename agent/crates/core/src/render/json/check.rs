//! The answer of `check`.

use proxywatch_dialects::{Cause, Edit};
use serde::Serialize;

use crate::diagnostic::{Item, Location, Owner, Severity};
use crate::predict::Survey;
use crate::render::account;

#[derive(Serialize)]
struct WrittenCheck<'a> {
    files: usize,
    with_proxy: usize,
    problems: Vec<FileProblem<'a>>,
    not_read: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// One diagnostic, at its line.
#[derive(Serialize)]
pub(crate) struct FileProblem<'a> {
    pub severity: Severity,
    #[serde(flatten)]
    pub location: &'a Location,
    pub cause: Cause,
    pub summary: String,
    pub fix: String,
    edits: &'a [Edit],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub affects: Vec<String>,
}

/// The `items` of a check, and what its `survey` looked at.
pub fn check<'a>(survey: &Survey, items: &'a [Item]) -> impl Serialize + 'a {
    WrittenCheck {
        files: survey.files,
        with_proxy: survey.with_proxy().count(),
        notes: survey.notes.clone(),
        problems: file_problems(items),
        not_read: unread(survey),
    }
}

/// All that could not be read or judged, a line each.
pub fn unread(survey: &Survey) -> Vec<String> {
    let not_judged =
        survey.not_judged.iter().map(|it| format!("{}: {}", account::unjudged(it), it.reason));
    not_judged.chain(survey.not_read.iter().cloned()).collect()
}

/// The errors come first.
pub(crate) fn file_problems(items: &[Item]) -> Vec<FileProblem<'_>> {
    let mut problems = Vec::new();
    for item in items {
        let Owner::File(location) = &item.owner else { continue };
        let containers = item.affected.iter().filter(|it| it.container.is_some());
        for diagnostic in &item.diagnostics {
            let diagnosis = &diagnostic.diagnosis;
            let consequence = account::consequence(diagnostic).map(|it| format!("; {it}"));
            problems.push(FileProblem {
                severity: diagnostic.severity,
                location,
                cause: diagnosis.cause,
                summary: diagnosis.summary.clone() + &consequence.unwrap_or_default(),
                fix: account::fix(&diagnosis.fix, None, None).unwrap_or_default(),
                edits: &diagnosis.fix.edits,
                affects: containers.clone().map(account::affected).collect(),
            });
        }
    }
    problems.sort_by_key(|problem| (problem.severity, problem.location));
    problems
}
