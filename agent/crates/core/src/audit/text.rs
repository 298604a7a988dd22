//! An audit in words.

use std::fmt::Write as _;

use proxywatch_dialects::{Flaw, ForeseenBypass};

use super::judge::Misroute;
use super::verdict::{Audit, Bypass, Group};
use crate::attribute::Source;
use crate::page::some_of;

/// How many pids of one group are shown in text.
const SHOWN_PIDS: usize = 5;

impl Audit {
    /// What a terminal shows.
    pub fn text(&self) -> String {
        let mut out = format!(
            "Looked at {} processes and {} containers; {} have a proxy set. Workloads that would misroute: {}.\n",
            self.processes,
            self.containers,
            self.with_proxy,
            self.findings.iter().filter(|group| group.is_likely()).count()
        );
        for group in &self.findings {
            let _ = write!(out, "\n{}\n{}", title(&group.source, &group.pids), group.details());
        }
        for Bypass { source, pids, foreseen } in &self.bypasses {
            let ForeseenBypass { scheme, summary, fix, .. } = foreseen;
            let verb = if foreseen.likely { "would" } else { "may" };
            let _ = writeln!(
                out,
                "\n{}\n  {verb} skip the proxy for external {scheme}: {summary}\n    fix: {fix}",
                title(source, pids)
            );
        }
        let _ = writeln!(
            out,
            "\nFor this cluster, give no_proxy the same value as:\nNO_PROXY={}",
            self.no_proxy.value
        );
        let mut reasons = self
            .no_proxy
            .unserved
            .iter()
            .map(|it| format!("  {}: {}\n", it.client, it.reason))
            .peekable();
        if reasons.peek().is_some() {
            out += "\nNo one list serves every client. \
                    These still send some of the cluster to the proxy:\n";
            out.extend(reasons);
        }
        if !self.not_read.is_empty() {
            out += "\nNot read:\n";
            out.extend(self.not_read.iter().map(|what| format!("  {what}\n")));
        }
        out
    }
}

pub(super) fn title(source: &Source, pids: &[u32]) -> String {
    let pids: Vec<_> = pids.iter().map(ToString::to_string).collect();
    let parts = [
        source
            .workload
            .as_ref()
            .map(ToString::to_string)
            .or_else(|| source.pod_uid.as_ref().map(|uid| format!("pod {uid}"))),
        source.namespace.as_ref().map(|namespace| format!("namespace {namespace}")),
        source.container.as_ref().map(|container| format!("container {container}")),
        source.process.clone().filter(|_| !source.is_named_after_process()),
        (!pids.is_empty()).then(|| format!("pid {}", some_of(&pids, SHOWN_PIDS, " "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Group {
    fn details(&self) -> String {
        let mut out = String::new();
        for Misroute { kind, host, likely, reason, .. } in &self.verdict.misroutes {
            let _ = writeln!(
                out,
                "  {} send {host} ({}) to the proxy: {reason}",
                if *likely { "would" } else { "may" },
                <&str>::from(kind)
            );
        }
        for Flaw { cause, summary, fix } in &self.verdict.flaws {
            let _ = writeln!(out, "  {cause}: {summary}\n    fix: {fix}");
        }
        out
    }
}
