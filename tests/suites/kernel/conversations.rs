//! Every way that requests can lie in a stream, and what must not be taken for one.

use anyhow::Result;
use rig::agent::Agent;
use rig::script::{Script, Step, connect, send};
use rig::stand_in::StandIn;
use rig::topology::{PROXY, Topology};
use rig::{CLIENTS, Rig};

use crate::{EXTERNAL, LOCAL_PROXY, LOST, MISROUTED, UNREADABLE, USUAL, outcome, unreadable};

on_every_backend_and_old_netfilter!(
    every_request_on_a_kept_alive_connection_counts,
    a_connection_is_read_however_much_it_has_carried,
    pipelined_requests_get_their_own_answers,
    a_connect_is_counted_again_after_a_407,
    heads_may_be_split_or_long,
    a_tunnel_is_neither_copied_nor_decoded,
    web_traffic_on_the_same_port_is_no_request,
    http2_is_a_blind_spot_only_at_a_proxys_own_address,
    socks_handshakes_are_read,
    a_late_answer_changes_no_count_and_shows_in_status,
    a_client_that_has_finished_sending_still_gets_its_outcome,
    blind_spots_are_counted,
    connections_that_were_already_open_are_counted_or_read,
    retransmissions_count_once,
);

/// A proxy whose answer is the last three digits of the target's port, or 200 for port 80.
fn setup(rig: &Rig) -> Result<(Agent<'_>, StandIn)> {
    Ok((rig.agent(USUAL)?, StandIn::start(&rig.node, LOCAL_PROXY, by_port)?))
}

fn by_port(line: &str) -> Option<u16> {
    let status = line.split_once(":8").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    Some(status.unwrap_or(200)).filter(|&status| status != 0)
}

fn get(url: &str) -> String {
    format!("GET {url} HTTP/1.1\r\nHost: x\r\n\r\n")
}

fn answer() -> Step {
    Step::Until("done".into())
}

const DECOY: &str = "CONNECT 10.45.0.99:443 HTTP/1.1\r\n\r\n";

fn every_request_on_a_kept_alive_connection_counts(rig: &Rig) -> Result<()> {
    let (mut agent, proxy) = setup(rig)?;
    let post =
        |headers: &str| send(format!("POST http://10.45.0.2/ HTTP/1.1\r\n{headers}\r\n\r\n"));
    let sized = |length: usize| format!("Content-Length: {length}");
    let exchanges = [
        vec![send(get("http://vendor.example/"))],
        vec![post(&sized(DECOY.len())), send(DECOY)],
        vec![post(&sized(3 << 20)), Step::Fill(3 << 20)],
        vec![
            post("Transfer-Encoding: chunked"),
            send(format!("{:x}\r\n{DECOY}\r\n0\r\n\r\n", DECOY.len())),
        ],
        vec![
            post(&format!("Expect: 100-continue\r\n{}", sized(DECOY.len()))),
            Step::Until("\r\n\r\n".into()),
            send(DECOY),
        ],
        vec![send(get("http://vendor.example/bytes/300000"))],
        vec![send("PROPFIND http://10.45.0.3:8403/ HTTP/1.1\r\n\r\n")],
    ];
    let steps: Vec<_> =
        exchanges.into_iter().flat_map(|steps| steps.into_iter().chain([answer()])).collect();
    rig.play(&Script::new(proxy.address, steps))?;
    agent.counts(&[
        (&outcome("forwarded"), 4),
        (&outcome("denied"), 1),
        (EXTERNAL, 2),
        // Where a spent quota is not renewed, the chunked body is not logged.
        (UNREADABLE, rig.poses_as_old.into()),
        (LOST, 0),
    ])?;
    let counts: Vec<_> =
        agent.stop()?.iter().map(|f| format!("{} {}", f["target"]["host"], f["count"])).collect();
    assert_eq!(counts, [r#""10.45.0.2" 1"#, r#""10.45.0.3" 1"#, r#""10.45.0.2" 3"#]);
    Ok(())
}

fn a_connection_is_read_however_much_it_has_carried(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    let exchange = |url: &str| {
        let head = format!("POST {url}bytes/5000 HTTP/1.1\r\nContent-Length: 5000\r\n\r\n");
        [send(head), Step::Fill(5000), answer()]
    };
    let both = [exchange("http://10.45.0.2:8403/"), exchange("http://10.45.0.2:8503/")].concat();
    rig.play(&Script::new(proxy.address, vec![both; 100].concat()))?;
    agent.counts(&[(&outcome("denied"), 100), (&outcome("failed"), 100), (UNREADABLE, 0)]).map(drop)
}

fn pipelined_requests_get_their_own_answers(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    let three = ["http://10.45.0.2:8403/", "http://vendor.example:8404/", "http://10.45.0.2:8503/"]
        .map(get);
    let mut steps = vec![send(three.concat().repeat(100))];
    steps.extend(vec![answer(); 300]);
    rig.play(&Script::new(proxy.address, steps))?;
    agent
        .counts(&[
            (&outcome("denied"), 100),
            (&outcome("failed"), 100),
            (EXTERNAL, 100),
            (UNREADABLE, 0),
        ])
        .map(drop)
}

fn a_connect_is_counted_again_after_a_407(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    rig.play(&Script::new(
        proxy.address,
        [connect("10.45.0.1:8407"), connect("10.45.0.1:8200")].concat(),
    ))?;
    agent
        .counts(&[
            (&outcome("auth_required"), 1),
            (&outcome("forwarded"), 1),
            (MISROUTED, 2),
            (UNREADABLE, 0),
        ])
        .map(drop)
}

fn heads_may_be_split_or_long(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    let head = "CONNECT 10.45.0.1:8200 HTTP/1.1\r\nHost: x\r\n\r\n";
    let tunnel = [Step::Until("\r\n\r\n".into()), send(DECOY), Step::Reply];
    let bytewise: Vec<_> = head.chars().map(send).chain(tunnel).collect();
    rig.play(&Script::new(proxy.address, bytewise))?;
    let start = "CONNECT 10.45.0.1:8403 HTTP/1.1\r\nProxy-Authorization: Negotiate ";
    let longest = format!("{start}{}\r\n\r\n", "A".repeat(16384 - start.len() - 4));
    rig.play(&Script::new(proxy.address, [send(&longest), Step::Reply]))?;
    rig.play(&Script::new(
        proxy.address,
        [send(&longest[..9000]), send(&longest[9000..]), Step::Reply],
    ))?;
    agent
        .counts(&[
            (&outcome("forwarded"), 1),
            (&outcome("denied"), 2),
            (MISROUTED, 3),
            (UNREADABLE, 0),
        ])
        .map(drop)
}

fn a_tunnel_is_neither_copied_nor_decoded(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    let round = [Step::Fill(60_000), Step::Take(60_000)];
    let socks = vec![
        send("\u{5}\u{1}\0"),
        Step::Take(2),
        send("\u{5}\u{1}\0\u{1}\n-\0\u{1}\u{1}\u{bb}"),
        Step::Take(10),
    ];
    for mut steps in [connect("10.45.0.1:8200"), socks] {
        steps.extend([Step::Pause, send(DECOY), Step::Take(DECOY.len() as u64)]);
        steps.extend(round.iter().cycle().take(2 * 500).cloned());
        let before = agent.metrics()?.sum(MISROUTED);
        let client =
            Script::new(proxy.address, steps).start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
        agent.counts(&[(MISROUTED, before + 1)])?;
        client.finish()?;
    }
    rig.play(&Script::new(proxy.address, connect("vendor.example:8200")))?;
    let metrics = agent.counts(&[(EXTERNAL, 1), (MISROUTED, 2), (UNREADABLE, 0), (LOST, 0)])?;
    // Of 120 MB, the three handshakes alone; what netfilter logs of a tunnel is not decoded.
    assert!((100..300).contains(&metrics.sum("captured_bytes_total")), "{metrics:?}");
    Ok(())
}

fn web_traffic_on_the_same_port_is_no_request(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    let post =
        format!("POST /up HTTP/1.1\r\nHost: 10.45.0.1\r\nContent-Length: {}\r\n\r\n", DECOY.len());
    let web = vec![send(get("/?u=http://10.45.0.1/")), answer(), send(post), send(DECOY), answer()];
    rig.play(&Script::new(proxy.address, web.clone()))?;
    rig.play(&Script::new(
        proxy.address,
        [web, vec![send(get("http://10.45.0.2:8403/")), answer()]].concat(),
    ))?;
    agent.counts(&[(&outcome("denied"), 1), ("requests_total", 1), (UNREADABLE, 0)]).map(drop)
}

fn http2_is_a_blind_spot_only_at_a_proxys_own_address(rig: &Rig) -> Result<()> {
    let agent = rig.agent("--proxy 127.0.0.1:3128,8080")?;
    for address in ["127.0.0.1:8080", LOCAL_PROXY] {
        let server = StandIn::answering(&rig.node, address, Some(403))?;
        let preface = send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        rig.play(&Script::new(server.address, [preface, answer()]))?;
        rig.play(&Script::new(server.address, connect("localhost:1")))?;
    }
    agent.counts(&[(MISROUTED, 2), (&unreadable("unknown_protocol"), 1), (UNREADABLE, 1)]).map(drop)
}

fn socks_handshakes_are_read(rig: &Rig) -> Result<()> {
    let mut agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let handshakes: [&[&str]; 3] = [
        &["\u{4}\u{1}\0P\n-\0\u{2}me\0"],
        &["\u{4}\u{1}\0P\0\0\0\u{1}\0db.prod.svc\0"],
        &["\u{5}\u{2}\0\u{2}", "\u{1}\u{1}u\u{1}p", "\u{5}\u{1}\0\u{3}\u{9}localhost\0P"],
    ];
    for writes in handshakes {
        let steps: Vec<_> = writes.iter().flat_map(|write| [send(*write), Step::Reply]).collect();
        rig.play(&Script::new(proxy.address, steps))?;
    }
    agent.counts(&[(&outcome("denied"), 3), (UNREADABLE, 0)])?;
    let found: Vec<_> = agent
        .stop()?
        .iter()
        .map(|f| format!("{} {}", f["protocol"], f["target"]["host"]))
        .collect();
    assert_eq!(
        found,
        [r#""socks4" "10.45.0.2""#, r#""socks4" "db.prod.svc""#, r#""socks5" "localhost""#]
    );
    Ok(())
}

fn a_late_answer_changes_no_count_and_shows_in_status(rig: &Rig) -> Result<()> {
    let agent = rig.agent(USUAL)?;
    let (go, gate) = std::sync::mpsc::channel::<()>();
    let gate = std::sync::Mutex::new(gate);
    let proxy = StandIn::start(&rig.node, LOCAL_PROXY, move |line| {
        let _ = gate.lock().map(|gate| gate.recv());
        by_port(line)
    })?;
    let steps = [
        send(get("http://10.45.0.2:8403/")),
        answer(),
        send(get("http://10.45.0.2:8503/")),
        answer(),
    ];
    let client =
        Script::new(proxy.address, steps).start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
    agent.counts(&[(&outcome("no_answer"), 1)])?;
    drop(go);
    client.finish()?;
    agent.counts(&[(&outcome("no_answer"), 1), (&outcome("failed"), 1), (MISROUTED, 2)])?;
    let status: serde_json::Value = serde_json::from_str(&agent.status("json")?)?;
    let endings = [0, 1].map(|n| {
        ["outcome", "late_outcome", "late_status"].map(|field| status["findings"][n][field].clone())
    });
    let want = serde_json::json!([["failed", null, null], ["no_answer", "denied", 403]]);
    assert_eq!(serde_json::json!(endings), want);
    Ok(())
}

fn a_client_that_has_finished_sending_still_gets_its_outcome(rig: &Rig) -> Result<()> {
    let (agent, proxy) = setup(rig)?;
    for url in ["http://vendor.example/", "http://10.45.0.2:8403/"] {
        let steps = [send(get(url)), Step::HalfClose, answer(), Step::Reply];
        rig.play(&Script::new(proxy.address, steps).times(20))?;
    }
    agent.counts(&[(&outcome("denied"), 20), (EXTERNAL, 20), (UNREADABLE, 0)]).map(drop)
}

fn blind_spots_are_counted(rig: &Rig) -> Result<()> {
    let agent = rig.agent(USUAL)?;
    let refused = rig.play(&Script::new(LOCAL_PROXY.parse()?, []));
    assert!(refused.is_err(), "nothing listens yet");
    let proxy = StandIn::start(&rig.node, LOCAL_PROXY, by_port)?;
    let too_long = format!("CONNECT 10.45.0.1:8403 HTTP/1.1\r\nX: {}\r\n\r\n", "A".repeat(20_000));
    let no_length = "POST http://vendor.example/ HTTP/1.1\r\nContent-Length: many\r\n\r\n";
    let scripts = [
        vec![send("\u{16}\u{3}\u{1}\0\u{1}x"), Step::Reply],
        vec![send("\0\0\0\u{1}")],
        vec![send("CONNECT 10.45.0.1:443 HTTP/1.1\r\nHost:")],
        vec![send(too_long), Step::Reply],
        vec![send(no_length), answer(), send(get("http://10.45.0.2:8403/")), answer()],
    ];
    for steps in scripts {
        rig.play(&Script::new(proxy.address, steps))?;
    }
    let reasons = [
        "connect_failed",
        "tls",
        "unknown_protocol",
        "incomplete",
        "head_too_large",
        "framing_lost",
    ];
    for reason in reasons {
        agent.counts(&[(&unreadable(reason), 1)])?;
        let status = agent.status("text")?;
        let who = if rig.backend == "ebpf" { "app (pid" } else { "127.0.0.1" };
        assert!(
            status.lines().any(|line| line.starts_with(&format!("  {reason}: {who}"))),
            "{status}"
        );
    }
    agent
        .counts(&[(UNREADABLE, 6), (&outcome("denied"), 1), (MISROUTED, 1), (EXTERNAL, 1)])
        .map(drop)
}

fn connections_that_were_already_open_are_counted_or_read(rig: &Rig) -> Result<()> {
    let proxy = StandIn::start(&rig.node, LOCAL_PROXY, by_port)?;
    let record = [send("AUTH secret\r\n"), Step::Reply];
    let tunnel = [&connect("10.45.0.1:8200")[..], &[Step::Pause], &record, &record].concat();
    let request = [send(get("http://10.45.0.2:8403/")), answer()];
    let kept_alive = [&request[..], &[Step::Pause], &request].concat();
    let mut clients = Vec::new();
    for steps in [tunnel, kept_alive] {
        let mut client =
            Script::new(proxy.address, steps).start(&mut rig.client("app", &rig.node, CLIENTS)?)?;
        client.paused()?;
        clients.push(client);
    }
    let agent = rig.agent(USUAL)?;
    for client in clients {
        client.finish()?;
    }
    agent
        .counts(&[
            (&unreadable("opened_before_agent"), 1),
            (UNREADABLE, 1),
            (&outcome("denied"), 1),
            (MISROUTED, 1),
        ])
        .map(drop)
}

fn retransmissions_count_once(rig: &Rig) -> Result<()> {
    let Topology { pod, corp } = Topology::new(rig)?;
    let agent = rig.agent(&format!("{USUAL} --proxy {PROXY}:3128"))?;
    let proxy = StandIn::start(&corp, &format!("{PROXY}:3128"), by_port)?;
    // The far side loses the first copy of each request, and the client the first of each answer.
    let lose = |port| {
        format!(
            "nft 'add table inet loss; add chain inet loss in {{ type filter hook input priority 0; }}; \
        add rule inet loss in tcp {port} 3128 tcp flags psh numgen inc mod 2 0 counter drop'"
        )
    };
    corp.sh(&lose("dport"))?;
    pod.sh(&lose("sport"))?;
    let script = Script::new(proxy.address, connect("10.45.0.1:8403")).times(3);
    script.run(&mut rig.client("app", &pod, CLIENTS)?)?;
    assert!(!corp.sh("nft list ruleset")?.contains("packets 0"), "nothing was lost");
    agent.counts(&[(&outcome("denied"), 3), (MISROUTED, 3), (UNREADABLE, 0)]).map(drop)
}
