//! Sends the agent the records of a followed socket: its payload, and notices of its state.

use aya_ebpf::helpers::generated::bpf_skb_load_bytes;
use aya_ebpf::programs::SkBuffContext;

use crate::abi::{Record, kind};
use crate::ring;
use crate::socket::Socket;
use crate::verifier::{proven, unknown};

const PIECE: usize = 4096;
/// Enough for a segment of 64 KiB.
const MAX_PIECES: u32 = 16;

/// A run of payload to copy.
pub struct Bytes {
    pub offset: u64,
    pub start: u32,
    pub length: u32,
    pub kind: u8,
    pub last: u8,
}

/// Sends a record without data.
#[inline(always)]
pub fn notice(socket: &Socket, kind: u8, last: bool) {
    let fill = |record: &mut Record, _: *mut ()| {
        record.origin = socket.origin;
        (record.offset, record.last) = (socket.client.offset, last.into());
    };
    send_notice(socket, kind, fill);
}

/// Tells that the proxy was never reached, and why.
#[inline(always)]
pub fn failure(socket: &Socket, error: u8) {
    send_notice(socket, kind::FAILED, |record, _| {
        record.origin = socket.origin;
        (record.offset, record.error, record.last) = (record.time - socket.opened, error, 1);
    });
}

/// Tells what came of a tunnel's handshake.
#[inline(always)]
pub fn tunnel_end(socket: &Socket, how: u64) {
    send_notice(socket, kind::TUNNEL_ENDED, |record, _| {
        (record.origin, record.offset, record.last) = (socket.origin, how, 1);
    });
}

#[inline(always)]
fn send_notice(socket: &Socket, kind: u8, fill: impl FnOnce(&mut Record, *mut ())) {
    let allowed = socket.announced || ring::admits(socket.origin.cgroup, 0);
    if !(allowed && ring::send(kind, socket.cookie, fill)) {
        ring::count_loss();
    }
}

/// Copies payload in pieces, the last in the smallest record that holds it.
#[inline(always)]
pub fn copy(ctx: &SkBuffContext, socket: &Socket, bytes: &Bytes) -> bool {
    let mut rest = Bytes {
        offset: unknown(bytes.offset),
        start: unknown(bytes.start.into()) as u32,
        length: unknown(bytes.length.into()) as u32,
        last: unknown(bytes.last.into()) as u8,
        kind: bytes.kind,
    };
    for _ in 1..MAX_PIECES {
        if rest.length <= PIECE as u32 {
            break;
        }
        if !piece::<PIECE>(ctx, socket, &rest) {
            return false;
        }
        rest.offset += PIECE as u64;
        rest.start = unknown(u64::from(rest.start) + PIECE as u64) as u32;
        rest.length = unknown(u64::from(rest.length) - PIECE as u64) as u32;
    }
    match rest.length {
        ..=32 => piece::<32>(ctx, socket, &rest),
        33..=256 => piece::<256>(ctx, socket, &rest),
        257..=1024 => piece::<1024>(ctx, socket, &rest),
        _ => piece::<PIECE>(ctx, socket, &rest),
    }
}

#[inline(always)]
fn piece<const ROOM: usize>(ctx: &SkBuffContext, socket: &Socket, bytes: &Bytes) -> bool {
    ring::send(bytes.kind, socket.cookie, |record, data: *mut [u8; ROOM]| {
        record.origin = socket.origin;
        let length = proven::<ROOM>(bytes.length.min(ROOM as u32));
        (record.offset, record.last, record.captured) = (bytes.offset, bytes.last, length);
        // SAFETY: `length` is at most the room reserved.
        unsafe { bpf_skb_load_bytes(ctx.skb.skb.cast(), bytes.start, data.cast(), length) };
    })
}
