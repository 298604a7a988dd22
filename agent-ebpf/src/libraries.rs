//! Sends the paths of the calling process's shared libraries, from the dynamic loader's own list.
//!
//! The list is in the process's memory, where any read may fail. The walk then ends early.

use aya_ebpf::helpers::generated::{bpf_probe_read_user, bpf_probe_read_user_str};

use crate::abi::{LIBRARIES, LIBRARY_PATH_BYTES, kind};
use crate::kernel::{self, field};
use crate::ring;

const AT_PHDR: u64 = 3;
const PT_DYNAMIC: u32 = 2;
const PT_PHDR: u32 = 6;
const DT_DEBUG: u64 = 21;

/// The sizes of a pair of the auxiliary vector or the dynamic section, and of a program header.
const PAIR: u32 = 16;
const HEADER: u64 = 56;
/// The offsets of `p_vaddr`, of `r_debug.r_map`, and of `l_name` and `l_next` in a `link_map`.
const HEADER_ADDRESS: u64 = 16;
const FIRST_LINK: u64 = 8;
const LINK_NAME: u64 = 8;
const NEXT_LINK: u64 = 24;

const MAX_VECTOR: u32 = 16;
const MAX_HEADERS: u64 = 16;
const MAX_DYNAMIC: u64 = 96;

type Paths = [[u8; LIBRARY_PATH_BYTES]; LIBRARIES];

/// Reads a word of the process's memory, or zero.
#[inline(always)]
fn word(at: u64) -> u64 {
    let mut value = 0_u64;
    // SAFETY: the helper checks the source, and the size is that of the destination.
    unsafe { bpf_probe_read_user((&raw mut value).cast(), 8, at as *const _) };
    value
}

/// The address of the executable's dynamic section, or zero. Exported, so that it is verified once.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_dynamic_section(memory: u64) -> u64 {
    let Some(at) = kernel::offsets() else { return 0 };
    let mut pairs = (0..MAX_VECTOR).map(|index| at.mm_saved_auxv + index * PAIR);
    let Some(pair) = pairs.find(|&pair| field::<u64>(memory, pair) == AT_PHDR) else { return 0 };
    let headers: u64 = field(memory, pair + PAIR / 2);
    // In a program that has a loader, the first header tells where the headers were meant to be.
    if word(headers) as u32 != PT_PHDR {
        return 0;
    }
    let shift = headers.wrapping_sub(word(headers + HEADER_ADDRESS));
    let mut all = (1..MAX_HEADERS).map(|index| headers + index * HEADER);
    all.find(|&header| word(header) as u32 == PT_DYNAMIC)
        .map_or(0, |header| shift.wrapping_add(word(header + HEADER_ADDRESS)))
}

/// The loader's entry for the executable itself, or zero.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_first_link(dynamic: u64) -> u64 {
    let mut entries = (0..MAX_DYNAMIC).map(|index| dynamic + index * u64::from(PAIR));
    entries
        .find(|&entry| word(entry) == DT_DEBUG)
        .map_or(0, |entry| word(word(entry + u64::from(PAIR / 2)) + FIRST_LINK))
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn pw_send_libraries(image: u64, first_link: u64) -> u32 {
    let mut link = first_link;
    let is_sent = ring::send(kind::LIBRARIES, image, |record, paths: *mut Paths| {
        for index in 0..LIBRARIES {
            link = word(link + NEXT_LINK);
            if link == 0 {
                break;
            }
            // SAFETY: the room is reserved. The helper checks the source, and clears the path when
            // that fails.
            unsafe {
                let (to, from) = ((*paths)[index].as_mut_ptr(), word(link + LINK_NAME));
                bpf_probe_read_user_str(to.cast(), LIBRARY_PATH_BYTES as u32, from as *const _);
            }
            record.captured += LIBRARY_PATH_BYTES as u32;
        }
    });
    is_sent.into()
}

/// Sends the libraries of the process that has the address space `memory`, if there is room.
#[inline(always)]
pub fn send(image: u64, memory: u64) {
    let dynamic = pw_dynamic_section(memory);
    let first_link = if dynamic == 0 { 0 } else { pw_first_link(dynamic) };
    if first_link != 0 && !ring::is_crowded() {
        pw_send_libraries(image, first_link);
    }
}
