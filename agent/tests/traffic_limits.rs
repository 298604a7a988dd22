//! The bounds on what traffic can make the analysis hold, each at its edge.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;

use etherparse::PacketBuilder;
use proxywatch::capture::tcp::{Arrival, Flows, Link, Packet};
use proxywatch::export::Metrics;
use proxywatch::ledger::{Bookkeeper, Outlets, Printer, SharedLedger};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::traffic::analysis::{ANSWER_TIMEOUT, Pipeline};
use proxywatch_core::traffic::classify::{Classifier, Layout};
use proxywatch_core::traffic::finding::Sighting;
use proxywatch_core::traffic::observation::{
    Activity, Caller, ConnectionOrigin, Observation, Process, Sink, Time,
};
use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use proxywatch_dialects::Host;

const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(198, 51, 100, 1), 3128);
const EXTERNAL: &str = "CONNECT vendor.example:443 HTTP/1.1\r\n\r\n";
const INTERNAL: &str = "CONNECT db.svc:443 HTTP/1.1\r\n\r\n";
const DENIED: &str = "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n";
const IN_A_POD: &str = "kubepods/pod0a1b2c3d-0000-4000-8000-00000000abcd";
const LONG_LIST: u64 = 30 << 10;

const MISROUTED: &str = r#"requests_total{verdict="misrouted"}"#;
const FORGOTTEN: &str = r#"folded_total{table="connections"}"#;
const GIVEN_UP: &str = r#"folded_total{table="waiting"}"#;

struct Discard;

impl Printer for Discard {
    fn print(&mut self, _: &Sighting) -> bool {
        true
    }
}

/// An agent without a back end, on a node whose pods it has yet to hear of.
struct Analysis {
    pipeline: Pipeline<Bookkeeper>,
    metrics: Arc<Metrics>,
    ledger: SharedLedger,
    now: Time,
    /// Who opens the next connections.
    caller: Option<Caller>,
}

impl Analysis {
    fn new() -> Self {
        let (metrics, ledger) = (Arc::new(Metrics::new().unwrap()), SharedLedger::default());
        let bookkeeper =
            Bookkeeper::new(Arc::clone(&metrics), ledger.clone(), Outlets::new(Discard));
        let snapshot = Snapshot { pods_are_followed: true, ..Snapshot::default() };
        let classifier = Classifier::new(Layout::default(), snapshot);
        let mut pipeline = Pipeline::new(classifier, Vec::new(), None, bookkeeper, Time::default);
        let proxy = Proxy::new(Host::Address((*PROXY.ip()).into()), PROXY.port());
        pipeline.set_proxies(Proxies::new([proxy]));
        Self { pipeline, metrics, ledger, now: Time::ZERO, caller: None }
    }

    /// Starts a process with a list of about `list_bytes` that no other has.
    fn start_process(&mut self, name: &str, cgroup: &str, list_bytes: u64) {
        let image = self.caller.map_or(1, |last| last.image + 1);
        let list =
            format!("no_proxy=p{image}.{}", "a.".repeat((list_bytes / 2).try_into().unwrap()));
        let settings = Some(vec![list.into_bytes()]);
        self.pipeline.describe(
            image,
            Process { cgroup_path: cgroup.into(), settings, ..Process::default() },
        );
        let mut padded = [0; 16];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        self.caller = Some(Caller { pid: 7, name: padded, image });
    }

    fn observe(&mut self, connection: u64, activity: Activity<'_>) {
        let (server, caller) = (SocketAddr::V4(PROXY), self.caller);
        let origin =
            ConnectionOrigin { server, client: None, on_host: false, cgroup: Some(1), caller };
        let time = self.now;
        self.pipeline.observe(&Observation { connection, time, origin, activity, last: false });
    }

    fn send(&mut self, connection: u64, request: &str) {
        self.observe(connection, Activity::ClientSent(0, request.as_bytes()));
    }

    fn deny(&mut self, connection: u64) {
        self.observe(connection, Activity::ProxySent(0, DENIED.as_bytes()));
    }

    fn figure(&self, series: &str) -> u64 {
        let (text, start) = (self.metrics.render().unwrap(), format!("proxywatch_{series} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }
}

/// How many of `count` items found room, if `series` counts those that did not.
fn kept(count: u64, series: &str, add: impl Fn(&mut Analysis, u64)) -> u64 {
    let mut analysis = Analysis::new();
    (0..count).for_each(|n| add(&mut analysis, n));
    count - analysis.figure(series)
}

/// A list takes more memory than its text, since it is also kept in parsed form.
fn assert_lists_fill(kept: u64, bytes: u64) {
    let text = kept * LONG_LIST;
    assert!((bytes / 4..=bytes).contains(&text), "{kept} lists in {bytes} bytes");
}

#[test]
fn open_connections_hold_2_mib() {
    let idle = kept(20_000, FORGOTTEN, |it, n| {
        it.send(n, "GET http://vendor.example/ HTTP/1.1\r\n\r\n");
        it.deny(n);
    });
    assert!((7000..8500).contains(&idle), "{idle}");

    let unfinished = format!("GET http://vendor.example/{}", "a".repeat(16_000));
    let heads = kept(600, FORGOTTEN, |it, n| it.send(n, &unfinished));
    assert!((120..=(2 << 20) / 16_000).contains(&heads), "{heads}");

    let senders = kept(300, FORGOTTEN, |it, n| {
        it.start_process("app", "app.service", LONG_LIST);
        it.send(n, EXTERNAL);
    });
    assert_lists_fill(senders, 2 << 20);
}

#[test]
fn waiting_requests_number_2048_and_hold_1_mib() {
    assert_eq!(kept(2049, GIVEN_UP, |it, n| it.send(n, INTERNAL)), 2048);

    let senders = kept(500, GIVEN_UP, |it, n| {
        it.start_process("app", "app.service", LONG_LIST);
        it.send(n, INTERNAL);
    });
    assert_lists_fill(senders, 1 << 20);
}

#[test]
fn misroutes_that_wait_for_their_pods_name_number_1024_and_hold_1_mib() {
    let waiting = |count, list_bytes| {
        kept(count, MISROUTED, |it, n| {
            it.start_process("app", IN_A_POD, list_bytes);
            it.send(n, INTERNAL);
            it.deny(n);
        })
    };
    assert_eq!(waiting(1025, 1), 1024);
    assert_lists_fill(waiting(150, LONG_LIST), 1 << 20);
}

#[test]
fn the_latest_4096_misroutes_may_get_a_late_answer() {
    let first_gets_it = |count| {
        let mut analysis = Analysis::new();
        (0..count).for_each(|n| analysis.send(n, INTERNAL));
        analysis.now = 2 * ANSWER_TIMEOUT;
        analysis.deny(0);
        let findings = serde_json::to_value(analysis.ledger.lock().findings()).unwrap();
        findings[0]["late_outcome"] == "denied"
    };
    assert_eq!([4096, 4097].map(first_gets_it), [true, false]);
}

#[test]
fn a_sidecar_may_repeat_the_latest_1024_requests() {
    let misroutes = |count| {
        let mut analysis = Analysis::new();
        analysis.start_process("app", "app.service", 1);
        (0..count).for_each(|n| analysis.send(n, if n == 0 { INTERNAL } else { EXTERNAL }));
        analysis.start_process("envoy", "app.service", 1);
        analysis.send(count, INTERNAL);
        analysis.pipeline.expire(ANSWER_TIMEOUT);
        analysis.figure(MISROUTED)
    };
    assert_eq!([1024, 1025].map(misroutes), [1, 2]);
}

/// A segment between the proxy and the client of this number, whose sequence numbers start at 0.
fn segment(client: u32, from_proxy: bool, [sequence, ack]: [usize; 2], payload: &str) -> Vec<u8> {
    let mut ends = [SocketAddrV4::new(Ipv4Addr::from_bits(0x0a00_0001 + client), 40_000), PROXY];
    ends.rotate_left(from_proxy.into());
    let [from, to] = ends;
    let ip = PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64);
    let tcp = ip.tcp(from.port(), to.port(), sequence.try_into().unwrap(), 1000);
    let tcp = if sequence == 0 { tcp.syn() } else { tcp };
    let tcp = if ack == 0 { tcp } else { tcp.ack(ack.try_into().unwrap()) };
    let mut bytes = Vec::new();
    tcp.write(&mut bytes, payload.as_bytes()).unwrap();
    bytes
}

#[test]
fn without_ebpf_32_768_tunnels_are_remembered() {
    const OPENED: &str = "HTTP/1.1 200 OK\r\n\r\n";
    const GREETING: &str = "SSH-2.0-OpenSSH\r\n";
    let blind_spots = |tunnels| {
        let (mut analysis, mut flows) = (Analysis::new(), Flows::new(Arrival::Causal));
        flows.watch(&analysis.pipeline.endpoints());
        let (asked, answered) = (1 + EXTERNAL.len(), 1 + OPENED.len());
        let open = |client| {
            [
                segment(client, false, [0, 0], ""),
                segment(client, true, [0, 1], ""),
                segment(client, false, [1, 1], EXTERNAL),
                segment(client, true, [1, asked], OPENED),
                segment(client, false, [asked, answered], GREETING),
            ]
        };
        let in_the_first =
            segment(0, false, [asked + GREETING.len(), answered], "\x17\x03\x03 sealed");
        for bytes in (0..tunnels).flat_map(open).chain([in_the_first]) {
            let packet = Packet::parse(Link::Raw, &bytes).unwrap();
            flows.take(&packet, false, Time::ZERO, &mut analysis.pipeline);
        }
        analysis.figure(r#"unreadable_connections_total{reason="opened_before_agent"}"#)
    };
    assert_eq!([32_768, 32_769].map(blind_spots), [0, 1]);
}

#[test]
fn a_repeat_is_counted_everywhere_and_a_request_that_differs_is_no_repeat() {
    let mut analysis = Analysis::new();
    analysis.start_process("app", "app.service", 1);
    for n in 0..9 {
        analysis.now += Time::from_secs(1);
        analysis.send(n, &INTERNAL.replace("443", if n == 4 { "80" } else { "443" }));
        analysis.deny(n);
    }
    let findings = analysis.ledger.lock().findings();
    let seen = findings.iter().map(|it| (it.seen.what.count, it.seen.last_seen.as_second()));
    assert_eq!(seen.collect::<Vec<_>>(), [(8, 9), (1, 5)]);
    let metrics = analysis.metrics.render().unwrap();
    let series: Vec<_> = metrics.lines().filter(|it| it.contains("app.service")).collect();
    assert!(series.len() == 2 && series.iter().all(|it| it.ends_with(" 9")), "{series:?}");
    assert_eq!(analysis.figure(MISROUTED), 9);
}

#[test]
fn a_finding_has_the_status_of_its_latest_request() {
    let mut analysis = Analysis::new();
    for (n, status) in (0..).zip(["503", "502", "503"]) {
        analysis.send(n, INTERNAL);
        analysis.observe(n, Activity::ProxySent(0, DENIED.replace("403", status).as_bytes()));
    }
    let finding = analysis.ledger.lock().findings()[0].finding();
    assert_eq!((finding.count, finding.status), (3, Some(503)));
}
