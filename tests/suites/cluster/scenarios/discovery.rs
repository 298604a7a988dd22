//! Sources that a plain small cluster lacks, and sources that fail.

use anyhow::{Result, ensure};
use rig::eventually;
use serde_json::json;

use crate::agent::{Agent, SOURCES};
use crate::lab::{Lab, PROXY};
use crate::objects::{definition, object, pod, server, service};

/// The client goes straight to the endpoint, as the capture sees it do under Cilium.
pub fn a_proxy_that_is_a_service_is_matched_by_its_endpoints(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.restart(json!({"proxy": [PROXY, "cache.egress.svc:3129"]}))?;
    lab.populate("egress", &[service("cache", 3129), pod("cache", &[server()])])?;
    let endpoint = lab.field("pod -n egress cache", "/status/podIP")? + ":8080";
    agent.await_log(&endpoint)?;
    agent.await_sources(&["proxy_endpoints"], 1)?;
    eventually(|| {
        lab.run(&["exec", "curl", "--silent", "--proxy", &endpoint, "http://behind.svc/"])
    })?;
    agent.finding(&json!({"target": {"host": "behind.svc"}}), &json!({"proxy": endpoint})).map(drop)
}

pub fn other_nodes_are_listed_only_up_to_max_nodes(lab: &Lab, agent: &mut Agent) -> Result<()> {
    const WARNING: &str = "--node-cidr and --pod-cidr";
    let nodes = [1, 2].map(|number| {
        let mut node = object("v1", "Node", &format!("far-{number}"), &json!({}));
        let address = json!({"type": "InternalIP", "address": format!("10.60.0.{number}")});
        node["status"] = json!({"addresses": [address]});
        node
    });
    lab.create("default", &nodes)?;

    agent.restart(json!({"maxNodes": 3}))?;
    agent.await_verdict("10.60.0.2", "node Node far-2")?;
    ensure!(agent.logged(WARNING)?.is_empty(), "three nodes are too many");

    agent.restart(json!({"maxNodes": 2, "nodeCIDR": "10.60.0.1/32"}))?;
    agent.await_log(WARNING)?;
    agent.await_verdict("10.50.0.10", "node Node lab-node")?;
    agent.expect_verdicts(&[("10.60.0.1", "node"), ("10.60.0.2", "external")])?;
    lab.kubectl("delete nodes far-1 far-2").map(drop)
}

pub fn a_forbidden_source_is_logged_once_and_the_rest_goes_on(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    const FORBIDDEN: [&str; 2] = ["service_cidrs", "cluster_info"];
    let refusals = || -> Result<u64> {
        let metrics = lab.kubectl("get --raw /metrics")?;
        let counter = r#"authorization_attempts_total{result="no-opinion"} "#;
        Ok(metrics.lines().find_map(|line| line.strip_prefix(counter)).unwrap_or("0").parse()?)
    };
    agent.restart(json!({}))?;
    let mut role = lab.get("clusterrole proxywatch")?;
    let rules = role["rules"].as_array_mut().into_iter().flatten();
    let kept: Vec<_> = rules.filter(|rule| rule["resources"] != json!(["servicecidrs"])).collect();
    lab.kubectl(&format!("patch clusterrole proxywatch --patch {}", json!({"rules": kept})))?;
    lab.kubectl("delete rolebinding -n kube-public proxywatch")?;
    let before = refusals()?;
    agent.deploy(json!({}))?;
    agent.await_ready()?;

    let others: Vec<_> = SOURCES.into_iter().filter(|source| !FORBIDDEN.contains(source)).collect();
    agent.await_sources(&others, 1)?;
    agent.await_verdict("10.111.255.254", "service")?;
    eventually(|| {
        ensure!(refusals()? >= before + 6, "they have not been tried three times each");
        Ok(())
    })?;
    agent.await_sources(&FORBIDDEN, 0)?;
    for source in FORBIDDEN {
        let lines = agent.logged(source)?;
        ensure!(matches!(&lines[..], [only] if only.contains("403")), "{lines:#?}");
    }
    agent.helm(&["upgrade", "--force-conflicts"])?;
    agent.await_sources(&FORBIDDEN, 1)
}

pub fn the_pools_of_calico_and_cilium_are_pod_ranges(lab: &Lab, agent: &mut Agent) -> Result<()> {
    lab.define(&[
        definition("crd.projectcalico.org", "v1", "IPPool", "ippools"),
        definition("cilium.io", "v2alpha1", "CiliumPodIPPool", "ciliumpodippools"),
    ])?;
    let calico = |name, spec| object("crd.projectcalico.org/v1", "IPPool", name, &spec);
    let cilium = json!({"ipv4": {"cidrs": ["172.22.0.0/16"], "maskSize": 24}});
    let objects = [
        calico("pods", json!({"cidr": "172.20.0.0/16"})),
        calico("no-nat", json!({"cidr": "172.21.0.0/16", "disabled": true})),
        object("cilium.io/v2alpha1", "CiliumPodIPPool", "pods", &cilium),
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "cilium-config"},
            "data": {
                "ipam": "cluster-pool",
                "cluster-pool-ipv4-cidr": "172.23.0.0/16 172.24.0.0/16",
            },
        }),
    ];
    lab.create("kube-system", &objects)?;
    agent.restart(json!({}))?;
    agent.await_sources(&["calico_pools", "cilium_pools", "cilium_config"], 1)?;
    for address in ["172.20.0.1", "172.22.0.1", "172.23.0.1", "172.24.0.1"] {
        agent.await_verdict(address, "pod")?;
    }
    agent.expect_verdicts(&[("172.21.0.1", "external")])
}
