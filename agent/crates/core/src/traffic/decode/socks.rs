//! The SOCKS handshakes: version 4 with its 4a extension, and version 5 (RFC 1928 and 1929).

use std::net::IpAddr;

use proxywatch_dialects::{Protocol, Target};

use super::fields::{counted, take};
use super::{Answer, Event, Outcome, Request, Unreadable};

/// A greeting, a password and a request, each at its longest.
const MAX_HANDSHAKE: usize = 257 + 513 + 262;
/// A method, an authentication status, and a reply up to its code.
const MAX_REPLIES: usize = 6;
const CONNECT: u8 = 1;
const PASSWORD: u8 = 2;

/// What a handshake has come to. There is none while more bytes are needed.
#[derive(Debug)]
enum Parsed {
    Found(Target),
    Unsupported,
}

#[derive(Debug, Default)]
pub(super) struct Socks {
    client: Vec<u8>,
    proxy: Vec<u8>,
    requested: Option<Protocol>,
    pub finished: bool,
    pub is_tunnel: bool,
}

impl Socks {
    pub fn client_sent(&mut self, input: &[u8], events: &mut Vec<Event>) {
        if self.requested.is_some() {
            return;
        }
        self.client.extend(input.iter().take(MAX_HANDSHAKE - self.client.len()));
        let (protocol, parsed) = match self.client.split_first() {
            Some((4, rest)) => (Protocol::Socks4, version_4(rest)),
            Some((_, rest)) => (Protocol::Socks5, version_5(rest)),
            None => return,
        };
        match parsed {
            Some(Parsed::Found(target)) => {
                (self.client, self.requested) = (Vec::new(), Some(protocol));
                events.push(Event::Request(Request::new(protocol, target)));
                self.proxy_sent(&[], events);
            }
            None if self.client.len() < MAX_HANDSHAKE => {}
            _ => self.give_up(Unreadable::UnknownProtocol, events),
        }
    }

    pub fn proxy_sent(&mut self, input: &[u8], events: &mut Vec<Event>) {
        self.proxy.extend(input.iter().take(MAX_REPLIES - self.proxy.len()));
        let outcome = match (self.requested, &self.proxy[..]) {
            // Only version 5 replies before the request, and GSSAPI wraps all that follows.
            (None, [5, 1, ..]) => return self.give_up(Unreadable::UnknownProtocol, events),
            (Some(Protocol::Socks4), [_, code, ..]) => match code {
                90 => Outcome::Forwarded,
                92 | 93 => Outcome::AuthRequired,
                _ => Outcome::Denied,
            },
            (Some(_), [_, 0, _, code, ..] | [_, PASSWORD, _, 0, _, code]) => match code {
                0 => Outcome::Forwarded,
                1 | 3..=6 => Outcome::Failed,
                _ => Outcome::Denied,
            },
            (Some(_), [_, PASSWORD, _, 1..=255, ..] | [_, 0xff, ..]) => Outcome::AuthRequired,
            _ => return,
        };
        events.push(Event::Answer(0, Answer { outcome, status: None }));
        (self.finished, self.is_tunnel) = (true, outcome == Outcome::Forwarded);
    }

    /// Counts the connection as unreadable, unless its request has been read.
    pub fn give_up(&mut self, reason: Unreadable, events: &mut Vec<Event>) {
        if self.requested.is_none() {
            events.push(Event::Unreadable(reason));
            self.finished = true;
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.client.len()
    }
}

/// Whether `bytes` start as the reply of a real SOCKS4 proxy does.
pub(crate) fn is_socks4_reply(bytes: &[u8]) -> bool {
    matches!(bytes, [0, 90..=93, ..])
}

fn version_4(mut input: &[u8]) -> Option<Parsed> {
    let [command, port @ .., a, b, c, d] = take::<7>(&mut input)?;
    if command != CONNECT {
        return Some(Parsed::Unsupported);
    }
    let port = Some(u16::from_be_bytes(port));
    let _user = until_nul(&mut input)?;
    Some(Parsed::Found(match [a, b, c, d] {
        [0, 0, 0, 1..=255] => Target::named(until_nul(&mut input)?, port),
        address => by_address(address.into(), port),
    }))
}

fn version_5(mut input: &[u8]) -> Option<Parsed> {
    let methods = counted(&mut input)?;
    if *input.first()? == 1 && methods.contains(&PASSWORD) {
        take::<1>(&mut input)?;
        let (_user, _password) = (counted(&mut input)?, counted(&mut input)?);
    }
    let [5, CONNECT, _, address_type] = take(&mut input)? else {
        return Some(Parsed::Unsupported);
    };
    let mut target = match address_type {
        1 => by_address(take::<4>(&mut input)?.into(), None),
        3 => Target::named(counted(&mut input)?, None),
        4 => by_address(take::<16>(&mut input)?.into(), None),
        _ => return Some(Parsed::Unsupported),
    };
    target.port = Some(u16::from_be_bytes(take(&mut input)?));
    Some(Parsed::Found(target))
}

fn by_address(address: IpAddr, port: Option<u16>) -> Target {
    Target::new(address.to_string().as_bytes(), port)
}

fn until_nul<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = memchr::memchr(0, input)?;
    input.split_off(..=end).map(|text| &text[..end])
}
