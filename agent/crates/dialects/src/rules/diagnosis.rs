//! What every rule is told of a process, and what every rule answers.

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use crate::clients::Program;
use crate::fix::{Edit, Fix};
use crate::syntax::{Environment, is_list};

/// The process behind a request or a connection.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Sender<'a> {
    /// Its proxy settings, if they were read.
    pub environment: Option<&'a Environment>,
    /// Its name in the kernel.
    pub process: Option<&'a str>,
    /// What its files and its arguments show.
    pub program: &'a Program,
}

/// Why a fault happens, and what ends it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The kind of fault.
    pub cause: Cause,
    /// The client, if the evidence leaves one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// Whether nothing had to be assumed about the client: it is a known program, or no client
    /// would differ.
    pub certain: bool,
    /// The fault, in one sentence.
    pub summary: String,
    /// What ends it.
    #[serde(skip)]
    pub fix: Fix,
    /// The setting that is to be changed by hand, if one is.
    #[serde(skip)]
    pub setting: Option<String>,
    /// For a bypass, whether the settings as the client is known to read them lead to the proxy.
    #[serde(skip)]
    pub settings_suffice: bool,
}

impl Diagnosis {
    /// One that is not certain, names no client and has no fix.
    pub fn new(cause: Cause, summary: impl Into<String>) -> Self {
        Self {
            cause,
            client: None,
            certain: false,
            summary: summary.into(),
            fix: Fix::default(),
            setting: None,
            settings_suffice: false,
        }
    }

    /// The same, where a person is to change `setting` as `sentence` says.
    #[must_use]
    pub fn by_hand(self, setting: &str, sentence: impl Into<String>) -> Self {
        Self { setting: Some(setting.to_owned()), fix: self.fix.noting([sentence]), ..self }
    }

    /// The setting whose owner is the thing to edit. All edits of a list go to one owner, so that
    /// they give one value.
    pub fn deciding_setting(&self) -> Option<&str> {
        let mut edited = self.fix.edits.iter().map(Edit::variable);
        edited
            .clone()
            .filter(|name| is_list(name))
            .min()
            .or(edited.next())
            .or(self.setting.as_deref())
    }

    /// Roughly how many bytes this holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.summary.len() + self.fix.size()
    }

    /// The same, made from settings that were taken from `source` and not from the process.
    #[must_use]
    pub fn resting_on(self, source: &str) -> Self {
        let summary = format!("{}; this rests on {source}, and not on the process", self.summary);
        Self { certain: false, summary, ..self }
    }
}
