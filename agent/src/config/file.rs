//! Reads the config file into keys and lists of text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use proxywatch_dialects::printable;
use serde_json::Value;

use super::values::items;
use super::yaml;

const MAX_BYTES: u64 = 4 << 20;

/// A YAML mapping whose keys are known to be valid.
#[derive(Debug, Default)]
pub(super) struct Mapping(BTreeMap<&'static str, Value>);

impl Mapping {
    /// Checks the keys of `value` against `known`. `_` may stand for `-`.
    pub fn new(value: Value, known: &[&'static str]) -> Result<Self> {
        let entries = match value {
            Value::Object(entries) => entries,
            Value::Null => return Ok(Self::default()),
            _ => bail!("expected lines of the form `key: value`"),
        };
        let mut mapping = Self::default();
        for (key, value) in entries {
            let normal = key.to_ascii_lowercase().replace('_', "-");
            let name = known
                .iter()
                .find(|name| **name == normal)
                .ok_or_else(|| unknown(&key, &normal, known))?;
            ensure!(
                mapping.0.insert(name, value).is_none(),
                "the key `{name}` is there twice; remove one"
            );
        }
        Ok(mapping)
    }

    pub fn take(&mut self, key: &str) -> Value {
        self.0.remove(key).unwrap_or_default()
    }

    /// A key that is there, but has no value.
    pub fn empty_key(&self) -> Option<&'static str> {
        let is_empty = |key| {
            self.texts(key)
                .is_ok_and(|texts| texts.iter().flat_map(|text| items(text)).next().is_none())
        };
        self.0.keys().copied().find(|key| is_empty(key))
    }

    /// The scalars under `key`, whether there is none, one or a list.
    pub fn texts(&self, key: &str) -> Result<Vec<String>> {
        let values = match self.0.get(key) {
            Some(Value::Array(values)) => &values[..],
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        let text = |value: &Value| match value {
            Value::String(text) => Ok(text.trim().to_owned()),
            Value::Null => Ok(String::new()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => bail!(
                "`{key}` takes plain values; put quotes around one that has brackets or ends in a colon"
            ),
        };
        values.iter().map(text).filter(|text| !matches!(text.as_deref(), Ok(""))).collect()
    }
}

fn unknown(key: &str, normal: &str, known: &[&str]) -> anyhow::Error {
    // A line that lacks the space after its colon can come out as a key, password and all.
    let key = printable(key.split([':', '=']).next().unwrap_or_default().as_bytes());
    match known.iter().min_by_key(|name| strsim::damerau_levenshtein(name, normal)) {
        Some(name) if 3 * strsim::damerau_levenshtein(name, normal) <= name.len() => {
            anyhow!("unknown key `{key}`; did you mean `{name}`?")
        }
        _ => anyhow!("unknown key `{key}`; the keys are {}", known.join(", ")),
    }
}

pub(super) fn read(path: &Path) -> Result<Value> {
    let mut documents: Vec<Value> = yaml::documents_or(&read_text(path)?, with_remedy)?;
    documents.retain(|document| !document.is_null());
    ensure!(documents.len() <= 1, "it has several YAML documents; join them into one");
    Ok(documents.pop().unwrap_or_default())
}

fn with_remedy(error: &serde_saphyr::Error) -> String {
    // The snippet would show the file's lines, which may hold a password.
    match error.without_snippet() {
        serde_saphyr::Error::DuplicateMappingKey { location, .. } => {
            format!("the key in line {} is there twice; remove one", location.line())
        }
        cause => format!(
            "not valid YAML: {cause}; check the indentation, \
             and put quotes around a value that starts with `[` or `*`"
        ),
    }
}

/// Reads a file of settings.
pub fn read_text(path: &Path) -> Result<String> {
    read_verbatim(File::open(path).context("cannot read it")?, MAX_BYTES)
}

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte order mark.
pub fn read_verbatim(source: impl Read, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).context("cannot read it")?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than {} MiB", max_bytes >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
