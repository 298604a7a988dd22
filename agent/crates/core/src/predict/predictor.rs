//! Runs every rule on one subject.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use proxywatch_dialects::{
    Cause, Client, ClientSet, Destination, Diagnosis, Edit, Environment, Fault, Fix,
    ForeseenMisroute, Host, ListedHosts, PossibleClients, Surroundings, Target, flaws,
    foresee_bypass,
};
use serde::Serialize;

use super::cluster_list::list_for_newcomer;
use super::role::{Need, Role};
use super::subject::{Footing, Subject};
use super::targets::{InternalTarget, InternalTargets, TargetClass};
use crate::cluster::{Call, Loopback, Snapshot, Workload};
use crate::diagnostic::{Diagnostic, Grounds, Severity, severity};
use crate::traffic::attribute::Source;
use crate::traffic::classify::{
    Candidate, Classifier, Exemptions, Kind, Layout, is_loopback, is_unknown_short_name,
};

/// What is wrong with one subject. All that have the same settings and role share one.
#[derive(Debug, Default)]
pub struct Prediction {
    /// Its problems. All that is wrong with its list is one of them.
    pub diagnostics: Vec<Diagnostic>,
    /// Each target that it would send to the proxy.
    pub exposures: Vec<Exposure>,
    /// Each flaw of its settings.
    pub flaws: Vec<Diagnosis>,
    /// The scheme for which it would skip the proxy.
    pub bypassed_scheme: Option<&'static str>,
}

/// A target that some clients would send to the proxy.
#[derive(Debug, Serialize)]
pub struct Exposure {
    kind: Kind,
    host: String,
    port: Option<u16>,
    /// Whether most of the subject's possible clients would.
    likely: bool,
    clients: Arc<[Client]>,
    reason: String,
}

/// All that a prediction depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    environment: Arc<Environment>,
    /// The program's name, if it tells its clients.
    process: Option<String>,
    role: Role,
    footing: Footing,
    loopback: Loopback,
    /// The places of the targets that it has a reason to call, and that no rule allows.
    targets: Vec<usize>,
    /// The same for the requests that its spec names.
    calls: Vec<Call>,
    /// The short names among them that the cluster does not know.
    own_hosts: Vec<String>,
    /// The faults that no rule allows it altogether.
    faults: Vec<Fault>,
}

impl Question {
    /// What a fragment lacks may be added to it, and fields may be written in a syntax of their own.
    fn diagnostic(&self, diagnosis: Diagnosis, grounds: Grounds) -> Diagnostic {
        let grounds = match (self.footing, grounds) {
            (Footing::Fields, _) | (Footing::Fragment, Grounds::PredictedMisroute { .. }) => {
                Grounds::Supposed
            }
            _ => grounds,
        };
        Diagnostic::predicted(diagnosis, grounds)
    }
}

pub(super) struct Predictor {
    pub targets: InternalTargets,
    classifier: Classifier,
    allow: Exemptions,
    cluster_list: String,
    clients: ClientSet,
    answers: HashMap<Question, Arc<Prediction>>,
    /// Many exposures have the same long list of clients.
    client_lists: HashSet<Arc<[Client]>>,
}

impl Predictor {
    pub fn new(layout: &Layout, snapshot: &Snapshot, allow: &Exemptions) -> Self {
        Self {
            targets: InternalTargets::new(layout, snapshot),
            classifier: Classifier::new(layout.clone(), snapshot.clone()),
            allow: allow.clone(),
            cluster_list: list_for_newcomer(layout, snapshot),
            clients: ClientSet::default(),
            answers: HashMap::default(),
            client_lists: HashSet::default(),
        }
    }

    /// What would go wrong for `subject` in this `role`, leaving out what the allow rules cover.
    pub fn predict(&mut self, subject: &Subject, role: Role) -> Arc<Prediction> {
        let source = &subject.source;
        let is_wanted = |(_, it): &(usize, &InternalTarget)| {
            role.need(it.class, self.targets.knows_cluster).is_some()
                && !self.allows(source, Fault::Misroute, &it.example, it.kind)
        };
        let is_call_wanted = |call: &&Call| {
            let process = call.by.map(|(_, program)| program.to_owned()).or(source.process.clone());
            let caller = Source { process, ..source.clone() };
            let target = self.target_of(call);
            target.is_some_and(|it| !self.allows(&caller, Fault::Misroute, &it.example, it.kind))
        };
        let is_exempt = self.exempts(source);
        // Settings name no external host, so only a rule without a target can cover these.
        let is_fault_wanted = |&fault: &Fault| {
            let anywhere = &Target::new(b"", Some(0));
            !is_exempt
                && (fault == Fault::Misroute
                    || !self.allows(source, fault, anywhere, Kind::External))
        };
        let tried = self.targets.tried.iter().enumerate();
        let faults = [Fault::Misroute, Fault::Bypass, Fault::ProxyFailure].into_iter();
        let named = source.process.clone().filter(|name| self.clients.named_by(name).is_some());
        let question = Question {
            environment: Arc::clone(&subject.environment),
            process: named.or_else(|| subject.runtime.map(str::to_owned)),
            role,
            footing: subject.footing,
            loopback: subject.traits.loopback.clone(),
            targets: tried.filter(is_wanted).map(|(place, _)| place).collect(),
            calls: subject.calls.iter().filter(is_call_wanted).cloned().collect(),
            own_hosts: subject.calls.iter().filter_map(|it| self.own_host(it, source)).collect(),
            faults: faults.filter(is_fault_wanted).collect(),
        };
        if let Some(known) = self.answers.get(&question) {
            return Arc::clone(known);
        }
        let prediction = Arc::new(self.answer(&question));
        self.answers.insert(question, Arc::clone(&prediction));
        prediction
    }

    /// Whether the rules let `source` send anything to the proxy.
    pub fn exempts(&self, source: &Source) -> bool {
        self.targets
            .tried
            .iter()
            .all(|it| self.allows(source, Fault::Misroute, &it.example, it.kind))
    }

    fn allows(&self, source: &Source, fault: Fault, target: &Target, kind: Kind) -> bool {
        let candidate = Candidate { fault, ..source.asking(target, kind, None) };
        let is_covered = |it: &Candidate<'_>| self.allow.cover(it, &source.rules);
        // To the agent, whose rules these are, a pod that stands alone is just `Pod`.
        let as_lone_pod = Candidate { workload: Some(&Workload::LonePod), ..candidate };
        is_covered(&candidate) || (source.pod.is_some() && is_covered(&as_lone_pod))
    }

    /// The internal target of `call`. A URL for loopback or for a node in a variable or an argument
    /// is most often one to listen on.
    fn target_of(&self, call: &Call) -> Option<InternalTarget> {
        let example = call.url.as_ref()?.target();
        let kind = self.classifier.classify(&example)?;
        let is_called =
            call.by.is_some() || matches!(kind, Kind::Service | Kind::ShortName | Kind::Internal);
        let class = TargetClass::Declared;
        is_called.then_some(InternalTarget { class, kind, example, range: None, is_made_up: false })
    }

    fn own_host(&self, call: &Call, source: &Source) -> Option<String> {
        let target = self.target_of(call).filter(|it| it.kind == Kind::ShortName)?.example;
        let namespace = source.namespace.as_deref();
        let object = self.classifier.identify(&target.host, Kind::ShortName, namespace).object;
        is_unknown_short_name(&target.spelling, object.as_deref()).then_some(target.spelling)
    }

    fn answer(&mut self, question: &Question) -> Prediction {
        let Question { environment, faults, role, .. } = question;
        let mut prediction = Prediction { flaws: flaws(environment), ..Prediction::default() };
        prediction.flaws.extend(on_loopback(environment, &question.loopback));
        let of_flaw = |flaw: &Diagnosis| question.diagnostic(flaw.clone(), Grounds::Setting);
        let (mut of_list, mut others): (Vec<_>, Vec<_>) =
            prediction.flaws.iter().map(of_flaw).partition(|it| it.fault == Fault::Misroute);

        // What is missing from settings that are known in part proves nothing.
        if environment.is_complete() && environment.names_proxy() {
            let (misroutes, of_probes) = self.misroutes(question, &mut prediction.exposures);
            of_list.extend(misroutes);
            others.extend(of_probes);
            let is_set = |name| environment.names().any(|it| it.eq_ignore_ascii_case(name));
            let lacks_list = is_set("https_proxy") && environment.list_entries().next().is_none();
            if of_list.is_empty() && role.speaks_only_https() && lacks_list {
                of_list.push(question.diagnostic(without_list(), Grounds::Setting));
            }
            let is_proxy_sound = others.iter().all(|it| it.fault != Fault::ProxyFailure);
            // A fix must not copy a broken URL into a further variable.
            let is_safe = |(_, bypass): &(&str, Diagnosis)| {
                is_proxy_sound || !bypass.fix.edits.iter().any(|it| matches!(it, Edit::Set { .. }))
            };
            let bypass =
                foresee_bypass(environment, question.process.as_deref(), &self.cluster_list);
            if let Some((scheme, bypass)) = bypass.filter(is_safe) {
                prediction.bypassed_scheme = Some(scheme);
                others.push(question.diagnostic(bypass, Grounds::PredictedBypass));
            }
        }

        // The cause is that of the most telling: a malformed list, or else the worst misroute.
        of_list.sort_by_key(|it| {
            let is_flaw = it.targets.names.is_empty();
            let is_malformed =
                is_flaw && severity(&it.diagnosis, Grounds::Setting) == Severity::Error;
            (!is_malformed, it.severity, is_flaw, !it.diagnosis.certain)
        });
        let joined = of_list.into_iter().reduce(|mut first, other| {
            first.absorb(&other);
            first
        });
        let is_wanted = |it: &Diagnostic| faults.contains(&it.fault);
        prediction.diagnostics = joined.into_iter().chain(others).filter(is_wanted).collect();
        prediction
    }

    /// A diagnostic for each target of the subject's own code, and one for each probe.
    fn misroutes(
        &mut self,
        question: &Question,
        exposures: &mut Vec<Exposure>,
    ) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
        let Question { environment, role, .. } = question;
        let own_clients = PossibleClients::of(environment, question.process.as_deref());
        let is_list_useless = self.is_list_useless(environment, *role);
        let mut tried: Vec<_> =
            question.targets.iter().map(|&at| (self.targets.tried[at].clone(), None)).collect();
        // A pod has no known reason to call another, but a list that is written anew should have them.
        if matches!(role, Role::Pod { .. }) && !is_list_useless {
            tried.retain(|(target, _)| target.class != TargetClass::Pods);
        }
        // A reason that concerns the cluster tells more than one that concerns loopback.
        tried.sort_by_key(|(target, _)| target.class == TargetClass::Loopback);
        tried.extend(
            question.calls.iter().filter_map(|call| Some((self.target_of(call)?, Some(call)))),
        );

        let (mut own, mut of_probes) = (Vec::new(), Vec::new());
        for (target, call) in tried {
            let probe = call.and_then(|call| call.by);
            let of_probe = probe.and_then(|(_, program)| self.clients.named_by(program));
            let of_probe = of_probe.map(|clients| PossibleClients::exactly(environment, clients));
            let urls = call.map_or_else(
                || target.urls(role.speaks_only_https()),
                |it| it.url.iter().cloned().collect(),
            );
            let (title, around) =
                (target.title(), self.classifier.surroundings(&target.example.host, target.kind));
            let destination = Destination {
                urls: &urls,
                around: Surroundings { range: target.range.or(around.range), ..around },
                stands_for: target.is_made_up.then_some(&title),
            };
            let Some(found) = of_probe.as_ref().unwrap_or(&own_clients).misroute(destination)
            else {
                continue;
            };
            let ForeseenMisroute { clients, is_usual, mut diagnosis } = found;
            let clients =
                self.client_lists.get(&clients[..]).cloned().unwrap_or_else(|| clients.into());
            self.client_lists.insert(Arc::clone(&clients));
            let (kind, host, port) = (target.kind, target.host(), target.example.port);
            let reason = diagnosis.summary.clone();
            exposures.push(Exposure { kind, host, port, likely: is_usual, clients, reason });

            if let Some((probe, _)) = probe {
                let (probe, url, why) = (probe.title(), &urls[0], &diagnosis.summary);
                diagnosis.summary = format!("the {probe} asks for {url}, and {why}");
                diagnosis.setting = Some(probe.to_owned());
            }
            let is_called = call.is_some() || role.need(target.class, true) == Some(Need::Known);
            let grounds = Grounds::PredictedMisroute { is_usual, is_called, is_list_useless };
            let targets = [title].into_iter().collect();
            let diagnostics = if probe.is_some() { &mut of_probes } else { &mut own };
            let (own_hosts, new) =
                (question.own_hosts.clone(), question.diagnostic(diagnosis, grounds));
            diagnostics.push(Diagnostic { targets, own_hosts, ..new });
        }
        (own, of_probes)
    }

    /// Whether the lists cover nothing at all or, for a pod, nothing of the cluster.
    fn is_list_useless(&self, environment: &Environment, role: Role) -> bool {
        let listed = ListedHosts::of(environment);
        let is_of_cluster =
            |kind| matches!(kind, Kind::ApiServer | Kind::Service | Kind::Pod | Kind::Node);
        let may_be_in_cluster = |entry: &str| {
            let example = entry.split('/').next().unwrap_or_default().replacen('*', "", 1);
            let example = if example.starts_with('.') { format!("name{example}") } else { example };
            let target = Target::parse(example.as_bytes());
            // Without the ranges, any address may be one of the cluster's.
            let is_in_doubt =
                !self.targets.gaps.is_empty() && matches!(target.host, Host::Address(_));
            entry == "*" || self.classifier.classify(&target).map_or(is_in_doubt, is_of_cluster)
        };
        match role {
            Role::Pod { .. } => {
                let mut of_cluster = self.targets.tried.iter().filter(|it| is_of_cluster(it.kind));
                !of_cluster.any(|it| listed.contains(&it.example))
                    && !environment.list_entries().any(may_be_in_cluster)
            }
            _ => listed.is_empty() && !environment.list_entries().any(|entry| entry == "*"),
        }
    }
}

/// For a part of the node or of the control plane, where none of its targets is known.
fn without_list() -> Diagnosis {
    let diagnosis = Diagnosis::new(
        Cause::NoProxyUnset,
        "a proxy is set, and no list keeps the cluster from it",
    );
    let step = "List the API server and the ranges of nodes, Services and pods in NO_PROXY.";
    Diagnosis { certain: true, ..diagnosis.by_hand("NO_PROXY", step) }
}

fn on_loopback(environment: &Environment, loopback: &Loopback) -> Option<Diagnosis> {
    let mut proxies = environment.settings_with_proxies();
    let (setting, proxy) =
        proxies.find(|(_, it)| it.host != Host::Unix && is_loopback(&it.host))?;
    let (certain, listener) = match loopback {
        Loopback::Host => return None,
        Loopback::Shared(ports) if ports.contains(&proxy.port()) => return None,
        Loopback::Shared(_) => (false, "no other container declares that port"),
        Loopback::Own => (true, "no other container listens there"),
    };
    let summary = format!(
        "the proxy {} is on the container's own loopback, and {listener}",
        proxy.authority()
    );
    let fix = Fix::by_hand("Name the proxy by an address that a pod can reach.");
    let setting = Some(setting.to_owned());
    Some(Diagnosis { certain, fix, setting, ..Diagnosis::new(Cause::ProxyOnLoopback, summary) })
}
