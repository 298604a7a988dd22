//! Recognises a request that a service mesh passes on for an application, which has been counted.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::RandomState;

use super::waiting::SentRequest;
use crate::cluster::Pod;
use crate::traffic::observation::{Time, until_nul};

/// The data planes that run in the application's pod: Istio's, Consul's and Kuma's, and Linkerd's.
const IN_THE_POD: [&[u8]; 2] = [b"envoy", b"linkerd2-proxy"];
/// Istio's ambient mode has one for the whole node.
const ON_THE_NODE: &[u8] = b"ztunnel";
/// A sidecar may have to connect first, and Envoy waits this long for that.
const RELAY_TIMEOUT: Duration = Duration::from_secs(10);
/// A sidecar's copy of an older request is a finding of its own.
const MAX_REMEMBERED: usize = 1024;

/// Each mesh's container, and what keeps it from taking the requests that are meant for the proxy.
const MESHES: [(&str, &str); 4] = [
    (
        "istio-proxy",
        "Give Istio a ServiceEntry for the proxy's addresses with a TCP port, or name that port in \
         the pod's annotation traffic.sidecar.istio.io/excludeOutboundPorts.",
    ),
    (
        "linkerd-proxy",
        "Name the proxy's port in the pod's annotation config.linkerd.io/skip-outbound-ports.",
    ),
    ("consul-dataplane", PAST_THE_SIDECAR),
    ("kuma-sidecar", PAST_THE_SIDECAR),
];
const PAST_THE_SIDECAR: &str = "Exclude the proxy's port from the sidecar's outbound traffic.";

/// What to do if `pod` has a mesh's sidecar, and that answers in the proxy's place.
pub(super) fn remedy_for_sidecar(pod: &Pod) -> Option<&'static str> {
    let has = |name: &str| pod.containers.iter().any(|container| container.name == name);
    MESHES.into_iter().find_map(|(container, remedy)| has(container).then_some(remedy))
}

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
