//! Remembers who opened the latest sockets, for when one of them turns out to matter.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;

use crate::abi::{Offsets, RawCaller};
use crate::{kernel, process};

const SLOTS: u32 = 16_384;

/// By cookie. Storage on each socket would cost far more.
#[map]
static PW_CALLERS: Array<NotedCaller> = Array::with_max_entries(SLOTS, 0);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct NotedCaller {
    pub cookie: u64,
    pub caller: RawCaller,
    /// When it began to connect, or zero if the end of that attempt is of no interest.
    pub opened: u64,
    /// Its cgroup, if `opened` is set.
    pub cgroup: u64,
}

#[inline(always)]
fn slot(cookie: u64) -> Option<&'static mut NotedCaller> {
    // SAFETY: the pointer is to a map value. Two sockets that race for it can at worst lose a name.
    PW_CALLERS.get_ptr_mut(cookie as u32 % SLOTS).map(|slot| unsafe { &mut *slot })
}

/// The kernel's offsets, if processes' settings are read. A caller is worth noting only then.
#[inline(always)]
pub fn readable() -> Option<&'static Offsets> {
    kernel::offsets().filter(|at| at.read_memory != 0)
}

#[inline(always)]
pub fn noted(cookie: u64) -> Option<&'static NotedCaller> {
    slot(cookie).filter(|slot| slot.cookie == cookie).map(|slot| &*slot)
}

/// Remembers the calling process. It is described if it has a proxy setting or `is_wanted`.
#[inline(always)]
pub fn note(cookie: u64, is_wanted: bool) -> Option<&'static mut NotedCaller> {
    let slot = slot(cookie)?;
    (slot.cookie, slot.opened) = (cookie, 0);
    process::introduce(&mut slot.caller, is_wanted);
    Some(slot)
}
