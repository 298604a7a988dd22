//! Knows the misroutes of the last moment again, so that a client in a loop costs only a count.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::misroutes::InternalRequest;
use super::recorder::FindingKey;
use crate::traffic::decode::{Answer, Request};

/// Further ones are judged in full.
const MAX_REPEATS: usize = 1024;

/// Stands for all that the finding of a request is made from, but for what is known of the cluster.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Likeness(u64);

#[derive(Default)]
pub(super) struct Repeats {
    findings: HashMap<Likeness, FindingKey>,
    /// A finding shows its latest request, so only that one can be repeated.
    latest: HashMap<FindingKey, Likeness>,
    hasher: RandomState,
}

impl Repeats {
    /// `None` if more may yet be learned of the request, or it stands for another.
    pub fn likeness(&self, internal: &InternalRequest) -> Option<Likeness> {
        let InternalRequest { asked, placement, answer, certificate_rejected } = internal;
        let Request { protocol, target, user_agent, shape, relay, .. } = &asked.request;
        let request = (protocol, &target.spelling, target.port, target.scheme, user_agent, shape);
        let all = (asked.origin, request, placement, answer, certificate_rejected);
        let is_whole = *answer != Answer::NONE && relay.is_none() && !asked.lacks_process();
        is_whole.then(|| Likeness(self.hasher.hash_one(all)))
    }

    pub fn finding(&self, likeness: Likeness) -> Option<FindingKey> {
        self.findings.get(&likeness).copied()
    }

    pub fn note(&mut self, likeness: Likeness, finding: FindingKey) {
        if let Some(earlier) = self.latest.remove(&finding) {
            self.findings.remove(&earlier);
        }
        if self.latest.len() < MAX_REPEATS {
            self.latest.insert(finding, likeness);
            self.findings.insert(likeness, finding);
        }
    }

    /// To be called when the cluster has changed, and each second, since allow rules expire.
    pub fn forget(&mut self) {
        self.findings.clear();
        self.latest.clear();
    }
}
