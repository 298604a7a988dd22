//! An agent's status for a terminal: one item for each sender and cause, the worst first.

use std::hash::Hash;

use foldhash::HashMap;
use jiff::Timestamp;
use proxywatch_core::analysis::{BypassState, BypassWatch};
use proxywatch_core::attribute::SourceKind;
use proxywatch_core::classify::Kind;
use proxywatch_core::decode::Outcome;
use proxywatch_core::finding::Finding;
use proxywatch_core::page::{BAD, DOUBTFUL, HEADING, Page, REMEDY, age, assignment, styled};
use proxywatch_dialects::{Cause, Fault};

use super::finding_table::Tally;
use super::ledger::BlindSpot;
use super::status::Status;
use super::text;

type Group<'a> = Vec<&'a Tally<Finding>>;

impl Status<'_> {
    /// The text, with colours.
    pub fn text(&self, now: Timestamp) -> String {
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
            self.findings.iter().chain(&self.faults).filter(|it| it.what.fault == fault).collect()
        };
        let (bypasses, failures) = (of(Fault::Bypass), of(Fault::ProxyFailure));
        section(&mut page, "Internal traffic that went to the proxy:", &of(Fault::Misroute), now);
        section(&mut page, "External traffic that skipped the proxy:", &bypasses, now);
        section(&mut page, "A proxy that could not be used:", &failures, now);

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
        page.finish().trim_end().to_owned() + "\n"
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
fn section(page: &mut Page, heading: &str, findings: &Group<'_>, now: Timestamp) {
    if findings.is_empty() {
        return;
    }
    page.line(&styled(HEADING, heading));
    let mut findings = findings.clone();
    findings.sort_by_key(|seen| rank(&seen.what));
    let workloads = grouped(&findings, |it| {
        let own_changes = (it.fault != Fault::Misroute).then_some(&it.diagnosis.changes);
        (it.source.settings_owner(), it.source.settings_hash, own_changes)
    });
    for workload in workloads {
        let items = grouped(&workload, |it| {
            let proxy = it.proxy.filter(|_| it.fault == Fault::ProxyFailure);
            let kind = it.target.as_ref().map(|target| target.kind);
            (it.source.kind, &it.source.process, kind, proxy, it.diagnosis.cause)
        });
        for group in &items {
            item(page, group, now);
        }
        let changes =
            workload.iter().map(|it| &it.what.diagnosis.changes).find(|it| !it.is_empty());
        for change in changes.into_iter().flatten() {
            page.line(&format!(
                "    {}",
                styled(REMEDY, &assignment(&change.variable, &change.value))
            ));
        }
    }
    page.gap();
}

fn item(page: &mut Page, group: &Group<'_>, now: Timestamp) {
    let finding = &group[0].what;
    let count = group.iter().map(|seen| seen.what.count).sum();
    let last_seen = group.iter().map(|seen| seen.last_seen).max().unwrap_or(now);
    let style = if rank(finding).0 { DOUBTFUL } else { BAD };
    page.gap();
    page.line(&format!(
        "{}: {}",
        styled(style, finding.diagnosis.cause.into()),
        times(count, last_seen, now)
    ));
    page.paragraph(2, &text::sentence(finding));
    let pods = grouped(group, |it| &it.source.pod_uid).len();
    let targets =
        grouped(group, |it| it.target.as_ref().map(|it| (&it.host, it.port, &it.object))).len();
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
    all: &[&'a Tally<Finding>],
    key: impl Fn(&'a Finding) -> K,
) -> Vec<Group<'a>> {
    let (mut groups, mut places) = (Vec::<Group<'a>>::new(), HashMap::default());
    for &seen in all {
        let place = *places.entry(key(&seen.what)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(seen);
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
