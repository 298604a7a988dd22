//! Failures that are neither a bypass nor a proxy failure, and must raise nothing.

use std::time::Instant;

use anyhow::{Result, ensure};
use rig::firewalled::{CLOSED_PORT, ExternalNames, PROXY_URL};
use rig::process::Signal;
use rig::proxies::{Mode, PASSWORD, USER};
use rig::stand_in::StandIn;
use rig::topology::PROXY;
use rig::{Rig, eventually};

use crate::node::{NO_ADDRESS, NO_CONNECTION, Node, TOLD, UNREAD};
use crate::{EXTERNAL, unreadable};

#[test]
fn looking_up_the_proxy_excuses_no_lookup_even_if_the_agent_is_behind() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::DoNotResolve)?;
    node.agent.process.signal(Signal::STOP)?;
    node.curl(&[("http_proxy", PROXY_URL)], "http://reset.example.com/", 0)?;
    node.curl(&[UNREAD], "http://reset.example.com/", NO_ADDRESS)?;
    node.agent.process.signal(Signal::CONT)?;
    assert_eq!(node.agent.fault_of("app.service")?["outcome"], "no_such_name");
    Ok(())
}

#[test]
fn the_same_rig_does_show_a_real_fault() -> Result<()> {
    for (names, code) in
        [(ExternalNames::Resolve, NO_CONNECTION), (ExternalNames::DoNotResolve, NO_ADDRESS)]
    {
        let rig = Rig::new("ebpf")?;
        let node = Node::new(&rig, TOLD, names)?;
        node.curl(&[UNREAD], "http://reset.example.com/", code)?;
        let complaint = node.expect_silence().unwrap_err().to_string();
        ensure!(complaint.contains("variable_not_read"), complaint);
    }
    Ok(())
}

#[test]
fn a_failed_ipv6_attempt_followed_by_ipv4() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let listed = [("http_proxy", PROXY_URL), ("no_proxy", "dual.example.com")];
    node.curl(&listed, "-6 http://dual.example.com/ --next --fail -4 http://dual.example.com/", 0)?;
    let through = "--proxy http://dual.corp.example:3128 http://reset.example.com/";
    let dual_proxy = [("http_proxy", "http://dual.corp.example:3128")];
    node.curl(&dual_proxy, &format!("-6 {through} --next --fail -4 {through}"), 0)?;
    node.await_bypass_watch("watching", 0)?;
    node.expect_silence()
}

#[test]
fn a_database_or_a_service_that_is_down() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node =
        Node::new(&rig, &format!("{TOLD} --service-cidr 203.0.113.8/32"), ExternalNames::Resolve)?;
    // The proxy's name has the port of two of them.
    let variables = [UNREAD, ("https_proxy", "http://proxy.corp.example:8080")];
    for place in [
        "prohibited.example.com:5432",
        "db.prod:8080",
        "10.45.0.7:8080",
        "wiki:443",
        "203.0.113.8:443",
    ] {
        node.curl(&variables, &format!("http://{place}/"), NO_CONNECTION)?;
    }
    node.expect_silence()
}

#[test]
fn a_407_that_is_answered_with_a_password() -> Result<()> {
    for backend in ["ebpf", "netfilter"] {
        let rig = Rig::new(backend)?;
        let mut node = Node::new(&rig, "--proxy 198.51.100.1:3129", ExternalNames::Resolve)?;
        node.network.start_proxy(Mode::Password, 3129)?;
        let proxy = format!("http://{USER}:{PASSWORD}@proxy.corp.example:3129");
        for url in ["http://reset.example.com/", "https://reset.example.com/"] {
            node.curl(&[("all_proxy", &proxy)], &format!("--proxy-anyauth {url}"), 0)?;
        }
        // A busy client is between a challenge and its answer at every deadline.
        node.curl(
            &[("all_proxy", &proxy)],
            "--proxy-anyauth --rate 20/s http://reset.example.com/[1-50]",
            0,
        )?;
        eventually(|| {
            ensure!(node.agent.metrics()?.sum(EXTERNAL) >= 55, "the requests were not seen");
            Ok(())
        })?;
        node.expect_silence()?;
    }
    Ok(())
}

#[test]
fn a_407_that_is_answered_only_after_a_pause() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut node = Node::new(&rig, "--proxy 198.51.100.1:3129", ExternalNames::Resolve)?;
    node.network.start_proxy(Mode::Password, 3129)?;
    let (url, proxy) = ("http://reset.example.com/", "-x http://proxy.corp.example:3129");
    let again = format!("--next --fail {proxy} -U {USER}:{PASSWORD} {url}");
    let start = Instant::now();
    node.curl(&[], &format!("--rate 24/m {proxy} {url} {again}"), 0)?;
    ensure!(start.elapsed().as_millis() > 2400, "curl made no pause");
    node.agent.counts(&[(EXTERNAL, 2)])?;
    node.expect_silence()
}

#[test]
fn a_proxy_that_has_only_an_ipv6_address() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, "", ExternalNames::Resolve)?;
    let proxy = StandIn::answering(&node.network.topology.corp, "[2001:db8::1]:3128", Some(200))?;
    let url = format!("http://six.example.org:{}", proxy.address.port());
    node.curl(&[("http_proxy", &url)], "http://reset.example.com/", 0)?;
    node.agent.counts(&[(EXTERNAL, 1)])?;
    node.expect_silence()
}

#[test]
fn a_failure_beside_a_test_that_has_a_proxy_of_its_own_on_loopback() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, "", ExternalNames::Resolve)?;
    let _proxy = StandIn::answering(&rig.node, "127.0.0.1:8899", Some(200))?;
    let own = [("http_proxy", "http://127.0.0.1:8899")];
    node.curl_in("test.service", &own, "http://www.example.com/", 0)?;
    node.agent.await_proxy("127.0.0.1:8899 environment 1")?;
    node.curl(&[], "http://reset.example.com/", NO_CONNECTION)?;
    node.await_bypass_watch("no_proxy_known", 1)?;
    node.expect_silence()
}

#[test]
fn ssh_by_a_process_that_has_no_proxy_or_lists_the_host() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    for variables in [&[][..], &[("https_proxy", PROXY_URL), ("no_proxy", ".example.com")]] {
        let mut ssh =
            node.network.client("app.service", &["ssh", "-F", "none", "reset.example.com"])?;
        ensure!(ssh.envs(variables.iter().copied()).output()?.status.code() == Some(255));
    }
    node.expect_silence()
}

#[test]
fn a_real_https_proxy() -> Result<()> {
    for backend in ["ebpf", "netfilter"] {
        let rig = Rig::new(backend)?;
        let mut node = Node::new(&rig, "--proxy 198.51.100.1:3443", ExternalNames::Resolve)?;
        node.network.start_tls_server(PROXY, 3443)?;
        let request = format!(
            "--proxy-cacert {} http://reset.example.com/",
            node.network.certificate.display()
        );
        node.curl(&[("http_proxy", "https://proxy.corp.example:3443")], &request, 0)?;
        node.agent.counts(&[(&unreadable("tls"), 1)])?;
        if backend == "ebpf" {
            // Nothing listens on its IPv6 address.
            let request = "--proxy-insecure http://reset.example.com/";
            let dual = [("http_proxy", "https://dual.corp.example:3443")];
            node.curl(&dual, &format!("-6 {request} --next --fail -4 {request}"), 0)?;
        }
        node.expect_silence()?;
    }
    Ok(())
}

#[test]
fn misses_on_the_search_path() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::DoNotResolve)?;
    for found in ["wiki", "db.prod", "wiki.corp.example"] {
        node.curl(&[UNREAD], &format!("http://{found}/"), 0)?;
    }
    for internal in ["absent", "absent.prod", "kafka-0.kafka", "absent.prod.svc", "absent.corp"] {
        node.curl(&[UNREAD], &format!("http://{internal}/"), NO_ADDRESS)?;
    }
    node.curl(&[UNREAD, ("no_proxy", ".corp.example")], "http://absent.corp.example/", NO_ADDRESS)?;
    node.curl(&[], "http://absent/", NO_ADDRESS)?;
    node.expect_silence()
}

#[test]
fn one_name_that_resolves_excuses_no_lookup_of_another_site() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    node.curl(&[], "http://reset.example.com:5432/", NO_CONNECTION)?;
    node.curl(&[UNREAD], "http://absent.example.org/", NO_ADDRESS)?;
    assert_eq!(node.agent.fault_of("app.service")?["outcome"], "no_such_name");
    Ok(())
}

#[test]
fn a_mistyped_name_where_external_names_resolve() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    node.curl(&[], "http://reset.example.com:5432/", NO_CONNECTION)?;
    node.curl(&[UNREAD], "http://rest.example.com/", NO_ADDRESS)?;
    node.await_bypass_watch("watching", 1)?;
    node.expect_silence()
}

#[test]
fn a_site_that_is_down_on_a_node_where_direct_access_works() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    for domain in ["com", "net", "org"] {
        node.curl_in(
            &format!("{domain}.service"),
            &[],
            &format!("http://open.example.{domain}/"),
            0,
        )?;
    }
    node.curl(&[], "http://reset.example.com/", NO_CONNECTION)?;
    node.curl(&[], &format!("http://open.example.com:{CLOSED_PORT}/"), NO_CONNECTION)?;
    node.await_bypass_watch("direct_access_works", 2)?;
    ensure!(node.agent.status("text")?.contains("Direct access to the Internet works"));
    ensure!(node.agent.faults()?.is_empty());
    // It was meant to use the proxy all the same.
    node.curl_in("set.service", &[UNREAD], "http://reset.example.com/", NO_CONNECTION)?;
    assert_eq!(node.agent.fault_of("set.service")?["severity"], "error");
    Ok(())
}

#[test]
fn neither_one_allowed_site_nor_one_tenants_successes_hide_a_bypass() -> Result<()> {
    for successes in
        [[("a", "com"), ("b", "com"), ("c", "com")], [("a", "com"), ("a", "net"), ("a", "org")]]
    {
        let rig = Rig::new("ebpf")?;
        let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
        for (unit, domain) in successes {
            node.curl_in(
                &format!("{unit}.service"),
                &[],
                &format!("http://open.example.{domain}/"),
                0,
            )?;
        }
        node.curl(&[], "http://reset.example.com/", NO_CONNECTION)?;
        assert_eq!(node.agent.fault_of("app.service")?["diagnosis"]["cause"], "proxy_unset");
        node.agent.counts(&[(r#"faults_total{severity="warning"}"#, 1)])?;
        node.await_bypass_watch("watching", 0)?;
    }
    Ok(())
}

#[test]
fn a_listed_site_that_was_reached_directly_and_then_goes_down() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let listed = [("http_proxy", PROXY_URL), ("no_proxy", ".example.com")];
    node.curl(&listed, "http://open.example.com/", 0)?;
    node.network.topology.corp.sh("nft add rule inet firewall input tcp dport 80 reject")?;
    node.curl(&listed, "http://open.example.com/", NO_CONNECTION)?;
    node.await_bypass_watch("watching", 1)?;
    node.expect_silence()
}

#[test]
fn any_failure_on_a_node_that_knows_no_proxy() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, "", ExternalNames::Resolve)?;
    node.curl(&[], "https://reset.example.com/", NO_CONNECTION)?;
    node.curl(&[], "http://absent.example.com/", NO_ADDRESS)?;
    node.await_bypass_watch("no_proxy_known", 2)?;
    node.expect_silence()
}

#[test]
fn a_client_that_gives_up_within_a_second() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    // A race between two addresses ends like this.
    let script = "import socket; s = socket.socket(); s.setblocking(False); s.connect_ex(('203.0.113.7', 443)); s.close()";
    ensure!(node.network.client("app.service", &["python3", "-c", script])?.status()?.success());
    node.expect_silence()
}

#[test]
fn anything_direct_when_bypasses_are_not_looked_for() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, &format!("{TOLD} --find-bypasses false"), ExternalNames::Resolve)?;
    node.curl(&[UNREAD], "http://reset.example.com/", NO_CONNECTION)?;
    node.await_bypass_watch("off", 0)?;
    ensure!(node.agent.status("text")?.contains("Traffic that skips the proxy is not watched"));
    node.expect_silence()
}
