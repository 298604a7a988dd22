//! Decides which sockets are followed, and hands their packets to the conversation.
//!
//! `PROCESSES` is false in the programs that may not read memory.

use aya_ebpf::bindings::{
    BPF_SOCK_OPS_RTO_CB, BPF_SOCK_OPS_STATE_CB, BPF_SOCK_OPS_STATE_CB_FLAG,
    BPF_SOCK_OPS_TCP_CONNECT_CB, BPF_TCP_CLOSE, BPF_TCP_ESTABLISHED, BPF_TCP_SYN_SENT, bpf_sock,
};
use aya_ebpf::helpers::generated::{bpf_get_socket_cookie, bpf_skb_cgroup_id, bpf_tcp_sock};
use aya_ebpf::programs::{SkBuffContext, SockOpsContext};

use crate::abi::port;
use crate::packet::{self, Segment};
use crate::socket::{self, Socket, phase};
use crate::{attempts, callers, conversation, dns, finder, process, proxies};

#[inline(always)]
pub fn socket_event<const PROCESSES: bool>(ctx: &SockOpsContext) -> Option<()> {
    let operation = ctx.op();
    if operation == BPF_SOCK_OPS_TCP_CONNECT_CB {
        connecting::<PROCESSES>(ctx)?;
    } else if operation == BPF_SOCK_OPS_STATE_CB {
        if ctx.arg(0) == BPF_TCP_SYN_SENT {
            attempt_ended::<PROCESSES>(ctx);
        }
        if ctx.arg(1) == BPF_TCP_CLOSE {
            socket::release(cookie_of_event(ctx));
        }
    } else if PROCESSES && operation == BPF_SOCK_OPS_RTO_CB {
        let sk = socket_of_event(ctx)?;
        // SAFETY: every socket has the field.
        if unsafe { (*sk).state } == BPF_TCP_SYN_SENT {
            attempts::is_slow(sk, cookie_of_event(ctx));
        }
    }
    None
}

/// Runs in the caller's context, just before the first packet is made.
#[inline(always)]
fn connecting<const PROCESSES: bool>(ctx: &SockOpsContext) -> Option<()> {
    let sk = socket_of_event(ctx)?;
    let port_state = proxies::port_state(socket::remote_port(sk));
    if port_state == port::WATCHED && proxies::is_known(&socket::remote(sk)) {
        let socket = socket::follow(sk, cookie_of_event(ctx))?;
        socket::ask_for(ctx, BPF_SOCK_OPS_STATE_CB_FLAG);
        if PROCESSES {
            socket.introduced = true;
            process::introduce(&mut socket.origin.caller, true);
        }
        return None;
    }
    // A socket whose attempt failed may be used again, for somewhere else.
    if port_state != 0
        && let Some(socket) = socket::remembered(sk, cookie_of_event(ctx))
    {
        socket.phase = phase::DONE;
    }
    let may_be_bypass = PROCESSES && attempts::may_be_bypass(sk);
    if may_be_bypass || (PROCESSES && finder::is_on()) {
        let at = callers::readable()?;
        let noted = callers::note(cookie_of_event(ctx), may_be_bypass)?;
        if may_be_bypass || noted.caller.proxy_settings != 0 {
            attempts::begin(ctx, sk, noted, at);
        }
    }
    None
}

#[inline(always)]
fn attempt_ended<const PROCESSES: bool>(ctx: &SockOpsContext) -> Option<()> {
    let (sk, state) = (socket_of_event(ctx)?, ctx.arg(1));
    if PROCESSES && state == BPF_TCP_ESTABLISHED {
        if proxies::port_state(socket::remote_port(sk)) == 0 || attempts::may_be_bypass(sk) {
            attempts::succeeded(sk, cookie_of_event(ctx));
        }
    } else if state == BPF_TCP_CLOSE {
        match socket::followed(sk, cookie_of_event(ctx)) {
            Some(socket) => {
                let error = if PROCESSES { attempts::error_of(sk) } else { 0 };
                conversation::never_connected(socket, error);
            }
            None if PROCESSES => attempts::failed(sk, cookie_of_event(ctx))?,
            None => {}
        }
    }
    None
}

#[inline(always)]
pub fn packet_received(ctx: &SkBuffContext) -> Option<()> {
    let sk = socket_of_packet(ctx)?;
    let port = socket::remote_port(sk);
    if dns::may_be_resolver(sk, port) {
        dns::answer_received(ctx);
    }
    if proxies::port_state(port) != 0 {
        conversation::proxy_sent(ctx, socket::followed(sk, packet::cookie(ctx))?);
    }
    None
}

#[inline(always)]
pub fn packet_sent<const PROCESSES: bool>(ctx: &SkBuffContext) -> Option<()> {
    let sk = socket_of_packet(ctx)?;
    let port = socket::remote_port(sk);
    if PROCESSES && dns::may_be_resolver(sk, port) {
        dns::query_sent(ctx);
    }
    let port_state = proxies::port_state(port);
    let remembered =
        if port_state == 0 { None } else { socket::remembered(sk, packet::cookie(ctx)) };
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
    let is_known = is_watched && proxies::is_known(&socket::remote(sk));
    if !is_known && (!is_new || tcp.data_segs_out == 0 || !finder::is_on()) {
        return None;
    }
    let segment = Segment::parse(ctx)?;
    let is_opening =
        is_new && segment.length > 0 && segment.sequence.wrapping_sub(tcp.snd_una) <= 1;
    if !(is_known || (is_opening && finder::may_lead_to_proxy(ctx, sk, &segment))) {
        return None;
    }
    let socket = socket::adopt(sk, packet::cookie(ctx))?;
    if let Some(noted) = callers::noted(socket.cookie) {
        socket.origin.caller = noted.caller;
    }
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
fn cookie_of_event(ctx: &SockOpsContext) -> u64 {
    // SAFETY: the kernel passes a valid context.
    unsafe { bpf_get_socket_cookie(ctx.ops.cast()) }
}

#[inline(always)]
fn socket_of_packet(ctx: &SkBuffContext) -> Option<*mut bpf_sock> {
    // SAFETY: the kernel passes a valid context.
    let sk = unsafe { (*ctx.skb.skb).__bindgen_anon_2.sk };
    (!sk.is_null()).then_some(sk)
}
