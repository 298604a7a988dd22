//! Finds the problems of one environment, and gathers those of all.

use std::collections::BTreeMap;

use proxywatch_dialects::{Cause, Environment, ForeseenBypass, Host, LIST_TOO_LONG, NamedProxy};

use super::problem::{
    CheckReport, Location, NotJudged, Problem, ProblemCause, Severity, SharedProblem,
};
use super::{probe, proxy_url};
use crate::attribute::Source;
use crate::audit::{AuditSubject, Judge, PROPOSAL, Verdict};
use crate::classify::{AllowRule, Classifier, Layout, is_loopback};
use crate::cluster::{Snapshot, edit_rank, names_proxy};
use crate::page::some_of;
use crate::settings::manifest::{Loopback, WrittenProbe};

/// How many destinations a summary names.
const SHOWN_HOSTS: usize = 3;

/// A proxy setting, and the line to edit for it.
pub(super) struct PlacedSetting<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub location: Location,
}

/// A container, a unit, an image, or whatever loads an env file.
pub(super) struct CheckSubject<'a> {
    pub source: Source,
    /// How a container is named among those that share a problem.
    pub title: Option<String>,
    /// Where it starts.
    pub location: Location,
    pub environment: Environment,
    pub settings: Vec<PlacedSetting<'a>>,
    pub loopback: Loopback,
    pub image: &'a str,
    pub probes: &'a [WrittenProbe],
}

impl CheckSubject<'_> {
    /// The line of the setting that `rank` puts first.
    fn location_by(&self, rank: impl Fn(&PlacedSetting<'_>) -> Option<u8>) -> Location {
        let ranked = self.settings.iter().filter_map(|it| Some((rank(it)?, &it.location)));
        ranked.min().map_or(&self.location, |(_, location)| location).clone()
    }
}

pub(super) struct Examiner {
    judge: Judge,
    classifier: Classifier,
    proposal: Option<AuditSubject>,
    with_proxy: usize,
    problems: BTreeMap<Problem, Vec<String>>,
    not_read: Vec<NotJudged>,
}

impl Examiner {
    pub fn new(
        layout: &Layout,
        allow: &[AllowRule],
        proposal: Option<&str>,
        not_read: Vec<NotJudged>,
    ) -> Self {
        Self {
            judge: Judge::new(layout, &Snapshot::default(), allow),
            classifier: Classifier::new(layout.clone(), Snapshot::default()),
            proposal: proposal.map(AuditSubject::proposing),
            with_proxy: 0,
            problems: BTreeMap::new(),
            not_read,
        }
    }

    pub fn report(&mut self, problem: Problem, title: Option<&String>) {
        self.problems.entry(problem).or_default().extend(title.cloned());
    }

    /// Notes what could not be judged, unless the rules let `source` do anything.
    pub fn cannot_judge(&mut self, source: &Source, location: Location, reason: String) {
        if !self.judge.exempts(source) {
            self.not_read.push(NotJudged { location: Some(location), reason });
        }
    }

    pub fn examine(&mut self, mut subject: CheckSubject<'_>) {
        if !subject.environment.names_proxy() {
            return;
        }
        self.with_proxy += 1;
        if subject.environment.has_cut_list() {
            return self.cannot_judge(&subject.source, subject.location, LIST_TOO_LONG.to_owned());
        }
        let mut list_location = subject.location_by(|it| edit_rank(it.name, it.value));
        let mut problems = Vec::new();
        if let Some(proposal) = &self.proposal {
            subject.environment = subject.environment.with_lists_of(&proposal.environment);
            list_location = proposal_location();
        } else {
            problems.extend(subject.settings.iter().filter_map(unseen_character));
        }
        for setting in subject.settings.iter().filter(|setting| names_proxy(setting.name)) {
            problems.extend(proxy_url::problem(setting));
        }
        problems.extend(on_loopback(&subject));
        // Without its list, all that could be said is that it may have none.
        if subject.environment.is_complete() || subject.environment.has_list() {
            let verdict = self.judge.verdict(&subject.source, &subject.environment);
            problems.extend(verdict.bypass.as_ref().map(|bypass| {
                let is_of_list = bypass.cause == Cause::ListTooBroad;
                let of_proxy = || subject.location_by(|it| names_proxy(it.name).then_some(0));
                of_bypass(bypass, if is_of_list { list_location.clone() } else { of_proxy() })
            }));
            problems.extend(of_list(&verdict, list_location));
        }
        for written in subject.probes {
            let found = probe::examine(written, &subject, &self.classifier, &self.judge);
            match found {
                Ok(found) => problems.extend(found),
                Err(not_judged) => self.not_read.push(not_judged),
            }
        }
        for problem in problems {
            self.report(problem, subject.title.as_ref());
        }
    }

    pub fn finish(mut self, files: usize) -> CheckReport {
        if let Some(AuditSubject { source, environment, .. }) = &self.proposal {
            let verdict = self.judge.verdict(source, environment);
            let bypass = verdict.bypass.as_ref().map(|it| of_bypass(it, proposal_location()));
            for problem in of_list(&verdict, proposal_location()).into_iter().chain(bypass) {
                self.report(problem, None);
            }
        }
        if self.judge.targets.lacks_ranges && (self.with_proxy > 0 || self.proposal.is_some()) {
            let reason = "the addresses of Services or pods; pass --service-cidr and --pod-cidr";
            self.not_read.push(NotJudged { location: None, reason: reason.to_owned() });
        }
        self.not_read.sort();
        self.not_read.dedup();
        let shared = |(problem, mut affects): (Problem, Vec<String>)| {
            affects.dedup();
            SharedProblem { problem, affects }
        };
        CheckReport {
            files,
            with_proxy: self.with_proxy,
            problems: self.problems.into_iter().map(shared).collect(),
            not_read: self.not_read,
        }
    }
}

fn proposal_location() -> Location {
    Location { file: PROPOSAL.to_owned(), line: 1 }
}

/// One edit mends a list, so all that is wrong with it is one problem.
fn of_list(verdict: &Verdict, location: Location) -> Option<Problem> {
    let usual = verdict.misroutes.iter().filter(|misroute| misroute.is_usual);
    let mut hosts: Vec<_> = usual.map(|misroute| &misroute.host).collect();
    let is_usual = !hosts.is_empty();
    if !is_usual {
        hosts.extend(verdict.misroutes.iter().map(|misroute| &misroute.host));
    }
    let malformed = verdict.flaws.iter().find(|flaw| flaw.cause == Cause::MalformedList);
    let flaw = malformed.or(verdict.flaws.first().filter(|_| verdict.why.is_none()));
    let (cause, why) = flaw.map(|it| (it.cause, it.summary.clone())).or(verdict.why.clone())?;
    let summary = match (some_of(&hosts, SHOWN_HOSTS, ", "), is_usual) {
        _ if hosts.is_empty() => why,
        (hosts, true) => format!("{why}; {hosts} would go to the proxy"),
        (hosts, false) => format!("{why}; some clients would send {hosts} to the proxy"),
    };
    Some(Problem {
        severity: Severity::error_if(is_usual || (malformed.is_some() && !hosts.is_empty())),
        location,
        cause: ProblemCause::OfRequest(cause),
        summary,
        fix: verdict.amendment.fix.clone(),
    })
}

fn of_bypass(bypass: &ForeseenBypass, location: Location) -> Problem {
    let verb = if bypass.likely { "would" } else { "may" };
    Problem {
        severity: Severity::error_if(bypass.likely),
        location,
        cause: ProblemCause::OfRequest(bypass.cause),
        summary: format!("{}; external requests {verb} skip the proxy", bypass.summary),
        fix: bypass.fix.clone(),
    }
}

/// A character that an editor hides, or a byte that is not UTF-8, spoils its entry for every client.
fn unseen_character(setting: &PlacedSetting<'_>) -> Option<Problem> {
    const UNSEEN: [char; 6] =
        ['\u{ad}', '\u{200b}', '\u{200e}', '\u{2060}', '\u{feff}', '\u{fffd}'];
    let PlacedSetting { name, value, location } = setting;
    (name.eq_ignore_ascii_case("no_proxy") && value.contains(UNSEEN)).then(|| Problem {
        severity: Severity::Error,
        location: location.clone(),
        cause: ProblemCause::OfRequest(Cause::MalformedList),
        summary: format!("{name} has an invisible character, or a byte that is not UTF-8"),
        fix: "type the value again, in plain ASCII".to_owned(),
    })
}

fn on_loopback(subject: &CheckSubject<'_>) -> Option<Problem> {
    let is_local = |proxy: &NamedProxy| proxy.host != Host::Unix && is_loopback(&proxy.host);
    let proxy = subject.environment.named_proxies().find(is_local)?;
    let (severity, listener) = match &subject.loopback {
        Loopback::Host => return None,
        Loopback::Shared(ports) if ports.contains(&proxy.port()) => return None,
        Loopback::Shared(_) => (Severity::Warning, "no other container declares that port"),
        Loopback::Own => (Severity::Error, "no other container listens there"),
    };
    let names_it = |setting: &PlacedSetting<'_>| {
        let alone = Environment::new([format!("{}={}", setting.name, setting.value)], true);
        alone.named_proxies().any(|proxy| is_local(&proxy)).then_some(0)
    };
    Some(Problem {
        severity,
        location: subject.location_by(names_it),
        cause: ProblemCause::OfRequest(Cause::ProxyOnLoopback),
        summary: format!(
            "the proxy is on port {} of {}, which in a container is its own loopback, and {listener}",
            proxy.port(),
            proxy.host
        ),
        fix: "name the proxy by an address that a pod can reach".to_owned(),
    })
}
