//! The addresses of the node's own interfaces.

use tracing::debug;

const MAX_ADDRESSES: usize = 256;
/// Here kube-proxy puts the address of every Service, which is not the node's.
const IPVS_INTERFACE: &str = "kube-ipvs0";

/// All but those on loopback and the link-local ones, which have kinds of their own.
pub(super) fn own() -> Vec<String> {
    let interfaces = if_addrs::get_if_addrs()
        .inspect_err(|error| debug!("cannot list this node's addresses: {error}"))
        .unwrap_or_default();
    let own = interfaces
        .iter()
        .filter(|it| !it.is_loopback() && !it.is_link_local() && it.name != IPVS_INTERFACE);
    own.take(MAX_ADDRESSES).map(|interface| interface.ip().to_string()).collect()
}
