//! Captures of a node, whose pods' packets travel in tunnels.

use etherparse::{IpNumber, Ipv4Header, Ipv6Header, UdpHeader};

use crate::capture_file::{Conversation, Packet, RAW, framed, pcap, refused};
use crate::replay::{CLIENT, PROXY, WHOLE, replay, told};

/// Puts an IP packet in a tunnel, and gives the protocol that the outer packet must name.
type Tunnel = fn(&[u8]) -> (IpNumber, Vec<u8>);

const VXLAN: [u8; 8] = [8, 0, 0, 0, 0, 0, 1, 0];
const GENEVE_WITH_OPTION: [u8; 16] = [2, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 2, 3, 1, 9, 9, 9, 9];
const TUNNELS: [Tunnel; 5] = [
    |packet| udp(4789, &[&VXLAN[..], &framed(1, packet)].concat()),
    |packet| udp(8472, &[&VXLAN[..], &framed(1001, packet)].concat()),
    |packet| udp(6081, &[&GENEVE_WITH_OPTION[..], &framed(1, packet)].concat()),
    |packet| {
        let ether_type = &framed(1, packet)[12..14];
        udp(6081, &[&[0, 0], ether_type, &[0, 0, 1, 0], packet].concat())
    },
    |packet| (if packet[0] >> 4 == 4 { IpNumber::IPV4 } else { IpNumber::IPV6 }, packet.to_vec()),
];

fn udp(port: u16, payload: &[u8]) -> (IpNumber, Vec<u8>) {
    let header = UdpHeader::without_ipv4_checksum(50_000, port, payload.len()).unwrap();
    (IpNumber::UDP, [&header.to_bytes(), payload].concat())
}

fn ipv4((protocol, payload): (IpNumber, Vec<u8>)) -> Vec<u8> {
    let length = payload.len().try_into().unwrap();
    let header = Ipv4Header::new(length, 64, protocol, [172, 22, 0, 5], [172, 22, 0, 6]).unwrap();
    [&header.to_bytes()[..], &payload].concat()
}

fn ipv6((next_header, payload): (IpNumber, Vec<u8>)) -> Vec<u8> {
    let payload_length = payload.len().try_into().unwrap();
    let header = Ipv6Header { payload_length, next_header, ..Ipv6Header::default() };
    [&header.to_bytes()[..], &payload].concat()
}

fn each(packets: &[Packet], change: impl Fn(&[u8]) -> Vec<u8>) -> Vec<Packet> {
    packets.iter().map(|(time, packet)| (*time, change(packet))).collect()
}

#[test]
fn a_request_in_a_tunnel_is_found_and_counts_once_beside_its_bare_copy() {
    for (client, proxy) in [(CLIENT, PROXY), ("[fd00::2]:40000", "[fd00::1]:3128")] {
        let bare = refused(client, proxy, "a.svc:1");
        let want = replay(&pcap(276, WHOLE, &bare));
        assert_eq!(told(&want), ["a.svc denied 1"]);
        for (number, tunnel) in TUNNELS.iter().enumerate() {
            for outer in [ipv4, ipv6] {
                let wrapped = each(&bare, |packet| outer(tunnel(packet)));
                let both = bare.iter().zip(&wrapped).flat_map(|(a, b)| [a.clone(), b.clone()]);
                for packets in [both.collect(), wrapped] {
                    let ran = replay(&pcap(276, WHOLE, &packets));
                    assert_eq!(ran.stdout, want.stdout, "tunnel {number}");
                    assert!(ran.stderr.contains("0 external, 0 allowed\n"), "{}", ran.stderr);
                }
            }
        }
    }
}

#[test]
fn a_tunnelled_request_that_was_cut_short_counts_if_its_first_line_is_whole() {
    let mut conversation = Conversation::open(CLIENT, PROXY);
    let request = format!("CONNECT a.svc:1 HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(99));
    let bare = conversation.client(request).proxy("HTTP/1.1 403 No\r\n\r\n").close();
    for tunnel in TUNNELS {
        let packets = each(&bare, |packet| ipv4(tunnel(packet)));
        assert_eq!(told(&replay(&pcap(RAW, 140, &packets))), ["a.svc denied 1"]);
    }
}

#[test]
fn four_tunnels_inside_each_other_are_read_and_a_fifth_is_counted() {
    let mut packets = refused(CLIENT, PROXY, "a.svc:1");
    for tunnel in &TUNNELS {
        assert_eq!(told(&replay(&pcap(RAW, WHOLE, &packets))), ["a.svc denied 1"]);
        packets = each(&packets, |packet| ipv4(tunnel(packet)));
    }
    let ran = replay(&pcap(RAW, WHOLE, &packets));
    assert_eq!((ran.code, &*ran.stdout), (0, ""));
    assert!(ran.stderr.contains("; 8 packets skipped (nested_too_deep)"), "{}", ran.stderr);
}

#[test]
fn the_summary_counts_what_was_skipped_and_says_why() {
    let mut packets = refused(CLIENT, PROXY, "a.svc:1");
    let (time, syn) = packets[0].clone();
    let mut fragment = syn.clone();
    fragment[6] = 0x20;
    let skipped = [
        ipv4(udp(53, b"query")),
        ipv4(udp(4789, &[0; 40])),
        ipv6((IpNumber::IPV6_ICMP, vec![0; 8])),
        fragment,
        syn[..30].to_vec(),
        ipv4(udp(8472, &VXLAN)),
        ipv4(udp(51_820, &[4; 40])),
        ipv4((IpNumber::GRE, vec![0; 40])),
    ];
    packets.extend(skipped.map(|packet| (time, packet)));
    let ran = replay(&pcap(RAW, WHOLE, &packets));
    let want = "16 packets, 8 to or from a proxy; 1 request: 1 misrouted, 0 external, 0 allowed; \
        3 packets skipped (not_tcp); 1 packets skipped (ip_fragment); \
        2 packets skipped (bad_header); 2 packets skipped (other_tunnel)";
    assert_eq!(ran.stderr.lines().next(), Some(want));
}
