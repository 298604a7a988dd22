//! Finds a TCP segment in a packet that may have been cut short.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket, TransportSlice};

use super::skipped::Skipped;
use super::tunnel;

/// How many tunnels may lie inside each other.
const MAX_NESTING: usize = 4;

/// The client and the proxy.
pub(super) type FlowKey = (SocketAddr, SocketAddr);

/// What comes before the IP header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Nothing.
    Raw,
    /// Ethernet, with or without VLAN tags.
    Ethernet,
    /// Linux cooked capture, version 1.
    Cooked,
    /// Linux cooked capture, version 2.
    Cooked2,
    /// The four bytes of a BSD loopback interface.
    Loopback,
}

impl Link {
    fn slice(self, frame: &[u8]) -> Option<LaxSlicedPacket<'_>> {
        let cooked = |protocol_at: usize, size: usize| {
            let protocol = u16::from_be_bytes(*frame.get(protocol_at..)?.first_chunk()?);
            Some(LaxSlicedPacket::from_ether_type(EtherType(protocol), frame.get(size..)?))
        };
        match self {
            Self::Raw => LaxSlicedPacket::from_ip(frame).ok(),
            Self::Loopback => LaxSlicedPacket::from_ip(frame.get(4..)?).ok(),
            Self::Ethernet => LaxSlicedPacket::from_ethernet(frame).ok(),
            Self::Cooked => cooked(14, 16),
            Self::Cooked2 => cooked(0, 20),
        }
    }
}

/// A TCP segment and its addresses.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    pub(super) source: SocketAddr,
    pub(super) destination: SocketAddr,
    pub(super) options: &'a [u8],
    pub(super) header: Header,
    /// As much of the payload as was captured.
    pub(super) payload: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// The sequence number of the payload's first byte.
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    /// The payload's length on the wire.
    pub length: u32,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
}

impl<'a> Packet<'a> {
    /// Reads the TCP segment in a frame, through any tunnels around it.
    pub fn parse(link: Link, frame: &'a [u8]) -> Result<Self, Skipped> {
        let mut sliced = link.slice(frame).ok_or(Skipped::BadHeader)?;
        for _ in 0..=MAX_NESTING {
            let payload = match sliced.ip_payload() {
                Some(payload) => payload,
                None if sliced.stop_err.is_some() => return Err(Skipped::BadHeader),
                None => return Err(Skipped::NotTcp),
            };
            if payload.fragmented {
                return Err(Skipped::IpFragment);
            }
            if payload.ip_number == IpNumber::TCP {
                return Self::of_segment(sliced).ok_or(Skipped::BadHeader);
            }
            sliced = tunnel::inner(payload)?;
        }
        Err(Skipped::NestedTooDeep)
    }

    fn of_segment(sliced: LaxSlicedPacket<'a>) -> Option<Self> {
        let (source, destination, declared): (IpAddr, IpAddr, _) = match &sliced.net? {
            LaxNetSlice::Ipv4(ip) => {
                let header = ip.header();
                let declared = usize::from(header.total_len()).saturating_sub(header.slice().len());
                (header.source_addr().into(), header.destination_addr().into(), declared)
            }
            LaxNetSlice::Ipv6(ip) => {
                let header = ip.header();
                let declared = usize::from(header.payload_length())
                    .saturating_sub(ip.extensions().slice().len());
                (header.source_addr().into(), header.destination_addr().into(), declared)
            }
            LaxNetSlice::Arp(_) => return None,
        };
        let TransportSlice::Tcp(tcp) = sliced.transport? else { return None };
        let (before, payload) = tcp.slice().split_at_checked(tcp.header_len())?;
        // Segmentation offload may leave the declared length at zero.
        let length = declared.saturating_sub(before.len()).max(payload.len());
        Some(Self {
            source: SocketAddr::new(source, tcp.source_port()),
            destination: SocketAddr::new(destination, tcp.destination_port()),
            options: before.get(20..)?,
            header: Header {
                sequence: tcp.sequence_number().wrapping_add(tcp.syn().into()),
                acknowledged: tcp.ack().then(|| tcp.acknowledgment_number()),
                length: length.try_into().ok()?,
                syn: tcp.syn(),
                fin: tcp.fin(),
                rst: tcp.rst(),
            },
            payload,
        })
    }
}
