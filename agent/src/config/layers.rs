//! Finds each setting's value: a flag beats a variable, which beats the config file.

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;
use clap::parser::ValueSource;
use proxywatch_core::config::Mapping;
use proxywatch_core::config::values::{describe, parse_list};
use proxywatch_dialects::printable;

use super::file;
use super::options::{ALL, CONFIG, Flag, Setting};

/// The command line, the environment and the config file, together.
#[derive(Debug)]
pub struct Layers<'a> {
    /// The command line.
    pub matches: &'a ArgMatches,
    pub(super) file: Mapping,
    /// How errors name the file.
    pub(super) file_name: String,
}

impl<'a> Layers<'a> {
    /// Reads the config file that `matches` names, if it names one.
    ///
    /// One file serves every command, so all of its settings are checked, whichever command runs.
    pub fn new(matches: &'a ArgMatches) -> Result<Self> {
        let mut layers = Self { matches, file: Mapping::default(), file_name: String::new() };
        if let Some(path) = layers.one(&CONFIG)? {
            let names = ALL.iter().map(|flag| flag.name).filter(|name| *name != CONFIG.flag.name);
            let keys: Vec<_> = names.chain(["allow"]).collect();
            layers.file_name =
                format!("config file {}", printable(path.as_os_str().as_encoded_bytes()));
            let mapping = file::read(&path).and_then(|value| Mapping::new(value, &keys));
            layers.file = mapping.with_context(|| layers.file_name.clone())?;
        }
        for &flag in ALL {
            layers.list(&Setting { flag, parse: flag.check })?;
        }
        Ok(layers)
    }

    /// The texts given for `flag`, and where.
    fn texts(&self, flag: Flag) -> Result<(Vec<String>, String)> {
        let given =
            self.matches.try_get_many::<String>(flag.name).ok().flatten().into_iter().flatten();
        let texts: Vec<_> =
            given.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect();
        if texts.is_empty() {
            let texts = self.file.texts(flag.name).with_context(|| self.file_name.clone())?;
            return Ok((texts, format!("{}: {}", self.file_name, flag.name)));
        }
        Ok(match self.matches.value_source(flag.name) {
            Some(ValueSource::EnvVariable) => (texts, flag.variable()),
            _ => (texts, format!("--{}", flag.name)),
        })
    }

    /// The value of a setting that takes one.
    pub fn one<T>(&self, setting: &Setting<T>) -> Result<Option<T>> {
        Ok(self.list(setting)?.pop())
    }

    /// The values of a setting.
    pub fn list<T>(&self, setting: &Setting<T>) -> Result<Vec<T>> {
        let (texts, place) = self.texts(setting.flag)?;
        if setting.flag.is_list {
            return parse_list(&texts, &place, setting.parse);
        }
        ensure!(texts.len() <= 1, "{place} takes one value, not a list");
        let parse =
            |text: &String| (setting.parse)(text).with_context(|| describe(&place, text, text));
        texts.iter().map(parse).collect()
    }
}
