//! Whatever a file holds and whichever reader gets it, what `check` says is safe to print, and
//! points at a line.

use proxywatch_core::cluster::Snapshot;
use proxywatch_core::files::{FileSet, Reached};
use proxywatch_core::predict::Predictions;
use proxywatch_core::render::json;
use proxywatch_core::traffic::classify::Exemptions;
use proxywatch_core::traffic::classify::Layout;
use serde_json::{Value, json};

const NAMES: [&str; 7] = ["default/a", "a.yaml", "a.service", "Dockerfile", "a.sh", "a.env", "-"];

pub fn check(data: &[u8]) {
    let (text, mut check) = (String::from_utf8_lossy(data), FileSet::default());
    for name in NAMES {
        check.add(name.as_bytes(), &text, Reached::ByName);
    }
    let (layout, snapshot) = (&Layout::default(), &Snapshot::default());
    let predictions =
        Predictions::new(check.survey(layout), None, layout, snapshot, &Exemptions::default());
    let answer = json!(json::check(&predictions.survey, &predictions.items()));
    let all = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut said = all(&answer["not_read"]);
    for problem in all(&answer["problems"]) {
        assert!(problem["line"].as_u64() > Some(0) && problem["fix"] != "", "{problem}");
        said.extend([problem["summary"].clone(), problem["fix"].clone()]);
        said.extend(all(&problem["affects"]));
    }
    for text in said {
        assert!(text.as_str().is_some_and(|text| !text.contains(char::is_control)), "{text}");
    }
}
