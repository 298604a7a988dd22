//! Judges one environment against what is internal. `audit` and `check` both ask it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use proxywatch_dialects::{
    Amendment, Cause, Client, Environment, Fault, Flaw, ForeseenBypass, Target, amend,
    clients_in_process, commonest_fault, flaws, foresee_bypass, recommend,
};
use serde::Serialize;

use super::exposure::{Destination, Exposure, candidates, exposure};
use super::targets::AuditTargets;
use crate::attribute::Source;
use crate::classify::{AllowRule, AllowRules, Candidate, Kind, Layout};
use crate::cluster::{Snapshot, UNKNOWN, Workload};
use crate::proxies::Proxies;

/// What is wrong with one environment.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Verdict {
    pub misroutes: Vec<Misroute>,
    pub flaws: Vec<Flaw>,
    /// Why the most telling of the misroutes happens.
    #[serde(skip)]
    pub why: Option<(Cause, String)>,
    /// What mends the misroutes and the flaws together.
    #[serde(flatten)]
    pub amendment: Amendment,
    /// Why external requests would skip the proxy.
    #[serde(skip)]
    pub bypass: Option<ForeseenBypass>,
}

impl Verdict {
    pub fn is_likely(&self) -> bool {
        self.misroutes.iter().any(|misroute| misroute.likely)
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Misroute {
    pub kind: Kind,
    pub host: String,
    pub port: u16,
    /// False if it depends on which client is in use, and nothing tells.
    pub likely: bool,
    /// Whether three quarters of the clients that the process may hold would do it.
    #[serde(skip)]
    pub is_usual: bool,
    pub clients: Arc<[Client]>,
    pub reason: String,
}

/// All that a verdict depends on: the settings, a telling name, which samples are allowed, and
/// whether a bypass is.
type Question = (Environment, Option<String>, Vec<bool>, bool);

pub(crate) struct Judge {
    pub targets: AuditTargets,
    allow: AllowRules,
    /// For each sample, the clients that even the best list does not keep from the proxy.
    beyond_help: Vec<Vec<Client>>,
    verdicts: HashMap<Question, Arc<Verdict>>,
    /// Many misroutes have the same long list of clients.
    client_lists: HashSet<Arc<[Client]>>,
}

impl Judge {
    pub fn new(layout: &Layout, snapshot: &Snapshot, allow: &[AllowRule]) -> Self {
        let targets = AuditTargets::new(layout, snapshot);
        let best = Environment::with_proxy_and_list(&recommend(&targets.cluster).value);
        let clients = candidates(&best, None);
        let beyond_help = targets.samples.iter().map(|sample| {
            exposure(&best, &clients, &sample.destination).map(|it| it.clients).unwrap_or_default()
        });
        Self {
            beyond_help: beyond_help.collect(),
            targets,
            allow: AllowRules::new(allow.to_vec()),
            verdicts: HashMap::default(),
            client_lists: HashSet::default(),
        }
    }

    /// What `source` would do with these settings, leaving out what the allow rules cover.
    pub fn verdict(&mut self, source: &Source, environment: &Environment) -> Arc<Verdict> {
        let process = source.process.clone().filter(|name| clients_in_process(name).is_some());
        let samples = self.targets.samples.iter();
        let allowed = samples.map(|sample| self.allows(source, &sample.destination)).collect();
        // A spec names no external host, so only a rule without a target can cover its bypass.
        let any_host = Destination { kind: Kind::External, host: String::new(), port: 0 };
        let question = (environment.clone(), process, allowed, self.allows(source, &any_host));
        if let Some(known) = self.verdicts.get(&question) {
            return Arc::clone(known);
        }
        let verdict = Arc::new(self.answer(&question));
        self.verdicts.insert(question, Arc::clone(&verdict));
        verdict
    }

    /// Whether the rules let `source` send anything to the proxy.
    pub fn exempts(&self, source: &Source) -> bool {
        self.targets.samples.iter().all(|sample| self.allows(source, &sample.destination))
    }

    /// Whether a rule lets `source` send `destination` to the proxy, or past it if it is external.
    pub fn allows(&self, source: &Source, destination: &Destination) -> bool {
        if self.allow.is_empty() {
            return false;
        }
        let target = Target::new(destination.host.as_bytes(), Some(destination.port));
        let mut candidate = source.asking(&target, destination.kind, None);
        if destination.kind == Kind::External {
            candidate.fault = Fault::Bypass;
        }
        let is_covered = |it: &Candidate<'_>| {
            self.allow.first(it, |rule| rule.covers(it, &Proxies::default())).is_some()
        };
        // To the agent, whose rules these are, a pod that stands alone is just `Pod`.
        let as_lone_pod = Candidate { workload: Some(&Workload::LonePod), ..candidate };
        is_covered(&candidate) || (source.pod.is_some() && is_covered(&as_lone_pod))
    }

    fn answer(&mut self, (environment, process, allowed, may_bypass): &Question) -> Verdict {
        let candidates = candidates(environment, process.as_deref());
        let mut exposed = Vec::new();
        for (at, sample) in self.targets.samples.iter().enumerate().filter(|(at, _)| !allowed[*at])
        {
            // What no list could help is left out, unless it is sure to happen: it would flag
            // every process.
            let matters = |it: &Exposure<'_>| {
                it.certain || it.clients.iter().any(|client| !self.beyond_help[at].contains(client))
            };
            let found = exposure(environment, &candidates, &sample.destination).filter(matters);
            exposed.extend(found.map(|exposure| (sample, exposure)));
        }

        let lead = exposed
            .iter()
            .map(|(_, exposure)| exposure)
            .min_by_key(|it| (!it.is_usual, !it.likely, it.destination.kind == Kind::Loopback));
        let why = lead.and_then(|lead| commonest_fault(environment, &lead.clients, &lead.url));
        let flaws = flaws(environment);
        let mut amendment = Amendment::default();
        if !exposed.is_empty() || !flaws.is_empty() {
            let wanted = exposed.iter().flat_map(|(sample, _)| &sample.entries);
            let wanted: Vec<_> = wanted.map(String::as_str).collect();
            amendment = amend(environment, &candidates.clients, &wanted);
        }
        if amendment.fix.is_empty()
            && let Some(lead) = lead
        {
            let remedy = lead.clients.iter().find_map(|client| client.remedy());
            amendment.fix = remedy.map_or_else(
                || "list each such address by itself, or use a client that reads ranges".to_owned(),
                |remedy| format!("no list can help: {remedy}"),
            );
        }

        if let Some(flaw) = flaws.first().filter(|_| amendment.fix.is_empty()) {
            amendment.fix.clone_from(&flaw.fix);
        }

        let misroute = |(_, exposure): (_, Exposure<'_>)| {
            let Destination { kind, host, port } = exposure.destination.clone();
            let Exposure { likely, is_usual, reason, clients, .. } = exposure;
            let known = self.client_lists.get(&clients[..]).cloned();
            let clients = known.unwrap_or_else(|| clients.into());
            self.client_lists.insert(Arc::clone(&clients));
            Misroute { kind, host, port, likely, is_usual, clients, reason }
        };
        let misroutes = exposed.into_iter().map(misroute).collect();
        let is_exempt = *may_bypass || allowed.iter().all(|&allowed| allowed);
        let bypass = bypass(environment, process.as_deref()).filter(|_| !is_exempt);
        Verdict { misroutes, flaws, why, amendment, bypass }
    }
}

/// A proxy that is kept in a Secret has only a stand-in here, which no fix may propose.
fn bypass(environment: &Environment, process: Option<&str>) -> Option<ForeseenBypass> {
    let mut bypass = foresee_bypass(environment, process)?;
    if environment.named_proxies().any(|proxy| proxy.host.to_string().contains(UNKNOWN)) {
        bypass.changes.clear();
        if bypass.cause == Cause::VariableNotRead {
            bypass.fix = format!("set {}_proxy to the proxy, in both letter cases", bypass.scheme);
        }
    }
    Some(bypass)
}
