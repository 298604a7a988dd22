//! Proxy failures in a capture file.

use std::time::Duration;

use crate::capture_file::{Conversation, Packet, RAW, pcap, refused};
use crate::{Ran, file, proxywatch, run};

const CLIENT: &str = "10.44.0.2:40000";
const PROXY: &str = "198.51.100.1:3128";
const REQUEST: &str = "CONNECT www.example.com:443 HTTP/1.1\r\n\r\n";
const CHALLENGE: &str = "HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n";
const WINDOWS_CHALLENGE: &str = "HTTP/1.1 407 Who\r\nProxy-Authenticate: NTLM\r\n\r\n";

fn replay(flags: &str, packets: &[Packet]) -> Ran {
    let capture = file(pcap(RAW, 65_535, packets));
    run(proxywatch(&format!("replay --proxy {PROXY} {flags}")).arg(capture.path()))
}

/// A SYN that is sent again after each of these many seconds.
fn unanswered(repeats: &[u64]) -> Vec<Packet> {
    let (first, syn) = Conversation::attempt(CLIENT, PROXY).packets.remove(0);
    [0].iter()
        .chain(repeats)
        .map(|&after| (first + Duration::from_secs(after), syn.clone()))
        .collect()
}

/// A challenge, and the right password after `pause`.
fn answered_after(pause: Duration) -> Vec<Packet> {
    let mut conversation = Conversation::open(CLIENT, PROXY);
    conversation.client(REQUEST).proxy(CHALLENGE).now += pause;
    conversation.client(REQUEST).proxy("HTTP/1.1 200 OK\r\n\r\n").close()
}

#[test]
fn each_failure_has_its_cause_and_no_look_alike_has_any() {
    let open = || Conversation::open(CLIENT, PROXY);
    let hello = b"\x16\x03\x01\x00\x01x";
    for (packets, want) in [
        (Conversation::attempt(CLIENT, PROXY).reset(), "refused proxy_unreachable"),
        (unanswered(&[1, 3, 7, 15]), "timed_out proxy_unreachable"),
        (unanswered(&[1, 3]), "timed_out proxy_unreachable"),
        (
            open().client(hello).proxy("HTTP/1.1 400 Bad\r\n\r\n").close(),
            "failed proxy_scheme_wrong",
        ),
        (open().client(REQUEST).proxy(CHALLENGE).close(), "auth_required proxy_auth_failed"),
        (answered_after(Duration::from_millis(8100)), "auth_required proxy_auth_failed"),
        (refused(CLIENT, PROXY, "www.example.com:443"), "denied proxy_denied"),
        (
            open().client(REQUEST).proxy(WINDOWS_CHALLENGE).close(),
            "auth_required proxy_auth_scheme",
        ),
        (unanswered(&[]), ""),
        (open().client(hello).proxy(hello).close(), ""),
        (answered_after(Duration::from_millis(2500)), ""),
        (open().client(REQUEST).proxy("HTTP/1.1 502 Down\r\n\r\n").close(), ""),
    ] {
        let ran = replay("", &packets);
        let tell = |line: &serde_json::Value| {
            format!("{} {}", line["outcome"], line["diagnosis"]["cause"])
        };
        let told: Vec<_> = ran.lines().iter().map(tell).collect();
        assert_eq!(told.join(", ").replace('"', ""), want);
        assert_eq!(ran.stderr.contains("proxy failures: 1"), !want.is_empty(), "{}", ran.stderr);
        let misroutes = replay("--print misroutes", &packets);
        assert_eq!((misroutes.code, &*misroutes.stdout), (0, ""));
    }
}

/// Tunnels to `host` in each of which the client answers the certificate with one of these `replies`.
fn handshakes(host: &str, replies: &[&[u8]]) -> Vec<Packet> {
    let mut packets = Vec::new();
    for (reply, n) in replies.iter().zip(0..) {
        let mut tunnel = Conversation::open(&format!("10.44.0.2:{}", 40_000 + n), PROXY);
        tunnel.now += Duration::from_secs(n);
        tunnel
            .client(format!("CONNECT {host}:443 HTTP/1.1\r\n\r\n"))
            .proxy("HTTP/1.1 200 OK\r\n\r\n");
        tunnel.client(b"\x16\x03\x01\x00\x06SESAME").proxy([0x16; 900]);
        packets.extend(tunnel.client(reply).client_leaves());
    }
    packets
}

#[test]
fn a_rejected_certificate_is_certain_only_by_a_plain_alert_and_a_misroute_stays_one_finding() {
    let unknown_issuer: &[u8] = b"\x15\x03\x03\x00\x02\x02\x30";
    let alert: &[u8] = b"\x17\x03\x03\x00\x13nineteen bytes long";
    for (host, replies, want) in [
        (
            "example.com",
            &[unknown_issuer][..],
            "proxy_failure certificate_rejected error true 1 null",
        ),
        ("example.com", &[alert; 3], "proxy_failure certificate_rejected error false 3 null"),
        ("example.com", &[&[][..]; 3], "proxy_failure certificate_rejected warning false 3 null"),
        ("example.com", &[alert; 2], ""),
        ("api.shop.svc", &[alert], "misroute unknown error false 1 true"),
        ("api.shop.svc", &[&[]], "misroute unknown error false 1 null"),
    ] {
        let ran = replay("", &handshakes(host, replies));
        let tell = |it: &serde_json::Value| {
            let (diagnosis, rejected) = (&it["diagnosis"], &it["certificate_rejected"]);
            let (cause, certain) = (&diagnosis["cause"], &diagnosis["certain"]);
            format!(
                "{} {cause} {} {certain} {} {rejected}",
                it["fault"], it["severity"], it["count"]
            )
        };
        assert_eq!(ran.lines().iter().map(tell).collect::<String>().replace('"', ""), want);
        assert!(!ran.stdout.contains("SESAME"));
    }
    let text = replay("--output text", &handshakes("api.shop.svc", &[alert])).stdout;
    assert!(
        text.split_whitespace().collect::<String>().contains("likelyreasonforthatcertificateerror"),
        "{text}"
    );
}
