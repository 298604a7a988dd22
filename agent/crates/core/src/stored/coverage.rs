//! What the silence of one node is worth.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::diagnostic::Digests;
use crate::traffic::analysis::BypassState;
use crate::traffic::finding::to_the_second;

/// An agent that has watched for this long has seen most of what recurs.
const MATURE_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The content of a `NodeCoverage`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeCoverage {
    /// Since when the node has been watched, with no gap longer than a restart.
    #[serde(serialize_with = "to_the_second")]
    pub watched_since: Timestamp,
    /// When it was written.
    #[serde(serialize_with = "to_the_second")]
    pub updated_at: Timestamp,
    /// An agent that runs will have written it again by then.
    #[serde(serialize_with = "to_the_second")]
    pub valid_until: Timestamp,
    /// How the agent captures.
    pub backend: String,
    /// Whether it is known to see.
    pub ready: bool,
    /// Why not.
    pub not_ready_because: Option<String>,
    /// The proxies that it watches.
    pub proxies: Vec<String>,
    /// How far it finds bypasses.
    pub bypass_watch: BypassState,
    /// Whether it knows the ranges of both Services and pods.
    pub knows_ranges: bool,
    /// How many requests it has judged.
    pub requests: u64,
    /// How many events the kernel has dropped.
    pub events_lost: u64,
    /// How many senders have connections to a proxy that it cannot read.
    pub blind_spots: usize,
    /// How many faults it has failed to store so far.
    pub unstored_faults: usize,
    /// The faults whose settings each node has for itself.
    pub faults: Vec<NodeFault>,
}

/// How a fault of the node's own parts stands on this node.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeFault {
    /// The namespace of its `ProxyFault`.
    pub namespace: String,
    /// The name of that.
    pub name: String,
    /// The unit that has its settings.
    pub unit: Option<String>,
    /// The process that failed.
    pub process: Option<String>,
    /// The digests of the settings that it had.
    #[serde(default)]
    pub digests: Digests,
    /// When it last failed here.
    #[serde(serialize_with = "to_the_second")]
    pub last_seen: Timestamp,
    /// When the process was then seen with settings that no longer cause it.
    pub mended_at: Option<Timestamp>,
}

impl NodeCoverage {
    /// Whether a report would draw the same conclusions from both. Counts and times run on all the time.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let steady = |it: &Self| Self {
            updated_at: Timestamp::UNIX_EPOCH,
            valid_until: Timestamp::UNIX_EPOCH,
            requests: 0,
            events_lost: it.events_lost.min(1),
            blind_spots: it.blind_spots.min(1),
            unstored_faults: it.unstored_faults.min(1),
            faults: it
                .faults
                .iter()
                .map(|it| NodeFault { last_seen: Timestamp::UNIX_EPOCH, ..it.clone() })
                .collect(),
            ..it.clone()
        };
        steady(self) == steady(other)
    }

    /// What a report of the time `since` before `now` may lack from this node.
    pub fn reservations(&self, now: Timestamp, since: SignedDuration) -> Vec<String> {
        if let Some(why) = &self.not_ready_because {
            return vec![format!("it is not ready: {why}")];
        }
        let bypasses = match self.bypass_watch {
            BypassState::Watching => None,
            _ if self.backend == "netfilter" => Some(
                "it captures with netfilter, so it sees no process and no traffic that skips the proxy",
            ),
            BypassState::Off => Some("it does not watch traffic that skips the proxy"),
            BypassState::NoProxyKnown => {
                Some("it knows no proxy, so it does not report a process that lacks one")
            }
            BypassState::DirectAccessWorks => Some(
                "direct access works there, so it does not report a process that lacks a proxy",
            ),
        };
        let enough = since.min(MATURE_AFTER);
        let is_young = now.duration_since(self.watched_since) < enough;
        let reservations = [
            (!self.knows_ranges).then_some("it does not know the ranges of Services or pods"),
            (self.events_lost > 0).then_some("it has lost events since it started"),
            (self.blind_spots > 0).then_some("it could not read some connections to a proxy"),
            (self.unstored_faults > 0)
                .then_some("it could not store some faults; its log says why"),
            bypasses,
        ];
        let young = is_young.then(|| format!("it has watched for less than {enough:#}"));
        reservations.into_iter().flatten().map(str::to_owned).chain(young).collect()
    }
}
