//! How the faults of units, static pods and other parts of the nodes stand, node by node.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use crate::diagnostic::{Digests, State};
use crate::stored::{NodeFault, ProxyFault};
use crate::traffic::finding::Sighting;

/// What the nodes' records say of one fault.
#[derive(Default)]
pub(super) struct OnNodes {
    /// By the settings that they had.
    open: BTreeMap<Digests, Vec<Rc<str>>>,
    mended: Vec<Rc<str>>,
    /// A finding that is later than this has not reached the records yet.
    known_until: Timestamp,
}

impl OnNodes {
    pub fn add(&mut self, node: &Rc<str>, fault: NodeFault) {
        self.known_until = self.known_until.max(fault.mended_at.unwrap_or(fault.last_seen));
        match fault.mended_at {
            Some(_) => self.mended.push(Rc::clone(node)),
            None => self.open.entry(fault.digests).or_default().push(Rc::clone(node)),
        }
    }

    /// The state of a `sighting` of this `fault`, and the nodes that it holds for. There is none if
    /// the nodes that still have the fault have other settings by now.
    pub fn judge(&self, fault: &ProxyFault, sighting: &Sighting) -> Option<(State, Vec<&str>)> {
        if self.open.is_empty() && self.known_until >= fault.last_seen {
            return Some((State::Mended, self.mended.iter().map(AsRef::as_ref).collect()));
        }
        let agrees = |digests: &Digests| {
            digests.iter().all(|(name, it)| sighting.digests.get(name).is_none_or(|had| had == it))
        };
        let nodes = self.open.iter().filter(|(digests, _)| agrees(digests)).flat_map(|it| it.1);
        let nodes: Vec<_> = nodes.map(AsRef::as_ref).collect();
        (!nodes.is_empty() || sighting.finding.time >= self.known_until)
            .then_some((State::Seen, nodes))
    }
}
