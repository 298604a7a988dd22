//! One workload's flood does not spoil the result of another.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use rig::long_lists::misroute_with_long_list;
use rig::process::{Running, Signal};
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use rig::{Rig, eventually};

use crate::{LOCAL_PROXY, USUAL};

#[test]
fn new_processes_with_long_lists_take_no_cause_from_ten_others() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let (agent, proxy) =
        (rig.agent(USUAL)?, StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let flood = scope.spawn(|| {
            let mut variants = (0..5000).take_while(|_| !is_over.load(Ordering::Relaxed));
            variants
                .try_for_each(|variant| misroute_with_long_list(&rig, proxy.address, 0, variant))
        });
        let bystanders = || {
            eventually(|| {
                ensure!(agent.metrics()?.sum(r#"folded_total{table="diagnoses"}"#) > 200);
                Ok(())
            })?;
            for n in 0..10 {
                let mut client =
                    rig.client("curl", &rig.node, &format!("watched/other-{n}.service"))?;
                client.env("https_proxy", LOCAL_PROXY).env("no_proxy", format!("db-{n}"));
                Script::new(proxy.address, connect(&format!("cart-{n}.shop.svc:443")))
                    .run(&mut client)?;
            }
            (0..10)
                .map(|n| agent.finding_for(&format!("cart-{n}.shop.svc")))
                .collect::<Result<Vec<_>>>()
        };
        let findings = bystanders();
        is_over.store(true, Ordering::Relaxed);
        ensure!(flood.join().is_ok_and(|result| result.is_ok()));
        for finding in findings? {
            assert_eq!(finding["diagnosis"]["cause"], "entry_missing", "{finding}");
        }
        Ok(())
    })
}

#[test]
fn crawlers_that_fill_the_queue_of_failures_hide_no_other_bypass() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    rig.node.add_to_loopback(Ipv4Addr::new(203, 0, 113, 1))?;
    let crawl = "import socket\nfor n in range(128): socket.socket().connect_ex((f'203.0.113.{n + 2}', 443))";
    let mut crawlers = Vec::new();
    // The agent then meets them all within one wait.
    agent.process.signal(Signal::STOP)?;
    for n in 0..9 {
        let mut crawler =
            rig.command("/usr/bin/python3", &rig.node, &format!("watched/crawler-{n}.service"))?;
        crawlers.push(Running::start(crawler.args(["-c", crawl]))?);
    }
    crawlers.iter_mut().try_for_each(|crawler| crawler.wait().map(drop))?;
    let mut runtime = rig.client("containerd", &rig.node, "watched/containerd.service")?;
    Script::in_vain("203.0.113.8:443".parse()?, None).run(&mut runtime)?;
    agent.process.signal(Signal::CONT)?;
    assert_eq!(agent.fault_of("containerd.service")?["severity"], "error");
    ensure!(
        agent.metrics()?.sum(r#"folded_total{table="faults"}"#) > 0,
        "the queue was never full"
    );
    Ok(())
}
