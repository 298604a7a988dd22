//! An overview in words, which the text, the Markdown and the page each lay out in their own way.
//! Whatever came from the cluster is safe to print here, and is not yet escaped for any of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use proxywatch_dialects::{Cause, Fault, printable};

use super::edit::{EditTarget, owner};
use super::item::{Affected, Item, Problem, Severity, State};
use super::{NodeGap, Overview};
use crate::page::{age, assignment, counted, some_of};

const SHOWN_WORKLOADS: usize = 12;
const SHOWN_NODES: usize = 8;
const SHOWN_TARGETS: usize = 4;
const MAX_SENTENCE: usize = 2048;

pub(super) struct View {
    pub title: String,
    /// What was found, and then what that rests on.
    pub summary: [String; 2],
    pub cards: Vec<Card>,
    pub gaps: Vec<GapList>,
}

pub(super) struct Card {
    pub title: String,
    pub severity: Severity,
    /// Such as "error, seen 2 min ago".
    pub badge: String,
    /// Each has a label.
    pub rows: Vec<(&'static str, String)>,
    /// Lines to paste, which must stay whole.
    pub code: Vec<String>,
    pub namespaces: BTreeSet<String>,
    pub faults: BTreeSet<&'static str>,
}

pub(super) struct GapList {
    pub heading: &'static str,
    pub lines: Vec<String>,
}

fn safe(text: &str) -> String {
    printable(&text.as_bytes()[..text.floor_char_boundary(MAX_SENTENCE)])
}

impl Overview {
    pub(super) fn view(&self) -> View {
        let title = match &self.namespace {
            Some(namespace) => format!("Proxy faults in namespace {}", safe(namespace)),
            None => "Proxy faults in the cluster".to_owned(),
        };
        let cards = self.items.iter().map(|item| card(item, self.time)).collect();
        View { title, summary: [self.verdict(), self.basis()], cards, gaps: self.gaps() }
    }

    fn verdict(&self) -> String {
        let count = |severity| self.items.iter().filter(|it| it.severity == severity).count();
        let (errors, warnings, mended) =
            (count(Severity::Error), count(Severity::Warning), count(Severity::None));
        let open = match errors + warnings {
            0 => "Nothing to edit in what could be looked at".to_owned(),
            all => format!(
                "{} to edit: {}, {}",
                counted(all, "thing"),
                counted(errors, "error"),
                counted(warnings, "warning")
            ),
        };
        if mended > 0 { format!("{open}. Mended: {mended}.") } else { open + "." }
    }

    fn basis(&self) -> String {
        let coverage = &self.coverage;
        let asked = format!(
            "Asked {} of {}, whose agents have judged {}, and read the specs of {}.",
            coverage.agents,
            counted(coverage.agents + coverage.not_asked.len(), "node"),
            counted(coverage.requests.try_into().unwrap_or(usize::MAX), "request"),
            counted(coverage.containers, "container"),
        );
        match coverage.events {
            0 => asked,
            events => format!("{asked} {} stood in for the others.", counted(events, "Event")),
        }
    }

    fn gaps(&self) -> Vec<GapList> {
        let coverage = &self.coverage;
        let by_node = |gaps: &[NodeGap]| {
            by_reason(gaps.iter().map(|it| (&*it.reason, it.node.clone())), SHOWN_NODES)
        };
        let unjudged = coverage.not_judged.iter().map(|it| {
            (
                &*it.reason,
                format!(
                    "{}/{}",
                    it.source.namespace.as_deref().unwrap_or_default(),
                    owner(&it.source)
                ),
            )
        });
        let all = [
            ("Not judged from their specs", by_reason(unjudged, SHOWN_TARGETS)),
            ("Not read", coverage.not_read.iter().map(|what| safe(what)).collect()),
            ("Nodes whose agents may have missed something", by_node(&coverage.in_doubt)),
            ("Nodes that could not be asked", by_node(&coverage.not_asked)),
        ];
        all.into_iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(heading, lines)| GapList { heading, lines })
            .collect()
    }
}

/// A line for each reason, with the first few of the names that have it.
fn by_reason<'a>(pairs: impl Iterator<Item = (&'a str, String)>, shown: usize) -> Vec<String> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for (reason, name) in pairs {
        all.entry(reason).or_default().insert(name);
    }
    let line = |(reason, names): (&str, BTreeSet<String>)| {
        safe(&format!("{}: {reason}", some_of(&Vec::from_iter(names), shown, ", ")))
    };
    all.into_iter().map(line).collect()
}

fn card(item: &Item, now: Timestamp) -> Card {
    let seen = item.last_seen.map(|time| format!("seen {}", age(time, now)));
    let badge = match (item.severity, seen) {
        (Severity::None, seen) => format!("mended, last {}", seen.unwrap_or_default()),
        (severity, seen) => {
            format!("{}, {}", <&str>::from(severity), seen.as_deref().unwrap_or("predicted"))
        }
    };
    let nodes = Vec::from_iter(&item.nodes);
    let mut rows = vec![("who", some_of(&who(item), SHOWN_WORKLOADS, ", "))];
    rows.extend((!nodes.is_empty()).then(|| ("nodes", some_of(&nodes, SHOWN_NODES, ", "))));
    for problem in &item.problems {
        rows.push((
            if problem.state == State::Predicted { "predicted" } else { "seen" },
            what(problem),
        ));
        rows.push(("why", format!("{} ({})", problem.why, problem.cause)));
        // The sentence of a misroute adds nothing to the merged value.
        let says_more = !problem.has_changes || problem.fault != Fault::Misroute;
        let fix = problem.fix.clone().filter(|_| says_more && problem.state != State::Mended);
        rows.extend(fix.map(|fix| ("fix", fix)));
    }
    let values = || item.changes.iter().map(|it| assignment(&it.variable, &it.value)).collect();
    let code: Vec<String> = if item.commands.is_empty() { values() } else { item.commands.clone() };
    rows.extend((!code.is_empty()).then(|| ("to do", instruction(item).to_owned())));
    let title = match item.edit {
        EditTarget::Unit { .. } | EditTarget::StaticPod { .. } | EditTarget::Process { .. }
            if !nodes.is_empty() =>
        {
            format!("{}, on {}", item.edit, counted(nodes.len(), "node"))
        }
        _ => item.edit.to_string(),
    };
    Card {
        title: safe(&title),
        severity: item.severity,
        badge,
        rows: rows.into_iter().map(|(label, text)| (label, safe(&text))).collect(),
        code,
        namespaces: item
            .affected
            .iter()
            .filter_map(|it| it.namespace.as_deref())
            .map(safe)
            .collect(),
        faults: item.problems.iter().map(|problem| problem.fault.into()).collect(),
    }
}

fn who(item: &Item) -> Vec<String> {
    let is_in_one_namespace = matches!(
        item.edit,
        EditTarget::ConfigMap { .. } | EditTarget::Secret { .. } | EditTarget::Workload { .. }
    );
    let name = |Affected { namespace, workload, .. }: &Affected| match namespace {
        Some(namespace) if !is_in_one_namespace => format!("{namespace}/{workload}"),
        _ => workload.to_string(),
    };
    let mut names: Vec<_> = item.affected.iter().map(name).collect();
    names.dedup();
    names
}

/// What fails.
fn what(problem: &Problem) -> String {
    let mut targets = some_of(&Vec::from_iter(&problem.targets), SHOWN_TARGETS, ", ");
    if problem.has_more_targets {
        targets += " at least";
    }
    let for_targets = if targets.is_empty() { targets } else { format!(" for {targets}") };
    let count = problem.count.try_into().unwrap_or(usize::MAX);
    let (requests, attempts) = (counted(count, "request"), counted(count, "attempt"));
    let verb = if problem.severity == Severity::Error { "would" } else { "may" };
    let sentence = match (problem.state, problem.fault) {
        (State::Predicted, Fault::Bypass) => "external requests may skip the proxy".to_owned(),
        (State::Predicted, _) if for_targets.is_empty() => "the list has a flaw".to_owned(),
        (State::Predicted, _) => format!("requests{for_targets} {verb} go to the proxy"),
        (_, Fault::Misroute) => format!("{requests}{for_targets} went to the proxy"),
        (_, Fault::Bypass) => format!("{attempts}{for_targets} skipped the proxy and failed"),
        _ if problem.cause == Cause::ProxyDenied => {
            format!("the proxy refused {requests}{for_targets}")
        }
        _ => format!("{attempts}{for_targets} could not use the proxy"),
    };
    if problem.state == State::Replaced {
        sentence
            + "; those pods have been replaced, and no spec tells whether the new ones are better"
    } else {
        sentence
    }
}

fn instruction(item: &Item) -> &'static str {
    let is_for_jvm = item.changes.iter().any(|change| change.variable.starts_with("-D"));
    match (&item.edit, item.commands.is_empty()) {
        _ if is_for_jvm => "set these, each -D among the JVM's options, and restart it",
        (EditTarget::Unit { .. }, false) => {
            "run this on each of those nodes, one at a time; if the unit has an EnvironmentFile with these variables, edit that instead"
        }
        (EditTarget::ConfigMap { .. } | EditTarget::Secret { .. }, false) => {
            "run this; a pod that it does not restart keeps the old values until it is replaced"
        }
        (_, false) => "run this, which replaces the pods",
        (_, true) => "set these there, and start it anew",
    }
}
