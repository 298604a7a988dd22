//! Starting, proving that it sees, failing to start, and ending.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use rig::process::Signal;
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use rig::{Rig, UNWATCHED, eventually};
use serde_json::Value;

use crate::{LOCAL_PROXY, MISROUTED, UNREADABLE, USUAL};

on_every_backend!(
    the_self_test_makes_it_ready_and_shows_nowhere,
    without_loopback_it_is_not_ready_until_there_is,
    repeats_are_folded_and_flushed_by_sigterm,
    nothing_stays_in_the_kernel_after_sigkill,
    it_runs_with_only_the_charts_capabilities,
);

fn the_self_test_makes_it_ready_and_shows_nowhere(rig: &Rig) -> Result<()> {
    let mut agent = rig.agent(USUAL)?;
    let up = format!(r#"capture_up{{backend="{}"}}"#, rig.backend);
    let metrics = agent.counts(&[
        (&up, 1),
        ("requests_total", 0),
        (UNREADABLE, 0),
        ("captured_bytes_total", 0),
    ])?;
    assert_eq!(metrics.select("requests_total").count(), 3, "each verdict is there at zero");
    assert_eq!((agent.get("/healthz")?.0, agent.get("/other")?.0), (200, 404));
    assert_eq!(agent.stop()?, Vec::<Value>::new());
    assert!(agent.stderr().contains("the self-test's request was captured"));
    Ok(())
}

fn without_loopback_it_is_not_ready_until_there_is(rig: &Rig) -> Result<()> {
    rig.node.sh("ip link set lo down")?;
    let agent = rig.launch(&format!("{USUAL} --listen 0.0.0.0:0"))?.start()?;
    eventually(|| {
        ensure!(agent.status("text")?.contains("NOT READY: the self-test failed"));
        Ok(())
    })?;
    rig.node.sh("ip link set lo up")?;
    agent.counts(&[("capture_up", 1)]).map(drop)
}

fn repeats_are_folded_and_flushed_by_sigterm(rig: &Rig) -> Result<()> {
    let mut agent = rig.agent(&format!("{USUAL} --node-name n1"))?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for _ in 0..5 {
        rig.play(&Script::new(proxy.address, connect("10.45.0.1:443")))?;
    }
    agent.counts(&[(MISROUTED, 5)])?;
    let table = agent.status("text")?;
    assert!(
        table.contains(": 5 times, last ") && table.contains("10.45.0.1:443 (api_server"),
        "{table}"
    );
    assert!(table.contains("(403)") && !table.contains('\x1b'), "{table}");
    assert_eq!(std::fs::metadata(&agent.socket)?.permissions().mode() & 0o777, 0o600);
    let findings = agent.stop()?;
    assert_eq!(findings.iter().map(|finding| &finding["count"]).collect::<Vec<_>>(), [1, 4]);
    assert_eq!((&findings[0]["node"], &findings[0]["status"]), (&"n1".into(), &403.into()));
    assert!(!agent.socket.exists());
    Ok(())
}

fn nothing_stays_in_the_kernel_after_sigkill(rig: &Rig) -> Result<()> {
    let mut agent = rig.agent(USUAL)?;
    assert!(!rig.installed()?.is_empty());
    agent.process.signal(Signal::KILL)?;
    agent.process.wait()?;
    eventually(|| {
        ensure!(rig.installed()?.is_empty(), rig.installed()?);
        Ok(())
    })
}

fn it_runs_with_only_the_charts_capabilities(rig: &Rig) -> Result<()> {
    let capabilities =
        if rig.backend == "ebpf" { "-all,+bpf,+perfmon,+net_admin" } else { "-all,+net_admin" };
    let wrapper = ["setpriv", "--no-new-privs", "--bounding-set", capabilities];
    let mut agent = rig.launch_through(&wrapper, "watched/agent", USUAL)?.ready()?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    rig.play(&Script::new(proxy.address, connect("10.45.0.1:443")))?;
    agent.counts(&[(MISROUTED, 1)])?;
    let want = if rig.backend == "ebpf" { "proxy_set_elsewhere" } else { "unknown" };
    assert_eq!(agent.stop()?[0]["diagnosis"]["cause"], want);
    Ok(())
}

#[test]
fn the_self_test_is_skipped_from_outside_the_cgroup() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.launch_through(&[], UNWATCHED, USUAL)?.ready()?;
    assert!(agent.stderr().contains("skipping the self-test"));
    Ok(())
}

#[test]
fn it_is_not_ready_while_it_sees_only_its_own_container() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let script =
        "mount -t tmpfs none /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; exec \"$@\"";
    let wrapper = ["unshare", "--mount", "--cgroup", "sh", "-ec", script, "sh"];
    // An empty value undoes the rig's own flag.
    let agent =
        rig.launch_through(&wrapper, "watched/agent", &format!("{USUAL} --cgroup="))?.start()?;
    eventually(|| {
        ensure!(agent.get("/readyz")?.1.contains("the agent's own container"));
        Ok(())
    })?;
    assert_eq!((agent.get("/readyz")?.0, agent.get("/healthz")?.0), (503, 200));
    agent.counts(&[("capture_up", 0)]).map(drop)
}

#[test]
fn each_failure_to_start_is_one_line_with_its_remedy() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let _taken = rig::stand_in::listen(&rig.node, "127.0.0.1:9873")?;
    let no_cgroup2 = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        "mount -t tmpfs none /sys/fs/cgroup; exec \"$@\"",
        "sh",
    ];
    let cases: [(&[&str], &str, [&str; 2]); 5] = [
        (
            &["setpriv", "--bounding-set", "-all,+bpf,+net_admin"],
            "",
            ["CAP_PERFMON", "run as root"],
        ),
        (&no_cgroup2, "--cgroup=", ["no cgroup2", "mount one"]),
        (&[], "--cgroup /tmp", ["/tmp is not a cgroup2 directory", "findmnt"]),
        (&[], "--cgroup /nowhere", ["No such file", "findmnt"]),
        (&[], "--listen 127.0.0.1:9873", ["already in use", "--listen"]),
    ];
    for (wrapper, flags, words) in cases {
        let message =
            rig.launch_through(wrapper, "watched/agent", &format!("{USUAL} {flags}"))?.error()?;
        assert!(
            message.lines().count() == 1 && words.iter().all(|word| message.contains(word)),
            "{message}"
        );
    }
    Ok(())
}

#[test]
fn a_status_socket_that_cannot_be_made_is_only_a_warning() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(&format!("{USUAL} --status-socket /proc/nowhere/status.sock"))?;
    assert!(agent.stderr().contains("`proxywatch status` will not work"));
    Ok(())
}
