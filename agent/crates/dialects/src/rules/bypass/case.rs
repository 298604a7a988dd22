//! What is known of one direct request.

use crate::clients::{Client, ClientSet};
use crate::fix::{Fix, sentences};
use crate::rules::diagnosis::{Diagnosis, Sender};
use crate::syntax::{Environment, NamedProxy, Url};
use crate::wording::{distinct, series, shown};

/// What is known about a direct connection, or a lookup, that failed.
#[derive(Clone, Copy, Debug, Hash)]
pub struct BypassEvidence<'a> {
    /// Whose it was.
    pub sender: Sender<'a>,
    /// The name that it wanted, or else the address.
    pub host: &'a str,
    /// The port. A lookup has none.
    pub port: Option<u16>,
    /// The proxy that others on the node use.
    pub node_proxy: Option<&'a NamedProxy>,
    /// The list for a process that has none.
    pub cluster_list: &'a str,
    /// Whether the proxy is known to reach the host, which is then no company host that is down.
    pub proxy_reaches_host: bool,
    /// Whether this very process has sent other requests through a proxy.
    pub uses_proxy: bool,
}

/// How the suspects were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Familiarity {
    /// By the program's name.
    Named,
    /// By its runtime or its libraries.
    Runtime,
    /// They are all the clients that read the variables.
    Stranger,
}

/// The `first` reason for the direct route, with a fix that also ends the `other`.
pub(super) fn both(mut first: Diagnosis, other: Diagnosis) -> Diagnosis {
    first.fix.merge(&other.fix);
    let (certain, setting) = (first.certain && other.certain, first.setting.or(other.setting));
    Diagnosis { certain, setting, ..first }
}

pub(super) struct BypassCase<'a> {
    pub evidence: &'a BypassEvidence<'a>,
    pub environment: &'a Environment,
    pub suspects: Vec<Client>,
    pub familiarity: Familiarity,
    pub url: Url,
}

pub(super) fn variable_readers() -> Vec<Client> {
    Client::all().filter(|client| client.reads_list() && !client.dialect().is_jvm()).collect()
}

impl<'a> BypassCase<'a> {
    pub fn new(evidence: &'a BypassEvidence<'a>, environment: &'a Environment, url: Url) -> Self {
        let (known, Sender { process, program, .. }) = (ClientSet::default(), evidence.sender);
        let (suspects, familiarity) =
            match (known.by_program(process, program), known.in_process(process, program)) {
                (Some(named), _) => (named, Familiarity::Named),
                (None, Some(held)) => (held, Familiarity::Runtime),
                (None, None) => (variable_readers(), Familiarity::Stranger),
            };
        Self { evidence, environment, suspects, familiarity, url }
    }

    /// A reason is certain only once the client is known.
    /// Edits that are only a part of the fix are given in words, so that no program applies them.
    pub fn conclude(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        diagnosis.client = self.sole_name().map(str::to_owned);
        diagnosis.certain &= diagnosis.client.is_some();
        let Sender { process, program, .. } = self.evidence.sender;
        let own_setting =
            ClientSet::default().own_setting([process, program.executable.as_deref(), None]);
        let is_known = self.familiarity != Familiarity::Stranger;
        let opt_ins = self.suspects.iter().filter_map(|it| it.recognition().opt_in);
        let remarks = distinct(opt_ins.filter(|_| is_known).chain(own_setting));
        diagnosis.fix = diagnosis.fix.noting(remarks);
        if diagnosis.setting.is_some() {
            diagnosis.fix = Fix::default().noting(sentences(&diagnosis.fix));
        }
        diagnosis
    }

    fn sole_name(&self) -> Option<&'static str> {
        match distinct(self.suspects.iter().map(|client| client.name()))[..] {
            [name] if self.familiarity == Familiarity::Named => Some(name),
            _ => None,
        }
    }

    /// The client as the subject of a sentence.
    pub fn who(&self) -> &'static str {
        match (self.sole_name(), self.suspects.last()) {
            (Some(_), Some(newest)) => newest.dialect().title,
            _ => "the client",
        }
    }

    pub fn is_jvm(&self) -> bool {
        self.familiarity != Familiarity::Stranger
            && self.suspects.iter().any(|client| client.dialect().is_jvm())
    }

    /// Whether it is Node with no known client, so that its own `fetch` or `http` is the likeliest.
    pub fn is_plain_node(&self) -> bool {
        self.familiarity == Familiarity::Runtime
            && self.suspects.iter().any(|client| client.recognition().runtime.contains(&"node"))
    }

    /// The names of the settings that name a proxy, as the subject of "is set".
    pub fn set_proxies(&self) -> String {
        let names: Vec<_> = self.environment.proxies().map(|proxy| shown(&proxy.name)).collect();
        format!("{} {}", series(&names, "and"), if names.len() == 1 { "is" } else { "are" })
    }
}
