//! The faults of this node's own parts. No spec shows when one of those is mended, so the agent does.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_core::diagnostic::{OriginKind, Owner};
use proxywatch_core::stored::NodeFault;
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_dialects::Environment;

use super::backlog::ObjectKey;
use super::node_state::NodeState;

/// The kubelet's probes make one for each workload on the node.
const MAX_FAULTS: usize = 128;

struct Tracked {
    fault: NodeFault,
    /// The settings that were last found not to mend it.
    tried: Option<Arc<Environment>>,
}

#[derive(Default)]
pub(super) struct NodeFaults(BTreeMap<ObjectKey, Tracked>);

impl NodeFaults {
    /// Takes a `sighting` that goes into the object `key`, if each node has its settings for itself.
    pub fn note(&mut self, key: &ObjectKey, Sighting { finding, digests, .. }: &Sighting) {
        if !Owner::of_finding(finding).is_on_each_node() {
            return;
        }
        let unit = finding.origin.as_ref().filter(|it| it.kind == OriginKind::Unit);
        let known = self.0.get(key).map(|it| it.fault.mended_at.unwrap_or(it.fault.last_seen));
        // A repeat is told up to a minute late.
        if known.is_none_or(|time| time < finding.time) {
            self.track(NodeFault {
                namespace: key.0.clone(),
                name: key.1.clone(),
                unit: unit.and_then(|it| it.name.clone()),
                process: finding.source.process.clone(),
                digests: digests.clone(),
                last_seen: finding.time,
                mended_at: None,
            });
        }
    }

    /// Takes those of an earlier run, as far as this one has not seen them itself.
    pub fn recall(&mut self, earlier: Vec<NodeFault>) {
        for fault in earlier {
            if !self.0.contains_key(&(fault.namespace.clone(), fault.name.clone())) {
                self.track(fault);
            }
        }
    }

    fn track(&mut self, fault: NodeFault) {
        let key = (fault.namespace.clone(), fault.name.clone());
        let tried = self.0.remove(&key).and_then(|it| it.tried);
        self.0.insert(key, Tracked { fault, tried });
        let worth = |it: &(_, &Tracked)| (it.1.fault.mended_at.is_none(), it.1.fault.last_seen);
        let least = self.0.iter().min_by_key(worth).filter(|_| self.0.len() > MAX_FAULTS);
        if let Some(key) = least.map(|it| it.0.clone()) {
            self.0.remove(&key);
        }
    }

    /// An open fault whose process has been seen since, with those settings and that time.
    pub fn next_to_try(
        &self,
        node: &impl NodeState,
    ) -> Option<(ObjectKey, Arc<Environment>, Timestamp)> {
        self.0.iter().find_map(|(key, Tracked { fault, tried })| {
            let unit = fault.unit.as_ref().filter(|_| fault.mended_at.is_none())?;
            let (settings, seen) = node.settings_of(unit, fault.process.as_ref()?)?;
            let is_news = seen > fault.last_seen && tried.as_ref() != Some(&settings);
            is_news.then(|| (key.clone(), settings, seen))
        })
    }

    /// Notes whether the `settings` that were seen at this `time` mend the fault.
    pub fn note_tried(
        &mut self,
        key: &ObjectKey,
        settings: Arc<Environment>,
        time: Timestamp,
        mend: bool,
    ) {
        if let Some(tracked) = self.0.get_mut(key) {
            (tracked.fault.mended_at, tracked.tried) =
                (mend.then_some(time), (!mend).then_some(settings));
        }
    }

    /// Those that were seen after `horizon`. The others are forgotten.
    pub fn after(&mut self, horizon: Timestamp) -> Vec<NodeFault> {
        self.0.retain(|_, it| it.fault.last_seen >= horizon);
        self.0.values().map(|it| it.fault.clone()).collect()
    }
}
