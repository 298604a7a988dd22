//! Notices connections to proxies that the agent has not been told of, by their first bytes.
//!
//! The agent decides whether to trust one, from the settings of the process that opened it.

use aya_ebpf::Global;
use aya_ebpf::bindings::{BPF_NOEXIST, bpf_sock};
use aya_ebpf::helpers::generated::bpf_get_socket_cookie;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, LruHashMap};
use aya_ebpf::programs::SkBuffContext;

use crate::abi::RawCaller;
use crate::packet::{First, Segment};
use crate::socket::{self, Socket};
use crate::start::Opening;
use crate::{kernel, process, proxies};

const CALLER_SLOTS: u32 = 16_384;

/// Set by the loader. When it is zero, the verifier removes all that depends on it.
#[unsafe(no_mangle)]
static PW_FIND: Global<u8> = Global::new(0);

/// Who opened the latest connections, by cookie. Storage on each socket would cost far more.
#[map]
static PW_CALLERS: Array<NotedCaller> = Array::with_max_entries(CALLER_SLOTS, 0);

/// The pairs of a process image and a TLS server that the agent has been shown.
#[map]
static PW_SHOWN: LruHashMap<u64, u8> = LruHashMap::with_max_entries(4096, 0);

#[repr(C)]
struct NotedCaller {
    cookie: u64,
    caller: RawCaller,
}

#[inline(always)]
pub fn is_on() -> bool {
    PW_FIND.load() != 0
}

#[inline(always)]
fn slot(cookie: u64) -> Option<&'static mut NotedCaller> {
    // SAFETY: the pointer is to a map value. Two sockets that race for it can at worst lose a name.
    PW_CALLERS.get_ptr_mut(cookie as u32 % CALLER_SLOTS).map(|slot| unsafe { &mut *slot })
}

#[inline(always)]
fn noted(cookie: u64) -> Option<&'static RawCaller> {
    slot(cookie).filter(|slot| slot.cookie == cookie).map(|slot| &slot.caller)
}

/// Remembers the calling process, in case its connection turns out to lead to a proxy.
#[inline(always)]
pub fn note_caller(cookie: u64) -> Option<()> {
    // Without its settings, a process can vouch for no proxy.
    kernel::offsets().filter(|at| at.read_memory != 0)?;
    let slot = slot(cookie)?;
    slot.cookie = cookie;
    process::introduce(&mut slot.caller, false)
}

#[inline(always)]
pub fn recall_caller(socket: &mut Socket) {
    if let Some(caller) = noted(socket.cookie) {
        socket.origin.caller = *caller;
    }
}

/// Whether the agent should see the connection that begins with `segment`.
#[inline(always)]
pub fn may_lead_to_proxy(ctx: &SkBuffContext, sk: *mut bpf_sock, segment: &Segment) -> bool {
    let opening = Opening::of(&First::of(ctx, segment).0, segment.length);
    if opening == Opening::Other {
        return false;
    }
    if opening != Opening::Proxy {
        // SAFETY: the kernel passes a valid context.
        let cookie = unsafe { bpf_get_socket_cookie(ctx.skb.skb.cast()) };
        let Some(caller) = noted(cookie).filter(|caller| caller.has_settings != 0) else {
            return false;
        };
        if opening == Opening::Tls {
            // Nothing follows its first bytes, so the port needs no watching.
            return is_first_handshake(caller, sk);
        }
    }
    proxies::follow_port(socket::remote_port(sk));
    true
}

#[inline(always)]
fn is_first_handshake(caller: &RawCaller, sk: *mut bpf_sock) -> bool {
    let server = socket::remote(sk);
    let mut pair = process::mix(caller.image, server.port.into());
    for word in server.address {
        pair = process::mix(pair, word.into());
    }
    PW_SHOWN.get_ptr(pair).is_none() && PW_SHOWN.insert(pair, 1, BPF_NOEXIST.into()).is_ok()
}
