//! Runs inside a virtual machine, where the agent watches the root cgroup as it does on a node.

use anyhow::{Result, ensure};
use rig::Rig;
use rig::incidents::{FLAGS, PROXY, agent, check, core};

fn core_incidents(backend: &'static str) -> Result<()> {
    let (rig, core) = (Rig::in_virtual_machine(backend)?, core()?);
    check(&rig, agent(&rig, &core, "")?, &core)
}

mod cgroup2 {
    use rig::process::Signal;
    use rig::script::{Script, connect};
    use rig::stand_in::StandIn;
    use rig::{eventually, unnamed_proxies};

    use super::{FLAGS, PROXY, Result, Rig, check, core, core_incidents, ensure};

    /// A quarter of the verifier's limit.
    const MAX_VERIFIED: u64 = 250_000;

    fn release() -> Result<String> {
        Ok(std::fs::read_to_string("/proc/sys/kernel/osrelease")?)
    }

    #[test]
    fn netfilter_reports_the_core_incidents() -> Result<()> {
        core_incidents("netfilter")
    }

    #[test]
    fn ebpf_reports_them_with_source_and_cause_under_a_containers_limits() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        let flags = format!("--proxy {PROXY} {FLAGS} --log-level debug");
        let launch = |capabilities| {
            rig.launch_through(
                &["prlimit", "--memlock=65536", "setpriv", "--bounding-set", capabilities],
                "agent",
                &flags,
            )
        };
        let mut capabilities = "-all,+bpf,+perfmon,+net_admin";
        if release()?.starts_with("5.10") {
            let message = launch(capabilities)?.error()?;
            assert!(
                message.contains("RLIMIT_MEMLOCK") && message.contains("SYS_RESOURCE"),
                "{message}"
            );
            // What the chart adds for such a kernel.
            capabilities = "-all,+bpf,+perfmon,+net_admin,+sys_resource";
        }
        let agent = launch(capabilities)?.ready()?;
        let log = agent.stderr();
        println!("{log}");
        let verified = log
            .split("verified_instructions=")
            .skip(1)
            .filter_map(|rest| rest.split_whitespace().next()?.parse().ok());
        let verified: Vec<u64> = verified.collect();
        // Linux reports the figure from 5.16 on.
        assert_eq!(verified.len(), if release()?.starts_with("5.10") { 0 } else { 3 });
        assert!(verified.iter().all(|&count| count <= MAX_VERIFIED), "{verified:?}");
        check(&rig, agent, &core()?)
    }

    #[test]
    fn ebpf_finds_bypasses_and_proxy_failures() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        let agent = rig.agent(&format!("--proxy {PROXY}"))?;
        for fault in &rig::scripted_faults::ALL {
            let found = fault.play(&rig, &agent)?;
            assert_eq!(found["diagnosis"]["cause"], fault.cause, "{found}");
            assert_eq!(found["target"]["host"].as_str(), fault.host, "{found}");
            assert_eq!(found["outcome"], fault.outcome, "{found}");
        }
        Ok(())
    }

    #[test]
    fn ebpf_finds_proxies_without_being_told() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        let agent = rig.agent("")?;
        unnamed_proxies::SHARING_AN_AGENT.iter().try_for_each(|scenario| scenario(&rig, &agent))
    }

    #[test]
    fn a_cni_has_its_hooks_before_and_after_the_agent_starts() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        unnamed_proxies::a_cni_has_its_hooks_before_and_after_the_agent_starts(&rig)
    }

    #[test]
    fn a_connection_from_before_the_start_keeps_its_process() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        unnamed_proxies::a_connection_from_before_the_start_keeps_its_process(&rig)
    }

    /// Lockdown cannot be undone, so this is named to run last.
    #[test]
    fn under_lockdown_capture_goes_on_and_a_proxy_must_be_given() -> Result<()> {
        let rig = Rig::in_virtual_machine("ebpf")?;
        rig.node.sh("mount -t securityfs none /sys/kernel/security
                     echo confidentiality >/sys/kernel/security/lockdown")?;
        let told_nothing = rig.launch("")?.start()?;
        eventually(|| {
            ensure!(told_nothing.get("/readyz")?.1.contains("pass --proxy"), told_nothing.stderr());
            Ok(())
        })?;
        drop(told_nothing);
        let agent = rig.agent(&format!("--proxy {PROXY}"))?;
        let proxy = StandIn::answering(&rig.node, PROXY, Some(403))?;
        let mut client = rig.client("app", &rig.node, "watched/k3s.service")?;
        Script::new(proxy.address, connect("localhost:1")).run(&mut client)?;
        assert_eq!(agent.finding_for("localhost")?["source"]["unit"], "k3s.service");
        agent.counts(&[(r#"misrouted_requests_total{cause="unknown"}"#, 1)]).map(drop)
    }

    #[test]
    fn the_table_comes_back_after_a_flush_and_is_gone_or_replaced_after_a_kill() -> Result<()> {
        let rig = Rig::in_virtual_machine("netfilter")?;
        let (flags, tables) = (format!("--proxy {PROXY}"), || rig.node.sh("nft list tables"));
        let mut killed = rig.agent(&flags)?;
        killed.process.signal(Signal::KILL)?;
        killed.process.wait()?;
        let stays = release()?.starts_with("5.10");
        eventually(|| {
            ensure!(tables()?.is_empty() != stays);
            Ok(())
        })?;

        let mut agent = rig.agent(&flags)?;
        assert_eq!(tables()?, "table inet proxywatch_9873\n");
        rig.node.sh("nft flush ruleset")?;
        eventually(|| {
            ensure!(!tables()?.is_empty());
            Ok(())
        })?;
        let proxy = StandIn::answering(&rig.node, PROXY, Some(403))?;
        rig.play(&Script::new(proxy.address, connect("localhost:1")))?;
        agent.counts(&[("misrouted_requests_total", 1)])?;
        agent.terminate()?;
        assert_eq!(tables()?, "");
        Ok(())
    }
}

mod cgroup1 {
    use super::{PROXY, Result, Rig, core_incidents};

    #[test]
    fn auto_falls_back_to_netfilter_and_says_why() -> Result<()> {
        let log = Rig::in_virtual_machine("auto")?.agent(&format!("--proxy {PROXY}"))?.stderr();
        assert!(log.contains("falling back to netfilter") && log.contains("no cgroup2"), "{log}");
        core_incidents("auto")
    }
}

mod systemd {
    use anyhow::Context;
    use rig::agent::http_get;
    use rig::eventually;
    use rig::fleet::{Fleet, report};
    use rig::netns::Netns;
    use rig::script::{Script, connect};
    use rig::stand_in::StandIn;
    use serde_json::Value;

    use super::{PROXY, Result, Rig, ensure};

    const UNIT: &str = include_str!("../../../deploy/systemd/proxywatch.service");
    const CONFIG: &str = include_str!("../../../deploy/systemd/config.yaml");

    /// A unit that asks the proxy for a Service, and notes the variables that it was started with.
    const APP: &str = "[Service]\nType=oneshot\nRemainAfterExit=yes\n\
        Environment=https_proxy=http://127.0.0.1:3128 \"no_proxy=localhost, .corp.example\"\n\
        ExecStartPre=/bin/sh -c 'env >/run/%N.variables'\nExecStart=/rig/rig-client\n\
        StandardInput=file:/run/script\nStandardOutput=null\n";

    #[test]
    fn the_reports_command_mends_a_unit_with_or_without_an_environment_file() -> Result<()> {
        let (rig, host) = (Rig::in_virtual_machine("ebpf")?, Netns::of(1)?);
        let (agent, proxy) = (rig.agent("")?, StandIn::answering(&host, PROXY, Some(403))?);
        let script = Script::new(proxy.address, connect("db.shop.svc:443"));
        rig.host_file("run/script", serde_json::to_string(&script)? + "\n")?;
        let units = ["edited", "filed", "plain"];
        for unit in units {
            let files = format!("EnvironmentFile=-/etc/none\nEnvironmentFile=/etc/{unit}\n");
            let text = APP.to_owned() + if unit == "plain" { "" } else { &files };
            rig.host_file(&format!("etc/systemd/system/{unit}.service"), text)?;
            rig.host_file(&format!("etc/{unit}"), "no_proxy=\"localhost,.filed.example\"")?;
        }
        host.sh(&format!("systemctl daemon-reload; systemctl start {}", units.join(" ")))?;
        let mut fleet = Fleet::default();
        fleet.add_node(
            "n1",
            &eventually(|| {
                let status: Value = serde_json::from_str(&agent.status("json")?)?;
                let mut findings = status["findings"].as_array().cloned().unwrap_or_default();
                ensure!(findings.len() == 3, "{status:#}");
                // The report then has them in the order of their names.
                let time = findings[0]["time"].clone();
                for finding in &mut findings {
                    finding["time"] = time.clone();
                }
                Ok(findings)
            })?,
        );
        let server = fleet.serve(&rig)?;
        // The guest trusts no authority, and a client of Kubernetes does not start without one.
        let authority = include_str!("../../../agent/tests/cases/version-1-certificate.pem");
        let authority = rig.file("authority", authority)?;
        let said = report(&rig, &server)?.env("SSL_CERT_FILE", authority).output()?;
        let report: Value = serde_json::from_slice(&said.stdout).context(format!("{said:?}"))?;

        let since = "no_proxy=localhost,.added.since\n";
        rig.host_file("etc/edited", since)?;
        let wanted = [
            "localhost,.filed.example",
            "localhost,.filed.example,.svc",
            "localhost,.corp.example,.svc",
        ];
        for (at, unit) in units.into_iter().enumerate() {
            let command =
                report["items"][at]["commands"][0].as_str().context(report.to_string())?;
            let ran = host.sh(&format!(r#"sudo() {{ "$@"; }}; {command}"#));
            ensure!(ran.is_ok() == (unit != "edited"), "{unit}: {ran:?}");
            let list = host.sh(&format!("sed -n s/^no_proxy=//p /run/{unit}.variables"))?;
            assert_eq!(list.trim(), wanted[at], "{unit}");
        }
        assert_eq!(host.sh("cat /etc/edited")?, since);
        Ok(())
    }

    #[test]
    fn the_hardened_unit_catches_a_misroute_with_either_back_end() -> Result<()> {
        let (rig, host) = (Rig::in_virtual_machine("auto")?, Netns::of(1)?);
        let (unit, config) = (rig.file("unit", UNIT)?, rig.file("config", CONFIG)?);
        host.sh(&format!(
            "mkdir -p /usr/local/bin /etc/proxywatch /etc/systemd/system
             cp $RIG_AGENT /usr/local/bin/proxywatch
             cp {} /etc/proxywatch/config.yaml
             cp {} /etc/systemd/system/proxywatch.service
             systemctl enable --now proxywatch",
            config.display(),
            unit.display()
        ))?;
        let manifest = "spec: {containers: [{args: [--service-cluster-ip-range=10.96.0.0/12]}]}";
        rig.host_file("etc/kubernetes/manifests/kube-apiserver.yaml", manifest)?;
        let proxy = StandIn::answering(&host, PROXY, Some(403))?;
        let catch = |backend: &str| -> Result<Value> {
            eventually(|| {
                let (_, metrics) = http_get(&host, "127.0.0.1:9873", "/metrics")?;
                let is_up = metrics.contains(&format!(r#"capture_up{{backend="{backend}"}} 1"#));
                ensure!(is_up && metrics.contains(r#"known_ranges{kind="service"} 1"#), metrics);
                Ok(())
            })?;
            let mut client = rig.client("app", &host, "app.service")?;
            Script::new(proxy.address, connect("10.96.0.1:443"))
                .run(client.env("https_proxy", PROXY))?;
            eventually(|| {
                let status: Value = serde_json::from_str(&host.sh("proxywatch status")?)?;
                status["findings"].get(0).cloned().context("no finding")
            })
        };
        let finding = catch("ebpf")?;
        assert_eq!(finding["source"]["unit"], "app.service");
        assert_eq!(finding["diagnosis"]["cause"], "no_proxy_unset");

        host.sh("printf 'backend: netfilter\\nproxy: 3128\\n' >>/etc/proxywatch/config.yaml
             systemctl restart proxywatch")?;
        assert_eq!(catch("netfilter")?["target"]["kind"], "api_server");
        let left = host.sh(
            "systemctl stop proxywatch; systemctl show -p Result proxywatch; nft list tables",
        )?;
        assert_eq!(left, "Result=success\n");
        Ok(())
    }
}
