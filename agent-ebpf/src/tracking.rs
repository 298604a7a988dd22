//! Decides which sockets are followed, and hands their packets to the conversation.
//!
//! `PROCESSES` is false in the programs that may not read memory.

use aya_ebpf::bindings::{
    BPF_SOCK_OPS_STATE_CB, BPF_SOCK_OPS_STATE_CB_FLAG, BPF_SOCK_OPS_TCP_CONNECT_CB, BPF_TCP_CLOSE,
    BPF_TCP_SYN_SENT, bpf_sock,
};
use aya_ebpf::helpers::generated::{bpf_get_socket_cookie, bpf_skb_cgroup_id, bpf_tcp_sock};
use aya_ebpf::programs::{SkBuffContext, SockOpsContext};

use crate::abi::port;
use crate::packet::Segment;
use crate::socket::{self, Socket, phase};
use crate::{conversation, finder, process, proxies};

#[inline(always)]
pub fn socket_event<const PROCESSES: bool>(ctx: &SockOpsContext) -> Option<()> {
    let operation = ctx.op();
    if operation == BPF_SOCK_OPS_TCP_CONNECT_CB {
        connecting::<PROCESSES>(ctx)?;
    } else if operation == BPF_SOCK_OPS_STATE_CB
        && ctx.arg(0) == BPF_TCP_SYN_SENT
        && ctx.arg(1) == BPF_TCP_CLOSE
    {
        conversation::never_connected(socket::followed(socket_of_event(ctx)?)?);
    }
    None
}

/// Runs in the caller's context, just before the first packet is made.
#[inline(always)]
fn connecting<const PROCESSES: bool>(ctx: &SockOpsContext) -> Option<()> {
    let sk = socket_of_event(ctx)?;
    // SAFETY: the kernel passes a valid context.
    let cookie = || unsafe { bpf_get_socket_cookie(ctx.ops.cast()) };
    let port_state = proxies::port_state(socket::remote_port(sk));
    if port_state == port::WATCHED && proxies::is_known(&socket::remote(sk)) {
        let socket = socket::follow(sk, cookie(), phase::FRESH)?;
        // Other programs may have asked for other callbacks.
        let callbacks = ctx.cb_flags() | BPF_SOCK_OPS_STATE_CB_FLAG;
        let _ = ctx.set_cb_flags(callbacks.cast_signed());
        if PROCESSES {
            socket.introduced = true;
            process::introduce(&mut socket.origin.caller, true);
        }
        return None;
    }
    // A socket whose attempt failed may be used again, for somewhere else.
    if port_state != 0
        && let Some(socket) = socket::remembered(sk)
    {
        socket.phase = phase::DONE;
    }
    if PROCESSES && finder::is_on() {
        finder::note_caller(cookie());
    }
    None
}

#[inline(always)]
pub fn packet_received(ctx: &SkBuffContext) -> Option<()> {
    let sk = socket_of_packet(ctx)?;
    if proxies::port_state(socket::remote_port(sk)) != 0 {
        conversation::proxy_sent(ctx, socket::followed(sk)?);
    }
    None
}

#[inline(always)]
pub fn packet_sent<const PROCESSES: bool>(ctx: &SkBuffContext) -> Option<()> {
    let sk = socket_of_packet(ctx)?;
    let port_state = proxies::port_state(socket::remote_port(sk));
    let remembered = if port_state == 0 { None } else { socket::remembered(sk) };
    let socket = match remembered {
        Some(socket) if socket.phase == phase::DONE => return None,
        Some(socket) => socket,
        None => take_up(ctx, sk, port_state)?,
    };
    let segment = Segment::parse(ctx)?;
    if socket.origin.cgroup == 0 {
        // SAFETY: the kernel passes a valid context.
        socket.origin.cgroup = unsafe { bpf_skb_cgroup_id(ctx.skb.skb) };
    }
    if PROCESSES && !socket.introduced && segment.length > 0 {
        process::introduce_sender(sk, socket);
    }
    conversation::client_sent(ctx, socket, segment);
    None
}

/// Starts to follow a socket that was not known to lead to a proxy when it connected.
#[inline(always)]
fn take_up(ctx: &SkBuffContext, sk: *mut bpf_sock, port_state: u8) -> Option<&'static mut Socket> {
    let is_watched = port_state == port::WATCHED;
    if !is_watched && !finder::is_on() {
        return None;
    }
    // SAFETY: the helper returns null unless this is a full TCP socket.
    let tcp = unsafe { bpf_tcp_sock(sk).as_ref()? };
    // The SYN counts as one byte.
    let is_new = tcp.bytes_received == 0 && tcp.bytes_acked <= 1;
    // SAFETY: the kernel passes a valid context.
    let cookie = || unsafe { bpf_get_socket_cookie(ctx.skb.skb.cast()) };
    let is_known = is_watched && proxies::is_known(&socket::remote(sk));
    if !is_known && (!is_new || tcp.data_segs_out == 0 || !finder::is_on()) {
        return None;
    }
    let segment = Segment::parse(ctx)?;
    let is_opening =
        is_new && segment.length > 0 && segment.sequence.wrapping_sub(tcp.snd_una) <= 1;
    if !is_known && !(is_opening && finder::may_lead_to_proxy(ctx, sk, &segment)) {
        return None;
    }
    let socket = socket::follow(sk, cookie(), phase::ADOPTED)?;
    finder::recall_caller(socket);
    if is_opening {
        conversation::join_at_start(socket, &segment);
    }
    Some(socket)
}

#[inline(always)]
fn socket_of_event(ctx: &SockOpsContext) -> Option<*mut bpf_sock> {
    // SAFETY: the kernel passes a valid context.
    let sk = unsafe { (*ctx.ops).__bindgen_anon_2.sk };
    (!sk.is_null()).then_some(sk)
}

#[inline(always)]
fn socket_of_packet(ctx: &SkBuffContext) -> Option<*mut bpf_sock> {
    // SAFETY: the kernel passes a valid context.
    let sk = unsafe { (*ctx.skb.skb).__bindgen_anon_2.sk };
    (!sk.is_null()).then_some(sk)
}
