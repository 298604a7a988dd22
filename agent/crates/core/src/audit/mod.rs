//! Says which processes or workloads would misroute, from their settings alone.

mod cluster_list;
mod exposure;
mod judge;
mod node_entries;
mod targets;
mod text;
mod verdict;

use std::collections::BTreeSet;

pub(crate) use cluster_list::list_for_newcomer;
pub use exposure::{Destination, Exposure, exposures};
pub(crate) use judge::{Judge, Verdict};
use proxywatch_dialects::{Environment, SettingOrigin};
use serde::Serialize;
pub use verdict::Audit;

use crate::attribute::Source;
use crate::cluster::Workload;

/// What a proposed list is called where a workload or a file would be named.
pub(crate) const PROPOSAL: &str = "--no-proxy";

/// A process, or a container of a workload.
#[derive(Clone, Debug)]
pub struct AuditSubject {
    /// Who it is.
    pub source: Source,
    /// Its proxy settings.
    pub environment: Environment,
    /// What sets its list, or else its proxy.
    pub origin: Option<SettingOrigin>,
}

/// A container whose settings are not wholly known.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unjudged {
    /// Which it is.
    pub source: Source,
    /// Why not.
    pub reason: String,
}

impl AuditSubject {
    /// Stands for any process that is given a proxy and `list`.
    pub(crate) fn proposing(list: &str) -> Self {
        let workload = Some(Workload::Named(PROPOSAL.to_owned()));
        Self {
            source: Source { workload, ..Source::default() },
            environment: Environment::with_proxy_and_list(list),
            origin: None,
        }
    }
}

/// What was looked at.
#[derive(Debug, Default)]
pub struct Survey {
    /// Those whose settings name a proxy.
    pub subjects: Vec<AuditSubject>,
    /// How many processes were read.
    pub processes: usize,
    /// How many containers were read.
    pub containers: usize,
    /// What could not be read, a sentence each.
    pub not_read: Vec<String>,
    /// The containers that cannot be cleared.
    pub not_judged: Vec<Unjudged>,
    /// The Secrets that may hold a setting, each with its namespace.
    pub secrets: BTreeSet<String>,
    /// A list to judge in place of the ones that the subjects have.
    pub proposal: Option<String>,
}
