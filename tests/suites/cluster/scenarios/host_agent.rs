//! The plain binary on the lab's node, as during an install. It follows the chart's removal.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use rig::process::Running;
use rig::{eventually, provided};
use serde_json::{Value, json};

use crate::agent::{Agent, fits};
use crate::lab::{Lab, PROXY_URL};

const BALANCER: &str = "lb-apiserver.kubernetes.local";
const OTHER_CLUSTER: &str = "prod.eu.corp.example";
const PYTHON: &str = "from kubernetes import client, config; config.load_kube_config(); \
                      client.CoreV1Api().list_namespace()";

fn kubeconfig(host: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("https://{host}:6443")}}],
        "users": [{"name": "u", "user": {"token": "dummy"}}],
    })
}

pub fn with_no_flags_it_catches_python_helm_and_ansible(lab: &Lab, _: &mut Agent) -> Result<()> {
    lab.run(&[
        "helm",
        "uninstall",
        "proxywatch",
        "--namespace=proxywatch",
        "--ignore-not-found",
        "--wait",
    ])?;
    let (etc, stdout, stderr) =
        (lab.path("etc"), lab.path("log/found"), lab.path("log/host-agent"));
    fs::create_dir_all(etc.join("kubernetes"))?;
    fs::write(etc.join("kubernetes/admin.conf"), kubeconfig(BALANCER).to_string())?;
    let script = r#"mount --bind "$0" /etc; exec "$1" run"#;
    // The chart's agent holds the port until it has ended.
    eventually(|| lab.refused(&["exec", "curl", "-s", "127.0.0.1:9873"]))?;
    let mut command = lab.command(&["exec", "unshare", "--mount", "sh", "-ec", script]);
    command.arg(&etc).arg(provided("RIG_AGENT")?);
    let _agent =
        Running::start(command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?))?;
    eventually(|| lab.run(&["exec", "curl", "-sf", "127.0.0.1:9873/readyz"]))?;

    let (https, http) = (format!("HTTPS_PROXY={PROXY_URL}"), format!("http_proxy={PROXY_URL}"));
    let [own, other] = [BALANCER, OTHER_CLUSTER].map(|host| lab.file(&kubeconfig(host)));
    let files = [own?, other?];
    let [own, other] = files.each_ref().map(|file| format!("KUBECONFIG={}", file.path().display()));
    let [python, ansible] =
        [provided("RIG_PYTHON")?, provided("RIG_ANSIBLE")?].map(|it| it.display().to_string());
    lab.refused(&["exec", &https, "NO_PROXY=.corp.example", &other, &python, "-c", PYTHON])?;
    lab.refused(&["exec", &https, "no_proxy=", &own, "helm", "list"])?;
    let uri = ["localhost", "--module-name=uri", "--args=url=http://127.0.0.1:8080/healthz"];
    let variables = ["exec", &http, "no_proxy=127.0.0.0/8", "LC_ALL=C.UTF-8", &ansible];
    let said = lab.refused(&[&variables[..], &uri].concat())?;
    ensure!(said.contains("403"), said);

    for (host, kind, known_by, cause) in [
        (OTHER_CLUSTER, "internal", "sender_list", "client_ignores_no_proxy"),
        (BALANCER, "api_server", "host_file", "no_proxy_unset"),
        ("127.0.0.1", "loopback", "well_known", "syntax_unsupported"),
    ] {
        let finding = eventually(|| {
            let lines = fs::read_to_string(&stdout)?;
            let mut findings =
                lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            findings
                .find(|it| it["fault"] == "misroute" && it["target"]["host"] == host)
                .with_context(|| format!("no {host}:\n{lines}"))
        })?;
        let want =
            json!({"target": {"kind": kind, "known_by": known_by}, "diagnosis": {"cause": cause}});
        ensure!(fits(&finding, &want), "wanted {want}\n   got {finding}");
    }
    Ok(())
}
