//! Downloads packages of any Debian release and architecture, without touching the machine's own
//! package lists or adding an architecture to dpkg.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, TempDir, cmd};

use crate::arch::Arch;
use crate::tools;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
/// Where apt puts what it downloads, below its cache.
const DOWNLOADS: &str = "archives";

/// The package lists of one release and architecture, and what has been downloaded with them.
pub struct PackageIndex<'a> {
    sh: &'a Shell,
    scratch: TempDir,
    options: Vec<String>,
}

impl<'a> PackageIndex<'a> {
    pub fn fetch(sh: &'a Shell, release: &str, arch: Arch) -> Result<Self> {
        tools::apt(sh, &["debian-archive-keyring"])?;
        let (scratch, arch) = (sh.create_temp_dir()?, arch.package_name());
        let sources = mirrors(sh)?.into_iter().map(|mirror| {
            let suffix = if mirror.contains("security") { "-security" } else { "" };
            let options = format!("check-valid-until=no signed-by={KEYRING}");
            format!("deb [{options}] {mirror} {release}{suffix} main\n")
        });
        sh.write_file(scratch.path().join("sources.list"), sources.collect::<String>())?;
        for directory in ["lists", DOWNLOADS] {
            sh.create_dir(scratch.path().join(directory).join("partial"))?;
        }
        let here = scratch.path().display();
        let options = vec![
            format!("-oDir::Etc::SourceList={here}/sources.list"),
            format!("-oDir::State::Lists={here}/lists"),
            format!("-oDir::Cache={here}"),
            format!("-oAPT::Architecture={arch}"),
            format!("-oAPT::Architectures={arch}"),
            "-oDir::Etc::SourceParts=-".to_owned(),
            // Nothing counts as installed, so every dependency is downloaded and dpkg's lock is not needed.
            "-oDir::State::status=/dev/null".to_owned(),
            "-oDebug::NoLocking=true".to_owned(),
        ];
        let index = Self { sh, scratch, options };
        // One unreachable mirror must not stop a download from the others.
        index.apt("apt-get").args(["update", "-qq"]).ignore_status().ignore_stderr().run()?;
        Ok(index)
    }

    /// The names that match a regular expression.
    pub fn search(&self, pattern: &str) -> Result<Vec<String>> {
        let found = self.apt("apt-cache").args(["search", "--names-only", pattern]).read()?;
        Ok(found.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }

    pub fn download(&self, package: &str) -> Result<()> {
        let _inside = self.sh.push_dir(self.scratch.path().join(DOWNLOADS));
        Ok(self.apt("apt-get").args(["download", "-qq", package]).ignore_stderr().run()?)
    }

    pub fn download_with_dependencies(&self, packages: &[&str]) -> Result<()> {
        let options = ["install", "-qq", "--yes", "--download-only", "--no-install-recommends"];
        Ok(self.apt("apt-get").args(options).args(packages).ignore_stdout().run()?)
    }

    /// Replaces `directory` with the files of all that has been downloaded.
    pub fn unpack(self, directory: &Path) -> Result<()> {
        let sh = self.sh;
        let mut packages = sh.read_dir(self.scratch.path().join(DOWNLOADS))?;
        packages.retain(|file| file.extension().is_some_and(|extension| extension == "deb"));
        ensure!(!packages.is_empty(), "apt downloaded nothing for {}", directory.display());
        sh.remove_path(directory)?;
        sh.create_dir(directory)?;
        for package in packages {
            cmd!(sh, "dpkg-deb --extract {package} {directory}").quiet().run()?;
        }
        Ok(())
    }

    fn apt(&self, program: &str) -> Cmd<'a> {
        self.sh.cmd(program).args(&self.options).quiet()
    }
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
