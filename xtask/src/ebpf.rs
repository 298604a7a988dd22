//! Builds the kernel programs into the object file that the agent embeds, reproducibly.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{root, toolchain, tools};

#[path = "../../agent/tests/ebpf_object/digest.rs"]
mod digest;

const OBJECT: &str = "agent/src/capture/ebpf/programs.bpf.o";
/// The compiler whose output is committed. Its LLVM must be the one that the linker is built with.
const RUST: &str = "1.95";
const LLVM: &str = "/usr/lib/llvm-22";
const LINKER: &str = "0.13.0";

pub fn build(sh: &Shell, check: bool) -> Result<()> {
    let version = cmd!(sh, "rustc --version").read()?;
    ensure!(
        version.starts_with(&format!("rustc {RUST}.")),
        "the object is built with Rust {RUST}, not {version}"
    );
    cargo(sh, "build")?.run()?;
    let built = root().join("target/ebpf/bpfel-unknown-none/release/proxywatch-ebpf");
    let stripped = built.with_extension("o");
    cmd!(sh, "{LLVM}/bin/llvm-objcopy --strip-debug {built} {stripped}").run()?;
    let object = sh.read_binary_file(stripped)?;
    if check {
        ensure!(
            object == sh.read_binary_file(OBJECT)?,
            "{OBJECT} is not what its sources build; run `cargo xtask ebpf`"
        );
        return Ok(());
    }
    sh.write_file(OBJECT, object)?;
    Ok(sh.write_file(digest::RECORDED, digest::compute(root())?)?)
}

/// A cargo command for the kernel programs, with all that it needs installed.
pub fn cargo<'a>(sh: &'a Shell, command: &str) -> Result<Cmd<'a>> {
    let library = toolchain::library_source(sh)?;
    install_linker(sh)?;
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = sh.read_dir(cargo_home.context("no home directory")?.join("registry/src"))?;
    let paths = registries.into_iter().map(|registry| (registry, "registry"));
    let paths = paths.chain([(root().to_owned(), "proxywatch"), (library.clone(), "library")]);
    let remaps = paths.map(|(from, to)| format!("--remap-path-prefix={}=/{to}", from.display()));
    let flags = [
        "--cfg=bpf_target_arch=\"x86_64\"",
        "-Cdebuginfo=2",
        "-Clink-arg=--btf",
        // Otherwise clearing a few words is a call to a loop over their bytes.
        "-Clink-arg=--disable-expand-memcpy-in-order",
    ];
    let flags: Vec<_> = flags.map(str::to_owned).into_iter().chain(remaps).collect();
    Ok(cmd!(sh, "cargo {command} --manifest-path agent-ebpf/Cargo.toml --target-dir target/ebpf")
        .args(["--locked", "--release", "--target", "bpfel-unknown-none", "-Zbuild-std=core"])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))
}

fn install_linker(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["llvm-22-dev", "libpolly-22-dev"])?;
    tools::prepend_path(sh, [PathBuf::from(LLVM).join("bin")])?;
    sh.set_var("LLVM_PREFIX", LLVM);
    tools::cargo_install(
        sh,
        "bpf-linker",
        LINKER,
        &["--no-default-features", "--features", "llvm-22"],
    )
}
