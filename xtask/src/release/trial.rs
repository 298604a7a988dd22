//! Publishes a release to a real registry on loopback, and takes it from there as a user would.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use super::registry::Registry;
use super::{LAPTOPS, Release, VERSION};
use crate::arch::Arch;
use crate::dist::Archive;
use crate::{build, tools};

/// The user `tester` with the password `dummy`.
const PASSWORDS: &str = "tester:$2b$04$fg/x/5CsuUgE4rLUhlh52Oz3MW5xSKp0.XHUiIbnTrITGOuFecpN.";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

fn serve(sh: &Shell, folder: &Path) -> Result<(Server, String)> {
    let program =
        tools::unpack_into(sh, "root", &["docker-registry"])?.join("usr/bin/docker-registry");
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let config = json!({
        "version": "0.1",
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": folder.join("storage")}},
        "auth": {"htpasswd": {"realm": "trial", "path": folder.join("passwords")}},
    });
    sh.write_file(folder.join("passwords"), PASSWORDS)?;
    sh.write_file(folder.join("config"), config.to_string())?;
    let mut command = Command::new(program);
    command
        .env_clear()
        .arg("serve")
        .arg(folder.join("config"))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Server(command.spawn()?);
    let is_up = |_| {
        TcpStream::connect(&address)
            .inspect_err(|_| std::thread::sleep(Duration::from_millis(100)))
            .is_ok()
    };
    ensure!((0..300).any(is_up), "the registry does not start");
    Ok((server, address))
}

pub fn run(sh: &Shell) -> Result<()> {
    let (sh, scratch) = (&sh.clone(), sh.create_temp_dir()?);
    let (folder, host) = (scratch.path(), Arch::host()?);
    let (_server, address) = serve(sh, folder)?;
    let binaries = folder.join("binaries");
    // Only this machine's binary is run. Each of the others would cost an optimised build.
    let others =
        [Arch::X86_64, Arch::Aarch64].into_iter().filter(|it| *it != host).map(|it| ("linux", it));
    for archive in others.chain(LAPTOPS).map(|(system, arch)| Archive::new(system, arch)) {
        sh.write_file(archive.prebuilt(&binaries), &archive.name)?;
    }
    let release = |tag: &str| Release {
        repository: "Some-Team/watch".into(),
        tag: tag.into(),
        server: "https://forge.example".into(),
        registry: address.clone(),
        binaries: binaries.clone(),
    };
    sh.set_var("REGISTRY_USER", "tester");
    sh.set_var("REGISTRY_PASSWORD", "dummy");
    ensure!(
        release("v9.9.9").publish(sh).is_err_and(|it| it.to_string().contains("the tag must be"))
    );
    let (dist, pinned) = release(&format!("v{VERSION}")).publish(sh)?;

    let (image, flags) = (format!("{address}/some-team/watch"), Registry::log_in(sh, &address)?);
    let helm = flags.for_helm();
    let installed =
        cmd!(sh, "helm template x oci://{image}/charts/proxywatch --version {VERSION} {helm...}")
            .read()?;
    let wanted = format!("image: \"{image}:{VERSION}\"");
    ensure!(
        installed.contains(&wanted)
            && sh.read_file(dist.join("proxywatch.yaml"))?.contains(&wanted),
        installed
    );
    let digest = pinned.strip_prefix(&format!("{image}@")).context("another image was pushed")?;
    check_image(sh, &format!("http://{address}/v2/some-team/watch"), digest, folder)?;
    check_files(sh, &dist)?;
    println!("test release ... ok");
    Ok(())
}

/// Each architecture has its own binary, and this machine's runs.
fn check_image(sh: &Shell, url: &str, digest: &str, folder: &Path) -> Result<()> {
    let accept = "Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json";
    let get = |path: String| {
        Ok::<_, anyhow::Error>(
            cmd!(sh, "curl -fsS --noproxy * -u tester:dummy -H {accept} {url}/{path}")
                .output()?
                .stdout,
        )
    };
    let manifest = |name: &str| {
        Ok::<Value, anyhow::Error>(serde_json::from_slice(&get(format!("manifests/{name}"))?)?)
    };
    let index = manifest(VERSION)?;
    ensure!(manifest(digest)? == index, "the digest is not that of the tag");
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let mut images = index["manifests"].as_array().into_iter().flatten();
        let own = images.find(|it| it["platform"]["architecture"] == arch.package_name());
        let own = manifest(
            own.and_then(|it| it["digest"].as_str()).context("an architecture is missing")?,
        )?;
        let layer =
            get(format!("blobs/{}", own["layers"][0]["digest"].as_str().context("no layer")?))?;
        cmd!(sh, "tar --extract --gzip --directory {folder} proxywatch")
            .stdin(layer)
            .quiet()
            .run()?;
        let (program, is_host) = (folder.join("proxywatch"), arch == Arch::host()?);
        let wanted = if is_host {
            sh.read_binary_file(build::static_agent(sh, arch)?)?
        } else {
            Archive::new("linux", arch).name.into_bytes()
        };
        ensure!(
            sh.read_binary_file(&program)? == wanted,
            "the image for {} has another binary",
            arch.name()
        );
        ensure!(!is_host || cmd!(sh, "{program} --version").read()?.ends_with(VERSION));
    }
    Ok(())
}

/// krew's manifest names five archives by their checksums, and each has an executable where it says.
fn check_files(sh: &Shell, dist: &Path) -> Result<()> {
    let _inside = sh.push_dir(dist);
    cmd!(sh, "sha256sum --check --strict --quiet SHA256SUMS").run()?;
    let (sums, manifest) =
        (sh.read_file("SHA256SUMS")?, serde_json::from_str::<Value>(&sh.read_file("krew.yaml")?)?);
    let platforms = manifest["spec"]["platforms"].as_array().context("no platforms")?;
    ensure!(platforms.len() == 5 && sums.lines().count() == 8, sums);
    let start = format!("https://forge.example/Some-Team/watch/releases/download/v{VERSION}/");
    for platform in platforms {
        let [uri, sum, program] =
            [&platform["uri"], &platform["sha256"], &platform["files"][0]["from"]]
                .map(|it| it.as_str().unwrap_or_default());
        let file = uri.strip_prefix(&start).with_context(|| format!("{uri} is elsewhere"))?;
        ensure!(sums.contains(&format!("{sum}  {file}")), "{file} has another checksum");
        ensure!(
            cmd!(sh, "tar --list --verbose --file {file} {program}")
                .read()?
                .starts_with("-rwxr-xr-x")
        );
    }
    Ok(())
}
