//! Takes a packet out of the tunnels that pod networks run between nodes.

use etherparse::{EtherType, IpNumber, LaxIpPayloadSlice, LaxSlicedPacket};

use super::skipped::Skipped;

const VXLAN_PORT: u16 = 4789;
/// Linux used this port before VXLAN was given one, and Flannel and Cilium still do.
const LINUX_VXLAN_PORT: u16 = 8472;
const GENEVE_PORT: u16 = 6081;
/// Those of Calico and Flannel for each address family, and that of Cilium.
const WIREGUARD_PORTS: [u16; 3] = [51_820, 51_821, 51_871];
const UDP_HEADER_BYTES: usize = 8;
const VXLAN_HAS_NETWORK_ID: u8 = 0x08;
const GENEVE_OPTION_WORDS: u8 = 0x3f;
const GENEVE_VERSION: u8 = 0xc0;
/// The protocol number that says that a whole Ethernet frame follows.
const BRIDGED_ETHERNET: u16 = 0x6558;

/// The packet that an IP packet other than TCP carries.
pub(super) fn inner<'a>(outer: &LaxIpPayloadSlice<'a>) -> Result<LaxSlicedPacket<'a>, Skipped> {
    match outer.ip_number {
        IpNumber::IPV4 | IpNumber::IPV6 => {
            LaxSlicedPacket::from_ip(outer.payload).map_err(|_| Skipped::BadHeader)
        }
        IpNumber::UDP => over_udp(outer.payload),
        IpNumber::GRE | IpNumber::ENCAPSULATING_SECURITY_PAYLOAD => Err(Skipped::OtherTunnel),
        _ => Err(Skipped::NotTcp),
    }
}

fn over_udp(datagram: &[u8]) -> Result<LaxSlicedPacket<'_>, Skipped> {
    let (&[_, _, high, low, ..], payload) =
        datagram.split_first_chunk::<UDP_HEADER_BYTES>().ok_or(Skipped::NotTcp)?;
    match u16::from_be_bytes([high, low]) {
        VXLAN_PORT | LINUX_VXLAN_PORT => vxlan(payload),
        GENEVE_PORT => geneve(payload),
        port if WIREGUARD_PORTS.contains(&port) => Err(Skipped::OtherTunnel),
        _ => Err(Skipped::NotTcp),
    }
}

/// RFC 7348, section 5.
fn vxlan(payload: &[u8]) -> Result<LaxSlicedPacket<'_>, Skipped> {
    let (&[flags, ..], frame) = payload.split_first_chunk::<8>().ok_or(Skipped::BadHeader)?;
    if flags & VXLAN_HAS_NETWORK_ID == 0 {
        return Err(Skipped::NotTcp);
    }
    ethernet(frame)
}

/// RFC 8926, section 3.4.
fn geneve(payload: &[u8]) -> Result<LaxSlicedPacket<'_>, Skipped> {
    let (&[first, _, high, low, ..], rest) =
        payload.split_first_chunk::<8>().ok_or(Skipped::BadHeader)?;
    if first & GENEVE_VERSION != 0 {
        return Err(Skipped::NotTcp);
    }
    let option_bytes = 4 * usize::from(first & GENEVE_OPTION_WORDS);
    let carried = rest.get(option_bytes..).ok_or(Skipped::BadHeader)?;
    match u16::from_be_bytes([high, low]) {
        BRIDGED_ETHERNET => ethernet(carried),
        protocol => Ok(LaxSlicedPacket::from_ether_type(EtherType(protocol), carried)),
    }
}

fn ethernet(frame: &[u8]) -> Result<LaxSlicedPacket<'_>, Skipped> {
    LaxSlicedPacket::from_ethernet(frame).map_err(|_| Skipped::BadHeader)
}
