//! Installs what each suite needs, and runs it.

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::{build, chart, clients, cluster, install, release, sarif, tools, vm};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Suite {
    /// What `cargo test` runs, without privileges
    Unit,
    /// The agent on this machine's kernel, with real clients and proxies
    Kernel,
    /// The model of each client, and the fixes, against the real clients
    Clients,
    /// `report` against stand-in agents, and its page in Chromium
    Report,
    /// The agent on Debian's 5.10, 6.1 and 6.12 under QEMU, and on 6.1 for arm64
    Vm,
    /// The Helm chart, the plain manifests and the alert rules, without a cluster
    Chart,
    /// What `check` writes as SARIF, against the standard's schema
    Sarif,
    /// The chart on real Kubernetes, scraped by real Prometheus
    Cluster,
    /// Installs from git, from the packaged crate and from the tarball
    Install,
    /// Publishes a release to a registry on loopback, and pulls it
    Release,
}

/// What Squid needs to run from where it is unpacked.
const SQUID_LIBRARIES: [&str; 9] = [
    "libcap2",
    "libecap3",
    "libexpat1",
    "libgssapi-krb5-2",
    "libltdl7",
    "libnetfilter-conntrack3",
    "libnettle8",
    "libssl3",
    "libxml2",
];

pub fn run(sh: &Shell, suites: &[Suite], arguments: &[String]) -> Result<()> {
    for suite in if suites.is_empty() { Suite::value_variants() } else { suites } {
        match suite {
            Suite::Unit => cmd!(sh, "cargo test --locked --workspace -- {arguments...}").run()?,
            Suite::Kernel => {
                prepare_rig(sh)?;
                prepare_firewalled_rig(sh)?;
                tools::apt(sh, &["git", "netcat-openbsd", "openssh-client", "tcpdump", "tshark"])?;
                black_box(sh, "kernel", arguments)?;
            }
            Suite::Clients => {
                prepare_rig(sh)?;
                prepare_firewalled_rig(sh)?;
                // The suites that follow must not find this one's Node.js.
                let sh = &sh.clone();
                clients::install(sh)?;
                black_box(sh, "clients", arguments)?;
            }
            Suite::Report => {
                tools::apt(sh, &["bsdutils", "chromium", "fonts-dejavu-core", "poppler-utils"])?;
                let sh = &sh.clone();
                sh.set_var(
                    "RIG_NODE_MODULES",
                    tools::npm(sh, "browser", &["playwright-core@1.64.1"])?,
                );
                black_box(sh, "reports", arguments)?;
            }
            Suite::Vm => {
                prepare_rig(sh)?;
                vm::prepare(sh)?;
                black_box(sh, "vm", arguments)?;
            }
            Suite::Install => {
                prepare_rig(sh)?;
                let folder = sh.create_temp_dir()?;
                for (way, binary) in install::every_way(sh, folder.path())? {
                    let _agent = sh.push_env("RIG_AGENT", binary);
                    black_box(
                        sh,
                        "install",
                        &[if way == "tarball" { "" } else { "every_install" }.to_owned()],
                    )?;
                }
            }
            Suite::Release => release::trial::run(sh)?,
            Suite::Chart => chart::test(sh)?,
            Suite::Sarif => sarif::test(sh)?,
            Suite::Cluster => {
                prepare_rig(sh)?;
                prepare_firewalled_rig(sh)?;
                cluster::test(sh, arguments)?;
            }
        }
    }
    Ok(())
}

fn prepare_rig(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["curl", "wget", "python3", "iproute2", "util-linux", "nftables", "libelf1"])?;
    tools::apt(sh, &SQUID_LIBRARIES)?;
    tools::unpack(
        sh,
        &[
            "squid-openssl",
            "squid-common",
            "squid-langpack",
            "tinyproxy-bin",
            "microsocks",
            "busybox-static",
            "prometheus",
            "bpftool",
        ],
    )?;
    build::debug_program(sh, "rig-client").map(drop)
}

fn prepare_firewalled_rig(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["openssl"])?;
    tools::prepend_path(sh, [tools::conda(sh, "coredns", &["coredns=1.8.4"])?.join("bin")])
}

fn black_box(sh: &Shell, name: &str, arguments: &[String]) -> Result<()> {
    sh.set_var("RIG_AGENT", build::agent_under_test(sh)?);
    Ok(tools::as_root(sh, build::suite(sh, name)?).args(arguments).run()?)
}
