//! Proxies that cannot be used, as each back end sees them.

use anyhow::Result;
use rig::firewalled::{ExternalNames, Firewalled};
use rig::proxies::Mode;
use rig::script::{Script, Step, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};

use crate::{EXTERNAL, unreadable};

on_every_backend!(each_is_counted_under_its_cause_and_the_blind_spots_go_on_counting);

fn cause(name: &str) -> String {
    format!(r#"faults_total{{fault="proxy_failure",cause="{name}"}}"#)
}

fn each_is_counted_under_its_cause_and_the_blind_spots_go_on_counting(rig: &Rig) -> Result<()> {
    let mut network = Firewalled::new(rig, ExternalNames::Resolve)?;
    network.start_proxy(Mode::Password, 3129)?;
    network.start_proxy(Mode::Deny, 3131)?;
    let ports = [3128, 3129, 3130, 3131, 3182].map(|port| format!("198.51.100.1:{port}"));
    let mut agent = rig.agent(&format!("--proxy {}", ports.join(",")))?;
    for (scheme, port) in
        [("http", 3130), ("http", 3182), ("https", 3128), ("http", 3129), ("http", 3131)]
    {
        let url = format!("https://site-{port}.example.com/");
        let mut curl =
            network.client("app.service", &["curl", "--connect-timeout", "2.5", &url])?;
        let ran = curl.env("https_proxy", format!("{scheme}://198.51.100.1:{port}")).output()?;
        assert!(!ran.status.success());
    }
    agent.counts(&[
        (&cause("proxy_unreachable"), 2),
        (&cause("proxy_scheme_wrong"), 1),
        (&cause("proxy_auth_failed"), 1),
        (&cause("proxy_denied"), 1),
        ("faults_total", 5),
        (&unreadable("connect_failed"), 2),
        (&unreadable("tls"), 1),
        (EXTERNAL, 2),
    ])?;
    agent.terminate()?;
    let printed = agent.printed()?;
    assert!(printed.iter().all(|line| line["fault"] == "proxy_failure"), "{printed:#?}");
    assert_eq!(printed.iter().filter_map(|line| line["count"].as_u64()).sum::<u64>(), 5);
    Ok(())
}

#[test]
fn a_client_that_retries_a_407_without_end_is_still_reported() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("--proxy 127.0.0.1:3128")?;
    let proxy = StandIn::answering(&rig.node, "127.0.0.1:3128", Some(407))?;
    let request = send("GET http://www.example.com/ HTTP/1.1\r\n\r\n");
    let script = Script::new(proxy.address, [request, Step::Until("done".into())]).times(50);
    script.run(&mut rig.client("app", &rig.node, CLIENTS)?)?;
    agent.counts(&[(&cause("proxy_auth_failed"), 50)]).map(drop)
}
