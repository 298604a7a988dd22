//! Remembers diagnoses, and keeps a flood of different requests from spending all time on new ones.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use ipnet::IpNet;
use proxywatch_dialects::{
    BypassEvidence, Cause, ClientSet, Diagnosis, Evidence, diagnose, diagnose_bypass,
    diagnose_relay,
};

use super::settings::SenderSettings;
use crate::bounded::BoundedLru;
use crate::budget::{Clock, FairTime};

#[derive(Debug)]
pub(super) struct Diagnoses {
    known: BoundedLru<u64, Arc<Diagnosis>>,
    time: FairTime,
    skipped: Arc<Diagnosis>,
    hasher: RandomState,
    clock: Clock,
}

impl Diagnoses {
    pub fn new(clock: Clock) -> Self {
        let why_not = "this workload sent too many different requests for each to be diagnosed";
        Self {
            known: BoundedLru::new(1024, 1 << 20),
            time: FairTime::default(),
            skipped: Arc::new(Diagnosis::new(Cause::Unknown, why_not)),
            hasher: RandomState::default(),
            clock,
        }
    }

    /// What stands for a diagnosis that there was no time for.
    pub fn skipped(&self) -> Arc<Diagnosis> {
        Arc::clone(&self.skipped)
    }

    /// The diagnosis of `evidence`, which has these `settings`, if there is time. `relayed_within`
    /// holds the pod ranges, for a call that the API server was relaying.
    pub fn get(
        &mut self,
        evidence: &Evidence<'_>,
        settings: Option<SenderSettings<'_>>,
        relayed_within: Option<&[IpNet]>,
        tenant: u64,
    ) -> Option<Arc<Diagnosis>> {
        let Evidence { sender, protocol, target, user_agent, shape, aliases, around } = evidence;
        let stand_in = settings.and_then(|settings| settings.stand_in);
        let sender = (settings.map(|it| it.hash), stand_in, sender.process, sender.program);
        let request = (protocol, target, user_agent, shape, aliases, around);
        let key = self.hasher.hash_one((sender, request, relayed_within));
        self.recall_or_make(key, tenant, settings, || match relayed_within {
            Some(pod_ranges) => diagnose_relay(evidence, pod_ranges),
            None => diagnose(evidence, &ClientSet::default()),
        })
    }

    /// The same for a bypass.
    pub fn of_bypass(
        &mut self,
        evidence: &BypassEvidence<'_>,
        settings: Option<SenderSettings<'_>>,
        tenant: u64,
    ) -> Option<Arc<Diagnosis>> {
        self.recall_or_make(self.hasher.hash_one(evidence), tenant, settings, || {
            diagnose_bypass(evidence)
        })
    }

    fn recall_or_make(
        &mut self,
        key: u64,
        tenant: u64,
        settings: Option<SenderSettings<'_>>,
        explain: impl Fn() -> Diagnosis,
    ) -> Option<Arc<Diagnosis>> {
        if let Some(known) = self.known.touch(&key) {
            return Some(Arc::clone(known));
        }
        let stand_in = settings.and_then(|settings| settings.stand_in);
        let mut diagnosis = if settings.is_some() {
            self.time.run(tenant, self.clock, explain)?
        } else {
            explain()
        };
        if let Some(source) = stand_in.filter(|_| diagnosis.cause != Cause::Unknown) {
            diagnosis = diagnosis.resting_on(source);
        }
        diagnosis.fix.edits.shrink_to_fit();
        diagnosis.fix.remarks.shrink_to_fit();
        let diagnosis = Arc::new(diagnosis);
        self.known.cache(key, Arc::clone(&diagnosis), diagnosis.size());
        Some(diagnosis)
    }
}
