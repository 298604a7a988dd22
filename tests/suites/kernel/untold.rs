//! Knowing what is internal with no flag to say so, and saying when too little is known.

use anyhow::{Context, Result, ensure};
use rig::api_server::ApiServer;
use rig::incidents::{check, untold};
use rig::script::{Script, Step, connect, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig, eventually};
use serde_json::{Value, json};

use crate::{EXTERNAL, LOCAL_PROXY, MISROUTED};

const MANIFEST: &str = "spec: {containers: [{command: [kube-controller-manager, \
    --cluster-cidr=10.44.0.0/16, --service-cluster-ip-range=10.45.0.0/16]}]}";

#[test]
fn every_untold_target_and_look_alike_is_judged_rightly() -> Result<()> {
    for incident in untold()? {
        let rig = Rig::new("ebpf")?;
        incident.files.iter().try_for_each(|(path, content)| rig.host_file(path, content))?;
        let api = ApiServer::start(&rig, incident.cluster.clone())?;
        let (kubeconfig, flags) = (api.kubeconfig.display(), incident.flags.join(" "));
        let agent =
            rig.agent(&format!("--kubeconfig {kubeconfig} --kubernetes-events false {flags}"))?;
        let sources = ["services", "ingresses", "openshift_infrastructure"]
            .map(|source| format!(r#"discovery_up{{source="{source}"}}"#));
        agent.counts(&sources.each_ref().map(|selector| (&**selector, 1)))?;
        check(&rig, agent, std::slice::from_ref(&incident)).context(incident.name.clone())?;
    }
    Ok(())
}

#[test]
fn each_finding_says_on_whose_word_its_target_is_internal() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    rig.node.sh("ip addr add 192.0.2.10/32 dev lo")?;
    rig.host_file("etc/hosts", "192.0.2.10 node-1.corp.test\n")?;
    let service = json!({"metadata": {"name": "db", "namespace": "shop"}, "spec": {}});
    let api = ApiServer::start(&rig, [("/api/v1/services".into(), vec![service])].into())?;
    let flags = format!("--pod-cidr 10.44.0.0/16 --kubeconfig {}", api.kubeconfig.display());
    let agent = rig.agent(&flags)?;
    agent.counts(&[(r#"discovery_up{source="services"}"#, 1)])?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for (host, kind, known_by) in [
        ("localhost", "loopback", "well_known"),
        ("10.44.0.9", "pod", "flag"),
        ("db.shop", "service", "cluster"),
        ("192.0.2.10", "node", "host_file"),
        ("node-1.corp.test", "node", "host_file"),
        ("10.96.0.1", "api_server", "sender_environment"),
        ("git.listed.test", "internal", "sender_list"),
    ] {
        let mut client = rig.client("app", &rig.node, CLIENTS)?;
        client.env("https_proxy", LOCAL_PROXY).env("NO_PROXY", "*.listed.test");
        client.env("KUBERNETES_SERVICE_HOST", "10.96.0.1");
        Script::new(proxy.address, connect(&format!("{host}:443"))).run(&mut client)?;
        let target = &agent.finding_for(host)?["target"];
        assert_eq!([&target["kind"], &target["known_by"]], [kind, known_by], "{host}");
    }
    Ok(())
}

#[test]
fn missing_ranges_are_announced_until_an_installer_writes_them() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent("--proxy 3128")?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let script = Script::new(proxy.address, connect("10.44.0.9:443"));
    rig.play(&script)?;
    let metrics = agent.counts(&[(EXTERNAL, 1), ("known_ranges", 0)])?;
    assert_eq!(metrics.select("known_ranges").count(), 2);
    let status = agent.status("text")?;
    assert!(status.lines().all(|line| line.len() <= 80), "{status}");
    for said in [status.replace('\n', " "), agent.stderr()] {
        assert!(said.contains("no ranges are known") && said.contains("--pod-cidr"), "{said}");
    }
    assert!(
        status.contains("No misrouted request in the last hour. 1 request has been"),
        "{status}"
    );

    rig.host_file("etc/kubernetes/admin.conf", "users: [{token: SESAME")?;
    rig.host_file("etc/kubernetes/manifests/kube-controller-manager.yaml", MANIFEST)?;
    agent.counts(&[("known_ranges", 2)])?;
    rig.play(&script)?;
    agent.counts(&[(MISROUTED, 1)])?;
    assert!(!agent.status("text")?.contains("no ranges"));

    rig.host_file("etc/kubernetes/admin.conf", "users: [{token: SESAME, more")?;
    std::fs::remove_dir_all(rig.host_root()?.join("etc/kubernetes/manifests"))?;
    eventually(|| {
        ensure!(agent.stderr().matches("no ranges are known").count() == 2);
        Ok(())
    })?;
    let log = agent.stderr();
    assert!(log.matches("admin.conf").count() == 1 && !log.contains("SESAME"), "{log}");
    Ok(())
}

/// The finding for a call that `process`, whose list is `list`, relays to `object`.
fn relayed(process: &str, list: &str, object: &str) -> Result<Vec<Value>> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent("--pod-cidr 10.44.0.0/16,fd44::/64")?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let request = format!(
        "GET http://lb.corp.test:6443/SESAME HTTP/1.1\r\n\
         X-Forwarded-Uri: /api/v1/namespaces/shop/{object}/proxy/SESAME?SESAME\r\n\r\n"
    );
    let mut client = rig.client(process, &rig.node, CLIENTS)?;
    client.env("HTTP_PROXY", LOCAL_PROXY).env("NO_PROXY", list);
    Script::new(proxy.address, [send(request), Step::Reply]).run(&mut client)?;
    let findings = agent.stop()?;
    ensure!(!agent.stdout().contains("SESAME"));
    Ok(findings)
}

#[test]
fn a_relayed_call_is_blamed_on_the_pod_range_and_never_on_the_host_that_it_shows() -> Result<()> {
    let finding = &relayed("kube-apiserver", "lb.corp.test", "services/web:80")?[0];
    let target = json!({"kind": "service", "port": 80, "object": "Service shop/web", "known_by": "well_known"});
    assert_eq!(finding["target"], target);
    assert_eq!(finding["diagnosis"]["cause"], "entry_missing");
    let change = json!({"variable": "NO_PROXY", "value": "lb.corp.test,10.44.0.0/16,fd44::/64"});
    assert_eq!(finding["diagnosis"]["changes"][0], change);

    let covered =
        &relayed("kube-apiserver", "10.44.0.0/16,fd44::/64", "pods/agent")?[0]["diagnosis"];
    assert!(covered["fix"].to_string().contains("host's network") && covered["certain"] == false);
    assert_eq!(relayed("traefik", "", "pods/web")?, Vec::<Value>::new());
    Ok(())
}
