//! The bounds that only a running agent has, each at its edge.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::Result;
use rig::dns::StandInDns;
use rig::process::Signal;
use rig::script::{Script, Step, connect};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};
use serde_json::{Value, json};

use crate::{EXTERNAL, LOCAL_PROXY, MISROUTED, USUAL};

/// With a neighbour of it on loopback, a connection to it is refused.
const SITE: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 7);
const NEIGHBOUR: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);

/// Makes `unit` look `name` up, and then try in vain to reach `address`.
fn bypass(rig: &Rig, unit: &str, name: &str, address: Ipv4Addr) -> Result<()> {
    let mut client = rig.client("app", &rig.node, &format!("watched/{unit}"))?;
    Script::in_vain((address, 443).into(), Some(name)).run(&mut client).map(drop)
}

#[test]
fn an_address_within_512_bytes_of_a_dns_answer_gets_its_name() -> Result<()> {
    for (bytes, host) in [(512, json!("registry.example.com")), (513, Value::Null)] {
        let rig = Rig::new("ebpf")?;
        rig.node.add_to_loopback(NEIGHBOUR)?;
        let agent = rig.agent(USUAL)?;
        let _dns = StandInDns::with_answers_of(&rig.node, bytes, |_| Some(SITE))?;
        bypass(&rig, "app.service", "registry.example.com", SITE)?;
        let target = &agent.fault_of("app.service")?["target"];
        assert_eq!((&target["host"], &target["address"]), (&host, &json!(SITE)), "{bytes}");
    }
    Ok(())
}

#[test]
fn a_flood_of_dns_answers_loses_its_own_names_and_no_other_workloads() -> Result<()> {
    const FLOOD: u32 = 2000;
    let rig = Rig::new("ebpf")?;
    rig.node.add_to_loopback(NEIGHBOUR)?;
    let agent = rig.agent(USUAL)?;
    // The two lookups after the flood each get an address of their own.
    let address = |n: u32| Ipv4Addr::from_bits(SITE.to_bits() + (n + 1).saturating_sub(FLOOD));
    let _dns = StandInDns::start(&rig.node, move |n| Some(address(n)))?;
    agent.process.signal(Signal::STOP)?;
    let flood = Script::in_vain("127.0.0.1:9".parse()?, Some("h{n}.example.com"));
    flood.times(FLOOD.into()).run(&mut rig.client("app", &rig.node, "watched/flood.service")?)?;
    bypass(&rig, "flood.service", "lost.example.com", address(FLOOD))?;
    bypass(&rig, "quiet.service", "kept.example.com", address(FLOOD + 1))?;
    agent.process.signal(Signal::CONT)?;
    assert_eq!(agent.fault_of("flood.service")?["target"]["host"], Value::Null);
    assert_eq!(agent.fault_of("quiet.service")?["target"]["host"], "kept.example.com");
    Ok(())
}

#[test]
fn a_request_to_a_new_proxy_is_caught_however_many_connections_came_between() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("")?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let mut client = rig.client("app", &rig.node, CLIENTS)?;
    let script = Script::new(proxy.address, [vec![Step::Pause], connect("db.svc:443")].concat());
    let mut slow = script.start(client.env("https_proxy", LOCAL_PROXY))?;
    slow.paused()?;
    rig.play(&Script::in_vain("127.0.0.1:9".parse()?, None).times(3 * 16_384))?;
    let pid = slow.finish()?;
    let finding = agent.finding_for("db.svc")?;
    assert_eq!(finding["source"]["pid"], pid);
    assert_eq!(finding["diagnosis"]["cause"], "no_proxy_unset");
    Ok(())
}

#[test]
fn the_first_32_shared_libraries_help_to_recognise_a_client() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let folder = rig.path("lib");
    fs::create_dir(&folder)?;
    let library = |name: String| {
        let any = format!("/usr/lib/{}-linux-gnu/libdl.so.2", std::env::consts::ARCH);
        fs::copy(any, folder.join(&name)).map(|_| folder.join(name))
    };
    let mut fixes = Vec::new();
    for place in [32, 33] {
        // The kernel's own library is always the first.
        let names = (2..place).map(|n| format!("lib{n}.so")).chain(["libjvm.so".to_owned()]);
        let libraries = names.map(library).collect::<Result<Vec<_>, _>>()?;
        let (host, mut client) =
            (format!("10.45.0.{place}"), rig.client("app", &rig.node, CLIENTS)?);
        client.env("LD_PRELOAD", std::env::join_paths(libraries)?).env("https_proxy", LOCAL_PROXY);
        // Beside a variable, the properties count only in a JVM.
        client.env("JAVA_TOOL_OPTIONS", "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128");
        Script::new(proxy.address, connect(&format!("{host}:443"))).run(&mut client)?;
        fixes.push(agent.finding_for(&host)?["diagnosis"]["fix"].to_string());
    }
    let property = "nonProxyHosts";
    assert!(fixes[0].contains(property) && !fixes[1].contains(property), "{fixes:#?}");
    Ok(())
}

#[test]
fn a_node_has_256_addresses_of_its_own() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    rig.node.sh("for n in $(seq 0 256); do echo addr add 2001:db8::1:$n dev lo; done | ip -b -")?;
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(200))?;
    rig.play(&Script::new(proxy.address, connect("[2001:db8::1:{n}]:443")).times(257))?;
    agent.counts(&[(MISROUTED, 256), (EXTERNAL, 1)]).map(drop)
}

#[test]
fn the_text_of_status_shows_50_allow_rules() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    for (count, is_cut) in [(50, false), (51, true)] {
        let rule = |n| json!({"reason": format!("rule-{n}"), "target": format!("h{n}.svc")});
        let rules: Vec<_> = (1..=count).map(rule).collect();
        let config = rig.file("config.yaml", json!({"allow": rules}).to_string())?;
        let agent = rig.agent(&format!("{USUAL} --config {}", config.display()))?;
        let text = agent.status("text")?;
        assert!(text.contains("50. rule-50") && !text.contains("rule-51"), "{text}");
        assert_eq!(text.contains("and 1 more rule,"), is_cut, "{text}");
        assert!(agent.status("json")?.contains(&format!("rule-{count}")));
    }
    Ok(())
}
