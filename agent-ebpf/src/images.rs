//! What is remembered about each process image: whether it is described, and its scan.

use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;

use crate::abi::{DESCRIBED_BYTES, prefix};

/// The most strings that are sent, plus one slot that takes the others' positions.
pub const SLOTS: usize = 32;

/// The agent removes an image that it has had to forget, which is then described again.
#[map]
pub static PW_IMAGES: LruHashMap<u64, Described> = LruHashMap::with_max_entries(4096, 0);

/// The values of [`Described::state`].
pub mod state {
    /// The agent has the description, or is about to.
    pub const SENT: u64 = 0;
    /// The process has no proxy setting, has looked no name up, and has connected to no proxy
    /// and no public server.
    pub const NOT_NEEDED: u64 = 1;
    /// There was no room for it.
    pub const DROPPED: u64 = 2;
}

#[repr(C)]
pub struct Described {
    pub state: u64,
    pub scan: Scan,
}

const _: () = assert!(size_of::<Described>() == DESCRIBED_BYTES);

/// What a new entry is copied from, since the stack has no room for one.
pub static UNDESCRIBED: Described = Described { state: state::SENT, scan: Scan::EMPTY };

/// The scan's state. In map memory the verifier takes it as unknown, and walks the loop only once.
#[repr(C)]
pub struct Scan {
    /// Arguments and variables lie back to back, from `start` to `end`.
    pub start: u64,
    pub variables: u64,
    pub end: u64,
    pub cursor: u64,
    /// The sum of what the table of prefixes said.
    pub tally: u32,
    pub damaged: u32,
    /// The wanted strings, as offsets from `start`.
    pub starts: [u32; SLOTS],
}

impl Scan {
    pub const EMPTY: Self = Self {
        start: 0,
        variables: 0,
        end: 0,
        cursor: 0,
        tally: 0,
        damaged: 0,
        starts: [0; SLOTS],
    };

    /// How many strings are wanted.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.tally % prefix::NAMES_PROXY
    }

    /// What the table said of the strings that may name a proxy. It is zero if there are none.
    #[inline(always)]
    pub fn proxy_settings(&self) -> u32 {
        self.tally - self.count()
    }

    #[inline(always)]
    pub fn reached_end(&self) -> bool {
        self.cursor == self.end
    }
}

#[inline(always)]
pub fn described(image: u64) -> Option<&'static mut Described> {
    // SAFETY: the pointer is to a map value that only the image's own threads use.
    PW_IMAGES.get_ptr_mut(image).map(|described| unsafe { &mut *described })
}

/// The state of the scan of `image`, for exported functions, which cannot be handed a pointer.
#[inline(always)]
pub fn scan_of(image: u64) -> Option<&'static mut Scan> {
    described(image).map(|described| &mut described.scan)
}
