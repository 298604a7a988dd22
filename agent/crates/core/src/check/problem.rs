//! What a check finds, in the form that scripts read.

use std::fmt;

use proxywatch_dialects::Cause;
use serde::Serialize;
use serde_with::SerializeDisplay;

/// A line of a file. Its name is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// The file, as it was given or found.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// How bad a problem is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, SerializeDisplay, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Internal traffic would go to the proxy, or a setting cannot work.
    Error,
    /// That depends on the client.
    Warning,
}

impl Severity {
    pub(super) fn error_if(is_sure: bool) -> Self {
        if is_sure { Self::Error } else { Self::Warning }
    }
}

/// The kind of a problem.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, SerializeDisplay, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub enum ProblemCause {
    /// The file's own reader ignores the assignment.
    AssignmentDropped,
    /// A proxy's URL does not parse as it is meant.
    ProxyUrlInvalid,
    /// One that the agent would also give, once a request is sent.
    #[strum(transparent)]
    OfRequest(Cause),
}

/// Something wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Problem {
    /// How bad it is.
    pub severity: Severity,
    /// Where to make the change.
    #[serde(flatten)]
    pub location: Location,
    /// Its kind.
    pub cause: ProblemCause,
    /// The problem, in one sentence.
    pub summary: String,
    /// What to change.
    pub fix: String,
}

/// A problem, and the containers that have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SharedProblem {
    /// The problem.
    #[serde(flatten)]
    pub problem: Problem,
    /// Each container, with its workload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub affects: Vec<String>,
}

/// Something that could not be judged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay)]
pub struct NotJudged {
    /// Where it is, if it is in a file.
    pub location: Option<Location>,
    /// What it is, and why.
    pub reason: String,
}

impl fmt::Display for NotJudged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

/// The result of a check.
#[derive(Debug, Serialize)]
pub struct CheckReport {
    /// How many files were read.
    pub files: usize,
    /// How many containers, units, images and other environments in them name a proxy.
    pub with_proxy: usize,
    /// The problems, the errors first.
    pub problems: Vec<SharedProblem>,
    /// What could not be judged.
    pub not_read: Vec<NotJudged>,
}

impl CheckReport {
    /// How many problems have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.problems.iter().filter(|it| it.problem.severity == severity).count()
    }
}
