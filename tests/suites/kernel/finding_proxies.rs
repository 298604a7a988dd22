//! Finding the proxies, showing them, and living beside other programs' hooks.

use anyhow::{Result, ensure};
use rig::hooks::{self, OtherOwner};
use rig::script::{Script, Step, connect, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig, eventually, unnamed_proxies};

use crate::{LOCAL_PROXY, MISROUTED, UNREADABLE, unreadable};

macro_rules! with_an_agent_of_its_own {
    ($($scenario:ident),* $(,)?) => {$(
        #[test]
        fn $scenario() -> Result<()> {
            let rig = Rig::new("ebpf")?;
            unnamed_proxies::$scenario(&rig, &rig.agent("")?)
        }
    )*};
}

with_an_agent_of_its_own!(
    the_first_request_to_a_proxy_that_its_sender_names_is_diagnosed,
    other_protocols_give_nothing,
    a_tunnel_that_no_setting_names_is_only_listed,
    settings_are_found_behind_eight_thousand_variables,
    a_request_that_a_sidecar_passes_on_counts_once,
);

#[test]
fn a_cni_has_its_hooks_before_and_after_the_agent_starts() -> Result<()> {
    unnamed_proxies::a_cni_has_its_hooks_before_and_after_the_agent_starts(&Rig::new("ebpf")?)
}

#[test]
fn a_connection_from_before_the_start_keeps_its_process() -> Result<()> {
    unnamed_proxies::a_connection_from_before_the_start_keeps_its_process(&Rig::new("ebpf")?)
}

/// Has a process in `cgroup`, whose proxy is `url`, send `steps` to `server`.
fn ask(rig: &Rig, cgroup: &str, url: &str, server: &str, steps: Vec<Step>) -> Result<()> {
    let mut client = rig.client("app", &rig.node, cgroup)?;
    Script::new(server.parse()?, steps).run(client.env("https_proxy", url)).map(drop)
}

#[test]
fn a_mistyped_proxy_hides_nothing_and_is_pointed_out() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("--proxy 127.0.0.1:3182")?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    assert!(!agent.status("text")?.contains("has had no request"));
    ask(&rig, CLIENTS, LOCAL_PROXY, LOCAL_PROXY, connect("db.svc:443"))?;
    agent.counts(&[(MISROUTED, 1), ("proxies", 2), (r#"proxies{origin="environment"}"#, 1)])?;
    assert_eq!(agent.proxies()?, ["127.0.0.1:3182 configured 0", "127.0.0.1:3128 environment 1"]);
    let status = agent.status("text")?;
    let opening: Vec<_> = status.lines().skip(2).take(5).collect();
    let expected = [
        "PROXY           ORIGIN       REQUESTS",
        "127.0.0.1:3182  configured   0",
        "127.0.0.1:3128  environment  1",
        "Warning: the configured proxy 127.0.0.1:3182 has had no request while",
        "127.0.0.1:3128 has had some; check its address.",
    ];
    assert_eq!(opening, expected);
    eventually(|| {
        ensure!(agent.stderr().matches("127.0.0.1:3182 has had no request").count() == 1);
        Ok(())
    })
}

#[test]
fn finding_can_be_switched_off() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent("--proxy 3129 --find-proxies false")?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    ask(&rig, CLIENTS, LOCAL_PROXY, LOCAL_PROXY, connect("db.svc:443"))?;
    assert!(agent.stop()?.is_empty());
    assert!(rig.launch("--find-proxies false")?.error()?.contains("no proxy to watch"));
    Ok(())
}

#[test]
fn an_agent_that_can_find_no_proxy_and_knows_none_is_not_ready() -> Result<()> {
    for (backend, flags) in [("netfilter", ""), ("ebpf", "--read-process false")] {
        let rig = Rig::new(backend)?;
        let agent = rig.launch(flags)?.start()?;
        eventually(|| {
            let (status, reason) = agent.get("/readyz")?;
            ensure!(status == 503 && reason.contains("pass --proxy"), "{reason}");
            Ok(())
        })?;
        agent.counts(&[("capture_up", 0)])?;
    }
    Ok(())
}

#[test]
fn a_pod_that_names_proxies_without_end_takes_only_its_share() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("")?;
    let _proxy = StandIn::answering(&rig.node, "0.0.0.0:3128", Some(403))?;
    for n in 2..42 {
        let greedy = format!("watched/kubepods/pod00000001-0000-4000-8000-000000000000/run-{n}");
        ask(&rig, &greedy, "egress:3128", &format!("127.0.0.{n}:3128"), connect("db.svc:443"))?;
    }
    ask(&rig, CLIENTS, "egress:3128", LOCAL_PROXY, connect("db.svc:443"))?;
    agent.counts(&[(MISROUTED, 41), ("proxies", 17), (r#"folded_total{table="proxies"}"#, 24)])?;
    agent.await_proxy("127.0.0.1:3128 environment 1")
}

#[test]
fn blind_spots_of_a_found_proxy_count_only_for_those_who_name_it() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("")?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let handshake = || vec![send("\u{16}\u{3}\u{1}\0\u{1}x"), Step::Reply];
    ask(&rig, CLIENTS, "https://egress:3128", LOCAL_PROXY, handshake())?;
    agent.counts(&[(&unreadable("tls"), 1)])?;
    eventually(|| {
        ensure!(agent.stderr().contains("watching 127.0.0.1:3128"));
        Ok(())
    })?;
    ask(&rig, CLIENTS, "http://elsewhere:8080", LOCAL_PROXY, handshake())?;
    ask(&rig, CLIENTS, "https://egress:3128", LOCAL_PROXY, handshake())?;
    ask(&rig, CLIENTS, LOCAL_PROXY, LOCAL_PROXY, connect("db.svc:443"))?;
    agent.counts(&[(MISROUTED, 1), (UNREADABLE, 2)]).map(drop)
}

#[test]
fn a_hook_that_another_program_holds_is_reported_with_its_holder() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let _holder = OtherOwner::attach(&rig.watched()?, &[hooks::SOCK_OPS])?;
    let message = rig.launch("")?.error()?;
    assert!(message.contains(hooks::NAME) && message.contains("sock_ops"), "{message}");
    assert!(!message.contains("seccomp"), "{message}");

    let as_in_a_pod = ["setpriv", "--bounding-set", "-all,+bpf,+perfmon,+net_admin"];
    let message = rig.launch_through(&as_in_a_pod, "watched/agent", "")?.error()?;
    assert!(message.contains("bpftool prog show id") && message.contains("sock_ops"), "{message}");
    Ok(())
}
