//! Checks the keys of a YAML mapping, and gives its values as lists of text.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use proxywatch_dialects::printable;
use serde_json::Value;

use super::values::items;

/// A YAML mapping whose keys are known to be valid.
#[derive(Debug, Default)]
pub struct Mapping(BTreeMap<&'static str, Value>);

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

    /// Removes the value of `key`.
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
