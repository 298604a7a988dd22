//! Whatever a client sends in a tunnel, that ends exactly once, and how the bytes were cut can make
//! the end unclear but never different.

use proxywatch_core::traffic::decode::{Connection, Event, TunnelEnd};

const CONNECT: &[u8] = b"CONNECT a:1 HTTP/1.1\r\n\r\n";
const OPENED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";
/// A record of no length stands for the `ClientHello`.
const HELLO: &[u8] = &[22, 3, 1, 0, 0];

/// The first byte is the size of the pieces, and the rest follows the server's certificate.
pub fn check(data: &[u8]) {
    let Some((&size, records)) = data.split_first() else { return };
    let (whole, cut) = (end(records, usize::MAX), end(records, usize::from(size) + 1));
    assert!(whole == cut || [whole, cut].contains(&TunnelEnd::Unclear), "{whole:?} and {cut:?}");
}

fn end(records: &[u8], piece_size: usize) -> TunnelEnd {
    let (mut connection, mut events) = (Connection::default(), Vec::new());
    connection.client_sent(0, CONNECT, &mut events);
    connection.proxy_sent(0, OPENED, &mut events);
    connection.client_sent(CONNECT.len() as u64, HELLO, &mut events);
    connection.proxy_sent(1000, &[], &mut events);
    let mut offset = (CONNECT.len() + HELLO.len()) as u64;
    for piece in records.chunks(piece_size) {
        connection.client_sent(offset, piece, &mut events);
        offset += piece.len() as u64;
        assert_eq!(connection.held_bytes(), 0);
    }
    connection.client_closed(&mut events);
    let [_, _, Event::TunnelEnded(end)] = events[..] else { panic!("{events:?}") };
    end
}
