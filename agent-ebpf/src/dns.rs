//! Copies DNS answers, which give a failed connection its name, and tells who had asked. A question
//! is copied only if an earlier one like it has had no answer.

use aya_ebpf::bindings::{BPF_TCP_LISTEN, bpf_sock};
use aya_ebpf::helpers::generated::{bpf_ktime_get_ns, bpf_skb_cgroup_id, bpf_skb_load_bytes};
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use aya_ebpf::programs::SkBuffContext;

use crate::abi::{Record, kind};
use crate::verifier::{proven, unknown};
use crate::{attempts, callers, packet, process, ring};

const PORT: u16 = 53;
const UDP: u8 = 17;
const UDP_HEADER_BYTES: u32 = 8;
const SHORT_ANSWER: usize = 128;
/// Enough for the question and the first addresses of any answer.
const LONG_ANSWER: usize = 512;
const DNS_HEADER_BYTES: u32 = 12;
const MAX_LABELS: usize = 16;
const IPV4_ADDRESS: [u8; 2] = [0, 1];
const OPEN_SLOTS: u32 = 1024;
/// No resolver waits less than a second before it asks again.
const LEAST_WAIT_NANOS: u64 = 900_000_000;

#[map]
static PW_QUESTIONS: Array<OpenQuestion> = Array::with_max_entries(OPEN_SLOTS, 0);

/// A question for an IPv4 address that has had no answer.
#[repr(C)]
struct OpenQuestion {
    /// Stands for its cgroup and the start of its name.
    key: u64,
    asked: u64,
}

/// A UDP header, and the start of a DNS header after it.
#[repr(C)]
struct Headers {
    source_port: u16,
    destination_port: u16,
    length_and_checksum: u32,
    id_and_flags: u32,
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
    (packet::cookie(ctx), unsafe { bpf_skb_cgroup_id(ctx.skb.skb) })
}

/// Whether the message at `start` is about an IPv4 address. Only such a question can show that a
/// name has no address, since most names have none for IPv6.
#[inline(always)]
fn is_for_ipv4(ctx: &SkBuffContext, start: u32) -> Option<bool> {
    let mut at = start + DNS_HEADER_BYTES;
    for _ in 0..MAX_LABELS {
        let [length, kind @ ..]: [u8; 3] = ctx.load(at as usize).ok()?;
        if length == 0 {
            return Some(kind == IPV4_ADDRESS);
        }
        at = unknown(u64::from(at) + 1 + u64::from(length)) as u32;
    }
    None
}

/// The key and the slot of the message at `start`, if it is about an IPv4 address.
#[inline(always)]
fn question(
    ctx: &SkBuffContext,
    start: u32,
    cgroup: u64,
) -> Option<(u64, &'static mut OpenQuestion)> {
    is_for_ipv4(ctx, start).filter(|&is_it| is_it)?;
    let name: u64 = ctx.load((start + DNS_HEADER_BYTES) as usize).ok()?;
    let key = process::mix(process::mix(0, cgroup), name);
    // SAFETY: the pointer is to a map value. A race can at worst miss a repeat, or tell of one.
    Some((key, unsafe { &mut *PW_QUESTIONS.get_ptr_mut(key as u32 % OPEN_SLOTS)? }))
}

#[inline(always)]
pub fn query_sent(ctx: &SkBuffContext) -> Option<()> {
    let (_, start) = datagram(ctx).filter(|(it, _)| it.destination_port == PORT.to_be())?;
    let (cookie, cgroup) = cookie_and_cgroup(ctx);
    // A datagram leaves in its sender's own system call, unless a firewall has held it back.
    if process::current_cgroup(callers::readable()?) != cgroup {
        return None;
    }
    // The answer comes outside the process, which can then no longer be read.
    callers::note(cookie, true);
    let (key, open) = question(ctx, start, cgroup)?;
    // SAFETY: the helper takes no arguments.
    let now = unsafe { bpf_ktime_get_ns() };
    if open.key != key {
        *open = OpenQuestion { key, asked: now };
    } else if now - open.asked >= LEAST_WAIT_NANOS {
        open.asked = now;
        send(ctx, kind::DNS_REPEAT, start);
    }
    None
}

#[inline(always)]
pub fn answer_received(ctx: &SkBuffContext) -> Option<()> {
    let (headers, start) = datagram(ctx).filter(|(it, _)| it.source_port == PORT.to_be())?;
    callers::readable()?;
    let (cookie, cgroup) = cookie_and_cgroup(ctx);
    let question = question(ctx, start, cgroup);
    let may_be_failure = question.is_some() && callers::noted(cookie).is_some();
    if let Some((_, open)) = question.filter(|(key, open)| open.key == *key) {
        open.key = 0;
    }
    if may_be_failure || headers.answers != 0 {
        send(ctx, kind::DNS_ANSWER, start);
    }
    None
}

#[inline(always)]
fn send(ctx: &SkBuffContext, kind: u8, start: u32) -> Option<()> {
    let (cookie, cgroup) = cookie_and_cgroup(ctx);
    if !ring::admits_answer(cgroup) {
        return None;
    }
    let length = unknown(ctx.len().checked_sub(start)?.into()) as u32;
    let label = |record: &mut Record| {
        record.origin.cgroup = cgroup;
        if let Some(asker) = callers::noted(cookie) {
            record.origin.caller = asker.caller;
        }
    };
    if length <= SHORT_ANSWER as u32 {
        copy::<SHORT_ANSWER>(ctx, kind, start, length, label);
    } else {
        copy::<LONG_ANSWER>(ctx, kind, start, length, label);
    }
    None
}

#[inline(always)]
fn copy<const ROOM: usize>(
    ctx: &SkBuffContext,
    kind: u8,
    start: u32,
    length: u32,
    label: impl Fn(&mut Record),
) {
    ring::send_quietly(kind, 0, |record, data: *mut [u8; ROOM]| {
        label(record);
        let length = proven::<ROOM>(length.min(ROOM as u32));
        record.captured = length;
        // SAFETY: `length` is at most the room reserved.
        unsafe { bpf_skb_load_bytes(ctx.skb.skb.cast(), start, data.cast(), length) };
    });
}
