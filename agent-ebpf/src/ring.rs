//! The ring buffers to the agent, and who gets room in them when it is scarce.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_CONS_POS, BPF_RB_NO_WAKEUP};
use aya_ebpf::helpers::generated::bpf_ktime_get_ns;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{LruHashMap, PerCpuArray, RingBuf};

use crate::abi::{QUIET_RING_BYTES, RING_BYTES, Record, kind};

/// Above this level, room goes only to cgroups that have been quiet.
const CROWDED: u64 = RING_BYTES as u64 / 2;
/// What one cgroup may add to a crowded ring until the agent has caught up.
const ALLOWANCE: u64 = 32 << 10;

#[map]
static PW_RING: RingBuf = RingBuf::with_byte_size(RING_BYTES as u32, 0);

/// It wakes nobody, and a flood in it takes no room from a request.
#[map]
static PW_QUIET_RING: RingBuf = RingBuf::with_byte_size(QUIET_RING_BYTES as u32, 0);

#[map]
static PW_LOST: PerCpuArray<u64> = PerCpuArray::with_max_entries(1, 0);

#[map]
static PW_SPENT: LruHashMap<u64, Spent> = LruHashMap::with_max_entries(1024, 0);

#[repr(C)]
struct Spent {
    /// How many times the agent had emptied the uncrowded part of the ring.
    lap: u64,
    bytes: u64,
}

#[repr(C)]
struct Entry<T> {
    record: Record,
    data: T,
}

#[inline(always)]
pub fn count_loss() {
    if let Some(lost) = PW_LOST.get_ptr_mut(0) {
        // SAFETY: the slot is this CPU's own.
        unsafe { *lost += 1 };
    }
}

#[inline(always)]
pub fn is_crowded() -> bool {
    PW_RING.query(BPF_RB_AVAIL_DATA.into()) > CROWDED
}

/// Whether `cgroup` may add `length` bytes now. A flood is refused before it can fill the ring.
#[inline(always)]
pub fn admits(cgroup: u64, length: u32) -> bool {
    if !is_crowded() {
        return true;
    }
    spend(cgroup, PW_RING.query(BPF_RB_CONS_POS.into()) / CROWDED, length)
}

/// Takes `length` bytes from what `account` may add in this `lap`, and returns whether it had them.
#[inline(always)]
fn spend(account: u64, lap: u64, length: u32) -> bool {
    let cost = u64::from(length) + 512;
    // SAFETY: the pointer is to a map value; a race between CPUs only miscounts the allowance.
    match PW_SPENT.get_ptr_mut(account).map(|spent| unsafe { &mut *spent }) {
        Some(spent) if spent.lap == lap => {
            spent.bytes += cost;
            spent.bytes <= ALLOWANCE
        }
        _ => PW_SPENT.insert(account, Spent { lap, bytes: cost }, 0).is_ok(),
    }
}

/// The same for describing a process, which has an allowance of its own so as not to cost a request.
#[inline(always)]
pub fn admits_description(cgroup: u64, length: usize) -> bool {
    admits(!cgroup, length as u32)
}

/// The same for attempts to connect that have failed.
#[inline(always)]
pub fn admits_failure(cgroup: u64) -> bool {
    admits(cgroup | (1 << 63), 0)
}

/// The same for a DNS answer, in the quiet ring. Its last eighth is kept for successes, without
/// which a failure is misjudged.
#[inline(always)]
pub fn admits_answer(cgroup: u64) -> bool {
    const HALF: u64 = QUIET_RING_BYTES as u64 / 2;
    let used = PW_QUIET_RING.query(BPF_RB_AVAIL_DATA.into());
    let lap = || PW_QUIET_RING.query(BPF_RB_CONS_POS.into()) / HALF;
    used <= HALF || (used <= HALF / 4 * 7 && spend(cgroup | (1 << 62), lap(), 0))
}

/// As [`send`], in the quiet ring. The agent is woken only when that begins to fill.
#[inline(always)]
pub fn send_quietly<T: 'static>(
    kind: u8,
    subject: u64,
    fill: impl FnOnce(&mut Record, *mut T),
) -> bool {
    let is_sent = send_in(&PW_QUIET_RING, BPF_RB_NO_WAKEUP.into(), kind, subject, fill);
    if PW_QUIET_RING.query(BPF_RB_AVAIL_DATA.into()) > QUIET_RING_BYTES as u64 / 8
        && PW_RING.query(BPF_RB_AVAIL_DATA.into()) == 0
    {
        send(kind::NUDGE, 0, |_, _: *mut ()| {});
    }
    is_sent
}

/// Sends a record with room for a `T`, which `fill` writes in place. No buffer is shared between
/// programs, so none can be overwritten by one that interrupts.
#[inline(always)]
pub fn send<T: 'static>(kind: u8, subject: u64, fill: impl FnOnce(&mut Record, *mut T)) -> bool {
    send_in(&PW_RING, 0, kind, subject, fill)
}

#[inline(always)]
fn send_in<T: 'static>(
    ring: &RingBuf,
    flags: u64,
    kind: u8,
    subject: u64,
    fill: impl FnOnce(&mut Record, *mut T),
) -> bool {
    let Some(mut entry) = ring.reserve::<Entry<T>>(0) else { return false };
    // SAFETY: the reservation is this program's alone, and any bytes make a valid record.
    unsafe {
        let at = entry.as_mut_ptr();
        let record = &mut (*at).record;
        *record = Record { subject, time: bpf_ktime_get_ns(), kind, ..Record::default() };
        fill(record, &raw mut (*at).data);
    }
    entry.submit(flags);
    true
}
