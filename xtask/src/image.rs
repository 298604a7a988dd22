//! Builds the `FROM scratch` image of the static agent.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, TempDir, cmd};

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
    let context = context(sh, architectures)?;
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

/// Writes the image for this machine to `file` as an OCI archive. It needs no daemon, and leaves
/// no stored image.
pub fn archive(sh: &Shell, tag: &str, file: &Path) -> Result<()> {
    tools::apt(sh, &BUILDAH_LIBRARIES)?;
    tools::unpack(sh, &["buildah", "golang-github-containers-common"])?;
    let policy = tools::cache("root").join("etc/containers/policy.json");
    let host = [Arch::host()?];
    let (context, storage) = (context(sh, &host)?, sh.create_temp_dir()?);
    let buildah = |verb: &str| {
        tools::as_root(sh, "buildah")
            .args(["--storage-driver", "vfs", "--root"])
            .arg(storage.path().join("root"))
            .arg("--runroot")
            .arg(storage.path().join("run"))
            .args([verb, "--quiet", "--signature-policy"])
            .arg(&policy)
            .ignore_stdout()
    };
    let build = buildah("build").args(build_options(&host)).args(["--tag", tag]);
    let push = buildah("push").arg(tag).arg(format!("oci-archive:{}:{tag}", file.display()));
    let result = build.arg(context.path()).run().and_then(|()| push.run());
    // What buildah stored belongs to root.
    tools::as_root(sh, "rm").arg("-rf").arg(storage.path()).quiet().run()?;
    Ok(result?)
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

/// A directory that holds only the agents, each at a path such as `arm64/proxywatch`.
fn context(sh: &Shell, architectures: &[Arch]) -> Result<TempDir> {
    let context = sh.create_temp_dir()?;
    for &arch in architectures {
        let agent = if arch == Arch::host()? {
            build::agent_under_test(sh)?
        } else {
            build::static_agent(sh, arch)?
        };
        let directory = sh.create_dir(context.path().join(arch.package_name()))?;
        sh.copy_file(agent, directory.join("proxywatch"))?;
    }
    Ok(context)
}
