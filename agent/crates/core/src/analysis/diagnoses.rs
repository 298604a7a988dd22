//! Remembers diagnoses, and keeps a flood of different requests from spending all time on new ones.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use ipnet::IpNet;
use proxywatch_dialects::{Cause, Diagnosis, Evidence, diagnose, diagnose_relay};

use crate::bounded::BoundedLru;
use crate::budget::{Clock, TimeBudget};

#[derive(Debug)]
pub(super) struct Diagnoses {
    known: BoundedLru<u64, Arc<Diagnosis>>,
    per_sender: BoundedLru<u64, TimeBudget<10>>,
    overall: TimeBudget<3>,
    skipped: Arc<Diagnosis>,
    hasher: RandomState,
    clock: Clock,
}

impl Diagnoses {
    pub fn new(clock: Clock) -> Self {
        let why_not = "this process sent too many different requests for each to be diagnosed";
        Self {
            known: BoundedLru::new(1024, 2 << 20),
            per_sender: BoundedLru::new(256, usize::MAX),
            overall: TimeBudget::default(),
            skipped: Arc::new(Diagnosis::unexplained(Cause::Unknown, why_not)),
            hasher: RandomState::default(),
            clock,
        }
    }

    /// What stands for a diagnosis that there was no time for.
    pub fn skipped(&self) -> Arc<Diagnosis> {
        Arc::clone(&self.skipped)
    }

    /// The diagnosis of `evidence`, whose environment has the hash `environment`, if there is time.
    /// `relayed_within` holds the pod ranges, for a call that the API server was relaying.
    pub fn get(
        &mut self,
        evidence: &Evidence<'_>,
        environment: Option<u64>,
        relayed_within: Option<&[IpNet]>,
    ) -> Option<Arc<Diagnosis>> {
        let Evidence {
            process,
            protocol,
            target,
            user_agent,
            shape,
            aliases,
            pod_range,
            cluster_domain,
            place,
            ..
        } = evidence;
        let sender = self.hasher.hash_one((environment, process, place));
        let key = self.hasher.hash_one((
            sender,
            protocol,
            target,
            user_agent,
            shape,
            aliases,
            pod_range,
            cluster_domain,
            relayed_within,
        ));
        let explain = || match relayed_within {
            Some(pod_ranges) => diagnose_relay(evidence, pod_ranges),
            None => diagnose(evidence),
        };
        if let Some(known) = self.known.touch(&key) {
            return Some(Arc::clone(known));
        }
        let diagnosis = if environment.is_some() {
            let mut budget = self.per_sender.remove(&sender).unwrap_or_default();
            let diagnosis =
                budget.run(self.clock, || self.overall.run(self.clock, explain)).flatten();
            self.per_sender.cache(sender, budget, 0);
            diagnosis
        } else {
            Some(explain())
        };
        let diagnosis = Arc::new(diagnosis?);
        self.known.cache(
            key,
            Arc::clone(&diagnosis),
            diagnosis.change.as_ref().map_or(0, |change| change.value.len()),
        );
        Some(diagnosis)
    }
}
