//! What a report rests on, and what it could not look at.

use serde::Serialize;

use crate::predict::{FailedPull, Unjudged};

/// A node whose record is missing or stale, or has a reservation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct NodeGap {
    /// Its name.
    pub node: String,
    /// What is missing, and why.
    pub reason: String,
}

/// What was looked at, and what was not.
#[derive(Debug, Default, Serialize)]
pub struct ReportCoverage {
    /// How many nodes have a current record.
    pub agents: usize,
    /// How many requests they have judged.
    pub requests: u64,
    /// Why nothing that agents have seen is in the report, if that is so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_predicts_because: Option<String>,
    /// How many containers' specs were read.
    pub containers: usize,
    /// How many of those name no proxy.
    pub without_proxy: usize,
    /// The containers that cannot be cleared from their specs.
    pub not_judged: Vec<Unjudged>,
    /// What else could not be read, a sentence each.
    pub not_read: Vec<String>,
    /// The nodes whose agents may have missed something.
    pub in_doubt: Vec<NodeGap>,
    /// The nodes whose records are missing or stale.
    pub not_asked: Vec<NodeGap>,
    /// In a report of one namespace, the workloads whose images a node cannot get.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_pulls: Vec<FailedPull>,
}

impl ReportCoverage {
    /// Whether every node is watched, and every container could be judged.
    pub fn is_whole(&self) -> bool {
        self.only_predicts_because.is_none()
            && self.not_judged.is_empty()
            && self.not_read.is_empty()
            && self.in_doubt.is_empty()
            && self.not_asked.is_empty()
    }
}
