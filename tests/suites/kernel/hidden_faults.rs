//! Faults that show no failed connection to a web server, or whose sender is easily mistaken.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, ensure};
use rig::firewalled::{ExternalNames, PROXY_URL};
use rig::process::Running;
use rig::script::{Script, Step, send};
use rig::stand_in::{StandIn, listen};
use rig::{CLIENTS, Rig, eventually};

use crate::node::{NO_ADDRESS, NO_CONNECTION, Node, TIMED_OUT, TOLD};
use crate::{EXTERNAL, LOCAL_PROXY, MISROUTED};

/// Runs curl under this `name`, in a unit of the same name.
fn curl_as(
    rig: &Rig,
    node: &Node<'_>,
    name: &str,
    variables: &[(&str, &str)],
    url: &str,
) -> Result<()> {
    let folder = rig.path("bin");
    fs::create_dir(&folder)?;
    symlink("/usr/bin/curl", folder.join(name))?;
    let words = [&*folder.join(name).to_string_lossy(), "--noproxy", "*", url].map(str::to_owned);
    let mut client = node.network.client(&format!("{name}.service"), &words)?;
    ensure!(!client.envs(variables.iter().copied()).output()?.status.success());
    Ok(())
}

#[test]
fn a_lookup_in_vain_without_any_setting_is_an_error_only_for_the_runtime() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::DoNotResolve)?;
    let senders = [
        ("containerd", "reset.example.com", "error"),
        ("telemetry", "reset.example.com", "warning"),
        ("dockerd", "empty.example.com", "error"),
    ];
    for (name, host, _) in senders {
        curl_as(&rig, &node, name, &[], &format!("https://{host}/"))?;
    }
    for (name, host, severity) in senders {
        let fault = node.agent.fault_of(&format!("{name}.service"))?;
        let found = [
            &fault["diagnosis"]["cause"],
            &fault["outcome"],
            &fault["target"]["host"],
            &fault["severity"],
        ];
        assert_eq!(found, ["proxy_unset", "no_such_name", host, severity]);
    }
    assert_eq!(node.agent.faults()?.len(), senders.len());
    Ok(())
}

#[test]
fn a_lookup_that_gets_no_answer_is_a_bypass_and_one_that_is_answered_at_last_is_not() -> Result<()>
{
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let (corp, hasty) = (&node.network.topology.corp, [("RES_OPTIONS", "ndots:1 timeout:1")]);
    corp.sh("nft add chain inet firewall dns '{ type filter hook input priority 1; }'
             nft add rule inet firewall dns udp dport 53 quota until 150 bytes drop")?;
    node.curl_in("patient.service", &hasty, "http://open.example.net/", 0)?;
    corp.sh("nft add rule inet firewall dns udp dport 53 drop")?;
    node.curl(&hasty, "https://reset.example.com./", NO_ADDRESS)?;
    let fault = node.agent.fault_of("app.service")?;
    assert_eq!(
        [&fault["outcome"], &fault["target"]["host"]],
        ["no_such_name", "reset.example.com"]
    );
    assert_eq!(node.agent.faults()?.len(), 1);
    Ok(())
}

#[test]
fn a_go_between_whose_site_is_down_is_a_warning_though_it_has_the_variables() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let senders = [("envoy", "warning"), ("blackbox_exporter", "warning"), ("app", "error")];
    for (name, _) in senders {
        curl_as(&rig, &node, name, &[("https_proxy", PROXY_URL)], "https://reset.example.com/")?;
    }
    for (name, severity) in senders {
        assert_eq!(
            node.agent.fault_of(&format!("{name}.service"))?["severity"],
            severity,
            "{name}"
        );
    }
    Ok(())
}

#[test]
fn git_over_ssh_is_told_of_a_command_that_reaches_the_host() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let git = |config: &str| -> Result<Running> {
        let config = rig.file("ssh_config", format!("ConnectTimeout 2\n{config}\n"))?;
        let words = ["git", "ls-remote", "git@dropped.example.com:team/app.git"];
        let mut git = node.network.client("sync.service", &words)?;
        git.env("GIT_SSH_COMMAND", format!("ssh -F {}", config.display()));
        Running::start(git.env("https_proxy", PROXY_URL))
    };
    ensure!(!git("")?.wait()?.success());
    let fault = node.agent.fault_of("sync.service")?;
    println!("{}", node.agent.status("text")?);
    assert_eq!([&fault["severity"], &fault["target"]["host"]], ["error", "dropped.example.com"]);
    ensure!(fault["diagnosis"]["summary"].to_string().contains("SSH does not use"), "{fault}");

    let server = listen(&node.network.topology.corp, "203.0.113.7:22")?;
    server.set_nonblocking(true)?;
    let fix = fault["diagnosis"]["fix"].as_str().context("no fix")?;
    let _git = git(fix.split('`').nth(1).context("no command")?)?;
    eventually(|| Ok(server.accept().map(drop)?))
}

#[test]
fn a_process_whose_proxy_is_in_quotes_is_told_so_once_it_uses_the_network() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let quoted = ("https_proxy", "\"http://me:SESAME@proxy.corp.example:3128\"");
    node.curl_in(
        "unused.service",
        &[quoted, ("http_proxy", PROXY_URL)],
        "http://reset.example.com/",
        0,
    )?;
    node.curl(&[quoted], "http://wiki/", 0)?;
    let fault = node.agent.fault_of("app.service")?;
    let found = [&fault["diagnosis"]["cause"], &fault["outcome"], &fault["severity"]];
    assert_eq!(found, ["proxy_url_invalid", "not_tried", "error"]);
    let text = node.agent.status("text")?;
    println!("{text}");
    ensure!(text.contains("Remove the quotes.") && !text.contains("SESAME"), text);
    assert_eq!(node.agent.faults()?.len(), 1);
    Ok(())
}

#[test]
fn of_two_names_with_one_address_each_sender_gets_its_own() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let words = ["curl", "--silent", "--max-time", "3", "https://twin.example.net/"];
    let mut first = Running::start(&mut node.network.client("app.service", &words)?)?;
    eventually(|| {
        ensure!(rig.node.sh("ss -Htn state syn-sent")?.contains("203.0.113.7:443"));
        Ok(())
    })?;
    node.curl(&[], "--max-time 1.2 https://dropped.example.com/", TIMED_OUT)?;
    first.wait()?;
    node.agent.counts(&[("faults_total", 2)])?;
    let hosts: Vec<_> =
        node.agent.faults()?.iter().map(|it| it["target"]["host"].clone()).collect();
    assert_eq!(hosts, ["twin.example.net", "dropped.example.com"]);
    Ok(())
}

#[test]
fn a_pod_whose_name_is_not_known_is_still_a_pod() -> Result<()> {
    const UID: &str = "00000001-0000-4000-8000-000000000000";
    let rig = Rig::new("ebpf")?;
    let node = Node::new(&rig, TOLD, ExternalNames::Resolve)?;
    let cgroup = format!("kubepods/pod{UID}/cri-containerd-{}.scope", "a".repeat(64));
    node.curl_in(&cgroup, &[], "http://reset.example.com/", NO_CONNECTION)?;
    node.agent.counts(&[(r#"faults_total{source_kind="pod"}"#, 1)])?;
    let text = node.agent.status("text")?;
    ensure!(text.contains(&format!("the pod with the UID {UID}")), text);
    ensure!(!text.contains("whatever starts"), text);
    Ok(())
}

#[test]
fn after_a_restart_a_client_that_kept_its_connection_is_still_seen() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (mut agent, proxy) =
        (rig.agent("")?, StandIn::answering(&rig.node, LOCAL_PROXY, Some(200))?);
    let get =
        |host| [send(format!("GET http://{host}/ HTTP/1.1\r\n\r\n")), Step::Until("done".into())];
    let steps = [&get("www.example.com")[..], &[Step::Pause], &get("kept.svc")].concat();
    let mut command = rig.client("app", &rig.node, CLIENTS)?;
    let mut client =
        Script::new(proxy.address, steps).start(command.env("http_proxy", LOCAL_PROXY))?;
    client.paused()?;
    agent.counts(&[(EXTERNAL, 1)])?;
    eventually(|| Ok(fs::metadata(agent.socket.with_file_name("proxies.json")).map(drop)?))?;
    agent.terminate()?;

    let agent = rig.agent("")?;
    client.finish()?;
    agent.counts(&[(MISROUTED, 1)])?;
    assert_eq!(agent.finding_for("kept.svc")?["diagnosis"]["cause"], "no_proxy_unset");
    Ok(())
}
