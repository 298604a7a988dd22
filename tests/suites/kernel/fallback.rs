//! Choosing a back end, and keeping the netfilter table in place.

use anyhow::Result;
use rig::Rig;
use rig::script::{Script, connect};
use rig::stand_in::StandIn;

use crate::{LOCAL_PROXY, MISROUTED, USUAL};

#[test]
fn auto_takes_ebpf_or_says_why_not() -> Result<()> {
    let rig = Rig::new("auto")?;
    rig.agent(USUAL)?.counts(&[(r#"capture_up{backend="ebpf"}"#, 1)])?;
    let launch = |capabilities| {
        rig.launch_through(&["setpriv", "--bounding-set", capabilities], "watched/agent", USUAL)
    };
    let agent = launch("-all,+net_admin")?.ready()?;
    agent.counts(&[(r#"capture_up{backend="netfilter"}"#, 1)])?;
    assert!(
        agent
            .stderr()
            .lines()
            .any(|line| line.contains("falling back to netfilter") && line.contains("CAP_BPF"))
    );
    let message = launch("-all")?.error()?;
    assert!(
        message.lines().count() == 1
            && message.contains("CAP_BPF")
            && message.contains("netfilter capture lacks"),
        "{message}"
    );
    Ok(())
}

#[test]
fn on_an_old_kernel_auto_takes_netfilter_and_no_rule_removes_an_entry() -> Result<()> {
    let rig = Rig::posing_as_old("auto")?;
    let agent = rig.agent(USUAL)?;
    assert!(agent.stderr().contains("needs Linux 5.10"), "{}", agent.stderr());
    assert!(!rig.rules_renew_quotas()?);
    Ok(())
}

#[test]
fn on_a_recent_kernel_rules_remove_entries() -> Result<()> {
    let rig = Rig::new("netfilter")?;
    let _agent = rig.agent(USUAL)?;
    assert!(rig.rules_renew_quotas()?);
    Ok(())
}

#[test]
fn netfilter_is_not_ready_in_a_pod_that_has_its_own_network() -> Result<()> {
    let rig = Rig::new("netfilter")?;
    let hosts = rig.file("hosts", "# Kubernetes-managed hosts file.\n")?.display().to_string();
    let wrapper =
        ["unshare", "--mount", "sh", "-ec", "mount --bind $0 /etc/hosts; exec \"$@\"", &hosts];
    let mut launch = rig.launch_through(&wrapper, "watched/agent", USUAL)?;
    launch.command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    let agent = launch.start()?;
    rig::eventually(|| {
        anyhow::ensure!(agent.get("/readyz")?.1.contains("hostNetwork"));
        Ok(())
    })
}

#[test]
fn the_table_only_logs_and_outlasts_a_flush() -> Result<()> {
    let rig = Rig::new("netfilter")?;
    let agent = rig.agent(&format!("{USUAL} --nflog-group 77"))?;
    let rules = rig.node.sh("nft list table inet proxywatch_77")?;
    assert!(rules.contains("log group 77"));
    for word in rules.split_whitespace() {
        assert!(!["drop", "reject", "queue", "ct", "mark", "accept"].contains(&word), "{rules}");
    }
    let message = rig.launch(&format!("{USUAL} --nflog-group 77"))?.error()?;
    assert!(message.contains("--nflog-group"), "{message}");

    rig.node.sh("nft flush ruleset")?;
    rig::eventually(|| rig.node.sh("nft list table inet proxywatch_77"))?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    rig.play(&Script::new(proxy.address, connect("localhost:1")))?;
    agent.counts(&[(MISROUTED, 1)]).map(drop)
}
