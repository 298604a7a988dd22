//! Picks the proxy settings out of the caller's arguments and variables. The rest stays here.

use aya_ebpf::helpers::generated::{bpf_probe_read_user, bpf_probe_read_user_str};
use aya_ebpf::macros::map;
use aya_ebpf::maps::lpm_trie::Key;
use aya_ebpf::maps::{Array, LpmTrie};

use crate::abi::{CASE_BIT, Offsets, PREFIX_BYTES, kind, prefix};
use crate::images::{SLOTS, Scan, scan_of};
use crate::kernel::field;
use crate::ring;
use crate::verifier::{opaque, proven};

/// How many arguments and variables are looked at in one call, and how many calls are made.
const STRINGS_A_CALL: usize = 128;
const MAX_CALLS: usize = 128;
/// The longest value that is sent.
const MAX_VALUE: usize = 32 << 10;
/// A long value is sent in pieces, so that it takes little more room than it needs.
const PIECE: usize = 2048;
const SMALL_PIECE: usize = 256;
/// The kernel's limit on one argument or variable.
const MAX_STRING: usize = 128 << 10;
const MAX_ARGUMENTS: usize = 1024;

/// The values in [`prefix`]. The empty prefix is unwanted, so a lookup never fails.
#[map]
static PW_WANTED: LpmTrie<[u64; PREFIX_BYTES / 8], u32> = LpmTrie::with_max_entries(128, 0);

/// A string is measured by copying it. Nothing reads this, so writers need not take turns.
#[map]
static PW_DISCARD: Array<[u8; MAX_STRING]> = Array::with_max_entries(1, 0);

/// A key of `PW_WANTED`, placed so that its data can be handled in whole words.
#[repr(C)]
struct Prefix {
    padding: u32,
    bits: u32,
    data: [u64; PREFIX_BYTES / 8],
}

impl Prefix {
    #[inline(always)]
    fn new() -> Self {
        Self { padding: 0, bits: PREFIX_BYTES as u32 * 8, data: [0; PREFIX_BYTES / 8] }
    }

    /// What the table says of the string at `at`.
    #[inline(always)]
    fn look_up(&mut self, at: u64) -> Option<&'static u32> {
        // SAFETY: the helper checks the source, and the size is that of the destination.
        unsafe {
            bpf_probe_read_user_str(
                (&raw mut self.data).cast(),
                PREFIX_BYTES as u32,
                at as *const _,
            )
        };
        self.data = self.data.map(|word| word | u64::from_ne_bytes([CASE_BIT; 8]));
        // SAFETY: from `bits` on, a prefix is laid out as the packed key is.
        PW_WANTED.get(unsafe { &*(&raw const self.bits).cast::<Key<_>>() })
    }
}

/// The size of the string at `at` with its terminator. The top bit is set if it cannot be read.
#[inline(always)]
fn measure(discard: *mut [u8; MAX_STRING], at: u64) -> u64 {
    // SAFETY: the helper checks the source, and the size is that of the destination.
    unsafe { bpf_probe_read_user_str(discard.cast(), MAX_STRING as u32, at as *const _) }
        .cast_unsigned()
}

/// Finds the wanted strings of the process that has the address space `memory`.
#[inline(always)]
pub fn scan(image: u64, scan: &mut Scan, memory: u64, at: &Offsets) {
    (scan.start, scan.variables) = (field(memory, at.mm_arg_start), field(memory, at.mm_env_start));
    (scan.cursor, scan.end) = (scan.start, field(memory, at.mm_env_end));
    opaque(pw_scan_all(image).into());
    scan.damaged = is_overwritten(scan.variables, scan.end).into();
    if scan.count() >= SLOTS as u32 {
        // The slots have wrapped around, and one of them holds a string that is not wanted.
        (scan.tally, scan.damaged) = (scan.tally - scan.count(), 1);
    }
}

/// Returns 1 if there are more strings than are looked at.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_scan_all(image: u64) -> u32 {
    (0..MAX_CALLS).all(|_| pw_scan_some(image) != 0).into()
}

/// Goes on with a scan, and returns 1 if there is more.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_scan_some(image: u64) -> u32 {
    let (Some(scan), Some(discard)) = (scan_of(image), PW_DISCARD.get_ptr_mut(0)) else {
        return 0;
    };
    let mut key = Prefix::new();
    // Every branch in this loop leaves it: a branch that stays multiplies the verifier's work.
    for _ in 0..STRINGS_A_CALL {
        let cursor = scan.cursor;
        let size = measure(discard, cursor);
        if (size | scan.end.wrapping_sub(cursor + 1)) >> 63 != 0 {
            return 0;
        }
        let Some(wanted) = key.look_up(cursor) else { return 0 };
        // SAFETY: a field of a map value is read.
        let tally = unsafe { (&raw const scan.tally).read_volatile() };
        scan.starts[tally as usize % SLOTS] = (cursor - scan.start) as u32;
        (scan.tally, scan.cursor) = (tally + wanted, cursor + size);
    }
    1
}

/// Clears what measuring has left behind.
#[inline(always)]
pub fn wipe() {
    if let Some(discard) = PW_DISCARD.get_ptr_mut(0) {
        // SAFETY: a read that fails clears its destination, which is the size given.
        unsafe { bpf_probe_read_user(discard.cast(), MAX_STRING as u32, core::ptr::null()) };
    }
}

/// Programs that set their title write it over their variables, and pad with zeros or spaces.
#[inline(always)]
fn is_overwritten(start: u64, end: u64) -> bool {
    let mut first = 0_u8;
    let mut last = [0_u8; 2];
    // SAFETY: the helper checks the source, and each size is that of the destination.
    unsafe {
        bpf_probe_read_user((&raw mut first).cast(), 1, start as *const _);
        bpf_probe_read_user(last.as_mut_ptr().cast(), 2, (end - 2) as *const _);
    }
    start != end && (first == 0 || first == b' ' || last[0] == 0)
}

/// Sends the first `count` wanted strings, and returns 1 if there was room for all.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn pw_send_wanted(image: u64, count: u32, cgroup: u64) -> u32 {
    let mut slots = (0..SLOTS as u32).take_while(|&slot| u64::from(slot) < opaque(count.into()));
    slots.all(|slot| pw_send_string(image, slot, cgroup) != 0).into()
}

/// Returns 0 if there was no room. A string that is too long is left out, and the agent notices
/// that one is missing.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_send_string(image: u64, slot: u32, cgroup: u64) -> u32 {
    let (Some(scan), Some(discard)) = (scan_of(image), PW_DISCARD.get_ptr_mut(0)) else {
        return 0;
    };
    let at = scan.start + u64::from(scan.starts[slot as usize % SLOTS]);
    // Looked up again, so that no race on the slots can let another string out.
    let is_wanted =
        Prefix::new().look_up(at).is_some_and(|&entry| entry & prefix::WANTED != prefix::UNWANTED);
    let length = measure(discard, at).wrapping_sub(1);
    if !is_wanted || length > MAX_VALUE as u64 {
        return 1;
    }
    if !ring::admits_description(cgroup, length as usize) {
        return 0;
    }
    let kind = if at < scan.variables { kind::OPTION } else { kind::VARIABLE };
    let label = u16::from_ne_bytes([kind, slot as u8]);
    let mut starts = (0..MAX_VALUE as u64).step_by(PIECE).take_while(|&sent| sent < opaque(length));
    starts.all(|sent| pw_send_piece(image, at, length, sent, label) != 0).into()
}

/// Sends the piece of a string that follows the `sent` bytes, and returns 0 if there was no room.
/// A function takes five arguments at most, so `label` holds both the kind and the slot.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_send_piece(image: u64, at: u64, length: u64, sent: u64, label: u16) -> u32 {
    let [kind, slot] = label.to_ne_bytes();
    let string = UserBytes { image, at, length, sent, kind, slot };
    let is_small = length - sent <= SMALL_PIECE as u64;
    if is_small { string.send_piece::<SMALL_PIECE>() } else { string.send_piece::<PIECE>() }.into()
}

/// Sends the start of the command line, which ends at `end`. It names a script, or a pod's probe.
#[inline(always)]
pub fn send_arguments(image: u64, scan: &Scan, end: u64) {
    if end > scan.start {
        let (at, length) = (scan.start, end - scan.start);
        UserBytes { image, at, length, sent: 0, kind: kind::ARGUMENTS, slot: 0 }
            .send_piece::<MAX_ARGUMENTS>();
    }
}

/// A run of the calling process's memory that is being sent.
struct UserBytes {
    image: u64,
    at: u64,
    length: u64,
    sent: u64,
    kind: u8,
    slot: u8,
}

impl UserBytes {
    #[inline(always)]
    fn send_piece<const ROOM: usize>(&self) -> bool {
        ring::send(self.kind, self.image, |record, data: *mut [u8; ROOM]| {
            let length = proven::<ROOM>((self.length - self.sent).min(ROOM as u64) as u32);
            // SAFETY: the helper checks the source, and the length is at most the room reserved.
            unsafe { bpf_probe_read_user(data.cast(), length, (self.at + self.sent) as *const _) };
            (record.offset, record.captured, record.slot) = (self.sent, length, self.slot);
            record.last = (self.sent + u64::from(length) >= self.length).into();
        })
    }
}
