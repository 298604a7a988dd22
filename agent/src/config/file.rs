//! Reads the config file into keys and lists of text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use proxywatch_core::settings::FileSettings;
use proxywatch_dialects::printable;
use serde_json::Value;

use super::values::items;
use super::yaml::{self, YamlError};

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
            let normal = key.trim().to_ascii_lowercase().replace('_', "-");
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
    let mut documents: Vec<Value> = yaml::documents(&read_text(path)?).map_err(with_remedy)?;
    documents.retain(|document| !document.is_null());
    ensure!(documents.len() <= 1, "it has several YAML documents; join them into one");
    Ok(documents.pop().unwrap_or_default())
}

fn with_remedy(error: YamlError) -> anyhow::Error {
    let YamlError::Invalid(error) = error else { return error.into() };
    // The snippet would show the file's lines, which may hold a password.
    let cause = error.without_snippet().to_string();
    match error.location().filter(|_| cause.contains("duplicate")) {
        Some(place) => anyhow!("the key in line {} is there twice; remove one", place.line()),
        None => anyhow!(
            "not valid YAML: {cause}; check the indentation, \
             and put quotes around a value that starts with `[` or `*`"
        ),
    }
}

/// Reads a file of settings whose values a no-break space is never meant to be a part of.
pub fn read_text(path: &Path) -> Result<String> {
    let text = read_verbatim(File::open(path).context("cannot read it")?, MAX_BYTES)?;
    // Text pasted from a web page has them.
    Ok(text.replace('\u{a0}', " "))
}

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte order mark.
pub fn read_verbatim(source: impl Read, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).context("cannot read it")?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than {} MiB", max_bytes >> 20);
    // An editor's old habits leave a Ctrl-Z.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.trim_end_matches('\u{1a}').to_owned())
}

/// Reads a unit, a Dockerfile, a script or an env file as its own consumer would.
pub fn read_settings(path: &Path) -> Result<FileSettings> {
    let text = read_verbatim(File::open(path).context("cannot read it")?, MAX_BYTES)?;
    Ok(FileSettings::read(&path.to_string_lossy(), &text)?)
}
