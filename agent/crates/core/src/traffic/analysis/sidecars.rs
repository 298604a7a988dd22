//! Recognises a request that a service mesh passes on for an application, which has been counted.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::RandomState;

use super::waiting::SentRequest;
use crate::traffic::observation::{Time, until_nul};

/// The data planes that run in the application's pod: Istio's, Consul's and Kuma's, and Linkerd's.
const IN_THE_POD: [&[u8]; 2] = [b"envoy", b"linkerd2-proxy"];
/// Istio's ambient mode has one for the whole node.
const ON_THE_NODE: &[u8] = b"ztunnel";
/// A sidecar may have to connect first, and Envoy waits this long for that.
const RELAY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 1024;

#[derive(Debug)]
struct OriginalRequest {
    route: u64,
    pod: u64,
    sent: Time,
}

#[derive(Debug, Default)]
pub(super) struct Sidecars {
    /// The applications' latest requests that have not been seen again, the oldest first.
    originals: VecDeque<OriginalRequest>,
    hasher: RandomState,
}

impl Sidecars {
    /// Whether `asked` is a sidecar's copy of an earlier request. A sidecar's own is not.
    pub fn is_copy(&mut self, asked: &SentRequest) -> bool {
        let Some(caller) = &asked.origin.caller else { return false };
        let target = &asked.request.target;
        // A mesh may pick another endpoint for a proxy that is a Service.
        let route = self.hasher.hash_one((&target.host, target.port));
        let pod_uid = asked.process.as_ref().and_then(|it| it.lineage.owner.pod_uid.as_ref());
        let pod = self.hasher.hash_one(pod_uid);
        let name = until_nul(&caller.name);
        if name != ON_THE_NODE && !IN_THE_POD.contains(&name) {
            if self.originals.len() == MAX_REMEMBERED {
                self.originals.pop_front();
            }
            self.originals.push_back(OriginalRequest { route, pod, sent: asked.sent });
            return false;
        }
        let is_original = |original: &OriginalRequest| {
            original.route == route
                && (original.pod == pod || name == ON_THE_NODE)
                && asked.sent.saturating_sub(original.sent) < RELAY_TIMEOUT
        };
        let place = self.originals.iter().rposition(is_original);
        place.and_then(|place| self.originals.remove(place)).is_some()
    }
}
