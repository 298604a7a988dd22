//! A check as SARIF 2.1.0, which code review tools show beside the lines.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use proxywatch_dialects::Cause;
use serde_json::{Value, json};

use super::account;
use super::json::{FileProblem, file_problems};
use crate::diagnostic::{Item, Location, long_digest};
use crate::predict::{PROPOSAL, Survey};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The `items` of a check, and what its `survey` could not judge.
pub fn sarif(survey: &Survey, items: &[Item]) -> Value {
    let problems = file_problems(items);
    let causes: BTreeSet<_> = problems.iter().map(|problem| problem.cause).collect();
    let rule = |cause: &Cause| {
        let (meaning, remedy) = (cause.meaning(), cause.remedy());
        json!({"id": cause, "shortDescription": {"text": meaning}, "help": {"text": remedy}})
    };
    let unjudged = survey.not_judged.iter().map(|it| {
        notification(&format!("{}: {}", account::unjudged(it), it.reason), it.location.as_ref())
    });
    let unread = survey.not_read.iter().map(|what| notification(what, None));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "proxywatch",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": causes.iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": unjudged.chain(unread).collect::<Vec<_>>(),
            }],
            "results": results(&problems),
        }],
    })
}

/// A fingerprint has no line in it, so it stays the same when text is added above.
fn results(problems: &[FileProblem<'_>]) -> Vec<Value> {
    let mut counts = BTreeMap::<_, usize>::new();
    let with_fingerprint = |problem: &FileProblem<'_>| {
        let key =
            format!("{}\n{}\n{}", problem.location.file, problem.cause, problem.affects.join("\n"));
        let digest = long_digest(&key);
        let count = counts.entry(key).or_default();
        *count += 1;
        result(problem, &format!("{digest}:{count}"))
    };
    problems.iter().map(with_fingerprint).collect()
}

fn result(problem: &FileProblem<'_>, fingerprint: &str) -> Value {
    json!({
        "ruleId": problem.cause,
        "level": problem.severity,
        "message": {"text": format!("{}. Fix: {}", problem.summary, problem.fix)},
        "locations": [location(problem.location)],
        "partialFingerprints": {"proxywatch/v1": fingerprint},
        "properties": {"affects": problem.affects},
    })
}

fn notification(what: &str, at: Option<&Location>) -> Value {
    json!({
        "level": "warning",
        "message": {"text": format!("Not judged: {what}.")},
        "locations": Vec::from_iter(at.map(location)),
    })
}

fn location(Location { file, line }: &Location) -> Value {
    // Neither is a file that a viewer could open.
    if let "-" | PROPOSAL = &**file {
        let name = if file == "-" { format!("line {line} of stdin") } else { file.clone() };
        return json!({"logicalLocations": [{"name": name}]});
    }
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, ESCAPED_IN_PATHS));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
}
