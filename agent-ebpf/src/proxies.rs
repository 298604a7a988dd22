//! The proxies that the agent knows of, and the ports that are worth a second look.

use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, HashMap};

use crate::abi::{MAX_ENDPOINTS, RawEndpoint, port};

/// One of the values in [`port`] for each port: the only table that unrelated traffic looks at.
#[map]
static PW_PORTS: Array<u8> = Array::with_max_entries(1 << 16, 0);

#[map]
static PW_PROXIES: HashMap<RawEndpoint, u8> = HashMap::with_max_entries(MAX_ENDPOINTS as u32, 0);

#[inline(always)]
pub fn port_state(port: u32) -> u8 {
    PW_PORTS.get(port).copied().unwrap_or(0)
}

/// Notes that a socket to `port` is being followed.
#[inline(always)]
pub fn follow_port(port: u32) {
    // SAFETY: the pointer is to a map value of one byte.
    if let Some(state @ 0) = PW_PORTS.get_ptr_mut(port).map(|state| unsafe { &mut *state }) {
        *state = port::FOLLOWED;
    }
}

#[inline(always)]
pub fn is_known(endpoint: &RawEndpoint) -> bool {
    let any_address = RawEndpoint { address: [0; 4], port: endpoint.port };
    PW_PROXIES.get_ptr(endpoint).is_some() || PW_PROXIES.get_ptr(any_address).is_some()
}
