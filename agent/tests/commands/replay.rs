//! `proxywatch replay`

use std::time::Duration;

use serde_json::{Value, json};

use crate::capture_file::{Conversation, Packet, RAW, pcap, pcapng, refused};
use crate::{Ran, file, proxywatch, run};

pub const CLIENT: &str = "10.44.0.2:40000";
pub const PROXY: &str = "198.51.100.1:3128";
pub const WHOLE: usize = 65_535;
pub const FLAGS: &str = "--proxy 3128 --service-cidr 10.45.0.0/16 --service-cidr fd12:3456:789a::/108 \
    --pod-cidr 10.44.0.0/16 --node-cidr 172.22.0.0/24 --internal .inside.example \
    --api-server api.prod.corp.example --api-server lb-apiserver.kubernetes.local";

pub fn replay(capture: &[u8]) -> Ran {
    run(proxywatch(&format!("replay {FLAGS}")).arg(file(capture).path()))
}

/// Each line's host, outcome and count.
pub fn told(ran: &Ran) -> Vec<String> {
    let tell = |line: &Value| {
        format!("{} {} {}", line["target"]["host"], line["outcome"], line["count"]).replace('"', "")
    };
    ran.lines().iter().map(tell).collect()
}

#[test]
fn every_format_link_type_and_address_family_gives_the_same_finding() {
    for (client, proxy, kind) in
        [(CLIENT, PROXY, "pod"), ("[fd00::2]:40000", "[fd00::1]:3128", "unknown")]
    {
        let packets = refused(client, proxy, "10.45.0.9:443");
        for link in [1, 1001, 113, 276, RAW] {
            for capture in [pcap(link, WHOLE, &packets), pcapng(link, &packets)] {
                let ran = replay(&capture);
                let mut lines = ran.lines();
                assert_eq!(
                    lines[0].as_object_mut().unwrap().remove("diagnosis").unwrap()["cause"],
                    "unknown"
                );
                let address = client.parse::<std::net::SocketAddr>().unwrap().ip();
                let want = json!({
                    "fault": "misroute",
                    "severity": "error",
                    "time": "2026-01-02T03:04:05Z",
                    "count": 1,
                    "protocol": "http_connect",
                    "proxy": proxy,
                    "outcome": "denied",
                    "status": 403,
                    "target": {"kind": "service", "host": "10.45.0.9", "port": 443, "known_by": "flag"},
                    "source": {"kind": kind, "address": address},
                });
                assert_eq!((ran.code, lines), (1, vec![want]), "link {link}");
                assert!(
                    ran.stderr.contains("8 packets") && ran.stderr.contains("1 misrouted"),
                    "{}",
                    ran.stderr
                );
            }
        }
    }
}

#[test]
fn every_incident_gives_its_verdict() {
    for line in include_str!("../cases/incidents.jsonl").lines() {
        let incident: Value = serde_json::from_str(line).unwrap();
        let (expect, mut conversation) = (&incident["expect"], Conversation::open(CLIENT, PROXY));
        let writes = incident["send"].as_array().unwrap();
        for write in writes {
            conversation.client(
                write
                    .as_str()
                    .unwrap()
                    .chars()
                    .map(|c| u8::try_from(c).unwrap())
                    .collect::<Vec<_>>(),
            );
        }
        match incident["answer"].as_u64() {
            Some(_) if writes.len() > 1 => drop(conversation.proxy([5, 0, 5, 2])),
            Some(status) => drop(conversation.proxy(format!("HTTP/1.1 {status} X\r\n\r\n"))),
            None => {}
        }
        let flags =
            incident["flags"].as_array().into_iter().flatten().map(|flag| flag.as_str().unwrap());
        let capture = file(pcap(RAW, WHOLE, &conversation.packets));
        let ran = run(proxywatch(&format!("replay {FLAGS}")).args(flags).arg(capture.path()));
        if expect["verdict"] == "external" {
            assert!(
                ran.code == 0 && ran.stdout.is_empty() && ran.stderr.contains("1 external"),
                "{line}"
            );
            continue;
        }
        let [finding] = &ran.lines()[..] else { panic!("{line}") };
        let target = &finding["target"];
        for (name, got) in [
            ("kind", &target["kind"]),
            ("host", &target["host"]),
            ("port", &target["port"]),
            ("outcome", &finding["outcome"]),
        ] {
            assert!(expect[name].is_null() || expect[name] == *got, "{line}: {finding}");
        }
    }
}

#[test]
fn an_odd_target_is_judged_by_its_host_and_shows_no_secret() {
    for (line, host_header, want) in [
        ("GET http://a.example:${PORT}/x?key=a@SESAME", "", None),
        ("GET http://u:SESAME@registry/SESAME@1.2.3", "", Some(("registry", 80))),
        ("GET http://u:SESAME@registry/a@SESAME", "", Some(("(hidden)", 80))),
        ("GET http://u:SESAME@registry/a@SESAME.example", "registry", Some(("(hidden)", 80))),
        ("GET http://u:p@SESAME/SESAME@db/", "SESAME", Some(("(hidden)", 80))),
        ("GET http://u:SESAME/SESAME==@a.svc/", "", Some(("a.svc", 80))),
        ("GET http://u:SESAME@SESAME/SESAME@a.example/", "", None),
        ("CONNECT a.svc:25 /SESAME", "", Some(("a.svc", 25))),
    ] {
        let mut conversation = Conversation::open(CLIENT, PROXY);
        conversation.client(format!("{line} HTTP/1.0\r\nHost: {host_header}\r\n\r\n"));
        let capture =
            file(pcap(RAW, WHOLE, &conversation.proxy("HTTP/1.1 403 No\r\n\r\n").close()));
        let ran = run(proxywatch(&format!("replay {FLAGS}")).arg(capture.path()));
        let misroute = ran.lines().into_iter().find(|it| it["fault"] == "misroute");
        let got = misroute.map(|it| json!([it["target"]["host"], it["target"]["port"]]));
        assert_eq!(got, want.map(|target| json!(target)), "{line}");
        let is_unclear = line.ends_with("SESAME/SESAME@a.example/");
        assert!(!is_unclear || ran.stderr.contains("target_unclear"), "{}", ran.stderr);
        assert!(!(ran.stdout + &ran.stderr).to_uppercase().contains("SESAME"), "{line}");
    }
}

#[test]
fn reordered_and_repeated_packets_change_nothing() {
    let mut conversation = Conversation::open(CLIENT, PROXY);
    conversation
        .client("GET http://a.svc/ HT")
        .client("TP/1.1\r\n\r\n")
        .proxy("HTTP/1.1 403 No\r\nContent-Length: 1\r\n\r\n")
        .proxy("x");
    conversation
        .client("CONNECT b.svc:1 HTTP/1.1\r\n\r\n")
        .proxy("HTTP/1.1 200 OK\r\n\r\n")
        .client("CONNECT c.svc:1 HTTP/1.1\r\n\r\n");
    let packets = conversation.close();
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut shuffled: Vec<_> =
            packets.iter().flat_map(|packet| vec![packet.clone(); random.usize(1..4)]).collect();
        random.shuffle(&mut shuffled);
        let ran = replay(&pcap(RAW, WHOLE, &shuffled));
        assert_eq!(told(&ran), ["a.svc denied 1", "b.svc forwarded 1"], "seed {seed}");
        assert!(!ran.stderr.contains("unreadable"), "seed {seed}: {}", ran.stderr);
    }
}

#[test]
fn a_connection_seen_before_and_after_nat_counts_once_and_a_reused_port_twice() {
    let [inside, outside] =
        [CLIENT, "172.22.0.5:40000"].map(|client| refused(client, PROXY, "a.svc:1"));
    let both: Vec<_> =
        inside.iter().zip(&outside).flat_map(|(a, b)| [a.clone(), a.clone(), b.clone()]).collect();
    assert_eq!(told(&replay(&pcap(276, WHOLE, &both))), ["a.svc denied 1"]);

    let again =
        inside.iter().map(|(time, packet)| (*time + Duration::from_secs(90), packet.clone()));
    let twice: Vec<_> = inside.iter().cloned().chain(again).collect();
    assert_eq!(told(&replay(&pcap(RAW, WHOLE, &twice))), ["a.svc denied 1"; 2]);
}

#[test]
fn a_capture_of_payload_alone_or_with_a_short_snap_length_is_read_as_far_as_it_goes() {
    let mut conversation = Conversation::open(CLIENT, PROXY);
    conversation
        .client(format!("CONNECT a.svc:1 HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(99)))
        .proxy("HTTP/1.1 403 No\r\n\r\n");
    let packets = conversation.close();
    assert_eq!(told(&replay(&pcap(RAW, WHOLE, &packets[3..5]))), ["a.svc denied 1"]);
    assert_eq!(told(&replay(&pcap(RAW, 96, &packets))), ["a.svc denied 1"]);
    let ran = replay(&pcap(RAW, 54, &packets));
    assert!(ran.code == 0 && ran.stderr.contains("1 unreadable (framing_lost)"), "{}", ran.stderr);
}

#[test]
fn the_captures_own_clock_decides_when_repeats_are_printed() {
    let mut conversation = Conversation::open(CLIENT, PROXY);
    for (pause, delay) in [(0, 1), (9, 1), (9, 1), (70, 1), (0, 3)] {
        conversation.now += Duration::from_secs(pause);
        conversation.client("GET http://a.svc/ HTTP/1.1\r\n\r\n").now += Duration::from_secs(delay);
        conversation.proxy("HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n");
    }
    let ran = replay(&pcap(RAW, WHOLE, &conversation.close()));
    assert_eq!(told(&ran), ["a.svc denied 1", "a.svc denied 2", "a.svc denied 2"]);
}

#[test]
fn a_slow_answer_gives_its_real_outcome() {
    let connect = b"CONNECT 10.44.0.9:443 HTTP/1.1\r\n\r\n";
    let exchanges: [(&[u8], u64, &[u8], &str); 5] = [
        (connect, 3, b"HTTP/1.1 200 OK\r\n\r\n", "forwarded"),
        (connect, 60, b"HTTP/1.1 503 No\r\n\r\n", "failed"),
        (b"GET http://10.44.0.9/ HTTP/1.1\r\n\r\n", 61, b"HTTP/1.1 504 No\r\n\r\n", "failed"),
        (b"\x04\x01\0P\x0a\x2c\0\x09\0", 3, b"\0\x5a\0\0\0\0\0\0", "forwarded"),
        (connect, 60, b"", "no_answer"),
    ];
    for (request, delay, answer, outcome) in exchanges {
        let mut slow = Conversation::open(CLIENT, PROXY);
        slow.client(request).now += Duration::from_secs(delay);
        let mut packets = slow.proxy(answer).close();
        // Other traffic moves the capture's clock on while the proxy is silent.
        let other = refused("10.44.0.2:40001", PROXY, "www.example.com:443");
        let pause = Duration::from_millis(delay * 1000 - 500);
        packets.extend(other.into_iter().map(|(time, packet)| (time + pause, packet)));
        packets.sort_by_key(|(time, _)| *time);
        let ran = replay(&pcap(RAW, WHOLE, &packets));
        let mut told = told(&ran);
        told.sort();
        let want = [&format!("10.44.0.9 {outcome} 1"), "www.example.com denied 1"];
        assert_eq!(told, want, "after {delay} s");
    }
}

#[test]
fn a_proxy_that_is_never_reached_counts_once() {
    let (start, syn) = refused(CLIENT, PROXY, "a.svc:1").swap_remove(0);
    let attempts =
        [0, 1, 3, 7, 15, 31, 63].map(|second| (start + Duration::from_secs(second), syn.clone()));
    assert!(
        replay(&pcap(RAW, WHOLE, &attempts)).stderr.contains("; 1 unreadable (connect_failed)")
    );
}

#[test]
fn a_damaged_file_gives_what_came_before_and_says_where_it_stopped() {
    let packets =
        [refused(CLIENT, PROXY, "a.svc:1"), refused("10.44.0.2:40001", PROXY, "b.svc:1")].concat();
    for write in [|packets: &[_]| pcap(RAW, WHOLE, packets), |packets: &[_]| pcapng(RAW, packets)] {
        let (whole, good) = (write(&packets), write(&packets[..9]).len());
        for damaged in [whole[..good + 20].to_vec(), [&whole[..good], &[0xee; 64]].concat()] {
            let ran = replay(&damaged);
            assert_eq!((ran.code, told(&ran)), (2, vec!["a.svc denied 1".to_owned()]));
            assert!(
                ran.stderr.contains(&format!("stopped at byte {good}, after packet 9")),
                "{}",
                ran.stderr
            );
        }
    }
    replay(b"").is_error(&["empty"]);
    replay(b"GET / HTTP/1.1").is_error(&["neither pcap nor pcapng", "tcpdump -w"]);
    run(&mut proxywatch("replay /nowhere --proxy 1")).is_error(&["/nowhere", "No such file"]);
}

#[test]
fn standard_input_is_a_file_too() {
    let capture = file(pcapng(1, &refused(CLIENT, PROXY, "a.svc:1")));
    let ran =
        run(proxywatch("replay - --proxy 3128 --output text").stdin(capture.reopen().unwrap()));
    let want = "2026-01-02T03:04:05Z whatever starts the client at 10.44.0.2: error: unknown
  seen: 10.44.0.2 sent a.svc:1 (service) to proxy 198.51.100.1:3128, which
    refused it (403)
";
    assert!(ran.stdout.starts_with(want), "{}", ran.stdout);
}

fn exchange(client_port: u16, server: &str, messages: &[&[u8]]) -> Vec<Packet> {
    let mut conversation = Conversation::open(&format!("10.44.0.2:{client_port}"), server);
    for turn in messages.chunks(2) {
        conversation.client(turn[0]).proxy(turn[1]);
    }
    conversation.close()
}

#[test]
fn with_no_proxy_given_those_in_the_file_are_found_and_look_alikes_are_not() {
    let (refusal, page) = (b"HTTP/1.1 403 No\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n");
    let exchanges: [(u16, &[&[u8]]); 12] = [
        (8118, &[b"CONNECT a.svc:443 HTTP/1.1\r\n\r\n", refusal]),
        (80, &[b"GET http://b.svc:81/ HTTP/1.1\r\n\r\n", refusal]),
        (1080, &[b"\x05\x01\0", b"\x05\0", b"\x05\x01\0\x03\x05c.svc\0P", b"\x05\x02\0\x01"]),
        (1081, &[b"\x04\x01\0P\0\0\0\x01\0d.svc\0", b"\0\x5b\0\0\0\0\0\0"]),
        (4222, &[b"CONNECT {\"pass\":\"SESAME\"}\r\n", b"+OK\r\n"]),
        (1234, &[b"CONNECT /SESAME HTTP/1.0\n\n", b"HTTP/1.0 200 Connected to Go RPC\n\n"]),
        (9042, &[b"\x04\x01\0\x01\0\0\0\x08\0SESAME\0", b"\x84\x01\0\x01\x02\0\0\0\0"]),
        (8080, &[b"GET http://web:8080/ HTTP/1.1\r\n\r\n", page]),
        (8082, &[b"GET http://e.svc:8082/ HTTP/1.1\r\n\r\n", refusal]),
        (
            8083,
            &[
                b"GET / HTTP/1.1\r\n\r\n",
                page,
                b"CONNECT x.svc:1 HTTP/1.1\r\n\r\n",
                b"CONNECT y.svc:1 HTTP/1.1\r\n\r\n",
            ],
        ),
        // A server that is known as a proxy may speak other protocols too.
        (8118, &[b"\x04\x01\0\x01\0\0\0\x08\0SESAME\0", b"\x84\x01\0\x01\x02\0\0\0\0"]),
        (8081, &[b"GET /SESAME HTTP/1.1\r\n\r\n", page]),
    ];
    let packets = (40_000..).zip(exchanges).flat_map(|(client_port, (port, messages))| {
        exchange(client_port, &format!("198.51.100.1:{port}"), messages)
    });
    let capture = file(pcap(RAW, WHOLE, &packets.collect::<Vec<_>>()));
    // The reader's own proxy says nothing about the file.
    let ran = run(proxywatch("replay").arg(capture.path()).env("http_proxy", "192.0.2.1:3128"));
    assert_eq!(told(&ran), ["a", "b", "c", "d", "e"].map(|name| format!("{name}.svc denied 1")));
    assert!(ran.stderr.contains("found the proxy 198.51.100.1:8118"), "{}", ran.stderr);
    assert!(ran.stderr.contains("198.51.100.1:8080 looks like a proxy"), "{}", ran.stderr);
    assert!(!ran.stderr.contains("unreadable") && !ran.stderr.contains("SESAME"), "{}", ran.stderr);

    let told_wrongly = run(proxywatch("replay --proxy 3128").arg(capture.path()));
    assert!(told_wrongly.stdout.is_empty());
    assert!(told_wrongly.stderr.contains("198.51.100.1:8118 looks like a proxy"));
}

#[test]
fn the_first_connection_to_a_found_proxy_counts_once_across_nat() {
    let [inside, outside] = [(CLIENT, "10.45.0.7:80"), ("172.22.0.5:40000", PROXY)]
        .map(|(client, proxy)| refused(client, proxy, "a.svc:1"));
    let both: Vec<_> = inside.into_iter().zip(outside).flat_map(<[_; 2]>::from).collect();
    let ran = run(proxywatch("replay").arg(file(pcap(276, WHOLE, &both)).path()));
    assert_eq!(told(&ran), ["a.svc denied 1"]);
}

#[test]
fn a_nodes_files_are_read_only_when_their_root_is_given() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("etc/rancher/k3s");
    std::fs::create_dir_all(&folder).unwrap();
    let config = "cluster-cidr: 10.60.0.0/16\nservice-cidr: 10.61.0.0/16";
    std::fs::write(folder.join("config.yaml"), config).unwrap();
    let capture = file(pcap(RAW, WHOLE, &refused(CLIENT, PROXY, "10.60.0.9:443")));

    let untold = run(proxywatch("replay").arg(capture.path()));
    assert!(untold.code == 0 && untold.stderr.contains("no ranges are known"), "{}", untold.stderr);
    let told = run(proxywatch("replay --host-root").args([root.path(), capture.path()]));
    assert_eq!(told.lines()[0]["target"]["known_by"], "host_file");
    assert!(!told.stderr.contains("no ranges"), "{}", told.stderr);
    run(&mut proxywatch("replay - --host-root /nowhere")).is_error(&["/nowhere", "not a folder"]);
}
