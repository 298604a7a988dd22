//! Publishes a tagged release: the image and the chart go to a registry, and `target/dist` gets the
//! files for the release's page. Every name comes from the repository.

mod krew;
mod registry;
pub mod trial;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use registry::Registry;
use xshell::{Shell, cmd};

use crate::arch::Arch;
use crate::dist::Archive;
use crate::{build, chart, dist, image};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCHITECTURES: [Arch; 2] = [Arch::X86_64, Arch::Aarch64];
/// The systems without an agent, whose binaries are built on machines of their own.
const LAPTOPS: [(&str, Arch); 3] =
    [("darwin", Arch::Aarch64), ("darwin", Arch::X86_64), ("windows", Arch::X86_64)];

#[derive(Args)]
pub struct Release {
    /// The repository that publishes it
    #[arg(long, value_name = "OWNER/NAME", env = "GITHUB_REPOSITORY")]
    repository: String,
    /// Its tag, which is `v` and the version
    #[arg(long, env = "GITHUB_REF_NAME")]
    tag: String,
    /// Where the repository is
    #[arg(
        long,
        value_name = "URL",
        env = "GITHUB_SERVER_URL",
        default_value = "https://github.com"
    )]
    server: String,
    /// Takes the image and the chart. It is logged in to with `REGISTRY_USER` and `REGISTRY_PASSWORD`
    #[arg(long, value_name = "HOST", default_value = "ghcr.io")]
    registry: String,
    /// Holds binaries at paths such as `darwin-aarch64/proxywatch`. Those for Linux are built if they are missing
    #[arg(long, value_name = "FOLDER")]
    binaries: PathBuf,
}

impl Release {
    /// Returns the folder of its files, and the image's name with its digest.
    pub fn publish(&self, sh: &Shell) -> Result<(PathBuf, String)> {
        self.check_names(sh)?;
        let laptops = LAPTOPS.map(|(system, arch)| Archive::new(system, arch));
        for binary in laptops.iter().map(|it| it.prebuilt(&self.binaries)) {
            ensure!(sh.path_exists(&binary), "{} is missing", binary.display());
        }
        let (dist, nodes) =
            (dist::empty_folder(sh)?, ARCHITECTURES.map(|it| Archive::new("linux", it)));
        let mut agents = Vec::new();
        for archive in &nodes {
            let prebuilt = Some(archive.prebuilt(&self.binaries)).filter(|it| sh.path_exists(it));
            let agent = prebuilt.map_or_else(|| build::static_agent(sh, archive.arch), Ok)?;
            dist::write_for_linux(sh, archive, &agent, &dist)?;
            agents.push((archive.arch, agent));
        }
        for archive in &laptops {
            dist::write_tarball(sh, archive, &archive.prebuilt(&self.binaries), &dist, |_| Ok(()))?;
        }
        let home = format!("{}/{}", self.server, self.repository);
        sh.write_file(
            dist.join("krew.yaml"),
            krew::manifest(sh, &home, &self.tag, &dist, nodes.iter().chain(&laptops))?,
        )?;

        // A registry takes no upper case.
        let (registry, image) = (
            Registry::log_in(sh, &self.registry)?,
            format!("{}/{}", self.registry, self.repository).to_lowercase(),
        );
        let digest =
            image::push(sh, &agents, &format!("{image}:{VERSION}"), &registry.for_buildah())?;
        let chart = chart::with_image(sh, &image)?;
        let (chart, flags) = (chart.path(), registry.for_helm());
        sh.write_file(dist.join("proxywatch.yaml"), chart::manifests_of(sh, chart)?)?;
        cmd!(sh, "helm package {chart} --destination {dist}").run()?;
        cmd!(sh, "helm push {dist}/proxywatch-{VERSION}.tgz oci://{image}/charts {flags...}")
            .run()?;
        dist::write_checksums(sh, &dist)?;
        Ok((dist, format!("{image}@{digest}")))
    }

    /// The same, which also tells a workflow's later steps of the image.
    pub fn run(&self, sh: &Shell) -> Result<()> {
        let (dist, image) = self.publish(sh)?;
        println!("pushed {image}; the files are in {}", dist.display());
        let (name, digest) = image.split_once('@').context("the image has no digest")?;
        let outputs = sh.var_os("GITHUB_OUTPUT");
        outputs.map_or(Ok(()), |file| {
            Ok(sh.write_file(file, format!("image={name}\ndigest={digest}\n"))?)
        })
    }

    fn check_names(&self, sh: &Shell) -> Result<()> {
        let is_name = |it: &str| {
            !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_repository = self
            .repository
            .split_once('/')
            .is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        ensure!(is_repository, "write the repository as OWNER/NAME");
        ensure!(
            self.tag == format!("v{VERSION}"),
            "the tag must be v{VERSION}, after the version in Cargo.toml"
        );
        let chart = sh.read_file("deploy/chart/Chart.yaml")?;
        let versions = format!("\nversion: {VERSION}\nappVersion: \"{VERSION}\"\n");
        ensure!(
            chart.contains(&versions),
            "version and appVersion in Chart.yaml must be {VERSION}"
        );
        Ok(())
    }
}
