//! Reasons from the clients that could have sent a request to its cause and its fix.

use super::evidence::Evidence;
use super::fault_search::FaultSearch;
use super::list_fault::{ListFault, commonest, describe_ruling, sharing, spellings};
use crate::clients::{Basis, Client, ClientSet, Fitting};
use crate::fix::{Fix, Planner, TargetRole, additions, why_it_will_not_last};
use crate::model::{Route, Ruling};
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::environment::ProxySetting;
use crate::syntax::{Environment, ListFlaw, Protocol, Scheme, Url};
use crate::wording::{distinct, series, shown};

/// The ports on which API servers are usually reached.
const API_PORTS: [u16; 4] = [443, 6443, 8443, 16443];

pub(crate) struct Inquiry<'a> {
    evidence: &'a Evidence<'a>,
    environment: &'a Environment,
    model: &'a ClientSet,
    url: Url,
    /// The fitting clients that could have used a proxy here.
    suspects: Fitting,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        evidence: &'a Evidence<'a>,
        environment: &'a Environment,
        model: &'a ClientSet,
        fitting: &Fitting,
    ) -> Self {
        let target = evidence.target;
        // A tunnel does not show its scheme. The likelier comes first.
        let schemes: &[bool] = match (evidence.protocol, target.scheme) {
            (Protocol::Http, scheme) => &[scheme == Some(Scheme::Https)],
            _ if target.port == Some(80) => &[false, true],
            _ => &[true, false],
        };
        let urls: Vec<_> =
            schemes.iter().map(|&secure| Url::new(secure, &target.spelling, target.port)).collect();
        let explain = |fitting: &Fitting| {
            urls.iter().find_map(|url| {
                let able = |client: &Client| {
                    client.dialect().proxy(environment, url.secure).is_some()
                        && client.dialect().judge(environment, url).route() != Route::Error
                };
                let clients: Vec<_> = fitting.clients.iter().copied().filter(able).collect();
                (!clients.is_empty()).then(|| (url.clone(), Fitting { clients, ..*fitting }))
            })
        };
        // A client that would not use this proxy is running code that reads the settings by itself.
        let explained = Some(fitting).filter(|it| it.basis != Basis::Nothing).and_then(explain);
        let (url, suspects) = explained.unwrap_or_else(|| {
            let fallback = fallback_clients(model, environment, evidence);
            explain(&fallback).unwrap_or((urls[0].clone(), fallback))
        });
        Self { evidence, environment, model, url, suspects }
    }

    pub fn conclude(&self) -> Diagnosis {
        let Self { evidence, environment, url, suspects, .. } = self;
        if let Some(diagnosis) = self.beyond_any_list() {
            return diagnosis;
        }
        let aliases = spellings(url, evidence.aliases, evidence.around.domain);
        let search = FaultSearch::new(environment, url, &aliases);
        let proxying =
            suspects.clients.iter().filter(|it| !it.dialect().bypasses(environment, url));
        // A client that reads no list explains anything, so it is blamed only when no other is.
        let (readers, listless): (Vec<_>, Vec<_>) = proxying
            .map(|&client| (client, search.fault_of(client)))
            .partition(|(client, _)| client.reads_list());
        let faults = if readers.is_empty() { &listless } else { &readers };

        let Some((lead, fault)) = commonest(faults) else { return self.covered() };
        let blamed = sharing(faults, |other| other.cause() == fault.cause());
        let who = self.who(&sharing(faults, |other| other == fault));
        let by_elimination = readers.is_empty() && listless.len() < suspects.clients.len();
        let summary = if url.host.is_empty() {
            "the request names no host".to_owned()
        } else if by_elimination {
            let titles = series(blamed.iter().map(|client| client.dialect().title), "or");
            format!(
                "the list covers {}; of the clients that fit, only {titles} ignores it",
                shown(&url.host)
            )
        } else {
            fault.describe(&who, url)
        };
        let client = suspects.sole_name(&blamed);
        let certain = suspects.sole_name(&suspects.clients).is_some()
            && blamed.len() == readers.len() + listless.len()
            && !matches!(fault, ListFault::Unexpanded { .. });
        let diagnosis = Diagnosis { client, certain, ..Diagnosis::new(fault.cause(), summary) };
        match fault {
            _ if url.host.is_empty() => {
                helpless(diagnosis, "give the address a host, such as localhost")
            }
            ListFault::NoSupport { remedy } if certain && !by_elimination => {
                helpless(diagnosis, remedy)
            }
            ListFault::NoSupport { remedy } => self.last_resort(diagnosis, remedy),
            _ => {
                let listless = listless.last().map(|(client, _)| *client);
                self.with_edit(&diagnosis, Some(*lead), listless).unwrap_or(diagnosis)
            }
        }
    }

    /// For a known client that reads a list, but can match no entry to a name that ends in a dot.
    fn beyond_any_list(&self) -> Option<Diagnosis> {
        let Self { evidence, environment, url, suspects, .. } = self;
        let client = suspects.sole_name(&suspects.clients).filter(|_| url.host.ends_with('.'))?;
        let planner = Planner { clients: &suspects.clients, is_known: true, environment, url };
        let additions = additions(url, evidence.around);
        let reads_list = suspects.clients.iter().all(|client| client.reads_list());
        if !reads_list || additions.is_empty() || planner.can_serve_any(&additions) {
            return None;
        }
        let who = self.who(&suspects.clients);
        let summary =
            format!("the requested name ends in a dot, and {who} matches no entry to such a name");
        let diagnosis = Diagnosis {
            client: Some(client),
            certain: true,
            ..Diagnosis::new(Cause::ClientIgnoresNoProxy, summary)
        };
        Some(helpless(diagnosis, "have the program ask for the name without its last dot"))
    }

    /// `diagnosis` with the edit that serves `lead` and the other suspects, and a warning if the
    /// sender may be a client that is `listless`.
    fn with_edit(
        &self,
        diagnosis: &Diagnosis,
        lead: Option<Client>,
        listless: Option<Client>,
    ) -> Option<Diagnosis> {
        let Self { evidence, environment, url, suspects, .. } = self;
        let additions = additions(url, evidence.around);
        let plan = |others: &[Client], is_known| {
            let readers = others.iter().copied().filter(|client| client.reads_list());
            let clients = distinct(lead.into_iter().chain(readers));
            let plan = Planner { clients: &clients, is_known, environment, url }.plan(&additions);
            let is_enough = if is_known {
                plan.served.len() == clients.len()
            } else {
                !additions.is_empty() && !plan.served.is_empty()
            };
            (is_enough && !plan.edits.is_empty()).then_some(plan)
        };
        let for_named =
            || plan(&suspects.clients, true).filter(|_| lead.is_some() && suspects.is_named());
        let for_any = || {
            let mut clients = fallback_clients(self.model, environment, evidence).clients;
            // A client that has named itself reads either properties or variables.
            let is_jvm = |client: &Client| client.dialect().is_jvm();
            if suspects.is_named() {
                clients.retain(|any| suspects.clients.iter().any(|it| is_jvm(it) == is_jvm(any)));
            }
            plan(&clients, false)
        };
        let plan = for_named().or_else(for_any)?;
        let role = evidence.around.role;
        let entry = if plan.adds_lasting {
            "If the client reads no ranges, the entry for the host"
        } else {
            "The entry"
        };
        let wont_last = why_it_will_not_last(url, role).filter(|_| plan.needs_host);
        // The one client that reads no list and shares a layout talks only to API servers.
        let is_api_server = role == TargetRole::ApiServer && API_PORTS.contains(&url.port());
        let listless = listless.filter(|_| is_api_server || suspects.is_named());
        let fix =
            Fix::from(plan.edits).noting(wont_last.map(|why| format!("{entry} {why}."))).noting(
                listless
                    .map(|it| format!("A list does not help if this is {}.", it.dialect().title)),
            );
        Some(Diagnosis { fix, ..diagnosis.clone() })
    }

    /// For a client that seems to ignore its list. That is said only once the list is as plain as
    /// it can be, since the sender may be one that reads it in a way that the model lacks.
    fn last_resort(&self, diagnosis: Diagnosis, remedy: &str) -> Diagnosis {
        match self.with_edit(&diagnosis, None, None) {
            Some(plainer) => Diagnosis {
                certain: false,
                fix: plainer.fix.noting([format!("If that changes nothing, {remedy}.")]),
                ..plainer
            },
            None => helpless(diagnosis, remedy),
        }
    }

    /// Every suspect's own rules send the request direct, so the sender follows other rules.
    fn covered(&self) -> Diagnosis {
        let Self { evidence, environment, model, url, suspects } = self;
        if suspects.basis == Basis::Layout {
            return Self::new(evidence, environment, model, &model.any_reader()).conclude();
        }
        let rulings = suspects.clients.iter().map(|it| it.dialect().consult(environment, url));
        let ruling = rulings.max_by_key(|ruling| matches!(ruling, Ruling::Listed(..)));
        if let Some(Ruling::Listed(list, _)) = ruling
            && let flaws @ [_, ..] = &ListFlaw::serious(&list.name, &list.value)[..]
        {
            let (name, flaws) = (&list.name, series(flaws, "and"));
            let summary = format!("{name} has {flaws}, which this program may not overlook");
            let spoiled = Diagnosis::new(Cause::MalformedList, summary);
            return self.with_edit(&spoiled, None, None).unwrap_or(spoiled);
        }
        let why = ruling
            .and_then(|ruling| describe_ruling(&ruling, &self.who(&suspects.clients), url))
            .unwrap_or_else(|| "the list covers the target".to_owned());
        let client = suspects.sole_name(&suspects.clients);
        let ignored = |rest: &str| Diagnosis {
            client: client.clone(),
            ..Diagnosis::new(Cause::ClientIgnoresNoProxy, format!("{why}, but {rest}"))
        };
        let remedy = "upgrade the program, or give it the exception in its own settings";
        // A SOCKS client may judge a name, and then send the address that it resolved to.
        if matches!(evidence.protocol, Protocol::Socks4 | Protocol::Socks5) && url.address.is_some()
        {
            let fix = Fix::by_hand(format!("List the name if it used one. Otherwise {remedy}."));
            return Diagnosis {
                fix,
                ..ignored("the program did not apply that, or asked for a name")
            };
        }
        let diagnosis =
            Diagnosis { certain: client.is_some(), ..ignored("the program did not apply that") };
        self.last_resort(diagnosis, remedy)
    }

    /// Names `clients` as the subject of a sentence.
    fn who(&self, clients: &[Client]) -> String {
        let newest =
            |client: &&Client| clients.iter().rfind(|c| c.name() == client.name()) == Some(client);
        let titles = distinct(clients.iter().filter(newest).map(|client| client.dialect().title));
        match (self.suspects.basis, &titles[..]) {
            (Basis::Name, [title]) => (*title).to_owned(),
            (Basis::Name, [_, _] | [_, _, _]) => format!("the client ({})", series(titles, "or")),
            _ => "the client".to_owned(),
        }
    }
}

/// The ways in which a client that is not in the model may read its list. Only a JVM reads
/// properties, and one that has them for its proxy most likely does.
fn fallback_clients(
    model: &ClientSet,
    environment: &Environment,
    evidence: &Evidence<'_>,
) -> Fitting {
    let sender = evidence.sender;
    let has_property = environment.proxies().any(ProxySetting::is_property);
    let has_variable = environment.proxies().any(|proxy| !proxy.is_property());
    let reads_properties =
        has_property && (!has_variable || model.may_be_jvm(sender.process, sender.program));
    let mut readers = model.any_reader();
    readers.clients.retain(|client| client.dialect().is_jvm() == reads_properties);
    readers
}

fn helpless(diagnosis: Diagnosis, remedy: &str) -> Diagnosis {
    Diagnosis { fix: beyond_lists(remedy), ..diagnosis }
}

/// The fix for a client that no list can keep from the proxy.
pub(super) fn beyond_lists(remedy: &str) -> Fix {
    Fix::by_hand(format!("No list can help: {remedy}."))
}
