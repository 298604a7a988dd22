//! Real TLS in tunnels through real Squid, as each back end sees it.

use anyhow::{Result, ensure};
use rig::Rig;
use rig::firewalled::ExternalNames;
use rig::process::output;
use rig::proxies::{Mode, Product};
use serde_json::Value;

use crate::node::{Node, TOLD};
use crate::{EXTERNAL, UNREADABLE};

on_every_backend!(
    no_harmless_use_of_a_tunnel_is_taken_for_a_rejection,
    rejections_for_several_sites_point_at_the_proxy_and_a_misroute_stays_one_finding,
    a_rejection_is_seen_through_socks_too,
);

const INSPECTING: [(&str, &str); 1] = [("https_proxy", "http://198.51.100.1:3129")];
const DISTRUSTED: i32 = 60;

fn no_harmless_use_of_a_tunnel_is_taken_for_a_rejection(rig: &Rig) -> Result<()> {
    let mut node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    node.network.start_site("203.0.113.10", 443)?;
    node.network.start_site("203.0.113.10", 8443)?;
    let ways = [
        ("trusted", 1),
        ("resumed", 2),
        ("cancelled", 2),
        ("spares", 5),
        ("plain", 1),
        ("mutual", 1),
    ];
    for (way, tunnels) in ways {
        let words = ["/usr/bin/python3", "-c", include_str!("tunnels.py"), way];
        let mut client = node.network.client("app.service", &words)?;
        output(client.arg(&node.network.certificate).arg(&node.network.key))?;
        node.agent.counts(&[(EXTERNAL, 6 * tunnels), (UNREADABLE, 0)])?;
        // A new agent each time, or one way's success would excuse the next.
        node.agent.terminate()?;
        ensure!(node.agent.printed()?.is_empty(), "{way}: {}", node.agent.stdout());
        node.agent = rig.agent(TOLD)?;
    }
    Ok(())
}

fn rejections_for_several_sites_point_at_the_proxy_and_a_misroute_stays_one_finding(
    rig: &Rig,
) -> Result<()> {
    let flags = "--proxy 198.51.100.1:3129 --service-cidr 10.45.0.0/16";
    let mut node = Node::new(rig, flags, ExternalNames::Resolve)?;
    node.network.start_proxy(Mode::Inspect, 3129)?;
    let summary = |fault: &Value| fault["diagnosis"]["summary"].to_string();
    node.curl(&INSPECTING, "https://open.example.com/", DISTRUSTED)?;
    node.agent.counts(&[(r#"faults_total{cause="certificate_rejected",severity="error"}"#, 1)])?;
    let first = &node.agent.faults()?[0];
    ensure!(
        first["diagnosis"]["certain"] == true && summary(first).contains("site's own"),
        "{first}"
    );

    node.curl(&INSPECTING, "https://10.45.0.7/", DISTRUSTED)?;
    assert_eq!(node.agent.finding_for("10.45.0.7")?["certificate_rejected"], true);

    node.curl(&INSPECTING, "https://open.example.{net,org}/", DISTRUSTED)?;
    node.agent.counts(&[("faults_total", 3)])?;
    let last = &node.agent.faults()?[0];
    ensure!(summary(last).contains("most likely inspects TLS"), "{last}");
    println!("{}", node.agent.status("text")?);
    node.agent.terminate()?;
    assert_eq!(node.agent.printed()?.len(), 4);
    Ok(())
}

fn a_rejection_is_seen_through_socks_too(rig: &Rig) -> Result<()> {
    let node = Node::new(rig, "--proxy 198.51.100.1:1080", ExternalNames::Resolve)?;
    let corp = &node.network.topology.corp;
    let _proxy = rig.proxy(Product::Microsocks, Mode::Allow, corp, "198.51.100.1:1080".parse()?)?;
    let request = format!("--cacert {} https://203.0.113.8/", rig.company_ca()?.0.display());
    node.curl(&[("all_proxy", "socks5://198.51.100.1:1080")], &request, DISTRUSTED)?;
    node.agent.counts(&[(r#"faults_total{cause="certificate_rejected"}"#, 1)]).map(drop)
}
