//! Installs the programs that tasks need. None is installed in a way that enables a service.
//!
//! Plain tools come from apt. Daemons are only unpacked, and all that is not a system package
//! lives in a cache outside the checkout.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Context, Result, bail, ensure};
use xshell::{Cmd, Shell, cmd};

/// A directory in the cache.
pub fn cache(name: &str) -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    base.unwrap_or_else(|| crate::root().join("target")).join("proxywatch").join(name)
}

/// `program`, run through sudo unless this is root already. `PATH` and `RIG_*` are passed on.
pub fn as_root(sh: &Shell, program: impl Into<OsString>) -> Cmd<'_> {
    let program = program.into();
    if rustix::process::geteuid().is_root() {
        return sh.cmd(program);
    }
    let names = [
        "PATH",
        "RIG_AGENT",
        "RIG_ROOT",
        "RIG_PYTHON",
        "RIG_PYTHON_BIN",
        "RIG_BUILT_CLIENTS",
        "RIG_NODE_MODULES",
        "RIG_KERNELS",
        "RIG_GUEST",
        "RIG_SYSTEMD",
        "RIG_ARM64_ROOT",
        "RIG_ARM64_AGENT",
        "RIG_ARM64_CLIENT",
        "RIG_ARM64_GUEST",
        "REPORT_PICTURES",
        "CLIENTS_ONLY",
        "CLIENTS_SCALE",
        "CLIENTS_SEED",
        "DEBIAN_FRONTEND",
    ];
    let variables = names.iter().filter_map(|name| Some(format!("{name}={}", sh.var(name).ok()?)));
    sh.cmd("sudo").arg("env").args(variables).arg(program)
}

pub fn prepend_path(sh: &Shell, directories: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let path = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", env::join_paths(directories.into_iter().chain(env::split_paths(&path)))?);
    Ok(())
}

pub fn find(sh: &Shell, program: &str) -> Option<PathBuf> {
    env::split_paths(&sh.var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

pub fn update_package_lists(sh: &Shell, packages: &[&str]) -> Result<()> {
    static UPDATE: Once = Once::new();
    ensure!(
        find(sh, "apt-get").is_some(),
        "this needs the Debian packages {}, and there is no apt-get here; use a Debian 12 machine or VM",
        packages.join(", ")
    );
    sh.set_var("DEBIAN_FRONTEND", "noninteractive");
    // One unreachable source must not stop an install from the others.
    UPDATE.call_once(|| drop(as_root(sh, "apt-get").args(["update", "-qq"]).ignore_stderr().run()));
    Ok(())
}

/// Installs packages that bring no service with them.
pub fn apt(sh: &Shell, packages: &[&str]) -> Result<()> {
    let is_installed = |package: &str| {
        let status =
            sh.cmd("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]);
        status.ignore_stderr().read().is_ok_and(|status| status == "installed")
    };
    let missing: Vec<_> =
        packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if !missing.is_empty() {
        update_package_lists(sh, &missing)?;
        let options =
            ["install", "-qq", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"];
        as_root(sh, "apt-get").args(options).args(missing).ignore_stdout().run()?;
    }
    Ok(())
}

/// Unpacks packages without installing them, and returns the directory.
pub fn unpack_into(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let root = cache(name);
    for package in packages {
        once(sh, &format!("unpacked-{package}"), || {
            update_package_lists(sh, packages)?;
            let download = sh.create_temp_dir()?;
            let _inside = sh.push_dir(download.path());
            cmd!(sh, "apt-get download -qq {package}").ignore_stderr().run()?;
            let files = sh.read_dir(".")?;
            sh.create_dir(&root)?;
            Ok(cmd!(sh, "dpkg-deb --extract {files...} {root}").run()?)
        })?;
    }
    Ok(root)
}

/// Unpacks packages without installing them, and puts their programs on the path.
pub fn unpack(sh: &Shell, packages: &[&str]) -> Result<()> {
    let root = unpack_into(sh, "root", packages)?;
    sh.set_var("RIG_ROOT", &root);
    let system = ["/usr/sbin", "/sbin"].map(PathBuf::from);
    prepend_path(
        sh,
        ["usr/sbin", "usr/bin", "bin"]
            .map(|directory| root.join(directory))
            .into_iter()
            .chain(system),
    )
}

/// Makes an environment of conda-forge packages, and returns its directory.
pub fn conda(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache(name);
    once(sh, &format!("conda-{}", packages.join("+")), || {
        let Some(conda) =
            ["micromamba", "mamba", "conda"].iter().find_map(|program| find(sh, program))
        else {
            bail!(
                "this needs {} from conda-forge; install micromamba and put it on the PATH",
                packages.join(", ")
            );
        };
        sh.remove_path(&prefix)?;
        let options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"];
        Ok(cmd!(sh, "{conda} create {options...} --prefix {prefix} {packages...}").run()?)
    })?;
    Ok(prefix)
}

/// Makes a Python environment with these packages, and returns the directory of its programs.
pub fn python(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache(name);
    once(sh, &format!("python-{}", packages.join("+")), || {
        apt(sh, &["python3", "python3-venv"])?;
        cmd!(sh, "/usr/bin/python3 -m venv --clear {prefix}").run()?;
        Ok(cmd!(sh, "{prefix}/bin/pip install --quiet {packages...}").run()?)
    })?;
    Ok(prefix.join("bin"))
}

/// Installs Go, and returns the directory of its programs.
pub fn go(sh: &Shell) -> Result<PathBuf> {
    Ok(conda(sh, "go", &["go-nocgo=1.26.3"])?.join("bin"))
}

/// Installs Node.js and npm, and puts them on the path.
pub fn node(sh: &Shell) -> Result<()> {
    prepend_path(sh, [conda(sh, "node", &["nodejs=26.10.0"])?.join("bin")])
}

/// Installs packages from npm without running their scripts, and returns their `node_modules`.
pub fn npm(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache(name);
    node(sh)?;
    once(sh, &format!("npm-{}", packages.join("+").replace('/', "-")), || {
        sh.remove_path(&prefix)?;
        let options = ["--loglevel=error", "--no-audit", "--no-fund", "--ignore-scripts"];
        Ok(cmd!(sh, "npm install {options...} --prefix {prefix} {packages...}").run()?)
    })?;
    Ok(prefix.join("node_modules"))
}

/// Builds a program from crates.io, and puts it on the path.
pub fn cargo_install(sh: &Shell, name: &str, version: &str, options: &[&str]) -> Result<()> {
    let prefix = cache(name);
    prepend_path(sh, [prefix.join("bin")])?;
    once(sh, &format!("{name}-{version}"), || {
        Ok(cmd!(
            sh,
            "cargo install {name} --locked --version {version} --root {prefix} {options...}"
        )
        .run()?)
    })
}

/// Runs `install` unless it has succeeded before under this name.
pub fn once(sh: &Shell, name: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let marker = cache("installed").join(name);
    if !marker.exists() {
        install().with_context(|| format!("cannot install {name}"))?;
        sh.write_file(marker, "")?;
    }
    Ok(())
}
