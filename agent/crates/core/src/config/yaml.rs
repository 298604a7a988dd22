//! Parses YAML of any shape that its size allows, and tells a limit from a mistake.

use anyhow::{Result, anyhow};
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

/// The documents of `text`, whose size the caller has bounded. The error never quotes the text,
/// which may hold a credential.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    documents_or(text, by_line)
}

fn by_line(error: &Error) -> String {
    match error.location() {
        Some(place) => format!("it is not valid YAML in line {}", place.line()),
        None => "it is not valid YAML".to_owned(),
    }
}

/// The one document of a tenant's `text`. It may have no aliases, so it stays as small as it looks.
pub(super) fn without_aliases(text: &str) -> Result<serde_json::Value> {
    let mut options = options(text.len());
    options.budget.iter_mut().for_each(|budget| (budget.max_aliases, budget.max_anchors) = (0, 0));
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match limit_behind(&error) {
        Some(_) => anyhow!("it has an anchor or an alias, or is nested too deep; put quotes around a value that starts with `*`"),
        None => anyhow!(by_line(&error)),
    })
}

/// The same, where `mistake` words an error that is not one of a limit.
pub fn documents_or<T: DeserializeOwned>(
    text: &str,
    mistake: fn(&Error) -> String,
) -> Result<Vec<T>> {
    serde_saphyr::from_str_multiple_with_options(text, options(text.len()))
        .map_err(|error| anyhow!(limit_behind(&error).unwrap_or_else(|| mistake(&error))))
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

fn limit_behind(error: &Error) -> Option<String> {
    let too_deep = || format!("it is nested more than {MAX_DEPTH} deep");
    match error {
        Error::WithSnippet { error, .. } | Error::AliasError { error, .. } => limit_behind(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(too_deep()),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => Some(format!(
            "its anchors and aliases stand for more than {MAX_REPEATED_VALUES} values or {} MiB",
            MAX_REPEATED_BYTES >> 20
        )),
        // The scanner reads ahead, so it can meet its own limit on nesting first.
        Error::ExternalMessage { source, .. } => {
            let ExternalMessageSource::Parser(cause) = &**source else { return None };
            matches!(cause.kind(), ErrorKind::RecursionLimitExceeded).then(too_deep)
        }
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
