//! Explains why a client went to an external host directly, and what sends it through the proxy.

mod ahead;
mod broad_entry;
mod missing_proxy;

pub use ahead::{ForeseenBypass, foresee_bypass};
use broad_entry::BroadEntry;

use super::cause::Cause;
use super::change::Change;
use super::diagnosis::Diagnosis;
use super::environment::Environment;
use super::identify::Model;
use super::model::{Client, Route, Ruling};
use super::place::Place;
use super::program::Program;
use super::proxy_value::NamedProxy;
use super::repair;
use super::sender::Sender;
use super::url::Url;
use super::wording::{distinct, series, shown};
use crate::printable::printable;

/// The list that a fix proposes where the cluster is not known.
const USUAL_LIST: &str = "localhost,127.0.0.1,.svc,.cluster.local";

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
}

/// How the suspects were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Familiarity {
    /// By the program's name.
    Named,
    /// By its runtime or its libraries.
    Runtime,
    /// They are all the clients that read the variables.
    Stranger,
}

/// One reason for the direct route, and what removes it.
struct Remedy {
    cause: Cause,
    summary: String,
    /// Whether the reason holds for sure, once the client is known.
    is_sure: bool,
    step: String,
    /// The variable or property whose origin is the thing to edit.
    variable: String,
    /// `None` if a new value cannot be written out.
    changes: Option<Vec<Change>>,
    remarks: Vec<&'static str>,
}

impl Remedy {
    /// This one, which also does what `other` does.
    fn and(mut self, other: Self) -> Self {
        let mut own = self.changes.clone().unwrap_or_default();
        let is_new = |change: &&Change| own.iter().all(|it| it.variable != change.variable);
        let further: Vec<_> = other.changes.iter().flatten().filter(is_new).cloned().collect();
        if other.step != self.step && (other.changes.is_none() || !further.is_empty()) {
            self.step = format!("{}, and {}", self.step, other.step);
        }
        own.extend(further);
        self.changes = self.changes.and(other.changes).and(Some(own));
        self.remarks = distinct(self.remarks.into_iter().chain(other.remarks));
        Self { is_sure: self.is_sure && other.is_sure, ..self }
    }
}

struct BypassInquiry<'a> {
    evidence: &'a BypassEvidence<'a>,
    environment: &'a Environment,
    suspects: Vec<Client>,
    familiarity: Familiarity,
    url: Url,
}

/// Says why the connection in `evidence` skipped the proxy.
pub fn diagnose_bypass(evidence: &BypassEvidence<'_>) -> Diagnosis {
    let Some(environment) = evidence.sender.environment else {
        return Diagnosis::unexplained(Cause::Unknown, "the process's environment was not read");
    };
    if !environment.is_complete() {
        // Every cause here rests on a setting's absence, or on a whole list.
        let why_not = "the process's environment was not read in full";
        return Diagnosis::unexplained(Cause::Unknown, why_not);
    }
    let (suspects, familiarity) = suspects(&evidence.sender);
    // A lookup does not show its scheme. The likelier comes first.
    let schemes: &[bool] = match evidence.port {
        Some(80 | 8080) => &[false],
        Some(_) => &[true],
        None => &[true, false],
    };
    let inquiries = schemes.iter().map(|&secure| BypassInquiry {
        evidence,
        environment,
        suspects: suspects.clone(),
        familiarity,
        url: Url::new(secure, evidence.host, evidence.port),
    });
    let inquiries: Vec<_> = inquiries.collect();
    // The fix must then hold for either.
    let for_all = inquiries.iter().filter_map(BypassInquiry::remedy).reduce(Remedy::and);
    for_all.map_or_else(|| inquiries[0].by_code(), |remedy| inquiries[0].conclude(remedy))
}

/// Why `client` would skip the proxy that `environment` names, for the external `url`. `None` if it
/// would not, or if nothing names a proxy.
pub fn why_skipped(
    client: Client,
    environment: &Environment,
    url: &Url,
    place: &Place,
) -> Option<Diagnosis> {
    let ruling = client.dialect().judge(environment, url);
    if !environment.names_proxy()
        || ruling.route() != Route::Direct
        || matches!(ruling, Ruling::Exempt)
    {
        return None;
    }
    let program = &Program::default();
    let evidence = &BypassEvidence {
        sender: Sender { environment: Some(environment), process: None, program, place },
        host: &url.host,
        port: Some(url.port()),
        node_proxy: None,
        cluster_list: USUAL_LIST,
    };
    let (suspects, familiarity) = (vec![client], Familiarity::Named);
    BypassInquiry { evidence, environment, suspects, familiarity, url: url.clone() }.by_settings()
}

fn suspects(&Sender { process, program, .. }: &Sender<'_>) -> (Vec<Client>, Familiarity) {
    let model = Model::without(&[]);
    match (model.by_program(process, program), model.in_process(process, program)) {
        (Some(named), _) => (named, Familiarity::Named),
        (None, Some(held)) => (held, Familiarity::Runtime),
        (None, None) => (variable_readers(), Familiarity::Stranger),
    }
}

fn variable_readers() -> Vec<Client> {
    Client::all().filter(|client| client.reads_list() && !client.dialect().is_jvm()).collect()
}

impl BypassInquiry<'_> {
    /// The diagnosis, if the settings explain the route.
    fn by_settings(&self) -> Option<Diagnosis> {
        self.remedy().map(|remedy| self.conclude(remedy))
    }

    /// A client may lack a proxy and have too broad a list as well, and then the fix mends both.
    fn remedy(&self) -> Option<Remedy> {
        let broad = BroadEntry::find(self);
        let settings = broad.as_ref().map_or(self.environment, |broad| &broad.mended);
        let missing = self.missing_proxy(settings);
        let of_list = broad.as_ref().map(|broad| broad.remedy(self));
        // With both, the owner may have meant no proxy at all.
        let both = |first: Remedy, second| Remedy { is_sure: false, ..first.and(second) };
        [missing, of_list].into_iter().flatten().reduce(both)
    }

    /// The diagnosis where the settings, as most clients read them, lead to the proxy.
    fn by_code(&self) -> Diagnosis {
        let lists_names = |list: &str| {
            let is_of_cluster =
                |entry: &str| [".svc", ".local"].iter().any(|end| entry.ends_with(end));
            repair::entries(list).any(|entry| {
                entry.contains('.') && entry.ends_with(char::is_alphabetic) && !is_of_cluster(entry)
            })
        };
        let list = self.environment.lists().find(|list| lists_names(&list.value));
        if let Some(list) = list.filter(|_| self.url.address.is_some()) {
            let summary = format!(
                "no DNS answer told the name that it wanted, so it is not known whether {} covers \
                 that name or the program ignores its proxy settings",
                list.name
            );
            return Diagnosis::unexplained(Cause::Unknown, &summary);
        }
        self.conclude(self.unused_settings())
    }

    fn conclude(&self, remedy: Remedy) -> Diagnosis {
        let client = self.sole_name().map(str::to_owned);
        let diagnosis = Diagnosis {
            certain: remedy.is_sure && client.is_some(),
            client,
            ..Diagnosis::unexplained(remedy.cause, &remedy.summary)
        };
        let is_shown_as_it_is =
            |change: &Change| printable(change.value.as_bytes()) == *change.value;
        let changes = remedy.changes.filter(|all| all.iter().all(is_shown_as_it_is));
        self.evidence
            .sender
            .advise(diagnosis, &remedy.variable, &remedy.step, &remedy.remarks)
            .with_changes(changes.unwrap_or_default())
    }

    fn sole_name(&self) -> Option<&'static str> {
        match distinct(self.suspects.iter().map(|client| client.name()))[..] {
            [name] if self.familiarity == Familiarity::Named => Some(name),
            _ => None,
        }
    }

    /// The client as the subject of a sentence.
    fn who(&self) -> &'static str {
        match (self.sole_name(), self.suspects.last()) {
            (Some(_), Some(newest)) => newest.dialect().title,
            _ => "the client",
        }
    }

    fn is_jvm(&self) -> bool {
        self.familiarity != Familiarity::Stranger
            && self.suspects.iter().any(|client| client.dialect().is_jvm())
    }

    /// Whether it is Node with no known client, so that its own `fetch` or `http` is the likeliest.
    fn is_plain_node(&self) -> bool {
        self.familiarity == Familiarity::Runtime
            && self.suspects.iter().any(|client| client.recognition().runtime.contains(&"node"))
    }

    /// The names of the settings that name a proxy, as the subject of "is set".
    fn set_proxies(&self) -> String {
        let names: Vec<_> = self.environment.proxies().map(|proxy| shown(&proxy.name)).collect();
        format!("{} {}", series(&names, "and"), if names.len() == 1 { "is" } else { "are" })
    }
}
