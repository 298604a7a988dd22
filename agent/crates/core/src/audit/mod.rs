//! Says which processes or workloads would misroute, from their settings alone.

mod exposure;
mod targets;
mod text;
mod verdict;

pub use exposure::{Destination, Exposure, exposures};
use proxywatch_dialects::Environment;
pub(crate) use targets::cluster_list;
pub use verdict::Audit;

use crate::attribute::Source;

/// A process, or a container of a workload.
#[derive(Debug)]
pub struct AuditSubject {
    /// Who it is.
    pub source: Source,
    /// Its proxy settings.
    pub environment: Environment,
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
}
