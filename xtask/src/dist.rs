//! Makes the release: a tarball, the packaged chart, and their checksums.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{build, cluster, root};

/// Returns the directory that holds the release.
pub fn run(sh: &Shell) -> Result<PathBuf> {
    let agent = build::static_agent(sh)?;
    let manual = build::example(sh, "manual")?;
    cluster::install_helm(sh)?;
    let name = format!("proxywatch-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (dist, staging) = (root().join("target/dist"), sh.create_temp_dir()?);
    let (staging, contents) = (staging.path(), staging.path().join(&name));
    sh.remove_path(&dist)?;
    sh.create_dir(&dist)?;
    cmd!(sh, "{manual} {contents}").run()?;
    cmd!(sh, "cp -r {agent} deploy/systemd docs README.md LICENSE-APACHE LICENSE-MIT {contents}")
        .run()?;
    let options = ["--create", "--gzip", "--sort=name", "--owner=0", "--group=0"];
    cmd!(sh, "tar {options...} --file {dist}/{name}.tar.gz --directory {staging} {name}").run()?;
    cmd!(sh, "helm package deploy/chart --destination {dist}").run()?;

    let _inside = sh.push_dir(&dist);
    let files: Vec<_> =
        sh.read_dir(".")?.iter().filter_map(|file| Some(file.file_name()?.to_owned())).collect();
    sh.write_file("SHA256SUMS", cmd!(sh, "sha256sum {files...}").read()? + "\n")?;
    Ok(dist)
}
