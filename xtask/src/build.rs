//! Builds the workspace's programs, and says where they are.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::arch::Arch;
use crate::toolchain;

/// The programs of this workspace that run in a virtual machine.
pub struct GuestPrograms {
    pub agent: PathBuf,
    pub client: PathBuf,
    pub suite: PathBuf,
}

/// The agent as it is released: optimised and statically linked.
pub fn static_agent(sh: &Shell, arch: Arch) -> Result<PathBuf> {
    let cargo = toolchain::static_build(sh, arch)?;
    executable(cargo.args(["--release", "--package", "proxywatch"]), "proxywatch")
}

/// Builds them static and unoptimised. One invocation compiles what they share only once.
pub fn guest_programs(sh: &Shell, arch: Arch) -> Result<GuestPrograms> {
    let cargo = toolchain::static_build(sh, arch)?.args(["--workspace", "--all-features"]);
    let built = artifacts(cargo.args(["--bin=proxywatch", "--bin=rig-client", "--test=guest"]))?;
    Ok(GuestPrograms {
        agent: find_executable(&built, "proxywatch")?,
        client: find_executable(&built, "rig-client")?,
        suite: find_executable(&built, "guest")?,
    })
}

/// The agent that the rig is to run: `$RIG_AGENT`, or else the static release.
pub fn agent_under_test(sh: &Shell) -> Result<PathBuf> {
    sh.var_os("RIG_AGENT").map_or_else(|| static_agent(sh, Arch::host()?), |path| Ok(path.into()))
}

/// A program of the workspace, built quickly.
pub fn debug_program(sh: &Shell, name: &str) -> Result<PathBuf> {
    executable(cmd!(sh, "cargo build --locked --workspace --all-features --bin {name}"), name)
}

/// A program of the rig, optimised.
pub fn fast_rig_program(sh: &Shell, name: &str) -> Result<PathBuf> {
    executable(cmd!(sh, "cargo build --locked --release --package rig --bin {name}"), name)
}

/// One of the agent's examples.
pub fn example(sh: &Shell, name: &str) -> Result<PathBuf> {
    executable(cmd!(sh, "cargo build --locked --workspace --all-features --example {name}"), name)
}

/// A black-box suite.
pub fn suite(sh: &Shell, name: &str) -> Result<PathBuf> {
    executable(
        cmd!(sh, "cargo test --locked --workspace --all-features --no-run --test {name}"),
        name,
    )
}

fn executable(cargo: Cmd<'_>, name: &str) -> Result<PathBuf> {
    find_executable(&artifacts(cargo)?, name)
}

/// Runs cargo, and returns its messages about what it built.
fn artifacts(cargo: Cmd<'_>) -> Result<Vec<Value>> {
    let messages = cargo.arg("--message-format=json-render-diagnostics").read()?;
    Ok(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

fn find_executable(artifacts: &[Value], name: &str) -> Result<PathBuf> {
    let mut named = artifacts.iter().filter(|artifact| artifact["target"]["name"] == name);
    named
        .find_map(|artifact| artifact["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no {name}"))
}
