//! The guest's whole file system: busybox, systemd, the agent, the guest suite and netfilter's modules.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rig::process::output;
use rig::{provided, sibling};

use crate::GuestArch;

const MODULES: &str = r"/(nf_tables|nfnetlink|nfnetlink_log|nf_log_.*|nft_log|nft_quota|libcrc32c|crc32c_generic)\.ko";

const UNITS: &str = "lib/systemd/system";

pub fn build(arch: GuestArch, kernel_package: &Path, root: &Path, image: &Path) -> Result<()> {
    for directory in ["proc", "sys", "dev", "run", "tmp", "var/tmp", "sbin", UNITS] {
        fs::create_dir_all(root.join(directory))?;
    }
    match arch {
        GuestArch::X86_64 => add_native_programs(root)?,
        GuestArch::Arm64 => add_arm64_programs(root)?,
    }
    for target in ["sysinit.target", "multi-user.target"] {
        fs::write(root.join(UNITS).join(target), "[Unit]\n")?;
    }
    fs::write(root.join(UNITS).join("rig.service"), include_str!("rig.service"))?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    let script = r#"
        from=$(find "$1" -type d -path '*/lib/modules/*' -prune); release=${from##*/}; to=lib/modules/$release
        mkdir -p "$to"; find "$from" | grep -E "$2" | xargs cp -t "$to"
        find "$to" -name '*.xz' -exec busybox xz -d {} +
        busybox depmod -b . "$release"
        chmod +x init; ln -s busybox bin/sh
        find . | busybox cpio -o -H newc"#;
    let mut pack = Command::new("sh");
    pack.current_dir(root).args(["-ec", script, "sh"]).arg(kernel_package).arg(MODULES);
    output(pack.stdout(File::create(image)?)).map(drop)
}

/// Adds this machine's programs and systemd, each with the libraries that it loads.
fn add_native_programs(root: &Path) -> Result<()> {
    let on_path = |name: &str| {
        Ok::<_, anyhow::Error>(PathBuf::from(
            output(Command::new("sh").args(["-c", "command -v $0", name]))?.trim(),
        ))
    };
    let systemd = provided("RIG_SYSTEMD")?;
    let unpacked = ["usr/lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu/systemd"];
    let unpacked = std::env::join_paths(unpacked.map(|directory| systemd.join(directory)))?;
    for (program, place) in [
        (systemd.join("lib/systemd/systemd"), "lib/systemd/systemd"),
        (systemd.join("bin/systemctl"), "usr/bin/systemctl"),
        (on_path("busybox")?, "bin/busybox"),
        (on_path("setpriv")?, "usr/bin/setpriv"),
        (on_path("prlimit")?, "usr/bin/prlimit"),
        (on_path("nft")?, "usr/sbin/nft"),
        (provided("RIG_AGENT")?, "rig/proxywatch"),
        (provided("RIG_GUEST")?, "rig/guest"),
        (sibling("rig-client")?, "rig/rig-client"),
    ] {
        copy(&program, &root.join(place))?;
        let listed =
            Command::new("ldd").arg(&program).env("LD_LIBRARY_PATH", &unpacked).output()?;
        for library in String::from_utf8(listed.stdout)?.split_whitespace().map(Path::new) {
            if let Ok(place) = library.strip_prefix(&systemd).or_else(|_| library.strip_prefix("/"))
            {
                copy(library, &root.join(place))?;
            }
        }
    }
    Ok(())
}

/// Adds the programs that were built or unpacked for arm64.
fn add_arm64_programs(root: &Path) -> Result<()> {
    for (variable, place) in [
        ("RIG_ARM64_AGENT", "rig/proxywatch"),
        ("RIG_ARM64_GUEST", "rig/guest"),
        ("RIG_ARM64_CLIENT", "rig/rig-client"),
    ] {
        copy(&provided(variable)?, &root.join(place))?;
    }
    // `ldd` cannot read another architecture's programs, so the guest gets every unpacked library.
    let script = r#"
        cp --archive --parents --target-directory "$1" \
            bin/busybox usr/bin/setpriv usr/bin/prlimit usr/sbin/nft lib/systemd/systemd bin/systemctl \
            lib/ld-linux-aarch64.so.1 lib/aarch64-linux-gnu/*.so* \
            usr/lib/aarch64-linux-gnu/*.so* usr/lib/aarch64-linux-gnu/systemd/*.so"#;
    let mut copy_tools = Command::new("sh");
    copy_tools.current_dir(provided("RIG_ARM64_ROOT")?).args(["-ec", script, "sh"]).arg(root);
    output(&mut copy_tools).map(drop)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("no directory")?)?;
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display())).map(drop)
}
