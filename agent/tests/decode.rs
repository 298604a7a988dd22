//! The decoder on what real clients sent, however it is cut, and on generated conversations.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proxywatch_core::traffic::decode::{Answer, Connection, Event, MAX_HEAD, Outcome, Unreadable};
use serde_json::Value;

/// A decoder that keeps count of both offsets.
#[derive(Default)]
struct Tap {
    connection: Connection,
    offsets: [u64; 2],
    events: Vec<Event>,
}

impl Tap {
    fn client(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.connection.client_sent(self.offsets[0], bytes.as_ref(), &mut self.events);
        self.offsets[0] += bytes.as_ref().len() as u64;
        self
    }

    fn proxy(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.connection.proxy_sent(self.offsets[1], bytes.as_ref(), &mut self.events);
        self.offsets[1] += bytes.as_ref().len() as u64;
        self
    }

    fn unseen(&mut self, side: usize, length: u64) -> &mut Self {
        self.offsets[side] += length;
        self
    }

    /// Each event in a word or two.
    fn story(&mut self) -> Vec<String> {
        self.connection.client_finished(self.offsets[0], &mut self.events);
        let tell = |event: &Event| match event {
            Event::Request(request) => request.target.to_string(),
            Event::Answer(number, answer) => format!("{number} {}", <&str>::from(answer.outcome)),
            Event::Unreadable(reason) => <&str>::from(reason).to_owned(),
            Event::PlainAnswerToTls => "plain answer".to_owned(),
            Event::TunnelEnded(end) => format!("{end:?}"),
            Event::Challenge(_) => "challenge".to_owned(),
        };
        self.events.iter().map(tell).collect()
    }
}

/// What each recorded client sent, and the host and port that it meant.
fn recorded() -> Vec<(Vec<u8>, String, u64)> {
    let row = |line| {
        let row: Value = serde_json::from_str(line).unwrap();
        let characters = row["send"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|write| write.as_str().unwrap().chars());
        (
            characters.map(|c| u8::try_from(c).unwrap()).collect(),
            row["host"].as_str().unwrap().to_owned(),
            row["port"].as_u64().unwrap(),
        )
    };
    include_str!("cases/wire.jsonl").lines().map(row).collect()
}

#[test]
fn every_split_of_a_real_request_gives_its_target_once() {
    for (bytes, host, port) in recorded() {
        let whole = Tap::default().client(&bytes).events.clone();
        let [Event::Request(request)] = &whole[..] else { panic!("{whole:?}") };
        assert_eq!(
            (&request.target.spelling, request.target.port.map(u64::from)),
            (&host, Some(port))
        );
        let mut bytewise = Tap::default();
        for at in 1..=bytes.len() {
            assert_eq!(Tap::default().client(&bytes[..at]).client(&bytes[at..]).events, whole);
            bytewise.client(&bytes[at - 1..at]);
        }
        assert_eq!(bytewise.events, whole);
    }
}

#[test]
fn every_prefix_of_a_real_request_is_incomplete_and_no_more() {
    for (bytes, ..) in recorded() {
        for length in 1..bytes.len() {
            let mut tap = Tap::default();
            assert_eq!(tap.client(&bytes[..length]).events, []);
            assert_eq!(
                tap.story(),
                ["incomplete"],
                "{:?}",
                bytes[..length].escape_ascii().to_string()
            );
        }
    }
}

#[test]
fn a_retransmission_counts_once_even_where_it_overlaps() {
    let (request, mut events) = (b"CONNECT db:1 HTTP/1.0\r\n\r\n", Vec::new());
    let mut connection = Connection::default();
    for (from, to) in [(0, 10), (0, 10), (5, request.len()), (0, request.len())] {
        connection.client_sent(from as u64, &request[from..to], &mut events);
    }
    assert!(matches!(events[..], [Event::Request(_)]));
}

#[test]
fn a_status_means_what_the_method_makes_of_it() {
    use Outcome::{AuthRequired, Denied, Failed, Forwarded};
    for (status, connect, plain) in [
        (200, Forwarded, Forwarded),
        (204, Forwarded, Forwarded),
        (302, Denied, Forwarded),
        (403, Denied, Denied),
        (404, Denied, Forwarded),
        (407, AuthRequired, AuthRequired),
        (503, Failed, Failed),
    ] {
        for (request, outcome) in [("CONNECT db:1", connect), ("GET http://db/", plain)] {
            let mut tap = Tap::default();
            tap.client(format!("{request} HTTP/1.1\r\n\r\n"))
                .proxy(format!("HTTP/1.1 100 Go\r\n\r\nHTTP/1.0 {status}"));
            assert_eq!(
                tap.events[1..],
                [Event::Answer(0, Answer { outcome, status: Some(status) })]
            );
        }
    }
}

#[test]
fn socks_replies_map_to_outcomes() {
    let (four, five) =
        (&b"\x04\x01\0\x50\x0a\0\0\x01\0"[..], &b"\x05\x01\0\x05\x01\0\x01\x0a\0\0\x01\0\x50"[..]);
    for (request, reply, want) in [
        (four, &b"\0\x5a"[..], "0 forwarded"),
        (four, b"\0\x5b", "0 denied"),
        (four, b"\0\x5d", "0 auth_required"),
        (five, b"\x05\0\x05\0", "0 forwarded"),
        (five, b"\x05\0\x05\x02", "0 denied"),
        (five, b"\x05\0\x05\x05", "0 failed"),
        (five, b"\x05\xff", "0 auth_required"),
    ] {
        assert_eq!(Tap::default().client(request).proxy(reply).story(), ["10.0.0.1:80", want]);
    }
    let udp_associate = b"\x05\x01\0\x05\x03\0\x01\0\0\0\0\0\0";
    assert_eq!(Tap::default().client(udp_associate).story(), ["unknown_protocol"]);
}

#[test]
fn what_follows_a_connect_is_a_request_only_if_the_proxy_refuses() {
    let two = "CONNECT a:1 HTTP/1.1\r\n\r\nCONNECT b:2 HTTP/1.1\r\n\r\n";
    assert_eq!(
        Tap::default().client(two).proxy("HTTP/1.1 200 OK\r\n\r\n").story(),
        ["a:1", "0 forwarded"]
    );
    assert_eq!(
        Tap::default().client(two).proxy("HTTP/1.1 403 No\r\n\r\n".repeat(2)).story(),
        ["a:1", "0 denied", "b:2", "1 denied"]
    );
    let eager = "CONNECT a:1 HTTP/1.1\r\n\r\n\x16\x03\x01";
    assert_eq!(
        Tap::default().client(eager).proxy("HTTP/1.1 403 No\r\n\r\n").story(),
        ["a:1", "0 denied"]
    );
}

#[test]
fn an_answer_may_come_before_its_request() {
    assert_eq!(
        Tap::default()
            .proxy("HTTP/1.0 403 No\r\n\r\n")
            .client("CONNECT a:1 HTTP/1.1\r\n\r\n")
            .story(),
        ["a:1", "0 denied"]
    );
}

#[test]
fn a_body_that_was_refused_in_advance_need_not_come() {
    let mut tap = Tap::default();
    tap.client("PUT http://a/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 900\r\n\r\n");
    tap.proxy("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        .client("GET http://b/ HTTP/1.1\r\n\r\n");
    assert_eq!(tap.story(), ["a:80", "0 auth_required", "b:80"]);
}

#[test]
fn unseen_bytes_are_stepped_over_or_counted_as_one_gap() {
    let (post, get) = (
        "POST http://a/ HTTP/1.1\r\nContent-Length: 5000000000\r\n\r\n",
        "GET http://b/ HTTP/1.1\r\n\r\n",
    );
    assert_eq!(
        Tap::default().client(post).unseen(0, 5_000_000_000).client(get).story(),
        ["a:80", "b:80"]
    );
    let mut tap = Tap::default();
    tap.client(get)
        .unseen(0, 9)
        .client("rest of a body")
        .unseen(0, 9)
        .client(format!("its end{get}"));
    assert_eq!(tap.story(), ["b:80", "framing_lost", "b:80"]);
    assert_eq!(Tap::default().client(get).unseen(0, 9).story(), ["b:80", "framing_lost"]);
    let mut tap = Tap::default();
    tap.client("CONNECT a:1 HTTP/1.1\r\nHo").unseen(0, 40).client("").proxy("HTTP/1.1 200");
    assert_eq!(tap.story(), ["a:1", "0 forwarded"]);
}

#[test]
fn an_answer_that_was_not_captured_does_not_shift_the_later_ones() {
    let mut tap = Tap::default();
    tap.client("GET http://a/ HTTP/1.1\r\n\r\n".repeat(3))
        .proxy("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n");
    tap.unseen(1, 80).proxy("HTTP/1.1 503 No\r\n\r\n");
    assert_eq!(tap.story()[3..], ["0 forwarded", "2 failed"]);
}

#[test]
fn answers_lost_in_a_gap_do_not_shift_those_of_later_requests() {
    let (mut tap, get) = (Tap::default(), "GET http://a/ HTTP/1.1\r\n\r\n");
    tap.client(get.repeat(2)).proxy("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n");
    tap.unseen(1, 800).proxy("").client(get).proxy("HTTP/1.1 403 No\r\n\r\n");
    assert_eq!(tap.story()[2..], ["0 forwarded", "a:80", "2 denied"]);
}

#[test]
fn the_body_of_a_head_that_is_too_long_is_still_a_body() {
    let (filler, decoy) = ("a".repeat(MAX_HEAD), "GET http://decoy/ HTTP/1.1\r\n\r\n");
    for start in [
        format!("POST http://a/ HTTP/1.1\r\nCookie: {filler}"),
        format!("POST http://a/{filler} HTTP/1.1"),
    ] {
        let mut tap = Tap::default();
        tap.client(format!(
            "{start}\r\nContent-Length: {}\r\n\r\n{decoy}GET http://b/ HTTP/1.1\r\n\r\n",
            decoy.len()
        ));
        assert_eq!(
            tap.proxy("HTTP/1.1 403 No\r\n\r\nHTTP/1.1 200 OK\r\n\r\n").story(),
            ["head_too_large", "b:80", "1 forwarded"]
        );
    }
}

#[test]
fn a_head_that_never_ends_holds_little_and_is_counted_once() {
    for start in ["GET http://a/", "GET http://a/ HTTP/1.1\r\nX: "] {
        let mut tap = Tap::default();
        tap.client(start);
        for _ in 0..100 {
            assert!(tap.client([b'a'; 1000]).connection.held_bytes() <= MAX_HEAD);
        }
        assert_eq!(tap.events, [Event::Unreadable(Unreadable::HeadTooLarge)]);
    }
}

/// A request's or an answer's body in one of its framings, full of what looks like messages.
fn body() -> impl Strategy<Value = String> {
    (0..3_u8, 0..4_usize).prop_map(|(framing, repeats)| {
        let text = "GET http://decoy/ HTTP/1.1\r\n\r\nHTTP/1.1 500 Decoy\r\n\r\n".repeat(repeats);
        match framing {
            0 => "Content-Length: 0\r\n\r\n".to_owned(),
            1 => format!("content-length: {}\r\n\r\n{text}", text.len()),
            _ => format!(
                "Transfer-Encoding: gzip, chunked\r\n\r\n\
                 {:X};a=b\r\n{text}.\r\n0\r\nTrailer: 1\r\n\r\n",
                text.len() + 1
            ),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pipelined_exchanges_pair_up_however_they_are_cut(
        exchanges in prop::collection::vec(
            (prop::sample::select(&["GET", "HEAD", "M-SEARCH"][..]), any::<bool>(), body(), body()),
            1..8,
        ),
        sizes in (1..200_usize, 1..200_usize),
    ) {
        let (mut sent, mut answered, mut want) =
            (String::new(), String::new(), [Vec::new(), Vec::new()]);
        for (number, (method, denied, request_body, answer_body)) in exchanges.iter().enumerate() {
            sent.extend([&format!("{method} http://h{number}/ HTTP/1.1\r\n"), &**request_body]);
            let answer_body =
                if *method == "HEAD" { "Content-Length: 70\r\n\r\n" } else { answer_body };
            let status = if *denied { "HTTP/1.1 403 No\r\n" } else { "HTTP/1.1 200 OK\r\n" };
            answered.extend([status, answer_body]);
            want[0].push(format!("h{number}:80"));
            want[1].push(format!("{number} {}", if *denied { "denied" } else { "forwarded" }));
        }
        let mut tap = Tap::default();
        sent.as_bytes().chunks(sizes.0).fold(&mut tap, Tap::client);
        answered.as_bytes().chunks(sizes.1).fold(&mut tap, Tap::proxy);
        prop_assert_eq!(tap.story(), want.concat());
    }
}
