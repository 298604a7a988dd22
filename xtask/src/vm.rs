//! Provides what the virtual machines boot: Debian's kernels, and programs of their architecture.

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::arch::Arch;
use crate::debian::PackageIndex;
use crate::{build, tools};

/// Each version and architecture, and the release that has it.
const KERNELS: [(&str, Arch, &str); 4] = [
    ("5.10", Arch::X86_64, "bullseye"),
    ("6.1", Arch::X86_64, "bookworm"),
    ("6.12", Arch::X86_64, "bookworm"),
    ("6.1", Arch::Aarch64, "bookworm"),
];

/// systemd, and those of its libraries that a minimal Debian lacks.
const SYSTEMD: [&str; 5] =
    ["systemd", "libsystemd-shared", "libapparmor1", "libip4tc2", "libkmod2"];

/// The packages of the tools that an arm64 guest runs. The x86-64 guests use this machine's tools.
const ARM64_TOOLS: [&str; 4] = ["busybox-static", "nftables", "systemd", "util-linux"];

/// Downloads and builds all of it, and names it in the variables that the suite reads.
pub fn prepare(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["qemu-system-x86", "qemu-system-arm"])?;
    sh.set_var("RIG_KERNELS", tools::cache("kernels"));
    for (version, arch, release) in KERNELS {
        download_kernel(sh, version, arch, release)?;
    }
    sh.set_var("RIG_SYSTEMD", tools::unpack_into(sh, "systemd", &SYSTEMD)?);
    sh.set_var("RIG_GUEST", build::suite(sh, "guest")?);
    prepare_arm64(sh)
}

fn prepare_arm64(sh: &Shell) -> Result<()> {
    let root = tools::cache("arm64");
    tools::once(sh, &format!("arm64-{}", ARM64_TOOLS.join("+")), || {
        let index = PackageIndex::fetch(sh, "bookworm", Arch::Aarch64)?;
        index.download_with_dependencies(&ARM64_TOOLS)?;
        index.unpack(&root)
    })?;
    sh.set_var("RIG_ARM64_ROOT", root);
    let programs = build::guest_programs(sh, Arch::Aarch64)?;
    sh.set_var("RIG_ARM64_AGENT", programs.agent);
    sh.set_var("RIG_ARM64_CLIENT", programs.client);
    sh.set_var("RIG_ARM64_GUEST", programs.suite);
    Ok(())
}

/// Unpacks the newest kernel of `version` into a directory such as `kernels/6.1-arm64`.
fn download_kernel(sh: &Shell, version: &str, arch: Arch, release: &str) -> Result<()> {
    let flavour = arch.package_name();
    let name = format!("{version}-{flavour}");
    tools::once(sh, &format!("linux-{name}"), || {
        let index = PackageIndex::fetch(sh, release, arch)?;
        let series = version.replace('.', "[.]");
        let mut packages =
            index.search(&format!("^linux-image-{series}[.].*-cloud-{flavour}-unsigned$"))?;
        packages.sort_by_key(|package| numbers_in(package));
        // The lists of a release that has ended may name files that are gone.
        let fetched = packages.iter().rev().any(|package| index.download(package).is_ok());
        ensure!(fetched, "this machine's Debian mirror has no Linux {name} in {release}");
        index.unpack(&tools::cache("kernels").join(&name))
    })
}

fn numbers_in(package: &str) -> Vec<u32> {
    package.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
