//! Makes the files of a release: a tarball for each architecture, the packaged chart, and their checksums.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::{build, cluster, root};

/// A file of the release that holds the program.
pub struct Archive {
    pub system: &'static str,
    pub arch: Arch,
    /// That of the file without its extension, and of the one folder in it.
    pub name: String,
}

impl Archive {
    pub fn new(system: &'static str, arch: Arch) -> Self {
        Self {
            system,
            arch,
            name: format!("proxywatch-{}-{}-{system}", env!("CARGO_PKG_VERSION"), arch.name()),
        }
    }

    pub fn program(&self) -> &'static str {
        if self.system == "windows" { "proxywatch.exe" } else { "proxywatch" }
    }

    pub fn prebuilt(&self, binaries: &Path) -> PathBuf {
        binaries.join(format!("{}-{}", self.system, self.arch.name())).join(self.program())
    }
}

/// Makes those for Linux, and returns the directory that holds them.
pub fn run(sh: &Shell, architectures: &[Arch]) -> Result<PathBuf> {
    cluster::install_helm(sh)?;
    let dist = empty_folder(sh)?;
    for &arch in architectures {
        write_for_linux(sh, &Archive::new("linux", arch), &build::static_agent(sh, arch)?, &dist)?;
    }
    cmd!(sh, "helm package deploy/chart --destination {dist}").run()?;
    write_checksums(sh, &dist)?;
    Ok(dist)
}

pub fn empty_folder(sh: &Shell) -> Result<PathBuf> {
    let dist = root().join("target/dist");
    sh.remove_path(&dist)?;
    Ok(sh.create_dir(&dist)?)
}

pub fn write_checksums(sh: &Shell, dist: &Path) -> Result<()> {
    let _inside = sh.push_dir(dist);
    let files: Vec<_> =
        sh.read_dir(".")?.iter().filter_map(|file| Some(file.file_name()?.to_owned())).collect();
    Ok(sh.write_file("SHA256SUMS", cmd!(sh, "sha256sum {files...}").read()? + "\n")?)
}

/// A tarball that has the man pages, the completions and the systemd unit too.
pub fn write_for_linux(sh: &Shell, archive: &Archive, agent: &Path, dist: &Path) -> Result<()> {
    let manual = build::example(sh, "manual")?;
    write_tarball(sh, archive, agent, dist, |contents| {
        cmd!(sh, "{manual} {contents}").run()?;
        cmd!(sh, "cp -r deploy/systemd {contents}").run()?;
        Ok(std::os::unix::fs::symlink("proxywatch", contents.join("kubectl-proxywatch"))?)
    })
}

/// A tarball of the `program`, the manual and whatever `add` puts into its folder.
pub fn write_tarball(
    sh: &Shell,
    archive: &Archive,
    program: &Path,
    dist: &Path,
    add: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let (name, staging) = (&archive.name, sh.create_temp_dir()?);
    let (staging, contents) = (staging.path(), sh.create_dir(staging.path().join(name))?);
    // A workflow's artifacts lose their modes.
    cmd!(sh, "install --mode=755 {program} {contents}").run()?;
    cmd!(sh, "cp -r docs README.md LICENSE-APACHE LICENSE-MIT {contents}").run()?;
    add(&contents)?;
    let options = ["--create", "--gzip", "--sort=name", "--owner=0", "--group=0"];
    cmd!(sh, "tar {options...} --file {dist}/{name}.tar.gz --directory {staging} {name}").run()?;
    Ok(())
}
