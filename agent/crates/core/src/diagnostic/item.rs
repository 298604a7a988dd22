//! All that one edit would mend.

use std::collections::BTreeSet;
use std::hash::Hash;

use hashlink::LinkedHashMap;
use jiff::Timestamp;
use proxywatch_dialects::{Change, Fix};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::digests::Digests;
use super::few::Few;
use super::origin::SettingOrigin;
use super::owner::Owner;
use super::record::{Diagnostic, State};
use super::severity::Severity;
use super::values::{Present, changes};
use crate::cluster::Workload;
use crate::traffic::attribute::Source;
use crate::traffic::finding::Sighting;

/// One owner's users hardly differ in more ways than this, and still agree on a value.
const MAX_PRESENTS: usize = 64;

/// A workload's container, or a unit or a process on the nodes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Affected {
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its workload.
    pub workload: Workload,
    /// Its container.
    pub container: Option<String>,
}

impl From<&Source> for Affected {
    fn from(source: &Source) -> Self {
        let (namespace, container) = (source.namespace.clone(), source.container.clone());
        Self { namespace, workload: source.owning_workload(), container }
    }
}

/// The diagnostics that have one thing to edit.
#[derive(Debug)]
pub struct Item {
    /// That thing.
    pub owner: Owner,
    /// One for each cause, the worst first.
    pub diagnostics: Vec<Diagnostic>,
    /// Who has them.
    pub affected: BTreeSet<Affected>,
    /// The nodes on which they were seen.
    pub nodes: BTreeSet<String>,
    /// The pods in which they were seen.
    pub pods: Few,
    /// The processes for which they are predicted.
    pub pids: Few,
    /// Lines for a shell that make the changes.
    pub commands: Vec<String>,
    /// The digests of the settings that its senders had. Where they differ, the digest is empty.
    pub(crate) digests: Digests,
    /// How many of its requests have failed lately.
    pub(crate) failing: f64,
    presents: Vec<Present>,
}

impl From<&Sighting> for Item {
    fn from(sighting: &Sighting) -> Self {
        let finding = &sighting.finding;
        let mut item = Self::new(Owner::of_finding(finding));
        item.add(&finding.source, finding.clone().into(), [Present::of_agent(sighting)]);
        item
    }
}

impl Item {
    /// One that has no diagnostic yet.
    pub fn new(owner: Owner) -> Self {
        Self {
            owner,
            diagnostics: Vec::new(),
            affected: BTreeSet::new(),
            nodes: BTreeSet::new(),
            pods: Few::default(),
            pids: Few::default(),
            commands: Vec::new(),
            digests: Digests::new(),
            failing: 0.0,
            presents: Vec::new(),
        }
    }

    /// What sets the setting of its worst problem that names one.
    pub(crate) fn origin(&self) -> Option<&SettingOrigin> {
        self.diagnostics.iter().find_map(|it| it.origin.as_ref())
    }

    /// Takes a problem of `source`, whose settings are one of `presents`.
    pub fn add(
        &mut self,
        source: &Source,
        mut new: Diagnostic,
        presents: impl IntoIterator<Item = Present>,
    ) {
        if source.workload.is_some() || !matches!(self.owner, Owner::File(_)) {
            self.affected.insert(source.into());
        }
        self.pods.extend(source.pod.clone().filter(|_| new.example.is_some()));
        let mut presents: Vec<_> = presents.into_iter().collect();
        new.spare_others();
        if new.state.is_open() {
            new.drop_made_edits(&presents);
        }
        if new.state == State::Replaced || new.origin.as_ref().is_some_and(|it| !it.takes_values())
        {
            presents = vec![Present::Unknown];
        }
        for present in presents.into_iter().filter(|_| !new.diagnosis.fix.edits.is_empty()) {
            self.must_suit(present);
        }
        let key = |it: &Diagnostic| (it.severity, it.state, it.diagnosis.cause, it.fault);
        match self.diagnostics.binary_search_by_key(&key(&new), key) {
            Ok(at) => self.diagnostics[at].absorb(&new),
            Err(at) => self.diagnostics.insert(at, new),
        }
    }

    /// Notes settings that its new values would replace too.
    fn must_suit(&mut self, present: Present) {
        let present = if self.presents.len() < MAX_PRESENTS { present } else { Present::Unknown };
        if !self.presents.contains(&present) {
            self.presents.push(present);
        }
    }

    /// That of its worst diagnostic.
    pub fn severity(&self) -> Severity {
        self.diagnostics.first().map_or(Severity::None, |worst| worst.severity)
    }

    /// That of its surest diagnostic.
    pub fn state(&self) -> State {
        self.diagnostics.iter().map(|it| it.state).min().unwrap_or(State::Mended)
    }

    /// When any of them was last seen.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.diagnostics.iter().filter_map(|it| it.last_seen).max()
    }

    /// What ends all that is still open.
    pub fn fix(&self) -> Fix {
        let mut fix = Fix::default();
        for open in self.diagnostics.iter().filter(|it| it.state.is_open()) {
            fix.merge(&open.diagnosis.fix);
        }
        fix
    }

    /// The values that its fix gives, if they can be told.
    pub fn changes(&self) -> Vec<Change> {
        changes(&self.fix().edits, &self.presents)
    }
}

/// Items by their owner, in the order in which they came. One owner has an item for each `Part`.
pub struct Items<Part>(LinkedHashMap<(Owner, Part), Item>);

impl<Part: Hash + Eq> Default for Items<Part> {
    fn default() -> Self {
        Self(LinkedHashMap::new())
    }
}

impl<Part: Hash + Eq> Items<Part> {
    /// The item for this part of `owner`.
    pub fn of(&mut self, owner: Owner, part: Part) -> &mut Item {
        match self.0.entry((owner.clone(), part)) {
            hashlink::linked_hash_map::Entry::Occupied(known) => known.into_mut(),
            hashlink::linked_hash_map::Entry::Vacant(new) => new.insert(Item::new(owner)),
        }
    }

    /// Whether there is that item, or room for it among `limit` of them.
    pub fn has_room_for(&self, key: &(Owner, Part), limit: usize) -> bool {
        self.0.len() < limit || self.0.contains_key(key)
    }

    /// All of them, the worst first.
    pub fn finish(self) -> Vec<Item> {
        let mut items: Vec<_> = self.0.into_iter().map(|(_, item)| item).collect();
        items.sort_by_key(|item| (item.severity(), item.state()));
        items
    }
}
