//! An agent's status, and its text: one item for each thing to edit, the worst first.

use std::io::{self, Write};

use jiff::Timestamp;
use proxywatch_core::diagnostic::{Items, Owner};
use proxywatch_core::render::page::{BAD, DOUBTFUL, HEADING, Page, counted, how_often, styled};
use proxywatch_core::render::{Card, account, text};
use proxywatch_core::traffic::analysis::{BypassState, BypassWatch, FaultWatch};
use proxywatch_core::traffic::attribute::SourceKind;
use proxywatch_core::traffic::classify::Kind;
use proxywatch_core::traffic::finding::Finding;
use proxywatch_dialects::Fault;
use serde::Serialize;

use super::{KnownRanges, ProxyList};
use crate::ledger::{BlindSpot, ListedFinding, RuleMatches, Tally};

/// The JSON lists all of them.
const MAX_RULES_SHOWN: usize = 50;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Status {
    pub node: String,
    pub backend: &'static str,
    pub ready: bool,
    pub not_ready_because: Option<String>,
    pub events_lost: u64,
    pub proxies: ProxyList,
    pub known_ranges: KnownRanges,
    /// How many requests have been judged since the agent started.
    pub requests: u64,
    pub findings: Vec<ListedFinding>,
    pub faults: Vec<ListedFinding>,
    #[serde(flatten)]
    pub watch: FaultWatch,
    pub unreadable: Vec<Tally<BlindSpot>>,
    pub allow_rules: Vec<RuleMatches>,
}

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

        let of = |fault| -> Vec<_> {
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
        bypass_coverage(&mut page, self.watch.bypass_watch, bypasses.is_empty());
        if failures.is_empty() && self.watch.unserved_requests == 0 {
            page.line("No client has been seen to fail to use its proxy in the last hour.");
        }
        if let count @ 1.. = self.watch.unserved_requests {
            page.paragraph(0, &format!(
                "External requests that a proxy did not serve, for too few sites in a row to blame it: {count}."
            ));
        }
        page.paragraph(0, FaultWatch::NEVER_SEEN);
        blind_spots(&mut page, &self.unreadable, now);
        allow_rules(&mut page, &self.allow_rules);
        out.write_all(page.finish().as_bytes())
    }
}

/// `findings` has the latest first. Among items of one severity, probes and the API server lead.
fn section(
    out: &mut impl Write,
    heading: &str,
    findings: &[&ListedFinding],
    now: Timestamp,
) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let is_vital = |Finding { source, target, .. }: &Finding| {
        source.kind == SourceKind::Probe
            || target.as_ref().is_some_and(|it| it.kind == Kind::ApiServer)
    };
    let (mut findings, mut items) = (findings.to_vec(), Items::default());
    findings.sort_by_key(|it| !is_vital(&it.seen.what));
    for listed in findings {
        let (finding, owner) = (&listed.seen.what, Owner::of_finding(&listed.seen.what));
        // Processes that were started before and after a change need different values.
        let settings =
            finding.source.settings_hash.filter(|_| !matches!(owner, Owner::Proxy { .. }));
        items.of(owner, settings).add(&finding.source, listed.finding().into(), [listed.present()]);
    }
    writeln!(out, "{}", styled(HEADING, heading))?;
    for item in items.finish() {
        write!(out, "\n{}", text::card(&Card::new(&item, Some(now))))?;
    }
    writeln!(out)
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
             is a fault only if its own process names a proxy.",
        ),
        BypassState::Watching => has_none
            .then_some("No traffic has been seen to skip the proxy and fail in the last hour."),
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
        let (reason, when) = (<&str>::from(reason), how_often(*count, spot.last_seen, now));
        page.paragraph(2, &format!("{reason}: {} to proxy {proxy}, {when}", account::who(source)));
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
        let times = match matches {
            0 => styled(DOUBTFUL, "never"),
            1 => "once".to_owned(),
            _ => format!("{matches} times"),
        };
        page.paragraph(2, &format!("{number}. {reason}{last_day}: {times}"));
    }
    if rules.len() > MAX_RULES_SHOWN {
        let more = counted(rules.len() - MAX_RULES_SHOWN, "more rule");
        page.paragraph(2, &format!("and {more}, which --output json lists"));
    }
}
