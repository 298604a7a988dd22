//! Makes the release: a tarball for each architecture, the packaged chart, and their checksums.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::{build, cluster, root};

/// Returns the directory that holds the release.
pub fn run(sh: &Shell, architectures: &[Arch]) -> Result<PathBuf> {
    let manual = build::example(sh, "manual")?;
    cluster::install_helm(sh)?;
    let dist = root().join("target/dist");
    sh.remove_path(&dist)?;
    sh.create_dir(&dist)?;
    for &arch in architectures {
        write_tarball(sh, arch, &manual, &dist)?;
    }
    cmd!(sh, "helm package deploy/chart --destination {dist}").run()?;

    let _inside = sh.push_dir(&dist);
    let files: Vec<_> =
        sh.read_dir(".")?.iter().filter_map(|file| Some(file.file_name()?.to_owned())).collect();
    sh.write_file("SHA256SUMS", cmd!(sh, "sha256sum {files...}").read()? + "\n")?;
    Ok(dist)
}

/// The name of a tarball without its extension, and of the one directory in it.
pub fn tarball_name(arch: Arch) -> String {
    format!("proxywatch-{}-{}-linux", env!("CARGO_PKG_VERSION"), arch.name())
}

/// `manual` is the program that writes the man pages and the completions.
fn write_tarball(sh: &Shell, arch: Arch, manual: &Path, dist: &Path) -> Result<()> {
    let agent = build::static_agent(sh, arch)?;
    let (name, staging) = (tarball_name(arch), sh.create_temp_dir()?);
    let (staging, contents) = (staging.path(), staging.path().join(&name));
    cmd!(sh, "{manual} {contents}").run()?;
    cmd!(sh, "cp -r {agent} deploy/systemd docs README.md LICENSE-APACHE LICENSE-MIT {contents}")
        .run()?;
    std::os::unix::fs::symlink("proxywatch", contents.join("kubectl-proxywatch"))?;
    let options = ["--create", "--gzip", "--sort=name", "--owner=0", "--group=0"];
    cmd!(sh, "tar {options...} --file {dist}/{name}.tar.gz --directory {staging} {name}").run()?;
    Ok(())
}
