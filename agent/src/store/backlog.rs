//! The faults that are still to be written. Namespaces take turns, and share the room.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use proxywatch_core::stored::ProxyFault;
use tokio::time::Instant;

/// When there is no room, the namespace that holds the most loses its newest fault.
const MAX_BYTES: usize = 2 << 20;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(10);

/// An object's namespace and name.
pub(super) type ObjectKey = (String, String);

/// When something that has failed may be tried again.
#[derive(Default)]
pub(super) struct Retry(Option<(Instant, Duration)>);

impl Retry {
    pub fn is_due(&self) -> bool {
        self.0.is_none_or(|(at, _)| at <= Instant::now())
    }

    pub fn has_failed(&self) -> bool {
        self.0.is_some()
    }

    /// Waits twice as long as the last time, up to `longest`.
    pub fn put_off(&mut self, longest: Duration) {
        let wait = self.0.map_or(FIRST_RETRY, |(_, wait)| longest.min(wait * 2));
        self.0 = Some((Instant::now() + wait, wait));
    }
}

struct Owed {
    fault: ProxyFault,
    /// Its place in the order of arrival.
    number: u64,
    retry: Retry,
}

#[derive(Default)]
struct NamespaceBacklog {
    owed: BTreeMap<String, Owed>,
    bytes: usize,
    /// The number at which it last had a turn, or joined the queue.
    served: u64,
}

#[derive(Default)]
pub(super) struct OwedFaults {
    namespaces: BTreeMap<String, NamespaceBacklog>,
    counter: u64,
    dropped: usize,
}

impl OwedFaults {
    pub fn add(&mut self, key: &ObjectKey, mut fault: ProxyFault) {
        self.counter += 1;
        let (mut number, mut retry) = (self.counter, Retry::default());
        let served = self.namespaces.get(&key.0).map_or(number, |it| it.served);
        if let Some(earlier) = self.take(key) {
            fault.absorb(&earlier.fault, Timestamp::MIN);
            (number, retry) = (earlier.number, earlier.retry);
        }
        let namespace = self.namespaces.entry(key.0.clone()).or_default();
        (namespace.bytes, namespace.served) = (namespace.bytes + fault.size(), served);
        namespace.owed.insert(key.1.clone(), Owed { fault, number, retry });

        while self.namespaces.values().map(|it| it.bytes).sum::<usize>() > MAX_BYTES {
            let Some((name, largest)) = self.namespaces.iter().max_by_key(|it| it.1.bytes) else {
                break;
            };
            let Some((latest, _)) = largest.owed.iter().max_by_key(|it| it.1.number) else { break };
            self.take(&(name.clone(), latest.clone()));
            self.dropped += 1;
        }
    }

    fn take(&mut self, (namespace, name): &ObjectKey) -> Option<Owed> {
        let own = self.namespaces.get_mut(namespace)?;
        let owed = own.owed.remove(name)?;
        own.bytes -= owed.fault.size();
        if own.owed.is_empty() {
            self.namespaces.remove(namespace);
        }
        Some(owed)
    }

    /// The oldest that is due in the namespace whose turn it is. It stays until it is removed.
    pub fn next(&mut self) -> Option<(ObjectKey, ProxyFault)> {
        let has_work =
            |it: &(_, &mut NamespaceBacklog)| it.1.owed.values().any(|it| it.retry.is_due());
        let (namespace, own) =
            self.namespaces.iter_mut().filter(has_work).min_by_key(|it| it.1.served)?;
        self.counter += 1;
        own.served = self.counter;
        let (name, owed) =
            own.owed.iter().filter(|it| it.1.retry.is_due()).min_by_key(|it| it.1.number)?;
        Some(((namespace.clone(), name.clone()), owed.fault.clone()))
    }

    pub fn remove(&mut self, key: &ObjectKey) {
        self.take(key);
    }

    /// Lets the others go first for a while, since the API server has refused this one.
    pub fn put_off(&mut self, (namespace, name): &ObjectKey) {
        if let Some(owed) = self.namespaces.get_mut(namespace).and_then(|it| it.owed.get_mut(name))
        {
            owed.retry.put_off(LONGEST_RETRY);
        }
    }

    /// How many have been refused and are still owed, or have found no room.
    pub fn unstored(&self) -> usize {
        let owed = self.namespaces.values().flat_map(|it| it.owed.values());
        self.dropped + owed.filter(|it| it.retry.has_failed()).count()
    }
}
