//! One connection to a proxy: tells the protocol from its first byte, and keeps both streams in step.

use super::handshake::{Handshake, LONGEST_WATCH};
use super::http::Http;
use super::socks::Socks;
use super::{Event, TunnelEnd, Unreadable};

const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Debug)]
enum ProtocolState {
    Http(Http),
    Socks(Socks),
    /// Only the first byte of the answer is still of interest.
    Tls,
    Tunnel(Handshake),
    Finished,
}

/// The decoder of one connection.
///
/// Each direction's bytes are given in order, with their offset in the stream. Bytes that were
/// given before are ignored, and bytes that were left out are stepped over where lengths allow.
#[derive(Debug)]
pub struct Connection {
    state: ProtocolState,
    client_offset: u64,
    proxy_offset: u64,
}

impl Default for Connection {
    fn default() -> Self {
        Self { state: ProtocolState::Http(Http::default()), client_offset: 0, proxy_offset: 0 }
    }
}

impl Connection {
    /// Reads bytes that the client sent.
    pub fn client_sent(&mut self, offset: u64, bytes: &[u8], events: &mut Vec<Event>) {
        if (self.client_offset, offset) == (0, 0) {
            match bytes.first() {
                Some(4 | 5) => self.state = ProtocolState::Socks(Socks::default()),
                Some(&TLS_HANDSHAKE) => {
                    events.push(Event::Unreadable(Unreadable::Tls));
                    self.state = ProtocolState::Tls;
                }
                _ => {}
            }
        }
        let (skipped, bytes) = advance(&mut self.client_offset, offset, bytes);
        match &mut self.state {
            ProtocolState::Http(http) => {
                if skipped > 0 {
                    http.client_skipped(skipped, events);
                }
                http.client_sent(bytes, events);
            }
            ProtocolState::Socks(socks) if skipped > 0 => {
                socks.give_up(Unreadable::FramingLost, events);
            }
            ProtocolState::Socks(socks) => socks.client_sent(bytes, events),
            ProtocolState::Tunnel(handshake) => {
                let start = self.client_offset - bytes.len() as u64;
                let peek = |at| bytes.get(at as usize..)?.first_chunk().copied();
                let length = bytes.len().try_into().unwrap_or(u32::MAX);
                if let Some(end) = handshake.client_sent(start, length, self.proxy_offset, peek) {
                    self.end_tunnel(end, events);
                }
            }
            ProtocolState::Tls | ProtocolState::Finished => {}
        }
        self.release_if_finished();
    }

    /// Reads bytes that the proxy sent.
    pub fn proxy_sent(&mut self, offset: u64, bytes: &[u8], events: &mut Vec<Event>) {
        let (skipped, bytes) = advance(&mut self.proxy_offset, offset, bytes);
        match &mut self.state {
            ProtocolState::Http(http) => {
                if skipped > 0 {
                    http.proxy_skipped(skipped, events);
                }
                http.proxy_sent(bytes, events);
            }
            ProtocolState::Socks(socks) if skipped > 0 => {
                socks.give_up(Unreadable::FramingLost, events);
                self.state = ProtocolState::Finished;
            }
            ProtocolState::Socks(socks) => socks.proxy_sent(bytes, events),
            ProtocolState::Tls if skipped > 0 || !bytes.is_empty() => {
                // No TLS record starts with the H of a status line.
                if offset == 0 && bytes.starts_with(b"H") {
                    events.push(Event::PlainAnswerToTls);
                }
                self.state = ProtocolState::Finished;
            }
            ProtocolState::Tunnel(_) if self.proxy_offset > LONGEST_WATCH => {
                self.end_tunnel(TunnelEnd::Unclear, events);
            }
            ProtocolState::Tls | ProtocolState::Tunnel(_) | ProtocolState::Finished => {}
        }
        self.release_if_finished();
    }

    /// Notes that the client will send no more, having sent at least `sent` bytes.
    pub fn client_finished(&mut self, sent: u64, events: &mut Vec<Event>) {
        self.client_sent(sent, &[], events);
        match &mut self.state {
            ProtocolState::Http(http) => http.client_finished(events),
            ProtocolState::Socks(socks) => socks.give_up(Unreadable::Incomplete, events),
            ProtocolState::Tls | ProtocolState::Tunnel(_) | ProtocolState::Finished => {}
        }
        self.release_if_finished();
    }

    /// Notes that it was the client, and not the proxy, that ended the connection.
    pub fn client_closed(&mut self, events: &mut Vec<Event>) {
        if let ProtocolState::Tunnel(handshake) = &self.state {
            self.end_tunnel(handshake.client_closed(self.client_offset, self.proxy_offset), events);
        }
    }

    /// Notes what came of the tunnel, if it is one that has not yet ended.
    pub fn end_tunnel(&mut self, end: TunnelEnd, events: &mut Vec<Event>) {
        if self.is_tunnel() {
            events.push(Event::TunnelEnded(end));
            self.state = ProtocolState::Finished;
        }
    }

    /// Whether it is a tunnel whose end is still to come.
    pub fn is_tunnel(&self) -> bool {
        matches!(self.state, ProtocolState::Tunnel(_))
    }

    /// Whether no further byte can matter, as in a tunnel that is in use.
    pub fn is_finished(&self) -> bool {
        matches!(self.state, ProtocolState::Finished)
    }

    /// How many bytes are held until more arrive.
    pub fn held_bytes(&self) -> usize {
        match &self.state {
            ProtocolState::Http(http) => http.held_bytes(),
            ProtocolState::Socks(socks) => socks.held_bytes(),
            ProtocolState::Tls | ProtocolState::Tunnel(_) | ProtocolState::Finished => 0,
        }
    }

    fn release_if_finished(&mut self) {
        let is_tunnel = match &self.state {
            ProtocolState::Http(http) if http.finished => http.is_tunnel,
            ProtocolState::Socks(socks) if socks.finished => socks.is_tunnel,
            _ => return,
        };
        let tunnel = ProtocolState::Tunnel(Handshake::starting_at(self.client_offset));
        self.state = if is_tunnel { tunnel } else { ProtocolState::Finished };
    }
}

/// Moves `expected` past `bytes`. Returns how many were left out before them, and those that are new.
fn advance<'a>(expected: &mut u64, offset: u64, bytes: &'a [u8]) -> (u64, &'a [u8]) {
    let skipped = offset.saturating_sub(*expected);
    let repeated = usize::try_from(expected.saturating_sub(offset)).unwrap_or(usize::MAX);
    *expected = offset.saturating_add(bytes.len() as u64).max(*expected);
    (skipped, bytes.get(repeated..).unwrap_or_default())
}
