//! Bodies so long that sequence numbers wrap, of which netfilter copies only the start.

use std::time::Duration;

use etherparse::PacketBuilder;
use proxywatch::capture::tcp::{Arrival, Flows, Link, Packet};
use proxywatch_core::traffic::decode::{Connection, Event};
use proxywatch_core::traffic::observation::{
    Activity, ConnectionOrigin, DirectActivity, Interest, Observation, Process, Sink, Time,
};
use proxywatch_core::traffic::proxies::Endpoint;

const CLIENT: usize = 0;
const PROXY: usize = 1;
const PORTS: [u16; 2] = [40_000, 3128];
const GIB: u64 = 1 << 30;
/// How much is copied of each body.
const COPIED: u64 = 20_000;
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const DENIED: &str = "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n";

/// Decodes the one connection that it is shown.
#[derive(Default)]
struct Decoder {
    connection: Connection,
    events: Vec<Event>,
    is_closed: bool,
}

impl Sink for Decoder {
    fn observe(&mut self, seen: &Observation<'_>) -> Interest {
        let Self { connection, events, .. } = self;
        match seen.activity {
            Activity::ClientSent(offset, bytes) => connection.client_sent(offset, bytes, events),
            Activity::ProxySent(offset, bytes) => connection.proxy_sent(offset, bytes, events),
            Activity::ClientFinished(sent) => connection.client_finished(sent, events),
            _ => {}
        }
        self.is_closed |= seen.last;
        Interest::More
    }

    fn observe_direct(&mut self, _: DirectActivity<'_>, _: &ConnectionOrigin, _: Time) {}

    fn describe(&mut self, _: u64, _: Process) -> Vec<u64> {
        Vec::new()
    }
}

/// One connection, as netfilter shows it.
struct Wire {
    flows: Flows,
    decoder: Decoder,
    sent: [u64; 2],
    now: Time,
}

impl Wire {
    fn open() -> Self {
        Self::arriving(Arrival::Causal)
    }

    fn arriving(arrival: Arrival) -> Self {
        let mut flows = Flows::new(arrival);
        flows.watch(&[Endpoint { address: None, port: PORTS[PROXY] }].into());
        let mut wire =
            Self { flows, decoder: Decoder::default(), sent: [3_000_000_000, 77], now: Time::ZERO };
        wire.segment(CLIENT, "", "first").segment(PROXY, "", "syn");
        wire
    }

    fn segment(&mut self, side: usize, payload: &str, flag: &str) -> &mut Self {
        let numbers = self.sent.map(|sent| u32::try_from(sent % (4 * GIB)).unwrap());
        let ip = PacketBuilder::ipv4([127, 0, 0, 1], [127, 0, 0, 1], 64);
        let tcp = ip.tcp(PORTS[side], PORTS[1 - side], numbers[side], 1000);
        let tcp = match flag {
            "first" => tcp.syn(),
            "syn" => tcp.syn().ack(numbers[1 - side]),
            "fin" => tcp.fin().ack(numbers[1 - side]),
            _ => tcp.ack(numbers[1 - side]),
        };
        let mut bytes = Vec::new();
        tcp.write(&mut bytes, payload.as_bytes()).unwrap();
        let packet = Packet::parse(Link::Raw, &bytes).unwrap();
        self.flows.take(&packet, false, self.now, &mut self.decoder);
        self.sent[side] += payload.len() as u64 + u64::from(!flag.is_empty());
        self
    }

    /// Each segment is shown twice, as on a bridge.
    fn send(&mut self, side: usize, text: &str) -> &mut Self {
        self.segment(side, text, "").sent[side] -= text.len() as u64;
        self.segment(side, text, "")
    }

    fn get(&mut self, host: &str) -> &mut Self {
        self.send(CLIENT, &format!("GET http://{host}/ HTTP/1.1\r\n\r\n"))
    }

    fn unseen(&mut self, side: usize, length: u64) -> &mut Self {
        self.sent[side] += length;
        self
    }

    fn body(&mut self, side: usize, length: u64) -> &mut Self {
        self.send(side, &"x".repeat(COPIED.try_into().unwrap())).unseen(side, length - COPIED)
    }

    fn upload(&mut self, length: u64) -> &mut Self {
        self.send(CLIENT, &format!("PUT http://a/ HTTP/1.1\r\nContent-Length: {length}\r\n\r\n"))
            .body(CLIENT, length)
    }

    fn download(&mut self, length: u64) -> &mut Self {
        self.send(PROXY, &format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n"))
            .body(PROXY, length)
    }

    fn wait(&mut self) -> &mut Self {
        self.now += Duration::from_secs(5);
        self.flows.expire(self.now, &mut self.decoder);
        self
    }

    /// Closes the connection, and tells each event in a word or two.
    fn story(&mut self) -> String {
        self.segment(CLIENT, "", "fin").segment(PROXY, "", "fin").wait();
        let tell = |event: &Event| match event {
            Event::TunnelEnded(end) => format!("{end:?}"),
            Event::Challenge(offered) => format!("{offered:?}"),
            Event::Request(request) => request.target.spelling.clone(),
            Event::Answer(number, answer) => format!("{number} {}", <&str>::from(answer.outcome)),
            Event::Unreadable(reason) => <&str>::from(reason).to_owned(),
            Event::PlainAnswerToTls => "plain answer".to_owned(),
        };
        self.decoder.events.iter().map(tell).collect::<Vec<_>>().join(", ")
    }
}

/// Lengths on both sides of each point at which a gap's sequence numbers change their meaning.
fn lengths() -> impl Iterator<Item = u64> {
    let edges = (1..=9).map(|count| count * GIB).chain([4 * GIB - (16 << 20), 100 * GIB]);
    edges.flat_map(|edge| {
        let at_gap = edge + COPIED;
        [edge - 1000, edge - 1, edge, edge + 1, at_gap - 1, at_gap, at_gap + 1, edge + GIB / 2]
    })
}

#[test]
fn requests_after_an_upload_of_any_length_are_read() {
    for length in lengths() {
        let mut wire = Wire::open();
        wire.upload(length).send(PROXY, OK).get("b").send(PROXY, DENIED).get("c").send(PROXY, OK);
        assert_eq!(wire.story(), "a, 0 forwarded, b, 1 denied, c, 2 forwarded", "{length}");
    }
}

#[test]
fn answers_after_a_download_of_any_length_are_read() {
    for length in lengths() {
        let mut wire = Wire::open();
        wire.get("a").download(length).get("b").send(PROXY, DENIED).get("c").send(PROXY, OK);
        assert_eq!(wire.story(), "a, 0 forwarded, b, 1 denied, c, 2 forwarded", "{length}");
    }
}

#[test]
fn a_capture_file_is_read_on_after_a_gap_that_wraps() {
    for length in [GIB, 3 * GIB + GIB / 2, 7 * GIB + GIB / 2] {
        let (mut up, mut down) =
            (Wire::arriving(Arrival::Shuffled), Wire::arriving(Arrival::Shuffled));
        up.upload(length).wait().send(PROXY, OK);
        down.get("a").download(length);
        for wire in [&mut up, &mut down] {
            wire.wait().get("b").wait().send(PROXY, DENIED).wait().get("c").wait().send(PROXY, OK);
            assert_eq!(wire.story(), "a, 0 forwarded, b, 1 denied, c, 2 forwarded", "{length}");
        }
    }
}

#[test]
fn long_bodies_may_go_both_ways_and_follow_each_other() {
    for length in lengths() {
        let mut wire = Wire::open();
        wire.upload(length).download(length).upload(length).download(length);
        wire.get("b").send(PROXY, DENIED);
        assert_eq!(wire.story(), "a, 0 forwarded, a, 1 forwarded, b, 2 denied", "{length}");
    }
}

#[test]
fn a_connection_that_ends_with_a_long_body_has_lost_nothing() {
    for length in lengths() {
        let (mut up, mut down) = (Wire::open(), Wire::open());
        for wire in [up.upload(length).send(PROXY, OK), down.get("a").download(length)] {
            assert_eq!(wire.story(), "a, 0 forwarded", "{length}");
            // A FIN that seems to lie one byte back cannot be told from a repeat.
            let is_like_repeat = (length - COPIED + 1).is_multiple_of(4 * GIB);
            assert!(wire.decoder.is_closed || is_like_repeat, "{length}");
        }
    }
}

#[test]
fn a_request_that_was_not_copied_after_a_long_body_is_counted_as_lost() {
    for length in lengths() {
        let mut wire = Wire::open();
        wire.upload(length).unseen(CLIENT, 30).send(PROXY, OK).send(PROXY, OK);
        let story = wire.get("c").send(PROXY, DENIED).story();
        assert!(
            story.contains("framing_lost") && story.ends_with("c, 1 denied"),
            "{length}: {story}"
        );
    }
}

#[test]
fn a_long_chunked_upload_is_counted_as_a_gap_and_the_next_request_is_read() {
    for length in lengths() {
        let mut wire = Wire::open();
        wire.send(CLIENT, "PUT http://a/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
        wire.send(CLIENT, &format!("{length:x}\r\n")).body(CLIENT, length).unseen(CLIENT, 7);
        let story = wire.send(PROXY, OK).get("b").send(PROXY, DENIED).story();
        assert!(
            story.contains("framing_lost") && story.ends_with("b, 1 denied"),
            "{length}: {story}"
        );
    }
}

#[test]
fn repeats_of_pipelined_requests_are_not_taken_for_a_wrap() {
    for has_finished in [false, true] {
        let mut wire = Wire::open();
        let second = wire.get("a").sent[CLIENT];
        let end = wire.get("b").get("c").sent[CLIENT];
        if has_finished {
            wire.segment(CLIENT, "", "fin");
        }
        // The proxy has only the first request, so the others are sent again.
        wire.sent[CLIENT] = second;
        wire.send(PROXY, OK).get("b").get("c").send(PROXY, DENIED).send(PROXY, OK);
        assert_eq!(wire.sent[CLIENT], end);
        assert_eq!(wire.story(), "a, b, c, 0 forwarded, 1 denied, 2 forwarded");
    }
}
