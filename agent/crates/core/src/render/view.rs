//! The whole answer of `check`, `audit` or `report` in words.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::account;
use super::card::{Card, Times, safe};
use super::page::{counted, date, some_of};
use crate::diagnostic::{Item, Severity};
use crate::predict::{FailedPull, Survey, Unjudged};
use crate::report::{NodeGap, Report, ReportScope};
use crate::traffic::analysis::FaultWatch;

const SHOWN_NAMES: usize = 20;

/// What was found, what that rests on, and what could not be looked at.
pub struct View {
    pub(super) title: String,
    pub(super) verdict: String,
    pub(super) basis: String,
    pub(super) time: Option<Timestamp>,
    pub(super) cards: Vec<Card>,
    pub(super) gaps: Vec<Omissions>,
}

/// One sort of thing that could not be looked at.
pub(super) struct Omissions {
    pub heading: &'static str,
    pub lines: Vec<Omission>,
}

/// One reason, and all that it holds for.
pub(super) struct Omission {
    pub reason: String,
    /// Each with its namespace, if it is in one.
    pub names: BTreeSet<(String, Option<String>)>,
}

impl From<&String> for Omission {
    fn from(sentence: &String) -> Self {
        Self { reason: safe(sentence), names: BTreeSet::new() }
    }
}

impl Omission {
    /// The first few names, and the reason.
    pub fn in_short(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|it| &it.0).collect();
        let start = (!names.is_empty()).then(|| some_of(&names, SHOWN_NAMES, ", ") + ": ");
        start.unwrap_or_default() + &self.reason
    }
}

impl View {
    /// That of `check` or `audit`.
    pub fn of_survey(survey: &Survey, items: &[Item]) -> Self {
        let read = [
            (survey.files, "file"),
            (survey.processes, "process"),
            (survey.containers, "container"),
        ];
        let read =
            read.into_iter().filter(|(count, _)| *count > 0).map(|(count, it)| counted(count, it));
        let (read, with_proxy) =
            (read.collect::<Vec<_>>().join(" and "), survey.with_proxy().count());
        let basis = match &*read {
            "" => String::new(),
            _ => format!(
                "Read {read}, and found {} with a proxy.",
                counted(with_proxy, "environment")
            ),
        };
        let basis = [basis]
            .into_iter()
            .chain(without_proxy(survey.without_proxy))
            .chain(survey.notes.clone());
        let basis = basis.collect::<Vec<_>>().join(" ").trim_start().to_owned();
        let cards = items.iter().map(|item| Card::new(item, None)).collect();
        Self { cards, ..Self::new(items, None, basis, &survey.not_judged, &survey.not_read) }
    }

    /// That of `report`.
    pub fn of_report(Report { about, items, coverage }: &Report, times: Times) -> Self {
        let ReportScope { time, since, cluster, namespace } = about;
        let cluster = match &cluster.context {
            Some(context) => format!("cluster {context} at {}", cluster.host),
            None => format!("the cluster at {}", cluster.host),
        };
        let place = namespace.iter().map(|name| format!("namespace {name} of "));
        let place = safe(&(place.collect::<String>() + &cluster));
        let containers = counted(coverage.containers, "container");
        let mut basis = vec![match &coverage.only_predicts_because {
            Some(why) => format!(
                "This report only predicts, since {why}. It covers the specs of {containers} in {place}."
            ),
            None => {
                format!("This covers the last {since:#} and the specs of {containers} in {place}.")
            }
        }];
        if coverage.agents > 0 {
            basis.push(format!(
                "Agents watch {} of {}, and have judged {}.",
                coverage.agents,
                counted(coverage.agents + coverage.not_asked.len(), "node"),
                counted(coverage.requests.try_into().unwrap_or(usize::MAX), "request"),
            ));
        }
        basis.extend(without_proxy(coverage.without_proxy));
        if coverage.only_predicts_because.is_none()
            && items.iter().all(|item| !item.state().is_open())
        {
            basis.push(FaultWatch::NEVER_SEEN.to_owned());
        }
        let mut view = Self::new(
            items,
            Some(*time),
            basis.join(" "),
            &coverage.not_judged,
            &coverage.not_read,
        );
        view.cards = items.iter().map(|item| Card::of_report(item, times)).collect();
        view.title = format!("Proxy faults in {place}");
        let pull = |it: &FailedPull| {
            Omission::from(&format!(
                "{} cannot get its image on node {}. A node pulls with its own proxy settings, so if \
                 the image's name and credentials are right, ask for a report of the whole cluster.",
                it.workload, it.node
            ))
        };
        view.add_gap("Pulls that fail", coverage.failed_pulls.iter().map(pull).collect());
        let by_node = |gaps: &[NodeGap]| {
            by_reason(gaps.iter().map(|it| (&*it.reason, it.node.clone(), None)))
        };
        view.add_gap("Nodes whose agents may have missed something", by_node(&coverage.in_doubt));
        view.add_gap("Nodes that are not watched", by_node(&coverage.not_asked));
        view
    }

    fn new(
        items: &[Item],
        time: Option<Timestamp>,
        basis: String,
        not_judged: &[Unjudged],
        not_read: &[String],
    ) -> Self {
        let mut view = Self {
            title: "Proxy faults in the cluster".to_owned(),
            verdict: verdict(&Vec::from_iter(items)),
            basis,
            time,
            cards: Vec::new(),
            gaps: Vec::new(),
        };
        view.add_gap(
            "Not judged",
            by_reason(not_judged.iter().map(|it| {
                (
                    &*it.reason,
                    account::unjudged(it),
                    it.source.as_ref().and_then(|it| it.namespace.clone()),
                )
            })),
        );
        view.add_gap("Not read", not_read.iter().map(Omission::from).collect());
        view
    }

    fn add_gap(&mut self, heading: &'static str, lines: Vec<Omission>) {
        self.gaps.extend((!lines.is_empty()).then_some(Omissions { heading, lines }));
    }

    /// What the answer rests on, for a format that is read later.
    pub(super) fn dated_basis(&self) -> String {
        self.basis.clone()
            + &self.time.map(|time| format!(" It was made on {}.", date(time))).unwrap_or_default()
    }
}

fn without_proxy(count: usize) -> Option<String> {
    let containers = counted(count, "container");
    (count > 0).then(|| format!("For {containers}, the spec names no proxy, though the image may."))
}

pub(super) fn verdict(items: &[&Item]) -> String {
    let count = |severity| items.iter().filter(|item| item.severity() == severity).count();
    let [errors, warnings, mended] =
        [Severity::Error, Severity::Warning, Severity::None].map(count);
    let open = match errors + warnings {
        0 => "Nothing to edit in what could be looked at".to_owned(),
        all => format!(
            "{} to edit: {}, {}",
            counted(all, "thing"),
            counted(errors, "error"),
            counted(warnings, "warning")
        ),
    };
    if mended > 0 { format!("{open}. Mended or gone: {mended}.") } else { open + "." }
}

/// A line for each reason, of names that each come with theirs and their namespace.
fn by_reason<'a>(names: impl Iterator<Item = (&'a str, String, Option<String>)>) -> Vec<Omission> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for (reason, name, namespace) in names {
        all.entry(reason).or_default().insert((safe(&name), namespace));
    }
    all.into_iter().map(|(reason, names)| Omission { reason: safe(reason), names }).collect()
}
