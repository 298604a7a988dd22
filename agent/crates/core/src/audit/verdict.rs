//! Judges what was surveyed.

use std::collections::HashMap;

use proxywatch_dialects::{Environment, Flaw, Recommendation, Target, flaws, recommend};
use serde::Serialize;

use super::targets::{AuditTargets, MAX_NODES};
use super::{AuditSubject, Destination, Exposure, Survey, exposures};
use crate::attribute::Source;
use crate::classify::{AllowRule, Kind, Layout};
use crate::cluster::Snapshot;
use crate::proxies::Proxies;

/// The result of an audit, in the form that scripts read.
#[derive(Serialize)]
pub struct Audit {
    pub(super) processes: usize,
    pub(super) containers: usize,
    pub(super) with_proxy: usize,
    pub(super) findings: Vec<Group>,
    pub(super) no_proxy: Recommendation,
    pub(super) not_read: Vec<String>,
}

/// Processes or containers of one workload that have the same settings.
#[derive(Serialize)]
pub(super) struct Group {
    pub(super) source: Source,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pids: Vec<u32>,
    pub(super) misroutes: Vec<Misroute>,
    pub(super) flaws: Vec<Flaw>,
}

#[derive(Serialize)]
pub(super) struct Misroute {
    pub(super) kind: Kind,
    pub(super) host: String,
    pub(super) port: u16,
    /// False if it depends on which client is in use, and nothing tells.
    pub(super) likely: bool,
    pub(super) clients: Vec<String>,
    pub(super) reason: String,
}

impl Audit {
    /// Judges `survey` against what is internal, leaving out what `allow` covers.
    pub fn new(survey: Survey, layout: &Layout, snapshot: &Snapshot, allow: &[AllowRule]) -> Self {
        let Survey { subjects, processes, containers, mut not_read } = survey;
        let internal = AuditTargets::new(layout, snapshot);
        if internal.lacks_ranges {
            not_read
                .push("the ranges of Services or pods; pass --service-cidr and --pod-cidr".into());
        }
        if internal.has_only_node_ranges {
            not_read.push(
                "the whole range of pods, so the list covers only today's nodes; pass --pod-cidr"
                    .into(),
            );
        }
        if internal.too_many_nodes && layout.node_ranges.is_empty() {
            not_read.push(format!("nodes beyond the first {MAX_NODES}; pass --node-cidr"));
        }
        let no_proxy = recommend(&internal.cluster);
        let settings = ["http_proxy=http://p", "https_proxy=http://p"].map(str::to_owned);
        let best = Environment::new(
            settings
                .into_iter()
                .chain(["no_proxy", "NO_PROXY"].map(|name| format!("{name}={}", no_proxy.value))),
            true,
        );
        let unavoidable = exposures(&best, None, &internal.samples);

        let (with_proxy, mut findings) = (subjects.len(), Vec::<Group>::new());
        let mut places = HashMap::new();
        for AuditSubject { mut source, environment } in subjects {
            let pid = source.pid.take();
            let names = [&source.namespace, &source.pod_uid, &source.container, &source.process];
            let who = (source.workload.clone(), names.map(Clone::clone));
            let place = *places.entry((who, environment)).or_insert_with_key(|(_, environment)| {
                let mut misroutes = misroutes(
                    environment,
                    source.process.as_deref(),
                    &internal.samples,
                    &unavoidable,
                );
                misroutes.retain(|misroute| !misroute.is_allowed(&source, allow));
                findings.push(Group {
                    source,
                    pids: Vec::new(),
                    misroutes,
                    flaws: flaws(environment),
                });
                findings.len() - 1
            });
            findings[place].pids.extend(pid);
        }
        findings.retain(|group| !group.misroutes.is_empty() || !group.flaws.is_empty());
        findings.sort_by_cached_key(|group| (!group.is_likely(), group.title()));
        Self { processes, containers, with_proxy, findings, no_proxy, not_read }
    }

    /// Whether anything is likely to misroute.
    pub fn found_misroute(&self) -> bool {
        self.findings.iter().any(Group::is_likely)
    }
}

/// What no list could help is left out, unless it is sure to happen: it would flag every process.
fn misroutes(
    environment: &Environment,
    process: Option<&str>,
    samples: &[Destination],
    unavoidable: &[Exposure<'_>],
) -> Vec<Misroute> {
    let misroute = |exposure: Exposure<'_>| {
        let Destination { kind, host, port } = exposure.destination.clone();
        let beyond_help = unavoidable.iter().find(|it| it.destination == exposure.destination);
        let avoidable = exposure
            .clients
            .iter()
            .any(|client| beyond_help.is_none_or(|it| !it.clients.contains(client)));
        let clients = exposure.clients.iter().map(ToString::to_string).collect();
        (avoidable || exposure.certain).then_some(Misroute {
            kind,
            host,
            port,
            likely: exposure.likely,
            clients,
            reason: exposure.reason,
        })
    };
    exposures(environment, process, samples).into_iter().filter_map(misroute).collect()
}

impl Misroute {
    fn is_allowed(&self, source: &Source, rules: &[AllowRule]) -> bool {
        let target = Target::new(self.host.as_bytes(), Some(self.port));
        let candidate = source.asking(&target, self.kind, None);
        rules.iter().any(|rule| rule.covers(&candidate, &Proxies::default()))
    }
}

impl Group {
    pub(super) fn is_likely(&self) -> bool {
        self.misroutes.iter().any(|misroute| misroute.likely)
    }
}
