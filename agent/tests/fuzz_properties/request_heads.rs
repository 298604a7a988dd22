//! Whatever an HTTP client and proxy send, the decoder stays bounded and ignores how it was split.

use proxywatch_core::traffic::decode::{Connection, Event, MAX_HEAD};

/// The first byte is the size of the pieces. Then `0xff` hands the turn to the other side, and a
/// turn that starts with `0xfe` comes after bytes that were not captured.
pub fn check(data: &[u8]) {
    let Some((&size, data)) = data.split_first() else { return };
    let whole = decode(data, usize::MAX);
    let pieces = decode(data, usize::from(size) + 1);
    for event in whole.iter().chain(&pieces) {
        if let Event::Request(request) = event {
            assert!(!request.target.spelling.contains(char::is_control));
            assert!(request.target.spelling.len() <= 4 * 255);
        }
    }
    // Where framing is lost, the next start is looked for where a segment starts.
    let requests = |events: &[Event]| {
        events.iter().filter(|e| matches!(e, Event::Request(_))).cloned().collect::<Vec<_>>()
    };
    if !data.contains(&0xff)
        && !whole.iter().chain(&pieces).any(|event| matches!(event, Event::Unreadable(_)))
    {
        assert_eq!(requests(&whole), requests(&pieces));
    }
}

fn decode(data: &[u8], size: usize) -> Vec<Event> {
    let (mut connection, mut events, mut offsets) = (Connection::default(), Vec::new(), [0, 0]);
    for (turn, bytes) in data.split(|&byte| byte == 0xff).enumerate() {
        let offset = &mut offsets[turn % 2];
        let bytes = match bytes {
            [0xfe, unseen, rest @ ..] => {
                *offset += u64::from(*unseen);
                rest
            }
            all => all,
        };
        for piece in bytes.chunks(size) {
            let sent = if turn % 2 == 0 { Connection::client_sent } else { Connection::proxy_sent };
            sent(&mut connection, *offset, piece, &mut events);
            *offset += piece.len() as u64;
            assert!(connection.held_bytes() <= 3 * MAX_HEAD);
        }
    }
    connection.client_finished(offsets[0], &mut events);
    events
}
