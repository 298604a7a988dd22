//! Whatever a SOCKS client and proxy send, the connection is accounted for exactly once.

use proxywatch_core::traffic::decode::{Connection, Event};

/// The first byte picks the version, the second the size of the pieces; six bytes of replies follow.
pub fn check(data: &[u8]) {
    let Some(([version, size, replies @ ..], rest)) = data.split_first_chunk::<8>() else { return };
    let client = [&[4 + version % 2], rest].concat();
    let (mut connection, mut events) = (Connection::default(), Vec::new());
    let (mut offset, mut replies) = (0, replies.chunks(2).zip((0..).step_by(2)));
    for piece in client.chunks(usize::from(*size) + 1) {
        connection.client_sent(offset, piece, &mut events);
        offset += piece.len() as u64;
        if let Some((reply, at)) = replies.next() {
            connection.proxy_sent(at, reply, &mut events);
        }
    }
    connection.client_finished(offset, &mut events);
    assert!(
        matches!(
            events[..],
            [Event::Unreadable(_) | Event::Request(_)]
                | [Event::Request(_), Event::Answer(..)]
                | [Event::Request(_), Event::Answer(..), Event::TunnelEnded(_)]
        ),
        "{events:?}"
    );
}
