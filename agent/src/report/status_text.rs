//! An agent's status for a terminal: one item for each sender and cause, the worst first.

use std::hash::{BuildHasher, Hash};
use std::io::{self, Write};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use jiff::Timestamp;
use proxywatch_core::analysis::{BypassState, BypassWatch};
use proxywatch_core::attribute::SourceKind;
use proxywatch_core::classify::Kind;
use proxywatch_core::decode::{Answer, Outcome};
use proxywatch_core::finding::Finding;
use proxywatch_core::page::{
    BAD, DOUBTFUL, HEADING, Page, REMEDY, age, assignment, counted, styled,
};
use proxywatch_dialects::{Cause, Fault};

use super::ledger::{BlindSpot, RuleMatches};
use super::listed_finding::{ListedFinding, Tally};
use super::status::Status;
use super::text;

const MAX_RULES_SHOWN: usize = 50;

type Group<'a> = Vec<&'a ListedFinding>;

impl Status {
    /// Writes the text, with colours.
    pub fn write_text(&self, now: Timestamp, out: &mut impl Write) -> io::Result<()> {
        let mut page = Page::default();
        let state = match &self.not_ready_because {
            Some(why) => styled(BAD, &format!("NOT READY: {why}")),
            None => "ready".to_owned(),
        };
        let Self { node, backend, events_lost, .. } = self;
        page.paragraph(
            0,
            &format!("node {node}, back end {backend}, {events_lost} events lost, {state}"),
        );
        page.gap();
        page.line(&self.proxies.text());
        if let Some(gap) = self.known_ranges.gap() {
            page.paragraph(0, &format!("{} {gap}.", styled(DOUBTFUL, "Warning:")));
            page.gap();
        }

        let of = |fault| -> Group<'_> {
            self.findings
                .iter()
                .chain(&self.faults)
                .filter(|it| it.seen.what.fault == fault)
                .collect()
        };
        let (bypasses, failures) = (of(Fault::Bypass), of(Fault::ProxyFailure));
        out.write_all(page.finish().as_bytes())?;
        section(out, "Internal traffic that went to the proxy:", &of(Fault::Misroute), now)?;
        section(out, "External traffic that skipped the proxy:", &bypasses, now)?;
        section(out, "A proxy that could not be used:", &failures, now)?;

        let mut page = Page::default();
        if self.findings.is_empty() {
            let looked_at = match self.requests {
                1 => "1 request has".to_owned(),
                count => format!("{count} requests have"),
            };
            page.paragraph(0, &format!(
                "No misrouted request in the last hour. {looked_at} been looked at since the agent started."
            ));
        }
        bypass_coverage(&mut page, self.bypass_watch, bypasses.is_empty());
        if failures.is_empty() {
            page.line("No client has failed to use its proxy in the last hour.");
        }
        blind_spots(&mut page, &self.unreadable, now);
        allow_rules(&mut page, &self.allow_rules);
        out.write_all(page.finish().as_bytes())
    }
}

/// Less is worse. What the proxy forwards works for now, and a refusal of an external host may be
/// policy.
fn rank(finding: &Finding) -> (bool, bool) {
    let is_vital = finding.source.kind == SourceKind::Probe
        || finding.target.as_ref().is_some_and(|target| target.kind == Kind::ApiServer);
    (
        finding.outcome == Outcome::Forwarded || finding.diagnosis.cause == Cause::ProxyDenied,
        !is_vital,
    )
}

/// `findings` has the latest first. A workload's misroutes share one value to paste.
fn section(
    out: &mut impl Write,
    heading: &str,
    findings: &Group<'_>,
    now: Timestamp,
) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}", styled(HEADING, heading))?;
    let mut findings = findings.clone();
    findings.sort_by_key(|it| rank(&it.seen.what));
    let workloads = grouped(&findings, |it| {
        let Finding { fault, source, .. } = &it.seen.what;
        let own_changes =
            (*fault != Fault::Misroute).then(|| FixedState::default().hash_one(it.changes()));
        (source.settings_owner(), source.settings_hash, own_changes)
    });
    for workload in workloads {
        let mut page = Page::default();
        let items = grouped(&workload, |it| {
            let it = &it.seen.what;
            let proxy = it.proxy.filter(|_| it.fault == Fault::ProxyFailure);
            let kind = it.target.as_ref().map(|target| target.kind);
            (it.source.kind, &it.source.process, kind, proxy, it.diagnosis.cause)
        });
        for group in &items {
            item(&mut page, group, now);
        }
        let changes = workload.iter().map(|it| it.changes()).find(|it| !it.is_empty());
        for change in changes.into_iter().flatten() {
            page.line(&format!(
                "    {}",
                styled(REMEDY, &assignment(&change.variable, &change.value))
            ));
        }
        out.write_all(page.finish().as_bytes())?;
    }
    writeln!(out)
}

fn item(page: &mut Page, group: &Group<'_>, now: Timestamp) {
    let finding = &group[0].seen.what;
    let count = group.iter().map(|it| it.seen.what.count).sum();
    let last_seen = group.iter().map(|it| it.seen.last_seen).max().unwrap_or(now);
    let style = if rank(finding).0 { DOUBTFUL } else { BAD };
    page.gap();
    page.line(&format!(
        "{}: {}",
        styled(style, finding.diagnosis.cause.into()),
        times(count, last_seen, now)
    ));
    let mut sentence = text::sentence(finding);
    if let Some(Answer { outcome, status }) = group[0].late_answer {
        let ending = text::ending(&Finding { outcome, status, ..finding.clone() });
        sentence.extend([" within two seconds, and then ", &ending]);
    }
    page.paragraph(2, &sentence);
    let pods = grouped(group, |it| &it.seen.what.source.pod_uid).len();
    let targets =
        grouped(group, |it| it.seen.what.target.as_ref().map(|it| (&it.host, it.port, &it.object)))
            .len();
    let others = [(pods, "pod"), (targets, "target")].map(|(distinct, noun)| match distinct - 1 {
        0 => None,
        1 => Some(format!("1 more {noun}")),
        others => Some(format!("{others} more {noun}s")),
    });
    let others: Vec<_> = others.into_iter().flatten().collect();
    if !others.is_empty() {
        page.paragraph(2, &format!("and the same for {}", others.join(" and ")));
    }
    page.paragraph(2, &format!("why: {}", finding.diagnosis.summary));
    if let Some(fix) = &finding.diagnosis.fix {
        page.paragraph(2, &format!("{} {fix}", styled(REMEDY, "fix:")));
    }
}

fn times(count: u64, last_seen: Timestamp, now: Timestamp) -> String {
    match count {
        1 => format!("once, {}", age(last_seen, now)),
        _ => format!("{count} times, last {}", age(last_seen, now)),
    }
}

/// Those that have the same key, in the order of the first of each.
fn grouped<'a, K: Hash + Eq>(
    all: &[&'a ListedFinding],
    key: impl Fn(&'a ListedFinding) -> K,
) -> Vec<Group<'a>> {
    let (mut groups, mut places) = (Vec::<Group<'a>>::new(), HashMap::default());
    for &it in all {
        let place = *places.entry(key(it)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(it);
    }
    groups
}

/// Says what the absence of a bypass is worth.
fn bypass_coverage(page: &mut Page, watch: BypassWatch, has_none: bool) {
    let state = match watch.state {
        BypassState::Off => Some(
            "Traffic that skips the proxy is not watched. That takes --find-bypasses, and the eBPF \
             back end with --read-process.",
        ),
        BypassState::NoProxyKnown => Some(
            "No proxy is known on this node, so a direct connection that fails is a fault only if \
             its own process names a proxy.",
        ),
        BypassState::DirectAccessWorks => Some(
            "Direct access to the Internet works on this node, so a direct connection that fails \
             is not taken for one that skipped the proxy.",
        ),
        BypassState::Watching => {
            has_none.then_some("No traffic has skipped the proxy and failed in the last hour.")
        }
    };
    if let Some(state) = state {
        page.paragraph(0, state);
    }
    if watch.not_counted > 0 {
        let count = watch.not_counted;
        page.paragraph(0, &format!("Direct connections and lookups that failed, and were not taken for faults: {count}."));
    }
}

fn blind_spots(page: &mut Page, spots: &[Tally<BlindSpot>], now: Timestamp) {
    if !spots.is_empty() {
        page.gap();
        page.line(&styled(HEADING, "Connections that could not be read:"));
    }
    for spot in spots {
        let BlindSpot { reason, count, proxy, source } = &spot.what;
        let (reason, when) = (<&str>::from(reason), times(*count, spot.last_seen, now));
        page.paragraph(2, &format!("{reason}: {} to proxy {proxy}, {when}", text::who(source)));
    }
}

/// A rule that never matches may be mistyped, or no longer needed.
fn allow_rules(page: &mut Page, rules: &[RuleMatches]) {
    if !rules.is_empty() {
        page.gap();
        page.line(&styled(
            HEADING,
            "Allow rules, and how often each has matched since the agent started:",
        ));
    }
    for (number, RuleMatches { reason, expires, matches }) in (1..=MAX_RULES_SHOWN).zip(rules) {
        let last_day = expires.map(|day| format!(" (last day {day})")).unwrap_or_default();
        let how_often = match matches {
            0 => styled(DOUBTFUL, "never"),
            1 => "once".to_owned(),
            _ => format!("{matches} times"),
        };
        page.paragraph(2, &format!("{number}. {reason}{last_day}: {how_often}"));
    }
    if rules.len() > MAX_RULES_SHOWN {
        let more = counted(rules.len() - MAX_RULES_SHOWN, "more rule");
        page.paragraph(2, &format!("and {more}, which --output json lists"));
    }
}
