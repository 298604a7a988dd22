//! A proxy that takes connections and is of no use, and a healthy one that only looks so.

use std::thread;

use anyhow::{Result, ensure};
use rig::firewalled::{ExternalNames, PROXY_URL};
use rig::process::Running;
use rig::proxies::{Mode, PASSWORD, USER};
use rig::stand_in::{StandIn, listen};
use rig::{Rig, eventually};
use serde_json::Value;

use crate::node::{NO_TUNNEL, Node, REFUSED_BY_SERVER, TIMED_OUT};

on_every_backend!(
    a_squid_that_has_no_way_out_is_failing,
    a_proxy_that_hangs_is_failing_whether_or_not_its_clients_give_up,
    a_proxy_that_hangs_up_is_failing,
    sites_that_are_down_behind_a_healthy_squid_are_counted_and_raise_nothing,
    sites_that_answer_500_are_not_the_proxys_fault,
    a_squid_that_takes_only_windows_credentials_is_not_blamed_on_the_password,
);

const TOLD: &str = "--proxy 198.51.100.1:3128,198.51.100.1:3129";
const SICK: [(&str, &str); 1] = [("all_proxy", "http://198.51.100.1:3129")];
const SITES: &str = "open.example.{com,net,org}/";

fn await_cause(node: &Node<'_>, cause: &str, outcome: &str) -> Result<Value> {
    eventually(|| {
        let faults = node.agent.faults()?;
        let is_it = |it: &Value| {
            it["diagnosis"]["cause"] == cause
                && it["outcome"] == outcome
                && it["severity"] == "error"
        };
        ensure!(!faults.is_empty() && faults.iter().all(is_it), "{faults:#?}");
        Ok(faults[0].clone())
    })
}

fn a_squid_that_has_no_way_out_is_failing(rig: &Rig) -> Result<()> {
    let mut node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    node.network.start_proxy(Mode::NoWayOut, 3129)?;
    node.curl(&SICK, &format!("https://{SITES}"), REFUSED_BY_SERVER)?;
    await_cause(&node, "proxy_failing", "failed")?;
    let text = node.agent.status("text")?;
    println!("{text}");
    ensure!(text.contains("proxy 198.51.100.1:3129: error: proxy_failing"), text);
    ensure!(!text.contains("No client has"), text);
    Ok(())
}

fn a_proxy_that_hangs_is_failing_whether_or_not_its_clients_give_up(rig: &Rig) -> Result<()> {
    let mut node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    let _proxy = StandIn::answering(&node.network.topology.corp, "198.51.100.1:3129", None)?;
    node.curl(&SICK, &format!("--max-time 1.2 http://{SITES}"), TIMED_OUT)?;
    await_cause(&node, "proxy_failing", "no_answer")?;

    node.agent.terminate()?;
    node.agent = rig.agent(TOLD)?;
    let words = [
        "curl",
        "--no-progress-meter",
        "--parallel",
        "--parallel-immediate",
        &format!("https://{SITES}"),
    ];
    let _patient = Running::start(node.network.client("app.service", &words)?.envs(SICK))?;
    await_cause(&node, "proxy_failing", "no_answer").map(drop)
}

fn a_proxy_that_hangs_up_is_failing(rig: &Rig) -> Result<()> {
    let node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    let listener = listen(&node.network.topology.corp, "198.51.100.1:3129")?;
    let proxy = thread::spawn(move || listener.incoming().take(3).for_each(drop));
    node.curl(&SICK, &format!("https://{SITES}"), NO_TUNNEL)?;
    ensure!(proxy.join().is_ok());
    await_cause(&node, "proxy_failing", "no_answer").map(drop)
}

fn sites_that_are_down_behind_a_healthy_squid_are_counted_and_raise_nothing(
    rig: &Rig,
) -> Result<()> {
    let node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    let healthy = [("all_proxy", PROXY_URL)];
    node.curl(&healthy, "http://{a,b,c,d}.gone.example/", REFUSED_BY_SERVER)?;
    node.curl(&healthy, "http://{gone.test,open.example.com,gone.invalid}/", REFUSED_BY_SERVER)?;
    eventually(|| {
        let text = node.agent.status("text")?;
        ensure!(text.contains("did not serve") && text.contains(": 6."), text);
        ensure!(!text.contains("No client has"), text);
        Ok(())
    })?;
    node.expect_silence()
}

fn sites_that_answer_500_are_not_the_proxys_fault(rig: &Rig) -> Result<()> {
    let node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    let _proxy = StandIn::answering(&node.network.topology.corp, "198.51.100.1:3129", Some(500))?;
    node.curl(&SICK, &format!("http://{SITES}"), REFUSED_BY_SERVER)?;
    node.expect_silence()
}

fn a_squid_that_takes_only_windows_credentials_is_not_blamed_on_the_password(
    rig: &Rig,
) -> Result<()> {
    let mut node = Node::new(rig, TOLD, ExternalNames::Resolve)?;
    node.network.start_proxy(Mode::WindowsOnly, 3129)?;
    let with_password = format!("http://{USER}:{PASSWORD}@198.51.100.1:3129");
    node.curl(&[("https_proxy", &with_password)], "https://open.example.com/", REFUSED_BY_SERVER)?;
    node.curl(&SICK, "http://open.example.com/", REFUSED_BY_SERVER)?;
    node.agent.counts(&[(r#"faults_total{cause="proxy_auth_scheme"}"#, 2)])?;
    let diagnosis =
        await_cause(&node, "proxy_auth_scheme", "auth_required")?["diagnosis"].to_string();
    ensure!(diagnosis.contains("only by NTLM or Negotiate"), diagnosis);
    ensure!(!diagnosis.contains("Check the user") && !diagnosis.contains(PASSWORD), diagnosis);
    Ok(())
}
