//! Who is named as the sender, and what allow rules make of it.

use anyhow::Result;
use rig::process::Signal;
use rig::script::{Script, Step, connect, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};
use serde_json::{Value, json};

use crate::{ALLOWED, LOCAL_PROXY, MISROUTED, USUAL};

const UID: &str = "0f6c3e1a-7b2d-4c59-9e80-1a2b3c4d5e6f";

fn without_pid(finding: &Value, pid: u32) -> Value {
    let mut source = finding["source"].clone();
    assert_eq!(source.as_object_mut().and_then(|fields| fields.remove("pid")), Some(pid.into()));
    source
}

#[test]
fn a_sender_is_named_after_it_and_its_cgroup_are_gone() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let id = "ab12".repeat(16);
    let in_pod = json!({"kind": "pod", "process": "app", "pod_uid": UID, "container_id": id});
    let in_unit = |unit, workload| {
        json!({
            "kind": "host",
            "process": "app",
            "unit": unit,
            "workload": workload,
        })
    };
    let cases = [
        (format!("kubepods/burstable/pod{UID}/{id}"), in_pod.clone()),
        (
            format!(
                "containerd.service/kubepods-besteffort-pod{}.slice:cri-containerd:{id}",
                UID.replace('-', "_")
            ),
            in_pod.clone(),
        ),
        (
            format!("kubepods.slice/kubepods-pod{}.slice/crio-{id}.scope", UID.replace('-', "_")),
            in_pod,
        ),
        ("system.slice/k3s.service".into(), in_unit("k3s.service", "k3s.service")),
        ("user.slice/session-12.scope".into(), in_unit("session-12.scope", "session.scope")),
        ("plain".into(), json!({"kind": "host", "process": "app", "workload": "app"})),
    ];
    agent.process.signal(Signal::STOP)?;
    let mut pids = Vec::new();
    for (port, (cgroup, _)) in cases.iter().enumerate() {
        let cgroup = format!("watched/{cgroup}");
        let mut client = rig.client("app", &rig.node, &cgroup)?;
        let script = Script::new(proxy.address, connect(&format!("localhost:{port}")));
        pids.push(script.run(client.env("RIG_THREAD", "pool-1-thread-3"))?);
        std::fs::remove_dir(rig.cgroup(&cgroup)?)?;
    }
    agent.process.signal(Signal::CONT)?;
    agent.counts(&[
        (MISROUTED, 6),
        (r#"misrouted_requests_total{source_workload="session.scope"}"#, 1),
    ])?;
    for ((finding, pid), (_, want)) in agent.stop()?.iter().zip(pids).zip(cases) {
        assert_eq!(without_pid(finding, pid), want);
    }
    Ok(())
}

#[test]
fn a_kernel_without_btf_still_names_the_unit() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let wrapper = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        "mount -t tmpfs none /sys/kernel/btf; exec \"$@\"",
        "sh",
    ];
    let mut agent = rig.launch_through(&wrapper, "watched/agent", USUAL)?.ready()?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let mut client = rig.client("app", &rig.node, "watched/k3s.service")?;
    Script::new(proxy.address, connect("localhost:1"))
        .run(client.env("http_proxy", LOCAL_PROXY))?;
    let findings = agent.stop()?;
    assert_eq!(findings[0]["source"]["unit"], "k3s.service");
    assert_eq!(findings[0]["diagnosis"]["cause"], "unknown");
    assert!(agent.stderr().contains("cannot read processes in the kernel"));
    Ok(())
}

#[test]
fn a_probe_is_known_by_its_user_agent_or_by_what_the_kubelet_asks_for() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let cases = [
        ("k3s-server", "GET http://10.44.0.1/", "kube-probe/1.20", "probe"),
        ("k3s-server", "GET http://10.44.0.2/", "kube-lifecycle/1.26", "probe"),
        ("kubelet", "GET http://10.44.0.3/", "Go-http-client/1.1", "probe"),
        ("kubelet", "GET http://10.45.0.4/", "Go-http-client/1.1", "host"),
        ("kubelet", "CONNECT 10.44.0.5:443", "Go-http-client/1.1", "host"),
        ("app", "GET http://10.44.0.6/", "Go-http-client/1.1", "host"),
    ];
    for (name, line, user_agent, _) in cases {
        let steps =
            [send(format!("{line} HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n")), Step::Reply];
        Script::new(proxy.address, steps).run(&mut rig.client(name, &rig.node, CLIENTS)?)?;
    }
    let kinds: Vec<_> =
        agent.stop()?.iter().map(|finding| finding["source"]["kind"].clone()).collect();
    assert_eq!(kinds, cases.map(|(.., kind)| kind));
    Ok(())
}

#[test]
fn allow_rules_match_on_every_field_until_they_expire() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let config = rig.file(
        "config.yaml",
        "allow:
           - {reason: tunnels on purpose, source: {process: konnectivity-server}, target: 10.44.0.0/16}
           - {reason: a bastion, source: {workload: backup.service}, proxy: 3128, expires: 2999-01-01}
           - {reason: another proxy, target: db.prod.svc, proxy: '127.0.0.1:9'}
           - {reason: one port, target: 'cache.prod.svc:6379'}
           - {reason: long ago, kind: loopback, expires: 2001-01-01}
           - {reason: a namespace, source: {namespace: prod}}",
    )?;
    let agent = rig.agent(&format!("{USUAL} --config {}", config.display()))?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let (mut allowed, mut misrouted) = (0, 0);
    for (name, cgroup, target, is_allowed) in [
        ("konnectivity-server", CLIENTS, "10.44.0.9:443", true),
        ("konnectivity-server", CLIENTS, "10.45.0.9:443", false),
        ("app", CLIENTS, "10.44.0.9:443", false),
        ("app", "watched/backup.service", "10.45.0.1:443", true),
        ("app", CLIENTS, "db.prod.svc:5432", false),
        ("app", CLIENTS, "cache.prod.svc:6379", true),
        ("app", CLIENTS, "cache.prod.svc:80", false),
        ("app", CLIENTS, "localhost:80", false),
    ] {
        Script::new(proxy.address, connect(target))
            .run(&mut rig.client(name, &rig.node, cgroup)?)?;
        *if is_allowed { &mut allowed } else { &mut misrouted } += 1;
        agent.counts(&[
            (ALLOWED, allowed),
            (MISROUTED, misrouted),
            ("misrouted_requests_total", misrouted),
        ])?;
    }
    assert!(agent.stderr().contains("\"long ago\" has expired"));
    let status: serde_json::Value = serde_json::from_str(&agent.status("json")?)?;
    let matches = [0, 1, 2, 3, 4, 5].map(|n| status["allow_rules"][n]["matches"].clone());
    assert_eq!(matches, [1, 1, 0, 1, 0, 0]);
    let text = agent.status("text")?;
    assert!(
        text.contains("4. one port: once\n  5. long ago (last day 2001-01-01): never"),
        "{text}"
    );
    Ok(())
}
