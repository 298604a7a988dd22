//! Whether the cluster's ranges are known. Without them, finding nothing proves little.

use proxywatch_core::traffic::classify::Classifier;
use serde::Serialize;

/// How many ranges of each kind are known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct KnownRanges {
    /// Of Service addresses.
    pub service: usize,
    /// Of pod addresses.
    pub pod: usize,
}

impl KnownRanges {
    /// Those that `classifier` knows.
    pub fn of(classifier: &Classifier) -> Self {
        Self { service: classifier.service_ranges().len(), pod: classifier.pod_ranges().len() }
    }

    /// What is missing and what to pass, if anything is.
    pub fn gap(self) -> Option<String> {
        let (what, flags) = match (self.service, self.pod) {
            (0, 0) => ("Services or pods", "--service-cidr and --pod-cidr"),
            (0, _) => ("Services", "--service-cidr"),
            (_, 0) => ("pods", "--pod-cidr"),
            _ => return None,
        };
        Some(format!(
            "no ranges are known for {what}, so a request for such an address may pass for \
             external; pass {flags}"
        ))
    }
}
