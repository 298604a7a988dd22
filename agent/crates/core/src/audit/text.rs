//! An audit in words.

use std::fmt::Write as _;

use proxywatch_dialects::Flaw;

use super::judge::Misroute;
use super::verdict::{Audit, Group};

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
            let _ = write!(out, "\n{}\n{}", group.title(), group.details());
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

impl Group {
    pub(super) fn title(&self) -> String {
        let source = &self.source;
        let mut pids: Vec<_> = self.pids.iter().take(SHOWN_PIDS).map(ToString::to_string).collect();
        pids.extend(
            (self.pids.len() > SHOWN_PIDS)
                .then(|| format!("and {} more", self.pids.len() - SHOWN_PIDS)),
        );
        let parts = [
            source
                .workload
                .as_ref()
                .map(ToString::to_string)
                .or_else(|| source.pod_uid.as_ref().map(|uid| format!("pod {uid}"))),
            source.namespace.as_ref().map(|namespace| format!("namespace {namespace}")),
            source.container.as_ref().map(|container| format!("container {container}")),
            source.process.clone().filter(|_| !source.is_named_after_process()),
            (!pids.is_empty()).then(|| format!("pid {}", pids.join(" "))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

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
