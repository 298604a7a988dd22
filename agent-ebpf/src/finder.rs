//! Notices connections to proxies that the agent has not been told of, by their first bytes.
//!
//! The agent decides whether to trust one, from the settings of the process that opened it.

use aya_ebpf::Global;
use aya_ebpf::bindings::{BPF_NOEXIST, bpf_sock};
use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use aya_ebpf::programs::SkBuffContext;

use crate::abi::{RawCaller, prefix};
use crate::packet::{self, First, Segment};
use crate::start::Opening;
use crate::{callers, process, proxies, socket};

/// Set by the loader. When it is zero, the verifier removes all that depends on it.
#[unsafe(no_mangle)]
static PW_FIND: Global<u8> = Global::new(0);

/// The pairs of a process image and a TLS server that the agent has been shown.
#[map]
static PW_SHOWN: LruHashMap<u64, u8> = LruHashMap::with_max_entries(4096, 0);

#[inline(always)]
pub fn is_on() -> bool {
    PW_FIND.load() != 0
}

/// Whether the agent should see the connection that begins with `segment`.
#[inline(always)]
pub fn may_lead_to_proxy(ctx: &SkBuffContext, sk: *mut bpf_sock, segment: &Segment) -> bool {
    let opening = Opening::of(&First::of(ctx, segment).0, segment.length);
    if opening == Opening::Other {
        return false;
    }
    if opening != Opening::Proxy {
        let cookie = packet::cookie(ctx);
        let Some(caller) = callers::noted(cookie).map(|it| &it.caller) else { return false };
        let is_possible = if opening == Opening::Tls {
            caller.proxy_settings >= prefix::NAMES_TLS_PROXY && is_first_handshake(caller, sk)
        } else {
            caller.proxy_settings != 0
        };
        if !is_possible {
            return false;
        }
    }
    proxies::follow_port(socket::remote_port(sk));
    true
}

#[inline(always)]
fn is_first_handshake(caller: &RawCaller, sk: *mut bpf_sock) -> bool {
    let pair = process::paired(caller.image, &socket::remote(sk));
    PW_SHOWN.get_ptr(pair).is_none() && PW_SHOWN.insert(pair, 1, BPF_NOEXIST.into()).is_ok()
}
