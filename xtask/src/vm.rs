//! Fetches Debian's kernels and systemd, without touching the machine's own package lists or boot files.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

/// Each version, and the release that has it.
const KERNELS: [(&str, &str); 3] =
    [("5.10", "bullseye"), ("6.1", "bookworm"), ("6.12", "bookworm")];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// systemd, and those of its libraries that a minimal Debian lacks.
const SYSTEMD: [&str; 5] =
    ["systemd", "libsystemd-shared", "libapparmor1", "libip4tc2", "libkmod2"];

pub fn download(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["qemu-system-x86", "debian-archive-keyring"])?;
    sh.set_var("RIG_SYSTEMD", tools::unpack_into(sh, "systemd", &SYSTEMD)?);
    let kernels = tools::cache("kernels");
    sh.set_var("RIG_KERNELS", &kernels);
    for (version, release) in KERNELS {
        tools::once(sh, &format!("linux-{version}"), || {
            let scratch = sh.create_temp_dir()?;
            let _inside = sh.push_dir(scratch.path());
            let sources = mirrors(sh)?.into_iter().map(|mirror| {
                let suffix = if mirror.contains("security") { "-security" } else { "" };
                let options = format!("arch=amd64 check-valid-until=no signed-by={KEYRING}");
                format!("deb [{options}] {mirror} {release}{suffix} main\n")
            });
            sh.write_file("sources.list", sources.collect::<String>())?;
            sh.create_dir("lists/partial")?;
            let here = scratch.path().display();
            let options = [
                format!("-oDir::Etc::SourceList={here}/sources.list"),
                format!("-oDir::State::Lists={here}/lists"),
                format!("-oDir::Cache={here}"),
                "-oDir::Etc::SourceParts=-".to_owned(),
            ];
            let options = &options;
            cmd!(sh, "apt-get {options...} update -qq")
                .ignore_status()
                .ignore_stderr()
                .quiet()
                .run()?;
            let pattern =
                format!("^linux-image-{}[.].*-cloud-amd64-unsigned$", version.replace('.', "[.]"));
            let found = cmd!(sh, "apt-cache {options...} search --names-only {pattern}").read()?;
            let numbers = |name: &&str| {
                name.split(|c: char| !c.is_ascii_digit())
                    .filter_map(|n| n.parse().ok())
                    .collect::<Vec<u32>>()
            };
            let mut packages: Vec<_> =
                found.lines().filter_map(|line| line.split(' ').next()).collect();
            packages.sort_by_key(numbers);
            // The lists of a release that has ended may name files that are gone.
            let fetched = packages.iter().rev().any(|package| {
                cmd!(sh, "apt-get {options...} download -qq {package}")
                    .ignore_stderr()
                    .quiet()
                    .run()
                    .is_ok()
            });
            ensure!(fetched, "this machine's Debian mirror has no Linux {version} in {release}");
            let file = sh
                .read_dir(".")?
                .into_iter()
                .find(|file| file.extension().is_some_and(|it| it == "deb"));
            sh.remove_path(kernels.join(version))?;
            sh.create_dir(&kernels)?;
            Ok(cmd!(sh, "dpkg-deb --extract {file...} {kernels}/{version}").run()?)
        })?;
    }
    Ok(())
}

/// The Debian mirrors that this machine uses.
fn mirrors(sh: &Shell) -> Result<Vec<String>> {
    tools::update_package_lists(sh, &["linux-image-cloud-amd64"])?;
    let listed = sh
        .cmd("apt-get")
        .args(["indextargets", "--format", "$(REPO_URI)", "Origin: Debian"])
        .read()?;
    let mut mirrors: Vec<_> = listed.lines().map(str::to_owned).collect();
    mirrors.sort();
    mirrors.dedup();
    Ok(mirrors)
}
