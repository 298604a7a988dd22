//! Copies DNS answers, which give a failed connection its name, and tells who had asked.

use aya_ebpf::bindings::{BPF_TCP_LISTEN, bpf_sock};
use aya_ebpf::helpers::generated::{bpf_get_socket_cookie, bpf_skb_cgroup_id, bpf_skb_load_bytes};
use aya_ebpf::programs::SkBuffContext;

use crate::abi::{Record, kind};
use crate::verifier::{proven, unknown};
use crate::{attempts, callers, process, ring};

const PORT: u16 = 53;
const UDP: u8 = 17;
const UDP_HEADER_BYTES: u32 = 8;
const SHORT_ANSWER: usize = 128;
/// Enough for the question and the first addresses of any answer.
const LONG_ANSWER: usize = 512;

/// A UDP header, and the start of a DNS header after it.
#[repr(C)]
struct Headers {
    source_port: u16,
    destination_port: u16,
    length_and_checksum: u32,
    id: u16,
    flags: u16,
    questions: u16,
    answers: u16,
}

/// Whether a socket with this remote port may be a resolver's. One that is not connected has none.
#[inline(always)]
pub fn may_be_resolver(sk: *mut bpf_sock, remote_port: u32) -> bool {
    attempts::finds_bypasses()
        && (remote_port == PORT.into() || remote_port == 0)
        // SAFETY: every socket has the field.
        && unsafe { (*sk).state } != BPF_TCP_LISTEN
}

/// The headers of a datagram, and where its payload starts.
#[inline(always)]
fn datagram(ctx: &SkBuffContext) -> Option<(Headers, u32)> {
    let ip: [u8; 12] = ctx.load(0).ok()?;
    let (protocol, header) =
        if ip[0] >> 4 == 4 { (ip[9], u32::from(ip[0] & 0xf) * 4) } else { (ip[6], 40) };
    if protocol != UDP {
        return None;
    }
    Some((ctx.load(header as usize).ok()?, header + UDP_HEADER_BYTES))
}

#[inline(always)]
fn cookie_and_cgroup(ctx: &SkBuffContext) -> (u64, u64) {
    // SAFETY: the kernel passes a valid context.
    unsafe { (bpf_get_socket_cookie(ctx.skb.skb.cast()), bpf_skb_cgroup_id(ctx.skb.skb)) }
}

#[inline(always)]
pub fn query_sent(ctx: &SkBuffContext) -> Option<()> {
    datagram(ctx).filter(|(headers, _)| headers.destination_port == PORT.to_be())?;
    let (cookie, cgroup) = cookie_and_cgroup(ctx);
    // A datagram leaves in its sender's own system call, unless a firewall has held it back.
    if process::current_cgroup(callers::readable()?) == cgroup {
        callers::note(cookie, false);
    }
    None
}

#[inline(always)]
pub fn answer_received(ctx: &SkBuffContext) -> Option<()> {
    let (headers, start) = datagram(ctx).filter(|(it, _)| it.source_port == PORT.to_be())?;
    callers::readable()?;
    let (cookie, cgroup) = cookie_and_cgroup(ctx);
    let asker = callers::noted(cookie).map(|noted| &noted.caller);
    let is_error = u16::from_be(headers.flags) & 0xf != 0;
    // Most errors are misses on the search path, and only a process with a proxy can be at fault.
    let matters = if is_error { asker?.proxy_settings != 0 } else { headers.answers != 0 };
    if !matters || !ring::admits_answer(cgroup) {
        return None;
    }
    let length = unknown(ctx.len().checked_sub(start)?.into()) as u32;
    let label = |record: &mut Record| {
        record.origin.cgroup = cgroup;
        if let Some(asker) = asker {
            record.origin.caller = *asker;
        }
    };
    if length <= SHORT_ANSWER as u32 {
        copy::<SHORT_ANSWER>(ctx, start, length, label);
    } else {
        copy::<LONG_ANSWER>(ctx, start, length, label);
    }
    None
}

#[inline(always)]
fn copy<const ROOM: usize>(
    ctx: &SkBuffContext,
    start: u32,
    length: u32,
    label: impl Fn(&mut Record),
) {
    ring::send_quietly(kind::DNS_ANSWER, 0, |record, data: *mut [u8; ROOM]| {
        label(record);
        let length = proven::<ROOM>(length.min(ROOM as u32));
        record.captured = length;
        // SAFETY: `length` is at most the room reserved.
        unsafe { bpf_skb_load_bytes(ctx.skb.skb.cast(), start, data.cast(), length) };
    });
}
