//! Equips the Rust toolchain to build for targets other than this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::arch::Arch;
use crate::tools;

/// `cargo build` for statically linked programs that run on `arch`, with all that it needs installed.
pub fn static_build(sh: &Shell, arch: Arch) -> Result<Cmd<'_>> {
    // With an explicit target, the flag spares procedural macros, which cannot be static.
    let cargo = cmd!(sh, "cargo build --locked").env("RUSTFLAGS", "-Ctarget-feature=+crt-static");
    if arch == Arch::host()? {
        return Ok(cargo.arg("--target").arg(cmd!(sh, "rustc --print host-tuple").read()?));
    }
    let target = format!("{}-unknown-linux-gnu", arch.name());
    let linker = format!("--config=target.{target}.linker='{}'", cross_gcc(sh, arch)?);
    let cargo = cargo.args(["--target", &target, &linker]);
    let prebuilt_library = cmd!(sh, "rustc --print target-libdir --target {target}").read()?;
    if Path::new(&prebuilt_library).exists() {
        return Ok(cargo);
    }
    // Not every toolchain can add a target, but each can build the standard library for one.
    library_source(sh)?;
    // The build script of `proc-macro2` watches `RUSTC_BOOTSTRAP`. In a shared directory, this build
    // and a native one would each make the other recompile everything that uses a derive macro.
    let options = ["-Zbuild-std=std,panic_abort", "--target-dir=target/build-std"];
    Ok(cargo.args(options).env("RUSTC_BOOTSTRAP", "1"))
}

/// Installs the source of the standard library, and returns its directory.
pub fn library_source(sh: &Shell) -> Result<PathBuf> {
    let source = PathBuf::from(cmd!(sh, "rustc --print sysroot").read()?).join("lib/rustlib/src");
    if !source.exists() && cmd!(sh, "rustup component add rust-src").run().is_err() {
        let banner = cmd!(sh, "rustc --version").read()?;
        let version = banner.split(' ').nth(1).context("rustc states no version")?;
        let prefix = tools::conda(sh, "rust-src", &["--no-deps", &format!("rust-src={version}")])?;
        cmd!(sh, "cp -r {prefix}/lib/rustlib/src {source}").run()?;
    }
    Ok(source.join("rust/library"))
}

/// Returns the name of the GCC that links for `arch`, and compiles the C code of dependencies.
fn cross_gcc(sh: &Shell, arch: Arch) -> Result<String> {
    let gcc = format!("gcc-{}-linux-gnu", arch.name().replace('_', "-"));
    tools::apt(sh, &[&gcc, &format!("libc6-dev-{}-cross", arch.package_name())])?;
    Ok(format!("{}-linux-gnu-gcc", arch.name()))
}
