//! Watches a tunnel until its handshake has ended, and tells the agent only how.

use aya_ebpf::programs::SkBuffContext;

use crate::handshake::{Handshake, LONGEST_WATCH, TunnelEnd};
use crate::packet::Segment;
use crate::records;
use crate::socket::{Socket, phase};
use crate::verifier::unknown;

#[inline(always)]
pub fn open(socket: &mut Socket) {
    (socket.phase, socket.handshake) =
        (phase::TUNNEL, Handshake::starting_at(socket.client.offset));
}

#[inline(always)]
pub fn client_sent(ctx: &SkBuffContext, socket: &mut Socket, segment: &Segment, offset: u64) {
    let peek = |at: u32| ctx.load(unknown(u64::from(segment.start) + u64::from(at)) as usize).ok();
    let served = socket.proxy.offset;
    if let Some(how) = socket.handshake.client_sent(offset, segment.length, served, peek) {
        end(socket, how);
    }
}

#[inline(always)]
pub fn client_closed(socket: &mut Socket) {
    end(socket, socket.handshake.client_closed(socket.client.offset, socket.proxy.offset));
}

#[inline(always)]
pub fn proxy_sent(socket: &mut Socket) {
    if socket.proxy.offset > LONGEST_WATCH {
        end(socket, TunnelEnd::Unclear);
    }
}

#[inline(always)]
fn end(socket: &mut Socket, how: TunnelEnd) {
    socket.phase = phase::DONE;
    records::tunnel_end(socket, unknown(how as u64));
}
