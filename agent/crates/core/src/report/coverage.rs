//! What a report rests on, and what it could not look at.

use serde::Serialize;

use crate::predict::Unjudged;

/// A node whose agent did not answer, or answered with a reservation.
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
    /// How many agents answered.
    pub agents: usize,
    /// How many requests they have judged since they started.
    pub requests: u64,
    /// How many Events stood in for the agents that did not answer.
    pub events: usize,
    /// How many containers' specs were read.
    pub containers: usize,
    /// How many of those name no proxy.
    pub without_proxy: usize,
    /// The containers that cannot be cleared from their specs.
    pub not_judged: Vec<Unjudged>,
    /// What else could not be read, a sentence each.
    pub not_read: Vec<String>,
    /// The nodes whose agents answered, but may have missed something.
    pub in_doubt: Vec<NodeGap>,
    /// The nodes that could not be asked.
    pub not_asked: Vec<NodeGap>,
}

impl ReportCoverage {
    /// Whether every node answered, and every container could be judged.
    pub fn is_whole(&self) -> bool {
        self.not_judged.is_empty()
            && self.not_read.is_empty()
            && self.in_doubt.is_empty()
            && self.not_asked.is_empty()
    }
}
