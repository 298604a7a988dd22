//! Parses YAML of any shape that its size allows, and tells a limit from a mistake.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Budget, Error, ExternalMessageSource, Options};

const MAX_DEPTH: usize = 64;
/// Only anchors and aliases can make more of a text than its size. The end of a list or a mapping
/// counts as a value too.
const MAX_REPEATED_VALUES: usize = 500_000;
const MAX_REPEATED_BYTES: usize = 64 << 20;
/// The most that the parser makes of a text without aliases, as in `[:,:,:]`.
const MAX_EVENTS_A_BYTE: usize = 2;

/// Why a text was not parsed. Its message never quotes the text, which may hold a credential.
#[derive(Debug)]
pub enum YamlError {
    /// It has more levels than are read.
    TooDeep,
    /// Its anchors and aliases stand for too many values.
    TooManyRepeats,
    /// They stand for too much text.
    TooMuchRepeatedText,
    /// It is not YAML, or not of the wanted type. The parser's own message may quote it.
    Invalid(Box<Error>),
}

impl fmt::Display for YamlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => write!(f, "it is nested more than {MAX_DEPTH} deep"),
            Self::TooManyRepeats => write!(
                f,
                "its anchors and aliases stand for more than {MAX_REPEATED_VALUES} values"
            ),
            Self::TooMuchRepeatedText => write!(
                f,
                "with its aliases written out, it is larger than {} MiB",
                MAX_REPEATED_BYTES >> 20
            ),
            Self::Invalid(error) => match error.location() {
                Some(place) => write!(f, "it is not valid YAML in line {}", place.line()),
                None => f.write_str("it is not valid YAML"),
            },
        }
    }
}

impl std::error::Error for YamlError {}

/// The documents of `text`, whose size the caller has bounded.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, YamlError> {
    serde_saphyr::from_str_multiple_with_options(text, options(text.len()))
        .map_err(|error| limit_behind(&error).unwrap_or(YamlError::Invalid(Box::new(error))))
}

/// The parser's own budget would refuse ordinary files of a megabyte.
fn options(bytes: usize) -> Options {
    let mut budget = Budget::default();
    // The limit on aliases starts anew in each document. This one holds for them all.
    budget.max_events = MAX_EVENTS_A_BYTE * bytes + MAX_REPEATED_VALUES;
    budget.max_nodes = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget.max_depth = MAX_DEPTH;
    budget.max_recorded_anchor_events = MAX_REPEATED_VALUES;
    budget.max_recorded_anchor_bytes = MAX_REPEATED_BYTES;
    budget.max_total_scalar_bytes = MAX_REPEATED_BYTES;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_REPEATED_VALUES;
    // A parser that keeps comments refuses a long run of them.
    options.emit_comments = false;
    options
}

fn limit_behind(error: &Error) -> Option<YamlError> {
    match error {
        Error::WithSnippet { error, .. } | Error::AliasError { error, .. } => limit_behind(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(YamlError::TooDeep),
        Error::Budget {
            breach: BudgetBreach::RecordedAnchorEvents { .. } | BudgetBreach::Events { .. },
            ..
        }
        | Error::AliasReplayLimitExceeded { .. } => Some(YamlError::TooManyRepeats),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => Some(YamlError::TooMuchRepeatedText),
        // The scanner reads ahead, so it can meet its own limit on nesting first.
        Error::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(cause)
                if matches!(cause.kind(), ErrorKind::RecursionLimitExceeded) =>
            {
                Some(YamlError::TooDeep)
            }
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::documents;

    fn error(text: &str) -> Option<String> {
        documents::<Value>(text).err().map(|error| error.to_string())
    }

    #[test]
    fn what_only_its_size_bounds_is_parsed() {
        let anchors: Vec<_> = (0..50_001).map(|n| format!("&a{n} x")).collect();
        for (shape, text) in [
            ("documents", "---\na: 1\n".repeat(2000)),
            ("anchors", format!("[{}]", anchors.join(","))),
            ("aliases of one anchor", format!("[&a x, {}]", "*a,".repeat(50_001))),
            ("merges", format!("- &a {{k: v}}\n{}", "- <<: *a\n".repeat(10_001))),
            ("comments", format!("a:\n{0}- {0}  b\n", "# Why.\n".repeat(200))),
        ] {
            assert_eq!(error(&text), None, "{shape}");
        }
    }

    #[test]
    fn aliases_are_counted_over_all_documents() {
        let document = format!("---\n[&a [{}], {}]\n", "x,".repeat(998), "*a,".repeat(200));
        assert_eq!(error(&document.repeat(2)), None);
        assert!(error(&document.repeat(3)).is_some_and(|it| it.contains("500000 values")));
    }

    #[test]
    fn each_limit_holds_at_its_edge_and_is_named() {
        type Make = fn(usize) -> String;
        let limits: [(usize, &str, Make); 3] = [
            (64, "64 deep", |n| "[".repeat(n) + &"]".repeat(n)),
            (500, "500000 values", |n| format!("[&a [{}], {}]", "x,".repeat(998), "*a,".repeat(n))),
            (1023, "64 MiB", |n| format!("[&a {}, {}]", "x".repeat(1 << 16), "*a,".repeat(n))),
        ];
        for (limit, name, make) in limits {
            assert_eq!(error(&make(limit)), None, "{name}");
            let message = error(&make(limit + 1)).unwrap_or_default();
            assert!(message.contains(name), "{name}: {message}");
        }
        assert_eq!(error(&"[".repeat(1000)).unwrap(), "it is nested more than 64 deep");
    }
}
