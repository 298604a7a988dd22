//! What the chart installs, changes and removes.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rig::eventually;
use rig::process::output;
use serde_json::{Value, json};

use crate::agent::{Agent, SOURCES, fits};
use crate::lab::{Lab, NODE, NODE_ADDRESS, PROXY_URL};
use crate::objects::object;

/// What an agent that cannot see the node tells the operator to mount.
const REMEDY: &str = "/host/sys/fs/cgroup";

pub fn the_image_is_all_that_must_be_set(lab: &Lab, agent: &mut Agent) -> Result<()> {
    lab.kubectl("rollout status -n proxywatch daemonset/proxywatch --timeout 60s")?;
    agent.await_metric(r#"capture_up{backend="ebpf"}"#, 1)?;
    agent.await_sources(&SOURCES, 1)?;
    // The roles allow the sources that this cluster lacks too: they are missing, not forbidden.
    for source in ["calico_pools", "cilium_config", "cilium_pools", "openshift_network", "routes"] {
        let line = agent.await_log(source)?;
        ensure!(line.contains("not in this cluster"), "{line}");
    }
    ensure!(agent.logged("WARN")?.is_empty(), "it warns of something");

    let spec = &lab.get(&format!("pod -n proxywatch {}", agent.pod))?["spec"];
    let context = json!({"privileged": false, "readOnlyRootFilesystem": true});
    ensure!(spec["hostPID"].is_null(), "{spec}");
    ensure!(fits(&spec["containers"][0]["securityContext"], &context), "{spec}");
    let status =
        lab.kubectl("exec -n proxywatch daemonset/proxywatch -- /proxywatch status --output text")?;
    ensure!(status.starts_with("node lab-node, back end ebpf, 0 events lost, ready"), "{status}");
    Ok(())
}

pub fn a_change_of_values_takes_effect(_: &Lab, agent: &mut Agent) -> Result<()> {
    agent.expect_verdicts(&[("git.corp.test", "external")])?;
    agent.restart(json!({"internal": "corp.test"}))?;
    agent.expect_verdicts(&[("git.corp.test", "internal")])
}

pub fn the_agent_ignores_its_own_proxy_variables(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let kubeconfig = json!({
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "agent"}}],
        "users": [{"name": "agent", "user": {"tokenFile": format!("{account}/token")}}],
        "clusters": [{"name": "lab", "cluster": {
            "server": format!("https://{NODE_ADDRESS}:6443"),
            "certificate-authority": format!("{account}/ca.crt"),
            "proxy-url": PROXY_URL,
        }}],
    });
    let patch = json!({"data": {"kubeconfig": kubeconfig.to_string()}});
    lab.kubectl(&format!("patch -n proxywatch configmap/proxywatch --patch {patch}"))?;
    let variables = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "ALL_PROXY"]
        .map(|name| json!({"name": name, "value": PROXY_URL}));

    let asked =
        |target: &str| Ok::<_, anyhow::Error>(lab.run(&["logs", "proxy"])?.matches(target).count());
    let tunnels = asked("): CONNECT ")?;
    for arguments in [&[][..], &["--kubeconfig=/etc/proxywatch/kubeconfig"]] {
        agent.restart(json!({"extraEnv": variables, "extraArgs": arguments}))?;
    }
    // The proxy logs in order, so once this one shows, any tunnel of the agent's would have.
    lab.refused(&["exec", "curl", "--proxy", PROXY_URL, "https://last.example/"])?;
    eventually(|| Some(asked("CONNECT last.example")?).filter(|&n| n == 1).context("not logged"))?;
    ensure!(asked("): CONNECT ")? == tunnels + 1, "the agent asked the proxy for a tunnel");
    Ok(())
}

pub fn without_the_hosts_cgroups_the_agent_is_not_ready_and_says_why(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    agent.deploy(json!({"backend": "ebpf", "hostCgroup": {"enabled": false}}))?;
    let hybrid = Path::new("/sys/fs/cgroup/unified").exists();
    if hybrid {
        // There the container has no cgroup2 at all, and the agent exits.
        let pod = format!("pod -n proxywatch {}", agent.pod);
        let message =
            lab.field(&pod, "/status/containerStatuses/0/lastState/terminated/message")?;
        ensure!(message.contains("no cgroup2") && message.contains(REMEDY), "{message}");
    } else {
        expect_not_ready(agent)?;
    }
    // A cgroup that holds no pod can be attached to, which proves nothing.
    let narrow = if hybrid { "/sys/fs/cgroup/unified/corp" } else { "/sys/fs/cgroup/corp" };
    agent.deploy(json!({"hostCgroup": {"path": narrow}}))?;
    expect_not_ready(agent)
}

fn expect_not_ready(agent: &Agent) -> Result<()> {
    let line = agent.await_log("not ready")?;
    ensure!(line.contains(REMEDY), "{line}");
    let (status, reason) = agent.get("/readyz")?;
    ensure!(status == 503 && reason.contains(REMEDY), "{status} {reason}");
    agent.await_metric("capture_up", 0)
}

pub fn the_memlock_capability_is_added_only_for_an_old_kernel(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let own = lab.field(&format!("node {NODE}"), "/status/nodeInfo/kernelVersion")?;
    let own: Vec<u32> = own.split(['.', '-']).map_while(|part| part.parse().ok()).take(2).collect();
    for (kernel, old) in
        [("4.18.0-553.el8_10.x86_64", true), ("5.10.0-30-amd64", true), ("5.11.0+", false)]
    {
        let mut node = object("v1", "Node", "other", &json!({}));
        node["status"] = json!({"nodeInfo": {"kernelVersion": kernel, "operatingSystem": "linux"}});
        lab.create("default", &[node])?;
        let manifests = agent.helm(&["upgrade", "--dry-run=server"]);
        lab.kubectl("delete node other")?;
        let added = manifests?.contains("- SYS_RESOURCE");
        ensure!(added == (old || own < vec![5, 11]), "with {kernel}, added is {added}");
    }
    Ok(())
}

pub fn seccomp_is_lifted_only_for_an_old_cri_o(lab: &Lab, agent: &mut Agent) -> Result<()> {
    for (runtime, is_lifted) in
        [("cri-o://1.30.4-5.rhaos4.17.el9", true), ("cri-o://1.31.0", false)]
    {
        let mut node = object("v1", "Node", "other", &json!({}));
        node["status"] = json!({"nodeInfo": {"containerRuntimeVersion": runtime}});
        lab.create("default", &[node])?;
        let manifests = agent.helm(&["upgrade", "--dry-run=server"]);
        lab.kubectl("delete node other")?;
        ensure!(manifests?.contains("type: Unconfined") == is_lifted, "{runtime}");
    }
    Ok(())
}

pub fn no_pod_is_made_for_fargate_or_a_virtual_node(lab: &Lab, _: &mut Agent) -> Result<()> {
    let nodes = [
        ("fargate", "eks.amazonaws.com/compute-type", "fargate"),
        ("virtual", "type", "virtual-kubelet"),
        ("ordinary", "type", "ordinary"),
    ]
    .map(|(name, label, value)| {
        let mut node = object("v1", "Node", name, &json!({}));
        node["metadata"]["labels"] =
            json!({"kubernetes.io/os": "linux", "made-up": "true", label: value});
        node
    });
    lab.create("default", &nodes)?;
    let desired = eventually(|| {
        let status = lab.get("daemonset -n proxywatch proxywatch")?["status"].take();
        status["desiredNumberScheduled"].as_u64().filter(|&count| count > 1).context("one node")
    });
    lab.kubectl("delete nodes --selector made-up")?;
    lab.kubectl(&format!(
        "delete pods -n proxywatch --force --field-selector spec.nodeName!={NODE}"
    ))?;
    ensure!(desired? == 2, "it is meant for a node that cannot run it");
    Ok(())
}

pub fn uninstalling_leaves_no_program_attached(lab: &Lab, _: &mut Agent) -> Result<()> {
    let places = ["/sys/fs/cgroup/unified/proxywatch-lab", "/sys/fs/cgroup/proxywatch-lab"];
    let cgroup = places.into_iter().find(|path| Path::new(path).exists()).context("no cgroup")?;
    let ids = |arguments: &[&str]| -> Result<Vec<Value>> {
        let listed = output(Command::new("bpftool").arg("--json").args(arguments))?;
        let programs = serde_json::Deserializer::from_str(&listed).into_iter::<Vec<Value>>().next();
        Ok(programs.transpose()?.into_iter().flatten().map(|p| p["id"].clone()).collect())
    };
    let attached = ids(&["cgroup", "show", cgroup])?;
    ensure!(!attached.is_empty(), "nothing is attached to begin with");
    lab.run(&["helm", "uninstall", "proxywatch", "--namespace=proxywatch"])?;
    eventually(|| {
        let left = ids(&["cgroup", "show", cgroup])?;
        ensure!(left.is_empty(), "still attached: {left:?}");
        ensure!(!ids(&["prog", "show"])?.iter().any(|id| attached.contains(id)), "still loaded");
        Ok(())
    })
}
