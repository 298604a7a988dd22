//! A handle on one range of a client's versions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::table::CLIENTS;
use crate::model::{ClientEntry, Dialect, Recognition, Route, TrustSetting};
use crate::syntax::host::number;
use crate::syntax::{Environment, Url};
use crate::wording::distinct;

/// A client, over a range of versions that choose a proxy alike. Parses from `NAME[@VERSION]`.
#[derive(Clone, Copy)]
pub struct Client {
    entry: &'static ClientEntry,
    dialect: &'static Dialect,
}

impl Client {
    /// Every modelled client and range of versions, by name and then oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        CLIENTS
            .iter()
            .flat_map(|entry| entry.versions.iter().map(move |dialect| Self { entry, dialect }))
    }

    /// The name, such as `python-requests`.
    pub fn name(self) -> &'static str {
        self.entry.name
    }

    /// The other names that it parses from, such as `pip`.
    pub fn familiar_names(self) -> &'static [&'static str] {
        self.entry.familiar_names
    }

    /// The versions meant, such as `<7.86` or `>=7.86, <8.9`; `None` if they all behave alike.
    pub fn versions(self) -> Option<String> {
        let next = Self::named(self.name()).skip_while(|client| *client != self).nth(1);
        match (self.dialect.since, next.map(|next| next.dialect.since)) {
            ("", None) => None,
            ("", Some(until)) => Some(format!("<{until}")),
            (since, None) => Some(format!(">={since}")),
            (since, Some(until)) => Some(format!(">={since}, <{until}")),
        }
    }

    /// The real versions that these rules were checked against. Empty if read from source only.
    pub fn measured(self) -> &'static [&'static str] {
        self.dialect.measured
    }

    /// A condition on these rules that the environment does not show.
    pub fn caveat(self) -> Option<&'static str> {
        self.dialect.caveat
    }

    /// Whether it reads any bypass list.
    pub fn reads_list(self) -> bool {
        self.dialect.reads_list()
    }

    /// Whether `environment` gives it a proxy, for HTTP or for HTTPS.
    pub fn has_proxy(self, environment: &Environment) -> bool {
        [true, false].into_iter().any(|secure| self.dialect.proxy(environment, secure).is_some())
    }

    /// Where it would send `url`. [`route`](crate::route) also says why.
    pub fn route(self, environment: &Environment, url: &Url) -> Route {
        self.dialect.judge(environment, url).route()
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        self.dialect
    }

    pub(crate) fn recognition(self) -> &'static Recognition {
        &self.entry.recognition
    }

    pub(crate) fn trust(self) -> TrustSetting {
        self.entry.trust
    }

    pub(crate) fn named(name: &str) -> impl Iterator<Item = Self> {
        Self::all().filter(move |client| client.name() == name)
    }

    /// The client of this name whose range holds `version`.
    pub(crate) fn at(name: &str, version: &str) -> Option<Self> {
        let version = Some(numbers(version)).filter(|numbers| !numbers.is_empty())?;
        Self::named(name).filter(|client| numbers(client.dialect.since) <= version).last()
    }
}

/// The numbers that a version starts with.
fn numbers(version: &str) -> Vec<u32> {
    let mut dotted =
        version.trim_start_matches('v').split(|c: char| c != '.' && !c.is_ascii_digit());
    dotted.next().unwrap_or_default().split('.').take(4).map_while(number).collect()
}

impl FromStr for Client {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('@').map_or((text, None), |(n, v)| (n, Some(v)));
        let answers_to =
            |client: &Self| client.name() == name || client.entry.familiar_names.contains(&name);
        let newest = Self::all().filter(answers_to).last().ok_or_else(|| {
            let known = distinct(Self::all().map(Self::name)).join(", ");
            format!("unknown client; the known ones are {known}")
        })?;
        let Some(version) = version else { return Ok(newest) };
        // In `kubectl@1.20` the version is kubectl's, which does not tell Go's.
        let own = newest.name();
        if name != own && newest.versions().is_some() {
            return Err(format!(
                "the rules depend on the version of {own}, so write {own}@VERSION"
            ));
        }
        Self::at(own, version).ok_or_else(|| "not a version such as 7.88.1".to_owned())
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.versions() {
            Some(versions) => f.pad(&format!("{} ({versions})", self.name())),
            None => f.pad(self.name()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Client {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl PartialEq for Client {
    fn eq(&self, other: &Self) -> bool {
        (self.name(), self.dialect.since) == (other.name(), other.dialect.since)
    }
}

impl Eq for Client {}

impl Hash for Client {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name(), self.dialect.since).hash(state);
    }
}
