//! What is remembered about a socket that leads to a proxy.

use core::ptr;

use aya_ebpf::bindings::{BPF_SK_STORAGE_GET_F_CREATE, bpf_sock};
use aya_ebpf::btf_maps::SkStorage;
use aya_ebpf::helpers::generated::{bpf_ktime_get_ns, bpf_sk_storage_get};
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::Array;
use aya_ebpf::programs::SockOpsContext;

use crate::abi::{RawEndpoint, SocketOrigin};
use crate::handshake::Handshake;
use crate::verifier::words;

const AF_INET: u32 = 2;

const SLOTS: u32 = 2048;

/// By cookie. A socket holds its slot from `connect` until it closes.
#[map]
static PW_SLOTS: Array<Socket> = Array::with_max_entries(SLOTS, 0);

/// For a socket whose slot is held, or that is joined late. It costs far more than a slot.
#[btf_map]
static PW_SOCKETS: SkStorage<Socket> = SkStorage::new();

/// The values of [`Socket::phase`]. Not an enum: the kernel, not the compiler, initialises it.
pub mod phase {
    /// Nothing more is looked at.
    pub const DONE: u8 = 0;
    /// The client has sent nothing yet.
    pub const FRESH: u8 = 1;
    /// First seen when it was already open.
    pub const ADOPTED: u8 = 2;
    /// Nothing is copied until the client starts a request to a proxy.
    pub const MUTED: u8 = 3;
    pub const HTTP: u8 = 4;
    pub const SOCKS4: u8 = 5;
    pub const SOCKS5: u8 = 6;
    /// Only the first byte of the answer is still of interest.
    pub const TLS: u8 = 7;
    /// Nothing is copied, and only the client's first records are looked at.
    pub const TUNNEL: u8 = 8;
}

/// One direction of a connection. A turn is what one side sends before the other speaks.
#[repr(C)]
#[derive(Default)]
pub struct Flow {
    /// How many bytes came before `next_sequence`.
    pub offset: u64,
    /// Copying stops at this offset.
    pub copy_until: u64,
    /// The first bytes of this turn. The upper half is room for a write that starts in the lower.
    pub lead: [u8; 32],
    pub lead_bytes: u32,
    pub next_sequence: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct Socket {
    pub cookie: u64,
    /// When it began to be followed.
    pub opened: u64,
    pub origin: SocketOrigin,
    pub client: Flow,
    pub proxy: Flow,
    pub handshake: Handshake,
    /// The last acknowledgement the client sent. It bridges segments that arrived out of order.
    pub acknowledged: u32,
    pub phase: u8,
    pub syn_sent: bool,
    pub established: bool,
    /// The agent has heard of this connection, so it must hear of its end.
    pub announced: bool,
    pub clients_turn: bool,
    /// Its process is known, and has been described if there was room.
    pub introduced: bool,
    pub holds_slot: bool,
    pub padding: [u8; 5],
}

#[inline(always)]
fn storage(sk: *mut bpf_sock, flags: u32) -> Option<&'static mut Socket> {
    let map = ptr::from_ref(&PW_SOCKETS).cast_mut().cast();
    // SAFETY: the helper returns null or a value that lives as long as the socket. The two
    // directions may run at once, which can at worst misjudge what to copy.
    unsafe {
        bpf_sk_storage_get(map, sk.cast(), ptr::null_mut(), flags.into()).cast::<Socket>().as_mut()
    }
}

#[inline(always)]
fn slot(cookie: u64) -> Option<&'static mut Socket> {
    // SAFETY: the pointer is to a map value. If two sockets take it in the same instant, one is joined
    // at its first packet, and the other can at worst be put down to the first one's process.
    PW_SLOTS.get_ptr_mut(cookie as u32 % SLOTS).map(|slot| unsafe { &mut *slot })
}

/// What is remembered of `sk`, even if that is only that it is of no more interest.
#[inline(always)]
pub fn remembered(sk: *mut bpf_sock, cookie: u64) -> Option<&'static mut Socket> {
    slot(cookie).filter(|slot| slot.cookie == cookie).or_else(|| storage(sk, 0))
}

#[inline(always)]
pub fn followed(sk: *mut bpf_sock, cookie: u64) -> Option<&'static mut Socket> {
    remembered(sk, cookie).filter(|socket| socket.phase != phase::DONE)
}

/// Starts to follow a socket that is connecting. Its changes of state must be asked for.
#[inline(always)]
pub fn follow(sk: *mut bpf_sock, cookie: u64) -> Option<&'static mut Socket> {
    let free = slot(cookie).filter(|slot| !slot.holds_slot);
    let socket = start(free.or_else(|| storage(sk, BPF_SK_STORAGE_GET_F_CREATE)), sk, cookie)?;
    (socket.phase, socket.holds_slot) = (phase::FRESH, true);
    Some(socket)
}

/// Starts to follow a socket whose `connect` has passed.
#[inline(always)]
pub fn adopt(sk: *mut bpf_sock, cookie: u64) -> Option<&'static mut Socket> {
    let socket = start(storage(sk, BPF_SK_STORAGE_GET_F_CREATE), sk, cookie)?;
    socket.phase = phase::ADOPTED;
    Some(socket)
}

#[inline(always)]
fn start(room: Option<&mut Socket>, sk: *mut bpf_sock, cookie: u64) -> Option<&mut Socket> {
    let Some(socket) = room else {
        crate::ring::count_loss();
        return None;
    };
    *socket = Socket::default();
    (socket.cookie, socket.origin.proxy) = (cookie, remote(sk));
    // SAFETY: the helper takes no arguments.
    socket.opened = unsafe { bpf_ktime_get_ns() };
    Some(socket)
}

/// Lets another socket have the slot. Until one takes it, a last reset is still understood.
#[inline(always)]
pub fn release(cookie: u64) {
    if let Some(slot) = slot(cookie).filter(|slot| slot.cookie == cookie) {
        slot.holds_slot = false;
    }
}

/// Turns on these callbacks. Other programs may have asked for others.
#[inline(always)]
pub fn ask_for(ctx: &SockOpsContext, callbacks: u32) {
    let _ = ctx.set_cb_flags((ctx.cb_flags() | callbacks).cast_signed());
}

#[inline(always)]
#[expect(clippy::cast_ptr_alignment, reason = "the port starts a word")]
pub fn remote_port(sk: *mut bpf_sock) -> u32 {
    // SAFETY: every socket has the field. Older kernels declare it as 32 bits, with the same value.
    let port = unsafe { (&raw const (*sk).dst_port).cast::<u32>().read_volatile() };
    u16::from_be(port as u16).into()
}

#[inline(always)]
pub fn remote(sk: *mut bpf_sock) -> RawEndpoint {
    // SAFETY: every socket has these fields.
    let address = unsafe {
        let (v4, v6) =
            ((&raw const (*sk).dst_ip4).read_volatile(), words(&raw const (*sk).dst_ip6));
        if (*sk).family == AF_INET { [0, 0, 0xffff_u32.to_be(), v4] } else { v6 }
    };
    RawEndpoint { address, port: remote_port(sk) }
}
