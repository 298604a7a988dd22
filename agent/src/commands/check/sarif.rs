//! A check as SARIF 2.1.0, which code review tools show beside the lines.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use proxywatch_core::check::{CheckReport, Location, NotJudged, SharedProblem};
use serde_json::{Value, json};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(super) fn log(report: &CheckReport) -> Value {
    let causes: BTreeSet<_> =
        report.problems.iter().map(|it| it.problem.cause.to_string()).collect();
    let rule = |id: &String| json!({"id": id, "shortDescription": {"text": id.replace('_', " ")}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": causes.iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": report.not_read.iter().map(notification).collect::<Vec<_>>(),
            }],
            "results": report.problems.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(SharedProblem { problem, affects }: &SharedProblem) -> Value {
    json!({
        "ruleId": problem.cause,
        "level": problem.severity,
        "message": {"text": format!("{}. Fix: {}.", problem.summary, problem.fix)},
        "locations": [location(&problem.location)],
        "properties": {"affects": affects},
    })
}

fn notification(not_judged: &NotJudged) -> Value {
    json!({
        "level": "warning",
        "message": {"text": format!("Not judged: {}.", not_judged.reason)},
        "locations": not_judged.location.iter().map(location).collect::<Vec<_>>(),
    })
}

fn location(Location { file, line }: &Location) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, ESCAPED_IN_PATHS));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
}
