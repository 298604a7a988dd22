//! Installs what the Kubernetes lab needs, and runs the cluster suite in it.

use anyhow::Result;
use xshell::Shell;

use crate::{build, image, releases, tools};

const IMAGE: &str = "lab.invalid/proxywatch:test";

/// Plain tools, then the libraries of what is only unpacked.
const INSTALLED: [&str; 12] = [
    "curl",
    "iproute2",
    "iptables",
    "nftables",
    "procps",
    "python3",
    "runc",
    "util-linux",
    "libcap2",
    "libelf1",
    "libseccomp2",
    "zlib1g",
];
const UNPACKED: [&str; 6] = [
    "bpftool",
    "busybox-static",
    "containerd",
    "containernetworking-plugins",
    "prometheus-blackbox-exporter",
    "tinyproxy-bin",
];
/// Debian's Prometheus is built without Kubernetes discovery.
const FROM_CONDA: [&str; 5] = [
    "kubernetes-server=1.34.3",
    "kubernetes-node=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd",
    "prometheus=2.34.0",
];

/// Puts helm on the path.
pub fn install_helm(sh: &Shell) -> Result<()> {
    let helm = tools::conda(sh, "helm", &["kubernetes-helm=4.2.0"])?;
    tools::prepend_path(sh, [helm.join("bin")])
}

/// Runs the suite, which brings the lab up and takes it down.
pub fn test(sh: &Shell, arguments: &[String]) -> Result<()> {
    // The suites that follow must not find this one's Prometheus.
    let sh = &sh.clone();
    let oldest_chart = releases::chart(sh, releases::COMMITS[0])?;
    tools::apt(sh, &INSTALLED)?;
    tools::unpack(sh, &UNPACKED)?;
    let python = tools::python(sh, "python-kubernetes", &["kubernetes==34.1.0"])?;
    let ansible = tools::python(sh, "ansible", &["ansible-core==2.19.3"])?;
    let scratch = sh.create_temp_dir()?;
    let archive = scratch.path().join("image.tar");
    image::archive(sh, IMAGE, &archive)?;
    install_helm(sh)?;
    tools::prepend_path(sh, [tools::conda(sh, "kubernetes", &FROM_CONDA)?.join("bin")])?;

    let variables = [
        ("RIG_IMAGE", archive),
        ("RIG_AGENT", build::agent_under_test(sh)?),
        ("RIG_RELEASED_CHART", oldest_chart.path().to_owned()),
        ("RIG_ANSIBLE", ansible.join("ansible")),
        ("RIG_PYTHON", python.join("python3")),
        ("LAB_CNI_BIN", tools::cache("root").join("usr/lib/cni")),
    ];
    let variables = variables.map(|(name, path)| format!("{name}={}", path.display()));
    let suite = build::suite(sh, "cluster")?;
    Ok(tools::as_root(sh, "env").args(variables).arg(suite).args(arguments).run()?)
}
