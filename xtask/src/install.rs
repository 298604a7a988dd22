//! Installs the agent in each way that a user can, into empty folders outside the checkout.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::{dist, root};

/// The binary, and then its libraries.
const CRATES: [&str; 3] = ["proxywatch", "proxywatch-core", "proxywatch-dialects"];

/// Returns each way's name and the binary that it gave.
pub fn every_way(sh: &Shell, into: &Path) -> Result<[(&'static str, std::path::PathBuf); 3]> {
    let (version, checkout, host) = (env!("CARGO_PKG_VERSION"), root(), Arch::host()?);
    // No other tarball can be run here, and each costs an optimised build.
    let dist = dist::run(sh, &[host])?;
    let packages = CRATES.iter().flat_map(|name| ["--package", name]);
    cmd!(sh, "cargo package --quiet --locked --no-verify --allow-dirty {packages...}").run()?;
    let _outside = sh.push_dir(into);
    // Unoptimised and beside the other builds, which saves minutes and changes no source.
    let options = [
        "--quiet",
        "--locked",
        "--debug",
        "--target-dir",
        &format!("{}/target", checkout.display()),
    ]
    .map(str::to_owned);
    let options = &options;
    // A packaged crate lacks the workspace's profile, and would build every library again.
    let _profile = sh.push_env("CARGO_PROFILE_DEV_DEBUG", "false");
    cmd!(sh, "cargo install {options...} --root git --git file://{checkout} proxywatch").run()?;
    for name in CRATES {
        cmd!(sh, "tar --extract --file {checkout}/target/package/{name}-{version}.crate").run()?;
    }
    // The packaged libraries stand in for those that a registry would serve.
    let patches = CRATES[1..].iter().map(|name| format!("{name}.path = '{name}-{version}'\n"));
    sh.write_file(
        ".cargo/config.toml",
        format!("[patch.crates-io]\n{}", patches.collect::<String>()),
    )?;
    cmd!(sh, "cargo update --quiet --workspace --manifest-path proxywatch-{version}/Cargo.toml")
        .run()?;
    cmd!(sh, "cargo install {options...} --root crate --path proxywatch-{version}").run()?;

    let in_dist = sh.push_dir(&dist);
    cmd!(sh, "sha256sum --check --strict SHA256SUMS").run()?;
    drop(in_dist);
    let name = dist::Archive::new("linux", host).name;
    cmd!(sh, "tar --extract --file {dist}/{name}.tar.gz").run()?;
    Ok([
        ("git", into.join("git/bin/proxywatch")),
        ("crate", into.join("crate/bin/proxywatch")),
        ("tarball", into.join(name).join("proxywatch")),
    ])
}
