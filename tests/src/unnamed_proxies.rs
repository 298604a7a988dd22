//! What an eBPF agent must do when it is told of no proxy. Each scenario runs on every kernel.
//!
//! Those in [`SHARING_AN_AGENT`] use ports and targets of their own, so one agent can serve them all.

use std::io::{Read, Write};

use anyhow::{Result, ensure};

use crate::agent::Agent;
use crate::hooks::{CNI, OtherOwner};
use crate::script::{Script, Step, connect, send};
use crate::stand_in::{StandIn, listen};
use crate::{CLIENTS, Rig};

type Scenario = fn(&Rig, &Agent<'_>) -> Result<()>;

/// The scenarios that take a running agent with no flags.
pub const SHARING_AN_AGENT: [Scenario; 5] = [
    the_first_request_to_a_proxy_that_its_sender_names_is_diagnosed,
    other_protocols_give_nothing,
    a_tunnel_that_no_setting_names_is_only_listed,
    settings_are_found_behind_eight_thousand_variables,
    a_request_that_a_sidecar_passes_on_counts_once,
];

const MISROUTED: &str = r#"requests_total{verdict="misrouted"}"#;

fn get(host: &str) -> Vec<Step> {
    vec![send(format!("GET http://{host}/ HTTP/1.1\r\nHost: {host}\r\n\r\n")), Step::Reply]
}

/// Has a client whose `variable` is `value` send `steps` to `server`, and returns its pid.
fn ask(rig: &Rig, (variable, value): (&str, &str), server: &str, steps: Vec<Step>) -> Result<u32> {
    let mut client = rig.client("app", &rig.node, CLIENTS)?;
    Script::new(server.parse()?, steps).run(client.env(variable, value))
}

/// Any port, by name or by address, HTTP and SOCKS, IPv4 and IPv6.
pub fn the_first_request_to_a_proxy_that_its_sender_names_is_diagnosed(
    rig: &Rig,
    agent: &Agent<'_>,
) -> Result<()> {
    let socks4 = |host| vec![send(format!("\u{4}\u{1}\0P\0\0\0\u{1}\0{host}\0")), Step::Reply];
    let socks5 = |host| {
        let request = format!("\u{5}\u{1}\0\u{3}\u{5}{host}\0P");
        vec![send("\u{5}\u{1}\0"), Step::Reply, send(request), Step::Reply]
    };
    let jvm = "-Dhttp.proxyHost=egress -Dhttp.proxyPort=4007";
    let cases = [
        ("a.svc", ("https_proxy", "http://127.0.0.1:4001"), "127.0.0.1:4001", connect("a.svc:443")),
        ("b.svc", ("http_proxy", "http://me:pw@egress:4002/"), "127.0.0.1:4002", get("b.svc")),
        ("c.svc", ("HTTPS_PROXY", "[::1]:4003"), "[::1]:4003", connect("c.svc:443")),
        ("d.svc", ("ALL_PROXY", "socks5h://egress:4004"), "[::1]:4004", socks5("d.svc")),
        ("e.svc", ("all_proxy", "socks4a://egress:4005"), "127.0.0.1:4005", socks4("e.svc")),
        ("f.svc", ("http_proxy", "http://egress"), "127.0.0.1:80", get("f.svc")),
        ("g.svc", ("JAVA_TOOL_OPTIONS", jvm), "[::ffff:127.0.0.1]:4007", get("g.svc")),
    ];
    for (host, setting, server, steps) in cases {
        let port = server.rsplit(':').next().unwrap_or_default();
        let _proxy = StandIn::answering(&rig.node, &format!("[::]:{port}"), Some(403))?;
        let pid = ask(rig, setting, server, steps)?;
        let finding = agent.finding_for(host)?;
        let is_right = finding["outcome"] == "denied"
            && finding["source"]["pid"] == pid
            && finding["diagnosis"]["cause"] == "no_proxy_unset";
        ensure!(is_right, "{setting:?}: {finding}");
        let proxy = finding["proxy"].as_str().unwrap_or_default();
        agent.await_proxy(&format!("{proxy} environment 1"))?;
    }
    Ok(())
}

/// Each client has a proxy whose port is the server's, which is the worst case.
pub fn other_protocols_give_nothing(rig: &Rig, agent: &Agent<'_>) -> Result<()> {
    const SERVER: &str = "127.0.0.1:4100";
    let web_page = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    let mongodb = format!("\u{4}\u{1}\0\0\u{1}\0\0\0\0\0\0\0\u{dd}\u{7}\0\0{:\0<244}", "SESAME");
    let exchanges = [
        ("CONNECT {\"user\":\"SESAME\",\"pass\":\"SESAME\"}\r\nPING\r\n", "PONG\r\n"),
        ("CONNECT /SESAME HTTP/1.0\n\n", "HTTP/1.0 200 Connected to Go RPC\n\n"),
        // Cassandra, without and with compression.
        ("\u{4}\0\0\0\u{1}\0\0\0\u{7}SESAME\0", "\u{84}\0\0\0\u{2}\0\0\0\0"),
        ("\u{4}\u{1}\0\u{1}\0\0\0\u{8}\0SESAME\0", "\u{84}\u{1}\0\u{1}\u{2}\0\0\0\0"),
        (&mongodb, "\u{1a}\0\0\0"),
        // DCE/RPC
        ("\u{5}\0\u{b}\u{3}\u{10}\0\0\0H\0\0\0\u{1}\0\0\0SESAME", "\u{5}\0\u{c}\u{3}"),
        ("\u{16}\u{3}\u{1}\0\u{a}\u{1}\0\0\u{6}SESAME", "\u{16}\u{3}\u{3}"),
        ("GET /SESAME?u=http://localhost/ HTTP/1.1\r\nHost: SESAME\r\n\r\n", web_page),
        ("GET http://127.0.0.1:4100/SESAME HTTP/1.1\r\nHost: SESAME\r\n\r\n", web_page),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nSESAME", "\0\0\0\u{4}"),
    ];
    let (listener, before) = (listen(&rig.node, SERVER)?, agent.metrics()?);
    for (message, reply) in exchanges {
        let mut client = rig.client("app", &rig.node, CLIENTS)?;
        let script = Script::new(SERVER.parse()?, [send(message), Step::Reply]);
        let client = script.start(client.env("https_proxy", "http://egress:4100"))?;
        let (mut stream, _) = listener.accept()?;
        stream.read_exact(&mut vec![0; message.chars().count()])?;
        stream.write_all(&reply.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>()?)?;
        client.finish()?;
    }
    // Records are read in order, so once this one shows, all before it have been judged.
    let _proxy = StandIn::answering(&rig.node, "127.0.0.1:4101", Some(403))?;
    ask(rig, ("https_proxy", "127.0.0.1:4101"), "127.0.0.1:4101", connect("last.svc:443"))?;
    agent.finding_for("last.svc")?;
    let after = agent.counts(&[
        ("requests_total", before.sum("requests_total") + 1),
        ("unreadable_connections_total", before.sum("unreadable_connections_total")),
    ])?;
    let said = [after.0, agent.status("json")?, agent.stdout(), agent.stderr()].concat();
    ensure!(!said.contains("SESAME") && !said.contains(SERVER), "{said}");
    Ok(())
}

/// It is judged from the moment that another client names it.
pub fn a_tunnel_that_no_setting_names_is_only_listed(rig: &Rig, agent: &Agent<'_>) -> Result<()> {
    const SERVER: &str = "127.0.0.1:4200";
    let _proxy = StandIn::answering(&rig.node, SERVER, Some(200))?;
    let before = agent.metrics()?.sum("requests_total");
    ask(rig, ("LANG", "C"), SERVER, connect("tunnel.svc:443"))?;
    ask(rig, ("https_proxy", "http://127.0.0.2:4200"), SERVER, connect("tunnel.svc:443"))?;
    agent.await_proxy("127.0.0.1:4200 unconfirmed 2")?;
    agent.counts(&[("requests_total", before), (r#"proxies{origin="unconfirmed"}"#, 1)])?;
    ensure!(!agent.stdout().contains("tunnel.svc"), agent.stdout());

    ask(rig, ("https_proxy", SERVER), SERVER, connect("named.svc:443"))?;
    ask(rig, ("LANG", "C"), SERVER, connect("by-flag.svc:443"))?;
    let finding = agent.finding_for("by-flag.svc")?;
    ensure!(finding["diagnosis"]["cause"] == "proxy_set_elsewhere", "{finding}");
    agent.await_proxy("127.0.0.1:4200 environment 4")
}

/// A pod in a namespace with over a thousand Services has this many.
pub fn settings_are_found_behind_eight_thousand_variables(
    rig: &Rig,
    agent: &Agent<'_>,
) -> Result<()> {
    let proxy = StandIn::answering(&rig.node, "127.0.0.1:4300", Some(403))?;
    let mut client = rig.client("app", &rig.node, CLIENTS)?;
    // Variables are passed in the order of their names, and capitals come first.
    client.envs((0..8000).map(|n| (format!("SERVICE_{n}_PORT"), "tcp://10.45.1.1:443")));
    client.env("http_proxy", "http://127.0.0.1:4300").env("no_proxy", "localhost");
    Script::new(proxy.address, get("crowded.svc")).run(&mut client)?;
    let diagnosis = &agent.finding_for("crowded.svc")?["diagnosis"];
    ensure!(diagnosis["cause"] == "entry_missing", "{diagnosis}");
    ensure!(!diagnosis["summary"].to_string().contains("not read in full"), "{diagnosis}");
    Ok(())
}

/// A sidecar's own request, and one from another pod, still count.
pub fn a_request_that_a_sidecar_passes_on_counts_once(rig: &Rig, agent: &Agent<'_>) -> Result<()> {
    let proxy = StandIn::answering(&rig.node, "127.0.0.1:4400", Some(403))?;
    let before = agent.metrics()?.sum(MISROUTED);
    for (process, pod, target) in [
        ("app", 1, "meshed.svc:443"),
        ("envoy", 2, "meshed.svc:443"),
        ("envoy", 1, "meshed.svc:443"),
        ("app", 1, "ambient.svc:443"),
        ("ztunnel", 3, "ambient.svc:443"),
        ("envoy", 1, "own.svc:443"),
    ] {
        let cgroup = format!("watched/kubepods/pod{pod:08}-0000-4000-8000-000000000000/{process}");
        let mut client = rig.client(process, &rig.node, &cgroup)?;
        client.envs((process == "app").then_some(("https_proxy", "http://127.0.0.1:4400")));
        Script::new(proxy.address, connect(target)).run(&mut client)?;
    }
    agent.finding_for("own.svc")?;
    agent.counts(&[(MISROUTED, before + 4)])?;
    let findings = agent.findings()?;
    let here = findings.iter().filter(|finding| finding["proxy"] == "127.0.0.1:4400");
    let senders: Vec<_> = here.map(|finding| &finding["source"]["process"]).collect();
    ensure!(senders == ["app", "envoy", "app", "envoy"], "{senders:?}");
    Ok(())
}

/// The CNI attaches without flags, and detaches all that it finds.
pub fn a_cni_has_its_hooks_before_and_after_the_agent_starts(rig: &Rig) -> Result<()> {
    let cni = OtherOwner::attach(&rig.watched()?, &CNI)?;
    let agent = rig.agent("")?;
    let proxy = StandIn::answering(&rig.node, "127.0.0.1:3128", Some(403))?;
    let is_diagnosed = |host: &str| {
        ask(rig, ("http_proxy", "egress:3128"), &proxy.address.to_string(), get(host))?;
        let finding = agent.finding_for(host)?;
        ensure!(finding["diagnosis"]["cause"] == "no_proxy_unset", "{finding}");
        Ok(())
    };
    is_diagnosed("beside.svc")?;
    ensure!(cni.detach_all()? == CNI.len());
    is_diagnosed("without.svc")?;
    let _restarted = OtherOwner::attach(&rig.watched()?, &CNI)?;
    is_diagnosed("after.svc")
}

/// An allow rule on the process goes on matching, and another process is still diagnosed.
pub fn a_connection_from_before_the_start_keeps_its_process(rig: &Rig) -> Result<()> {
    let proxy = StandIn::answering(&rig.node, "127.0.0.1:3128", Some(403))?;
    let request = send("GET http://kept.svc/ HTTP/1.1\r\n\r\n");
    let answer = Step::Until("done".into());
    let steps = [request.clone(), answer.clone(), Step::Pause, request, answer];
    let mut clients = Vec::new();
    for name in ["backup", "app"] {
        let mut command = rig.client(name, &rig.node, CLIENTS)?;
        command.env("http_proxy", "http://egress:3128");
        let mut client = Script::new(proxy.address, steps.clone()).start(&mut command)?;
        client.paused()?;
        clients.push(client);
    }
    let rules = rig.file("config.yaml", "allow: {reason: meant, source: {process: backup}}")?;
    let agent = rig.agent(&format!("--proxy 3128 --config {}", rules.display()))?;
    let pids =
        clients.into_iter().map(crate::script::Client::finish).collect::<Result<Vec<_>>>()?;
    agent.counts(&[(r#"requests_total{verdict="allowed"}"#, 1), (MISROUTED, 1)])?;
    let finding = agent.finding_for("kept.svc")?;
    ensure!(finding["source"]["pid"] == pids[1], "{finding}");
    ensure!(finding["diagnosis"]["cause"] == "no_proxy_unset", "{finding}");
    Ok(())
}
