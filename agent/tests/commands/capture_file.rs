//! Writes conversations as capture files.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use etherparse::{IpHeaders, PacketBuilder, TcpOptionElement};

pub const RAW: u16 = 101;

/// An IP packet and when it was seen.
pub type Packet = (Duration, Vec<u8>);

/// One TCP connection, whose sequence numbers wrap soon after the start.
pub struct Conversation {
    ends: [SocketAddr; 2],
    next: [u32; 2],
    pub now: Duration,
    pub packets: Vec<Packet>,
}

impl Conversation {
    pub fn open(client: &str, proxy: &str) -> Self {
        let mut this = Self::attempt(client, proxy);
        this.segment(1, b"", "syn").segment(0, b"", "");
        this
    }

    /// A SYN, and nothing more.
    pub fn attempt(client: &str, proxy: &str) -> Self {
        let ends = [client, proxy].map(|end| end.parse().unwrap());
        let mut this = Self {
            ends,
            next: [u32::MAX - 9, 77],
            now: Duration::from_secs(1_767_323_045),
            packets: Vec::new(),
        };
        this.segment(0, b"", "syn");
        this
    }

    pub fn client(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.segment(0, bytes.as_ref(), "")
    }

    pub fn proxy(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.segment(1, bytes.as_ref(), "")
    }

    pub fn reset(&mut self) -> Vec<Packet> {
        self.segment(1, b"", "rst").packets.clone()
    }

    pub fn client_leaves(&mut self) -> Vec<Packet> {
        self.segment(0, b"", "rst").packets.clone()
    }

    pub fn close(&mut self) -> Vec<Packet> {
        self.segment(1, b"", "fin").segment(0, b"", "fin").packets.clone()
    }

    fn segment(&mut self, side: usize, payload: &[u8], flag: &str) -> &mut Self {
        let (from, to) = (self.ends[side], self.ends[1 - side]);
        let ip = match (from.ip(), to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => IpHeaders::Ipv4(
                etherparse::Ipv4Header::new(0, 64, 6.into(), from.octets(), to.octets()).unwrap(),
                etherparse::Ipv4Extensions::default(),
            ),
            (IpAddr::V6(from), IpAddr::V6(to)) => IpHeaders::Ipv6(
                etherparse::Ipv6Header {
                    source: from.octets(),
                    destination: to.octets(),
                    ..Default::default()
                },
                etherparse::Ipv6Extensions::default(),
            ),
            _ => panic!("two address families"),
        };
        let tcp = PacketBuilder::ip(ip).tcp(from.port(), to.port(), self.next[side], 1000);
        let tcp = if self.packets.is_empty() { tcp } else { tcp.ack(self.next[1 - side]) };
        let tcp = match flag {
            "syn" => {
                tcp.syn().options(&[TcpOptionElement::Timestamp(from.port().into(), 0)]).unwrap()
            }
            "fin" => tcp.fin(),
            "rst" => tcp.rst(),
            _ => tcp,
        };
        let mut packet = Vec::new();
        tcp.write(&mut packet, payload).unwrap();
        self.next[side] = self.next[side]
            .wrapping_add(u32::try_from(payload.len()).unwrap() + u32::from(!flag.is_empty()));
        self.now += Duration::from_micros(100);
        self.packets.push((self.now, packet));
        self
    }
}

/// A `CONNECT` that is refused.
pub fn refused(client: &str, proxy: &str, target: &str) -> Vec<Packet> {
    let mut conversation = Conversation::open(client, proxy);
    conversation
        .client(format!("CONNECT {target} HTTP/1.1\r\n"))
        .client("Host: x\r\n\r\n")
        .proxy("HTTP/1.1 403 No\r\n\r\n")
        .close()
}

/// `packet` behind the header of a link type; 1001 stands for Ethernet with two VLAN tags.
pub fn framed(link: u16, packet: &[u8]) -> Vec<u8> {
    let protocol: &[u8] = if packet[0] >> 4 == 4 { &[8, 0] } else { &[0x86, 0xdd] };
    match link {
        1 => [&[0; 12], protocol, packet, &[0; 6]].concat(),
        1001 => [&[0; 12][..], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2], protocol, packet].concat(),
        113 => [&[0; 14], protocol, packet].concat(),
        276 => [protocol, &[0; 18], packet].concat(),
        _ => packet.to_vec(),
    }
}

pub fn words(words: &[usize]) -> Vec<u8> {
    words.iter().flat_map(|&word| u32::try_from(word).unwrap().to_le_bytes()).collect()
}

pub fn pcap(link: u16, snap_length: usize, packets: &[Packet]) -> Vec<u8> {
    let mut file = words(&[0xa1b2_c3d4, 0x4_0002, 0, 0, snap_length, usize::from(link % 1000)]);
    for (time, packet) in packets {
        let frame = framed(link, packet);
        let kept = &frame[..frame.len().min(snap_length)];
        file.extend(words(&[
            time.as_secs().try_into().unwrap(),
            time.subsec_micros() as usize,
            kept.len(),
            frame.len(),
        ]));
        file.extend(kept);
    }
    file
}

/// A block of a pcapng file.
pub fn block(kind: usize, mut body: Vec<u8>) -> Vec<u8> {
    body.resize(body.len().next_multiple_of(4), 0);
    [words(&[kind, body.len() + 12]), words(&[body.len() + 12])].join(&body[..])
}

/// With a resolution of nanoseconds, and the packets on the second of two interfaces.
pub fn pcapng(link: u16, packets: &[Packet]) -> Vec<u8> {
    let mut file = block(0x0a0d_0d0a, words(&[0x1a2b_3c4d, 1, 0xffff_ffff, 0xffff_ffff]));
    file.extend(block(1, words(&[147, 0])));
    file.extend(block(1, words(&[usize::from(link % 1000), 0, 0x1_0009, 9, 0])));
    for (time, packet) in packets {
        let (frame, time) = (framed(link, packet), usize::try_from(time.as_nanos()).unwrap());
        file.extend(block(
            6,
            [words(&[1, time >> 32, time & 0xffff_ffff, frame.len(), frame.len()]), frame].concat(),
        ));
    }
    file
}
