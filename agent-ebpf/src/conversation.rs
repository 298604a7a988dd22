//! Follows a connection just far enough to know which bytes the agent needs.
//!
//! The agent does the decoding. This only makes sure that tunnels, long bodies and ordinary web
//! traffic are not copied.

use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use aya_ebpf::programs::SkBuffContext;

use crate::abi::kind;
use crate::packet::{ACK, FIN, First, RST, SYN, Segment, after};
use crate::socket::{Flow, Socket, phase};
use crate::start::{HTTP2_PREFACE, Start, starts};
use crate::verifier::{opaque, unknown};
use crate::{records, ring, tunnel};

/// How much of the client's turn is copied: heads, and room for pipelined requests behind a body.
const REQUEST_BUDGET: u64 = 128 << 10;
/// How much of an answer is copied: enough to find the next one behind an error page.
const ANSWER_BUDGET: u64 = 32 << 10;
/// A greeting, a password and a request, each at its longest.
const SOCKS_BUDGET: u64 = 257 + 513 + 262;
/// `HTTP/1.1 200`
const STATUS_BYTES: u32 = 12;
const TLS_HANDSHAKE: u8 = 0x16;
const ECONNREFUSED: u8 = 111;

/// Cookies of connections that the agent has no more use for.
#[map]
static PW_IGNORED: LruHashMap<u64, u8> = LruHashMap::with_max_entries(1024, 0);

#[inline(always)]
fn is_answer(bytes: &[u8]) -> bool {
    starts(bytes, *b"HTTP/1.1") || starts(bytes, *b"HTTP/1.0")
}

impl Flow {
    /// Accounts for a segment's new bytes and returns the offset of the first.
    #[inline(always)]
    fn advance(&mut self, segment: &mut Segment) -> u64 {
        if after(segment.sequence, self.next_sequence) {
            self.offset += u64::from(segment.sequence.wrapping_sub(self.next_sequence));
            self.next_sequence = segment.sequence;
        }
        segment.skip_to(self.next_sequence);
        self.next_sequence = self.next_sequence.wrapping_add(segment.length);
        self.offset += u64::from(segment.length);
        self.offset - u64::from(segment.length)
    }

    #[inline(always)]
    fn forget_lead(&mut self) {
        self.lead_bytes = 0;
        self.lead[..16].fill(0);
    }

    /// Adds the `first` bytes of a segment that has `length`.
    #[inline(always)]
    fn extend_lead(&mut self, first: &[u8; 16], length: u32) {
        if self.lead_bytes < 16 {
            let at = opaque(self.lead_bytes.into()) as usize & 15;
            self.lead[at..at + 16].copy_from_slice(first);
            self.lead_bytes += length.min(16);
        }
    }

    /// The first digit of the status that this turn began with, or zero.
    #[inline(always)]
    fn status_class(&self) -> u8 {
        if is_answer(&self.lead) { self.lead[9] } else { 0 }
    }

    #[inline(always)]
    fn allowance(&self, offset: u64, length: u32) -> u32 {
        self.copy_until.saturating_sub(offset).min(length.into()) as u32
    }
}

/// Takes `segment` for the first that the client sends, though its `connect` was not followed.
#[inline(always)]
pub fn join_at_start(socket: &mut Socket, segment: &Segment) {
    socket.phase = phase::FRESH;
    // With Fast Open, the first bytes come with the SYN.
    if segment.flags & SYN == 0 {
        join_established(socket, segment);
    }
}

#[inline(always)]
fn join_established(socket: &mut Socket, segment: &Segment) {
    socket.established = true;
    socket.client.next_sequence = segment.sequence;
    socket.proxy.next_sequence = segment.acknowledged;
}

#[inline(always)]
pub fn client_sent(ctx: &SkBuffContext, socket: &mut Socket, mut segment: Segment) {
    if socket.phase == phase::ADOPTED && !socket.established {
        if segment.flags & (SYN | ACK) == SYN {
            socket.phase = phase::FRESH;
        } else if segment.flags & SYN != 0 {
            // A server whose client happens to use the proxy's port number.
            socket.phase = phase::DONE;
            return;
        } else {
            join_established(socket, &segment);
        }
    }
    if segment.flags & SYN != 0 && !socket.syn_sent {
        socket.syn_sent = true;
        socket.client.next_sequence = segment.sequence;
    }
    segment.flags = unknown(segment.flags.into()) as u8;
    if segment.flags & ACK != 0 {
        socket.acknowledged = segment.acknowledged;
    }
    if segment.length > 0 {
        let offset = socket.client.advance(&mut segment);
        if segment.length > 0 && socket.phase == phase::TUNNEL {
            tunnel::client_sent(ctx, socket, &segment, offset);
        } else if segment.length > 0 {
            request_bytes(ctx, socket, &segment, offset);
        }
    }
    if segment.flags & (FIN | RST) != 0 && socket.phase == phase::TUNNEL {
        tunnel::client_closed(socket);
    } else if segment.flags & RST != 0 && socket.established {
        close(socket);
    } else if segment.flags & FIN != 0 && socket.announced && socket.phase != phase::DONE {
        records::notice(socket, kind::CLIENT_FINISHED, false);
    }
}

#[inline(always)]
fn request_bytes(ctx: &SkBuffContext, socket: &mut Socket, segment: &Segment, mut offset: u64) {
    let new_turn = !socket.clients_turn;
    socket.clients_turn = true;
    if socket.phase == phase::MUTED && !new_turn {
        return;
    }
    let First(first) = &First::of(ctx, segment);
    let start = Start::of(first);
    let last_status = socket.proxy.status_class();
    let mut last = false;
    match socket.phase {
        phase::FRESH if starts(first, HTTP2_PREFACE) => {
            socket.phase = phase::DONE;
            return records::notice(socket, kind::HTTP2, true);
        }
        phase::FRESH => {
            socket.client.copy_until = SOCKS_BUDGET;
            socket.phase = match first[0] {
                _ if start == Start::WebRequest && !socket.announced => phase::MUTED,
                4 => phase::SOCKS4,
                5 => phase::SOCKS5,
                b'A'..=b'Z' | b'a'..=b'z' | b'\r' | b'\n' => phase::HTTP,
                TLS_HANDSHAKE => {
                    socket.client.copy_until = 2;
                    phase::TLS
                }
                _ => {
                    // Enough for the agent to see that it is none of those.
                    (socket.client.copy_until, last) = (2, true);
                    phase::DONE
                }
            };
        }
        phase::ADOPTED | phase::MUTED if start == Start::ProxyRequest && last_status != b'1' => {
            // To the agent this is where the connection begins.
            (offset, socket.client.offset, socket.proxy.offset) = (0, segment.length.into(), 0);
            socket.proxy.next_sequence = socket.acknowledged;
            socket.phase = phase::HTTP;
        }
        phase::ADOPTED if start == Start::Other => return preexisting(socket),
        phase::ADOPTED => socket.phase = phase::MUTED,
        // A TLS handshake after a success: the CONNECT was pipelined behind another request.
        phase::HTTP if new_turn && last_status == b'2' && first[..2] == [TLS_HANDSHAKE, 3] => {
            return close(socket);
        }
        _ if socket.announced && PW_IGNORED.get_ptr(socket.cookie).is_some() => {
            return close(socket);
        }
        _ => {}
    }
    if socket.phase == phase::MUTED {
        return;
    }
    if socket.phase == phase::HTTP {
        if new_turn {
            socket.client.forget_lead();
            // What follows `100 Continue` is a body, whatever it looks like.
            socket.client.lead_bytes = if last_status == b'1' { 16 } else { 0 };
        }
        socket.client.extend_lead(first, segment.length);
        if new_turn || start == Start::ProxyRequest {
            socket.client.copy_until = offset + REQUEST_BUDGET;
        }
    }
    let length = socket.client.allowance(offset, segment.length);
    if length == 0 {
        return;
    }
    let bytes = records::Bytes {
        kind: kind::CLIENT_BYTES,
        start: segment.start,
        length,
        offset,
        last: last.into(),
    };
    if ring::admits(socket.origin.cgroup, length) && records::copy(ctx, socket, &bytes) {
        socket.announced = true;
        return;
    }
    ring::count_loss();
    if !socket.announced {
        // The rest of this exchange would mean nothing to the agent, and is one loss with it.
        let plain = socket.phase == phase::HTTP && !starts(first, *b"CONNECT ");
        socket.phase = if plain { phase::MUTED } else { phase::DONE };
    }
}

#[inline(always)]
pub fn proxy_sent(ctx: &SkBuffContext, socket: &mut Socket) {
    let Some(mut segment) = Segment::parse(ctx) else { return };
    if !socket.established {
        if segment.flags & RST != 0 {
            return never_connected(socket, ECONNREFUSED);
        }
        if segment.flags & SYN == 0 {
            return;
        }
        socket.established = true;
        socket.proxy.next_sequence = segment.sequence;
        socket.acknowledged = segment.sequence;
    }
    segment.flags = unknown(segment.flags.into()) as u8;
    // Out of order: what it follows is still to come, and the client's acknowledgement will tell.
    let early = after(segment.sequence, socket.proxy.next_sequence)
        && after(segment.sequence, socket.acknowledged);
    if segment.length > 0 && !early {
        let offset = socket.proxy.advance(&mut segment);
        if segment.length > 0 {
            answer_bytes(ctx, socket, &segment, offset);
        }
    }
    // A proxy may refuse and hang up before the request has left; that request still counts.
    let hung_up = segment.flags & FIN != 0 && !early && socket.phase != phase::FRESH;
    if hung_up || segment.flags & RST != 0 {
        close(socket);
    }
}

#[inline(always)]
fn answer_bytes(ctx: &SkBuffContext, socket: &mut Socket, segment: &Segment, offset: u64) {
    let new_turn = socket.clients_turn;
    socket.clients_turn = false;
    let proxy = &mut socket.proxy;
    let (mut last, mut is_tunnel) = (false, false);
    match socket.phase {
        phase::TUNNEL => return tunnel::proxy_sent(socket),
        phase::ADOPTED => return preexisting(socket),
        phase::TLS => (proxy.copy_until, last) = (1, true),
        phase::SOCKS4 | phase::SOCKS5 => {
            proxy.extend_lead(&First::of(ctx, segment).0, segment.length);
            // How far into the stream the code that ends the handshake stands.
            proxy.copy_until = match (socket.phase, proxy.lead[1], proxy.lead[3]) {
                (phase::SOCKS5, 2, 0) => 6,
                (phase::SOCKS5, 0 | 2, _) => 4,
                _ => 2,
            };
            last = proxy.offset >= proxy.copy_until;
            is_tunnel = last;
        }
        _ => {
            let First(first) = &First::of(ctx, segment);
            if new_turn || is_answer(first) {
                proxy.forget_lead();
                proxy.copy_until = offset + ANSWER_BUDGET;
            }
            let before = proxy.lead_bytes;
            proxy.extend_lead(first, segment.length);
            if socket.phase == phase::MUTED {
                return;
            }
            if before < STATUS_BYTES && proxy.lead_bytes >= STATUS_BYTES {
                let class = proxy.status_class();
                is_tunnel = class == b'2' && starts(&socket.client.lead, *b"CONNECT ");
                last = is_tunnel || (class == b'1' && proxy.lead[10..12] == *b"01");
                if last {
                    proxy.copy_until = offset + u64::from(STATUS_BYTES - before);
                }
            }
        }
    }
    let mut length = proxy.allowance(offset, segment.length);
    if ring::is_crowded() {
        // Only the status line is worth the room that is left.
        length = if proxy.lead_bytes > 0 && new_turn || last { length.min(32) } else { 0 };
    }
    if is_tunnel {
        tunnel::open(socket);
    } else if last {
        socket.phase = phase::DONE;
    }
    if length > 0 {
        let bytes = records::Bytes {
            kind: kind::PROXY_BYTES,
            start: segment.start,
            length,
            offset,
            last: (socket.phase == phase::DONE).into(),
        };
        if records::copy(ctx, socket, &bytes) {
            socket.announced = true;
        } else {
            ring::count_loss();
        }
    }
}

/// Tells of an attempt that ends without having reached the proxy.
#[inline(always)]
pub fn never_connected(socket: &mut Socket, error: u8) {
    if !socket.established {
        socket.phase = phase::DONE;
        records::failure(socket, error);
    }
}

#[inline(always)]
fn preexisting(socket: &mut Socket) {
    socket.phase = phase::MUTED;
    records::notice(socket, kind::PREEXISTING, true);
}

#[inline(always)]
fn close(socket: &mut Socket) {
    if socket.announced && socket.phase != phase::DONE {
        records::notice(socket, kind::CLOSED, true);
    }
    socket.phase = phase::DONE;
}
