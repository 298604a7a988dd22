//! Picks out of a capture file the servers that are spoken to as proxies are.

use std::net::SocketAddr;

use proxywatch_core::bounded::BoundedLru;

use super::flow::first_bytes;
use super::packet::{FlowKey, Header, Packet};
use crate::capture::start::Opening;

const MAX_SUSPECTS: usize = 1024;
const MAX_SYNS: usize = 8192;

/// The first packet of a connection, kept until its first bytes tell where it leads.
#[derive(Debug)]
pub(super) struct Syn {
    header: Header,
    options: Vec<u8>,
    /// The first bytes have come, and were not for a proxy.
    is_cleared: bool,
}

impl Syn {
    /// The packet as it was, on the connection that `later` is of.
    pub fn before<'a>(&'a self, later: &Packet<'_>) -> Packet<'a> {
        Packet { header: self.header, options: &self.options, payload: &[], ..*later }
    }
}

#[derive(Debug)]
pub(super) struct Finder {
    /// The analysis decides which of these really are proxies.
    suspects: BoundedLru<SocketAddr, ()>,
    syns: BoundedLru<FlowKey, Syn>,
}

impl Default for Finder {
    fn default() -> Self {
        Self {
            suspects: BoundedLru::new(MAX_SUSPECTS, usize::MAX),
            syns: BoundedLru::new(MAX_SYNS, usize::MAX),
        }
    }
}

impl Finder {
    pub fn suspects(&mut self, server: SocketAddr) -> bool {
        self.suspects.touch(&server).is_some()
    }

    /// Looks at a packet that is not known to be to or from a proxy.
    pub fn look_at(&mut self, packet: &Packet<'_>) {
        let Packet { source, destination, header, payload, .. } = *packet;
        let opening = Opening::of(&first_bytes(payload), header.length);
        let looks_like_request = matches!(opening, Opening::Proxy | Opening::ConnectToPath);
        // Where the handshake is in the file, only the client's first bytes count. Any body can
        // hold the text of a request.
        let is_first = match self.syns.touch(&(source, destination)) {
            Some(syn) => {
                let is_first = header.length > 0 && header.sequence == syn.header.sequence;
                syn.is_cleared |= is_first && !looks_like_request;
                is_first
            }
            None => self.syns.touch(&(destination, source)).is_none(),
        };
        if looks_like_request && is_first {
            self.suspects.cache(destination, (), 0);
        } else if header.syn && header.acknowledged.is_none() {
            let syn = Syn { header, options: packet.options.to_vec(), is_cleared: false };
            self.syns.cache((source, destination), syn, 0);
        }
    }

    /// The SYN of a connection that was opened before its server came under suspicion.
    pub fn take_syn(&mut self, key: FlowKey) -> Option<Syn> {
        self.syns.remove(&key).filter(|syn| !syn.is_cleared)
    }
}
