//! An audit in words. Workloads that one edit mends are one item.

use std::hash::Hash;

use hashlink::LinkedHashMap;
use proxywatch_dialects::{Change, ForeseenBypass, OriginKind, printable};

use super::judge::Verdict;
use super::verdict::{Audit, Group};
use crate::attribute::Source;
use crate::page::{BAD, DOUBTFUL, HEADING, Page, REMEDY, assignment, counted, some_of, styled};

/// How many pids of one group are shown in text.
const SHOWN_PIDS: usize = 5;
/// How many workloads of one item are.
const SHOWN_WORKLOADS: usize = 20;

impl Audit {
    /// What a terminal shows, with colours.
    pub fn text(&self) -> String {
        let mut page = Page::default();
        let likely = self.findings.iter().filter(|group| group.wrong.is_likely()).count();
        page.paragraph(
            0,
            &format!(
                "Looked at {} and {}; {} have a proxy set.",
                counted(self.processes, "process"),
                counted(self.containers, "container"),
                self.with_proxy,
            ),
        );
        let mut unjudged: Vec<_> = self.not_judged.iter().map(|it| &it.source).collect();
        unjudged.dedup();
        page.line(&format!(
            "Workloads that would misroute: {likely}. Not judged: {}.",
            unjudged.len()
        ));
        items(&mut page, &self.findings, |page, verdict| misroutes(page, verdict));
        items(&mut page, &self.bypasses, bypass);
        self.gaps(&mut page);
        self.list(&mut page);
        page.finish()
    }

    fn gaps(&self, page: &mut Page) {
        let by_reason = self.not_judged.iter().map(|it| (&it.reason, title(&it.source, &[])));
        for (reason, titles) in gathered(by_reason) {
            page.gap();
            page.paragraph(0, &format!("{} {reason}", styled(DOUBTFUL, "Not judged:")));
            workloads(page, 2, &titles);
        }
        let not_read = self.unread_apart_from_secrets();
        if !not_read.is_empty() {
            page.gap();
            page.line(&styled(DOUBTFUL, "Not read:"));
            for what in not_read {
                page.paragraph(2, what);
            }
        }
    }

    fn list(&self, page: &mut Page) {
        let list = &self.no_proxy;
        page.gap();
        page.line(&styled(HEADING, "For this cluster, give no_proxy the same value as:"));
        page.line(&assignment("NO_PROXY", &list.recommendation.value));
        page.line("And for a JVM:");
        page.line(&assignment("-Dhttp.nonProxyHosts", &list.jvm));
        if !list.kept.is_empty() {
            let kept = some_of(&list.kept, SHOWN_WORKLOADS, ", ");
            page.paragraph(0, &format!("See that all may skip the proxy for these, which are kept from the present lists: {kept}"));
        }
        for note in &list.notes {
            page.paragraph(0, note);
        }
        let unserved = &list.recommendation.unserved;
        if !unserved.is_empty() {
            page.gap();
            page.paragraph(0, "No one list serves every client. These still send some of the cluster to the proxy:");
        }
        for client in unserved {
            page.paragraph(2, &format!("{}: {}", client.client, client.reason));
        }
    }
}

/// Writes each distinct thing that is wrong once, below all the workloads that have it.
fn items<T>(page: &mut Page, groups: &[Group<T>], describe: impl Fn(&mut Page, &T)) {
    let item = |group: &Group<T>| {
        let mut details = Page::default();
        describe(&mut details, &group.wrong);
        if let Some(place) = place(group) {
            details.paragraph(2, &format!("{} {place}", styled(REMEDY, "where:")));
        }
        (details.finish(), styled(HEADING, &title(&group.source, &group.pids)))
    };
    for (details, titles) in gathered(groups.iter().map(item)) {
        page.gap();
        workloads(page, 0, &titles);
        page.line(details.trim_end());
    }
}

/// The values of each key, with the keys in the order in which they first come.
fn gathered<K: Hash + Eq, V>(pairs: impl Iterator<Item = (K, V)>) -> LinkedHashMap<K, Vec<V>> {
    let mut all = LinkedHashMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        match all.get_mut(&key) {
            Some(values) => values.push(value),
            None => drop(all.insert(key, vec![value])),
        }
    }
    all
}

fn workloads(page: &mut Page, indent: usize, titles: &[String]) {
    for title in titles.iter().take(SHOWN_WORKLOADS) {
        page.paragraph(indent, title);
    }
    if titles.len() > SHOWN_WORKLOADS {
        let more = titles.len() - SHOWN_WORKLOADS;
        page.paragraph(indent, &format!("and {more} more, which --output json names"));
    }
}

fn misroutes(page: &mut Page, verdict: &Verdict) {
    for likely in [true, false] {
        let alike = verdict.misroutes.iter().filter(|misroute| misroute.likely == likely);
        for (kind, hosts) in gathered(alike.map(|misroute| (misroute.kind, &misroute.host))) {
            let mut hosts: Vec<_> = hosts.into_iter().cloned().collect();
            hosts[0] = format!("{} ({})", hosts[0], <&str>::from(kind));
            let (verb, hosts) = (verb(likely, "send"), some_of(&hosts, 1, ""));
            page.paragraph(2, &format!("{verb} {hosts} to the proxy"));
        }
    }
    if let Some((_, why)) = &verdict.why {
        page.paragraph(2, &format!("why: {why}"));
    }
    for flaw in &verdict.flaws {
        page.paragraph(2, &format!("{}: {}", flaw.cause, flaw.summary));
    }
    fix(page, &verdict.amendment.fix, &verdict.amendment.changes);
}

fn bypass(page: &mut Page, bypass: &ForeseenBypass) {
    let verb = verb(bypass.likely, "skip");
    page.paragraph(2, &format!("{verb} the proxy for external {} requests", bypass.scheme));
    page.paragraph(2, &format!("why: {}", bypass.summary));
    fix(page, &bypass.fix, &bypass.changes);
}

fn verb(likely: bool, verb: &str) -> String {
    if likely {
        styled(BAD, &format!("would {verb}"))
    } else {
        styled(DOUBTFUL, &format!("may {verb}"))
    }
}

fn fix(page: &mut Page, advice: &str, changes: &[Change]) {
    page.paragraph(2, &format!("{} {advice}", styled(REMEDY, "fix:")));
    for Change { variable, value } in changes {
        page.line(&format!("    {}", assignment(variable, value)));
    }
}

/// The thing to edit.
fn place<T>(group: &Group<T>) -> Option<String> {
    let origin = group.origin.as_ref()?;
    let name = printable(origin.name.as_deref().unwrap_or_default().as_bytes());
    let namespace = printable(group.source.namespace.as_deref().unwrap_or_default().as_bytes());
    let object = |kind| format!("{kind} {name} in namespace {namespace}; then restart the pods");
    Some(match origin.kind {
        OriginKind::ConfigMap => object("ConfigMap"),
        OriginKind::Secret => object("Secret"),
        OriginKind::StaticPod => "the static pod's manifest".to_owned(),
        OriginKind::Unit => "the unit's environment; then restart it".to_owned(),
        OriginKind::Env | OriginKind::OutsidePodSpec => "the container's env".to_owned(),
        OriginKind::ParentProcess => "the shell or script that starts it".to_owned(),
    })
}

pub(super) fn title(source: &Source, pids: &[u32]) -> String {
    let pids: Vec<_> = pids.iter().map(ToString::to_string).collect();
    let pod = || source.pod_uid.as_ref().map(|uid| format!("pod {uid}"));
    let parts = [
        source.workload.as_ref().map(ToString::to_string).or_else(pod),
        source.namespace.as_ref().map(|namespace| format!("namespace {namespace}")),
        source.container.as_ref().map(|container| format!("container {container}")),
        source.process.clone().filter(|_| !source.is_named_after_process()),
        (!pids.is_empty()).then(|| format!("pid {}", some_of(&pids, SHOWN_PIDS, " "))),
    ];
    printable(parts.into_iter().flatten().collect::<Vec<_>>().join(", ").as_bytes())
}
