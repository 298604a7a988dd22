//! Tells how attempts to connect end: those to public web servers, and those of processes that have
//! a proxy setting, whose proxy may never have been reached.

use core::ptr;

use aya_ebpf::Global;
use aya_ebpf::bindings::{
    BPF_SK_STORAGE_GET_F_CREATE, BPF_SOCK_OPS_RTO_CB_FLAG, BPF_SOCK_OPS_STATE_CB_FLAG, bpf_sock,
};
use aya_ebpf::btf_maps::SkStorage;
use aya_ebpf::helpers::generated::{bpf_ktime_get_ns, bpf_sk_storage_get};
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::Array;
use aya_ebpf::programs::SockOpsContext;

use crate::abi::{Offsets, RawEndpoint, Record, kind};
use crate::callers::{self, NotedCaller};
use crate::verifier::unknown;
use crate::{kernel, process, ring, socket};

const REACHED_SLOTS: u32 = 4096;
/// A success is told once in 2 to this power nanoseconds, which is about a second.
const REPEAT_SHIFT: u32 = 30;

/// Set by the loader. When it is zero, the verifier removes all that depends on it.
#[unsafe(no_mangle)]
static PW_BYPASSES: Global<u8> = Global::new(0);

/// The callers of attempts that have lasted a second. Their slots may be taken before they end.
#[btf_map]
static PW_SLOW: SkStorage<NotedCaller> = SkStorage::new();

/// The latest successes, each a mix of the process, the server and the time.
#[map]
static PW_REACHED: Array<u64> = Array::with_max_entries(REACHED_SLOTS, 0);

#[inline(always)]
pub fn finds_bypasses() -> bool {
    PW_BYPASSES.load() != 0
}

/// Whether `sk` leads to the port of SSH or a web port outside the private ranges. The agent judges more finely.
#[inline(always)]
pub fn may_be_bypass(sk: *mut bpf_sock) -> bool {
    finds_bypasses()
        && matches!(socket::remote_port(sk), 22 | 80 | 443 | 8080 | 8443)
        && !is_private(&socket::remote(sk))
}

#[inline(always)]
fn is_private(server: &RawEndpoint) -> bool {
    let [first, _, third, last] = server.address.map(u32::from_be);
    if first != 0 {
        return first >> 26 == 0x3f;
    }
    third != 0xffff || matches!(last >> 24, 10 | 127) || last >> 20 == 0xac1 || last >> 16 == 0xc0a8
}

/// Where the table has the attempts that are like this one, and its mark for their success.
#[inline(always)]
fn success(sk: *mut bpf_sock, image: u64, time: u64) -> Option<(&'static mut u64, u64)> {
    let pair = process::paired(image, &socket::remote(sk));
    // SAFETY: the pointer is to a map value. A race can at worst have one more attempt followed.
    let latest = unsafe { &mut *PW_REACHED.get_ptr_mut(pair as u32 % REACHED_SLOTS)? };
    Some((latest, pair ^ (time >> REPEAT_SHIFT)))
}

/// Asks to hear of the socket's changes of state and of its timeouts, unless its process has only
/// just reached the same server. A failure would then be no fault, and a success no news.
#[inline(always)]
pub fn begin(ctx: &SockOpsContext, sk: *mut bpf_sock, noted: &mut NotedCaller, at: &Offsets) {
    // SAFETY: the helper takes no arguments.
    let now = unsafe { bpf_ktime_get_ns() };
    if success(sk, noted.caller.image, now).is_none_or(|(latest, mark)| *latest != mark) {
        (noted.opened, noted.cgroup) = (now, process::current_cgroup(at));
        socket::ask_for(ctx, BPF_SOCK_OPS_STATE_CB_FLAG | BPF_SOCK_OPS_RTO_CB_FLAG);
    }
}

#[inline(always)]
fn slow(sk: *mut bpf_sock, flags: u32) -> Option<&'static mut NotedCaller> {
    let map = ptr::from_ref(&PW_SLOW).cast_mut().cast();
    // SAFETY: the helper returns null or a value that lives as long as the socket, which is locked.
    unsafe {
        let value = bpf_sk_storage_get(map, sk.cast(), ptr::null_mut(), flags.into());
        value.cast::<NotedCaller>().as_mut()
    }
}

/// Takes note that a SYN has gone unanswered.
#[inline(always)]
pub fn is_slow(sk: *mut bpf_sock, cookie: u64) -> Option<()> {
    let noted = callers::noted(cookie).filter(|noted| noted.opened != 0)?;
    *slow(sk, BPF_SK_STORAGE_GET_F_CREATE)? = *noted;
    None
}

#[inline(always)]
fn attempt(sk: *mut bpf_sock, cookie: u64) -> Option<&'static NotedCaller> {
    let noted = callers::noted(cookie).or_else(|| slow(sk, 0).map(|noted| &*noted));
    noted.filter(|noted| noted.opened != 0)
}

#[inline(always)]
fn describe(record: &mut Record, sk: *mut bpf_sock, noted: &NotedCaller) {
    (record.origin.cgroup, record.origin.caller) = (noted.cgroup, noted.caller);
    record.origin.proxy = socket::remote(sk);
    record.offset = record.time - noted.opened;
}

/// Why the attempt of `sk` has ended, as an `errno`. It is zero if the client merely gave up.
///
/// An ICMP error that comes back while `connect` still runs, as from the node's own firewall, does
/// not end the attempt. The kernel queues it, and a client that polls reads it and closes at once.
#[inline(always)]
pub fn error_of(sk: *mut bpf_sock) -> u8 {
    let Some(at) = kernel::offsets() else { return 0 };
    let sock = unknown(sk as u64);
    let error: u32 = kernel::field(sock, at.sock_error);
    if error != 0 || at.queued_error == 0 {
        return error as u8;
    }
    // An empty queue points at itself.
    let first: u64 = kernel::field(sock, at.sock_error_queue);
    if first == sock + u64::from(at.sock_error_queue) {
        return 0;
    }
    kernel::field::<u32>(first, at.queued_error) as u8
}

#[inline(always)]
pub fn failed(sk: *mut bpf_sock, cookie: u64) -> Option<()> {
    let noted = attempt(sk, cookie)?;
    let error = error_of(sk);
    let fill = |record: &mut Record, _: *mut ()| {
        describe(record, sk, noted);
        record.error = error;
    };
    if !(ring::admits_failure(noted.cgroup) && ring::send(kind::ATTEMPT_FAILED, cookie, fill)) {
        ring::count_loss();
    }
    None
}

#[inline(always)]
pub fn succeeded(sk: *mut bpf_sock, cookie: u64) -> Option<()> {
    let noted = attempt(sk, cookie)?;
    let (latest, mark) = success(sk, noted.caller.image, noted.opened)?;
    let fill = |record: &mut Record, _: *mut ()| describe(record, sk, noted);
    if *latest != mark && (!may_be_bypass(sk) || ring::send_quietly(kind::REACHED, cookie, fill)) {
        *latest = mark;
    }
    None
}
