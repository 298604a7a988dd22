//! Follows TCP connections in a stream of packets, for the back ends that see no sockets.

mod finder;
mod flow;
mod order;
mod packet;
mod skipped;
mod tunnel;
mod wrap;

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::time::Duration;

use finder::Finder;
use flow::{CLIENT, FIRST_REPEAT, Flow, PROXY};
use order::Order;
use packet::FlowKey;
use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::traffic::observation::{ConnectionOrigin, Sink, Time};
use proxywatch_core::traffic::proxies::Endpoint;

pub use order::Arrival;
pub use packet::{Link, Packet};
pub use skipped::Skipped;

/// How long a segment waits for those before it. It is less than an answer may take.
pub const REORDER_WINDOW: Duration = Duration::from_secs(1);
/// A connection that has not been accepted after this long has failed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long Linux goes on repeating a SYN that is not answered.
const SYN_RETRIES: Duration = Duration::from_secs(130);
const MAX_OPEN: usize = 16_384;
const MAX_HELD_BYTES: usize = 4 << 20;
/// Beyond this, the least recently active is later counted as `opened_before_agent`.
const MAX_TUNNELS: usize = 32_768;
const MAX_CLOSED: usize = 4096;

#[derive(Debug)]
struct TcpConnection {
    order: Order,
    /// The client's first sequence number and when it was sent, if the handshake was seen.
    syn: Option<(u32, Time)>,
    /// When the latest SYN was sent.
    last_syn: Time,
    established: bool,
}

/// A connection's first sequence number, and until when a SYN with it is a repeat.
type Passed = Option<(u32, Time)>;

/// The connections to a set of proxies.
#[derive(Debug)]
pub struct Flows {
    proxies: BTreeSet<Endpoint>,
    finder: Option<Finder>,
    arrival: Arrival,
    open: BoundedLru<FlowKey, Box<TcpConnection>>,
    /// Those whose packets are passed over.
    tunnels: BoundedLru<FlowKey, Passed>,
    closed: BoundedLru<FlowKey, Passed>,
    /// When to look at a connection again, the earliest first.
    timers: BoundedLru<FlowKey, Time>,
    /// Recent SYNs by what NAT leaves as it is.
    syns: BoundedLru<u64, FlowKey>,
    made: u64,
}

impl Flows {
    /// No connections, and no proxies yet.
    pub fn new(arrival: Arrival) -> Self {
        Self {
            proxies: BTreeSet::new(),
            finder: None,
            arrival,
            open: BoundedLru::new(MAX_OPEN, MAX_HELD_BYTES),
            tunnels: BoundedLru::new(MAX_TUNNELS, usize::MAX),
            closed: BoundedLru::new(MAX_CLOSED, usize::MAX),
            timers: BoundedLru::new(MAX_OPEN, usize::MAX),
            syns: BoundedLru::new(256, usize::MAX),
            made: 0,
        }
    }

    /// Replaces the set of proxies.
    pub fn watch(&mut self, proxies: &BTreeSet<Endpoint>) {
        self.proxies.clone_from(proxies);
    }

    /// Also follows connections to any server that is spoken to as a proxy is.
    pub fn find_proxies(&mut self) {
        self.finder = Some(Finder::default());
    }

    fn is_proxy(&self, socket: SocketAddr) -> bool {
        [Some(socket.ip()), None]
            .iter()
            .any(|&address| self.proxies.contains(&Endpoint { address, port: socket.port() }))
    }

    /// Who sent `packet`, and on which connection, if it is to or from a proxy.
    fn locate(&mut self, packet: &Packet<'_>) -> Option<(usize, FlowKey)> {
        let Packet { source, destination, .. } = *packet;
        let ways = [(CLIENT, (source, destination)), (PROXY, (destination, source))];
        if let Some(known) = ways.into_iter().find(|(_, (_, server))| self.is_proxy(*server)) {
            return Some(known);
        }
        let finder = self.finder.as_mut()?;
        let suspected = |finder: &mut Finder| {
            ways.into_iter().find(|(_, (_, server))| finder.suspects(*server))
        };
        suspected(finder).or_else(|| {
            finder.look_at(packet);
            suspected(finder)
        })
    }

    /// Takes a packet, and returns whether it is to or from a proxy. `on_host` is whether its
    /// client is known to be in the node's own network namespace.
    pub fn take(
        &mut self,
        packet: &Packet<'_>,
        on_host: bool,
        time: Time,
        sink: &mut dyn Sink,
    ) -> bool {
        let Some((side, key)) = self.locate(packet) else { return false };
        if side == CLIENT
            && let Some(syn) = self.finder.as_mut().and_then(|it| it.take_syn(key))
        {
            self.take(&syn.before(packet), on_host, time, sink);
        }
        let header = packet.header;
        let opens = header.syn && header.acknowledged.is_none();
        // A pure acknowledgement adds nothing that the next segment will not tell.
        if !(header.syn || header.fin || header.rst || header.length > 0)
            || self.passes_over(key, packet, opens, time)
        {
            return true;
        }
        let mut known = self.open.remove(&key);
        if opens
            && let Some(old) = known.take_if(|old| {
                old.syn
                    .map_or(old.order.flow.reached != [0; 2], |(first, _)| first != header.sequence)
            })
        {
            self.end(key, *old, time, sink);
        }
        // The second is a server whose client happens to use a proxy's port number.
        if opens && known.is_none() && (self.is_translated_copy(key, packet) || side == PROXY) {
            self.tunnels.cache(key, Some((header.sequence, time + SYN_RETRIES)), 0);
            return true;
        }
        if known.is_none() && !header.syn && header.length == 0 {
            return true;
        }
        let mut connection = known.unwrap_or_else(|| self.connection(key, on_host));
        connection.take(side, packet, time, sink);
        self.settle(key, connection, time, sink);
        true
    }

    /// Whether the packet is of a tunnel, or a straggler of a connection that has closed.
    fn passes_over(&mut self, key: FlowKey, packet: &Packet<'_>, opens: bool, now: Time) -> bool {
        let header = packet.header;
        let Some(&mut first) = self.tunnels.touch(&key).or_else(|| self.closed.touch(&key)) else {
            return false;
        };
        let is_repeat = |(sequence, until): (u32, Time)| sequence == header.sequence && now < until;
        let is_new = opens && !first.is_some_and(is_repeat);
        if is_new || header.fin || header.rst {
            self.tunnels.remove(&key);
            self.closed.cache(key, first, 0);
        }
        if is_new {
            self.closed.remove(&key);
        }
        !is_new
    }

    /// A capture of all interfaces shows a connection both before and after NAT.
    fn is_translated_copy(&mut self, key: FlowKey, packet: &Packet<'_>) -> bool {
        const TIMESTAMP_OPTION: [u8; 2] = [8, 10];
        // With its random sequence number and its timestamp, a SYN is like no other.
        let stamp = packet.options.windows(6).find(|option| option.starts_with(&TIMESTAMP_OPTION));
        let Some(stamp) = stamp.filter(|_| self.arrival == Arrival::Shuffled) else { return false };
        let print =
            foldhash::quality::FixedState::default().hash_one((packet.header.sequence, stamp));
        if let Some((client, proxy)) = self.syns.touch(&print) {
            return client.ip() != key.0.ip() || *proxy != key.1;
        }
        self.syns.cache(print, key, 0);
        false
    }

    fn connection(&mut self, (client, proxy): FlowKey, on_host: bool) -> Box<TcpConnection> {
        self.made += 1;
        let origin = ConnectionOrigin {
            server: proxy,
            client: Some(client.ip()),
            on_host,
            cgroup: None,
            caller: None,
        };
        Box::new(TcpConnection {
            order: Order::new(Flow::new(self.made, origin), self.arrival),
            syn: None,
            last_syn: Time::ZERO,
            established: false,
        })
    }

    /// Passes on what is due, and files the connection where it now belongs.
    fn settle(
        &mut self,
        key: FlowKey,
        mut connection: Box<TcpConnection>,
        now: Time,
        sink: &mut dyn Sink,
    ) {
        let patience = (now + Duration::from_nanos(1)).saturating_sub(REORDER_WINDOW);
        connection.order.release(patience, sink);
        let connecting = connection.syn.filter(|_| !connection.established).map(|(_, since)| since);
        let gave_up = connecting.is_some_and(|since| now.saturating_sub(since) >= CONNECT_TIMEOUT);
        let has_ended = gave_up || connection.order.flow.is_closed();
        if has_ended || connection.order.flow.is_ignored() {
            let table = if has_ended { &mut self.closed } else { &mut self.tunnels };
            let repeats = if gave_up { SYN_RETRIES } else { CONNECT_TIMEOUT };
            table.cache(key, connection.syn.map(|(first, sent)| (first, sent + repeats)), 0);
            return self.end(key, *connection, now, sink);
        }
        match connection.order.waiting_since().or(connecting) {
            Some(_) if self.timers.contains(&key) => {}
            Some(_) => self.timers.cache(key, now + REORDER_WINDOW, 0),
            None => drop(self.timers.remove(&key)),
        }
        let bytes = connection.order.held_bytes();
        self.open.insert(key, connection, bytes);
        while let Some((key, mut oldest)) = self.open.pop_excess() {
            // It has not failed; there is only no room to follow it.
            oldest.established = true;
            self.end(key, *oldest, now, sink);
        }
    }

    fn end(&mut self, key: FlowKey, mut connection: TcpConnection, now: Time, sink: &mut dyn Sink) {
        self.timers.remove(&key);
        connection.order.release(Time::MAX, sink);
        let waited = connection.waited_in_vain();
        connection.order.flow.end(waited, now, sink);
    }

    /// Stops waiting for segments and connections that are overdue.
    pub fn expire(&mut self, now: Time, sink: &mut dyn Sink) {
        while let Some((key, _)) = self.timers.pop_oldest_if(|due| *due <= now) {
            if let Some(connection) = self.open.remove(&key) {
                self.settle(key, connection, now, sink);
            }
        }
    }

    /// Passes on all that is still held, at the end of a capture.
    pub fn finish(mut self, sink: &mut dyn Sink) {
        while let Some((_, mut connection)) = self.open.pop_oldest_if(|_| true) {
            connection.order.release(Time::MAX, sink);
            // A handshake that the capture merely cuts off has not failed.
            if let Some(waited) = connection.waited_in_vain().filter(|&it| it >= FIRST_REPEAT) {
                connection.order.flow.end(Some(waited), connection.last_syn, sink);
            }
        }
    }
}

impl TcpConnection {
    /// The time from its first SYN to its last, if none was answered.
    fn waited_in_vain(&self) -> Option<Duration> {
        let (_, first) = self.syn.filter(|_| !self.established)?;
        Some(self.last_syn.saturating_sub(first))
    }

    fn take(&mut self, side: usize, packet: &Packet<'_>, time: Time, sink: &mut dyn Sink) {
        let header = packet.header;
        if header.syn {
            self.order.flow.opened();
            self.order.starts_at(side, header.sequence);
            let first = header.acknowledged.unwrap_or(header.sequence);
            self.order.starts_at(CLIENT, first);
            (self.syn, self.last_syn) = (self.syn.or(Some((first, time))), time);
        }
        if header.rst && !self.established {
            return self.order.flow.note_reset();
        }
        self.established |= header.acknowledged.is_some();
        self.order.push(side, time, header, packet.payload, sink);
    }
}
