//! Builds the `FROM scratch` image of the static agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, TempDir, cmd};

use crate::arch::Arch;
use crate::{build, tools};

/// The image's name unless another is given.
pub const DEFAULT_TAG: &str = concat!("proxywatch:", env!("CARGO_PKG_VERSION"));

/// What buildah needs to run from where it is unpacked. Without `gpg`, apt would bring its agents.
const BUILDAH_LIBRARIES: [&str; 4] = ["gpg", "libdevmapper1.02.1", "libgpgme11", "libseccomp2"];

/// Builds the image with the first builder that works. Several architectures make a manifest list.
pub fn run(sh: &Shell, tag: &str, architectures: &[Arch]) -> Result<()> {
    // `info` fails when Docker's daemon does not answer, or the others cannot use their storage.
    let works = |builder: &&str| sh.cmd(builder).arg("info").quiet().ignore_stderr().read().is_ok();
    let builder = ["docker", "podman", "buildah"].into_iter().find(works).context(
        "no image builder works: `docker info`, `podman info` and `buildah info` all fail; \
         start Docker's daemon, or install podman or buildah",
    )?;
    let context = context(sh, &agents(sh, architectures)?)?;
    let build = cmd!(sh, "{builder} build").args(build_options(architectures));
    // Docker treats a list like any other image. The others have separate commands for lists.
    if architectures.len() == 1 || builder == "docker" {
        build.args(["--tag", tag]).arg(context.path()).run()?;
        println!("built {tag}; push it with `{builder} push {tag}`");
    } else {
        // `--manifest` would add to an earlier list of this name, and refuses an earlier image.
        for remove in [cmd!(sh, "{builder} manifest rm {tag}"), cmd!(sh, "{builder} rmi {tag}")] {
            remove.quiet().ignore_status().ignore_stdout().ignore_stderr().run()?;
        }
        build.args(["--manifest", tag]).arg(context.path()).run()?;
        println!("built {tag}; push it with `{builder} manifest push --all {tag} docker://{tag}`");
    }
    Ok(())
}

/// Writes the image for this machine to `file` as an OCI archive.
pub fn archive(sh: &Shell, tag: &str, file: &Path) -> Result<()> {
    let host = [Arch::host()?];
    let (context, buildah) = (context(sh, &agents(sh, &host)?)?, Buildah::install(sh)?);
    buildah
        .to(&["build"])
        .args(build_options(&host))
        .args(["--tag", tag])
        .arg(context.path())
        .run()?;
    Ok(buildah.to(&["push"]).arg(tag).arg(format!("oci-archive:{}:{tag}", file.display())).run()?)
}

/// Pushes one image of these `agents` as `name`, with further `flags`, and returns its digest.
pub fn push(
    sh: &Shell,
    agents: &[(Arch, PathBuf)],
    name: &str,
    flags: &[String],
) -> Result<String> {
    let (context, buildah) = (context(sh, agents)?, Buildah::install(sh)?);
    let options = build_options(&agents.iter().map(|it| it.0).collect::<Vec<_>>());
    buildah.to(&["build"]).args(options).args(["--manifest", "list"]).arg(context.path()).run()?;
    let digest = context.path().join("digest");
    let push =
        buildah.to(&["manifest", "push"]).args(flags).args(["--all", "--digestfile"]).arg(&digest);
    push.args(["list", &format!("docker://{name}")]).run()?;
    Ok(sh.read_file(digest)?)
}

/// It needs no daemon, and leaves no stored image.
struct Buildah<'a> {
    sh: &'a Shell,
    storage: TempDir,
}

impl<'a> Buildah<'a> {
    fn install(sh: &'a Shell) -> Result<Self> {
        tools::apt(sh, &BUILDAH_LIBRARIES)?;
        tools::unpack(sh, &["buildah", "golang-github-containers-common"])?;
        Ok(Self { sh, storage: sh.create_temp_dir()? })
    }

    fn to(&self, verb: &[&str]) -> Cmd<'a> {
        tools::as_root(self.sh, "buildah")
            .args(["--storage-driver", "vfs", "--root"])
            .arg(self.storage.path().join("root"))
            .arg("--runroot")
            .arg(self.storage.path().join("run"))
            .args(verb)
            .args(["--quiet", "--signature-policy"])
            .arg(tools::cache("root").join("etc/containers/policy.json"))
            .ignore_stdout()
    }
}

impl Drop for Buildah<'_> {
    /// What it has stored belongs to root.
    fn drop(&mut self) {
        drop(tools::as_root(self.sh, "rm").arg("-rf").arg(self.storage.path()).quiet().run());
    }
}

/// The options of `build` that all the builders share.
fn build_options(architectures: &[Arch]) -> Vec<String> {
    let platforms: Vec<_> =
        architectures.iter().map(|arch| format!("linux/{}", arch.package_name())).collect();
    let mut options =
        vec!["--file=deploy/Dockerfile".to_owned(), format!("--platform={}", platforms.join(","))];
    // Docker without buildx builds for one platform only, and does not set this argument itself.
    if let [arch] = architectures {
        options.push(format!("--build-arg=TARGETARCH={}", arch.package_name()));
    }
    options
}

fn agents(sh: &Shell, architectures: &[Arch]) -> Result<Vec<(Arch, PathBuf)>> {
    let agent = |arch| {
        if arch == Arch::host()? {
            build::agent_under_test(sh)
        } else {
            build::static_agent(sh, arch)
        }
    };
    architectures.iter().map(|&arch| Ok((arch, agent(arch)?))).collect()
}

/// A directory that holds only the agents, each at a path such as `arm64/proxywatch`.
fn context(sh: &Shell, agents: &[(Arch, PathBuf)]) -> Result<TempDir> {
    let context = sh.create_temp_dir()?;
    for (arch, agent) in agents {
        let file = context.path().join(arch.package_name()).join("proxywatch");
        cmd!(sh, "install -D --mode=755 {agent} {file}").quiet().run()?;
    }
    Ok(context)
}
