//! What is made of the records that real clients sent in a tunnel, with and without trust.

use proxywatch_core::traffic::decode::{Connection, Event, TunnelEnd};
use serde::Deserialize;

const CONNECT: &[u8] = b"CONNECT example.com:443 HTTP/1.1\r\n\r\n";
const OPENED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";

#[derive(Debug, Deserialize)]
struct Measurement {
    case: String,
    records: Vec<Measured>,
}

#[derive(Debug, Deserialize)]
struct Measured {
    #[serde(rename = "type")]
    kind: u8,
    length: u16,
    alert: Option<u8>,
}

fn record(kind: u8, length: u16) -> Vec<u8> {
    [&[kind, 3, 3], &length.to_be_bytes()[..], &vec![2; length.into()]].concat()
}

/// The end of a tunnel in which the client says `hello`, gets `served` bytes, makes these `writes`
/// and closes.
fn end_of(hello: &[u8], served: usize, writes: &[Vec<u8>]) -> TunnelEnd {
    let (mut connection, mut events) = (Connection::default(), Vec::new());
    connection.client_sent(0, CONNECT, &mut events);
    connection.proxy_sent(0, OPENED, &mut events);
    connection.client_sent(CONNECT.len() as u64, hello, &mut events);
    connection.proxy_sent(OPENED.len() as u64, &vec![0; served], &mut events);
    let mut offset = (CONNECT.len() + hello.len()) as u64;
    for write in writes {
        connection.client_sent(offset, write, &mut events);
        offset += write.len() as u64;
    }
    connection.client_closed(&mut events);
    let [_, _, Event::TunnelEnded(end)] = events[..] else { panic!("{events:?}") };
    end
}

#[test]
fn every_measured_rejection_shows_a_sign_and_no_success_does() {
    let rows = include_str!("cases/tls.jsonl").lines().map(|it| serde_json::from_str(it).unwrap());
    let rows: Vec<Measurement> = rows.collect();
    assert_eq!(rows.len(), 156);
    for row in rows {
        let bytes = |it: &Measured| {
            let mut bytes = record(it.kind, it.length);
            bytes.splice(6..6 + usize::from(it.alert.is_some()), it.alert);
            bytes
        };
        let apart: Vec<_> = row.records.iter().map(bytes).collect();
        let wanted: &[_] = match &*row.case {
            "request" => &[TunnelEnd::Used],
            "no_request" => &[TunnelEnd::Left],
            _ if row.records.iter().any(|it| it.alert == Some(48)) => &[TunnelEnd::UnknownIssuer],
            _ => &[TunnelEnd::Alerted, TunnelEnd::Left],
        };
        for writes in [&[apart.concat()][..], &apart] {
            let end = end_of(&record(22, 512), 2000, writes);
            assert!(wanted.contains(&end), "{end:?} for {row:?}");
        }
    }
}

#[test]
fn other_ways_to_use_a_tunnel_show_no_sign() {
    let (hello, change, finished) = (record(22, 512), record(20, 1), record(23, 69));
    let flight = |records: &[(u8, u16)]| records.iter().map(|it| record(it.0, it.1)).collect();
    let cancelled = vec![21, 3, 3, 0, 2, 1, 90];
    for (what, hello, served, writes, wanted) in [
        ("SSH", &b"SSH-2.0-OpenSSH\r\n"[..], 2000, vec![], TunnelEnd::Unclear),
        ("no byte", b"", 2000, vec![], TunnelEnd::Unclear),
        ("cancelled before the server spoke", &hello, 0, vec![], TunnelEnd::Unclear),
        ("cancelled with an alert", &hello, 2000, vec![cancelled], TunnelEnd::Unclear),
        ("resumed and not used", &hello, 240, vec![change, finished], TunnelEnd::Unclear),
        ("resumed", &hello, 240, flight(&[(20, 1), (23, 53), (23, 90)]), TunnelEnd::Used),
        (
            "greeted twice",
            &hello,
            99,
            flight(&[(20, 1), (22, 512), (23, 69), (23, 90)]),
            TunnelEnd::Used,
        ),
        (
            "mutual TLS 1.2",
            &hello,
            2000,
            flight(&[(22, 900), (22, 37), (22, 264), (20, 1), (22, 40), (23, 90)]),
            TunnelEnd::Used,
        ),
        (
            "a header in two writes",
            &hello,
            2000,
            vec![vec![23, 3], vec![3, 0, 19]],
            TunnelEnd::Unclear,
        ),
    ] {
        assert_eq!(end_of(hello, served, &writes), wanted, "{what}");
    }
}
