//! Runs every formatter and linter, with warnings denied.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{clients, ebpf, layout, root, tools};

const PYTHON_LINTERS: [&str; 2] = ["ruff==0.14.0", "mypy==1.18.2"];

pub fn run(sh: &Shell) -> Result<()> {
    if cmd!(sh, "cargo clippy --version")
        .read()
        .and(cmd!(sh, "cargo fmt --version").read())
        .is_err()
    {
        cmd!(sh, "rustup component add clippy rustfmt").run()?;
    }
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo fmt --manifest-path agent-ebpf/Cargo.toml --check").run()?;
    cmd!(sh, "cargo clippy --locked --workspace --all-targets --all-features -- -D warnings")
        .run()?;
    cmd!(sh, "cargo fmt --manifest-path agent/fuzz/Cargo.toml --check").run()?;
    // libFuzzer itself is C++, and checking needs none of it.
    let fuzz = cmd!(
        sh,
        "cargo clippy --locked --manifest-path agent/fuzz/Cargo.toml --target-dir target -- -D warnings"
    );
    fuzz.env("CUSTOM_LIBFUZZER_PATH", "/unused/libunused.a").run()?;
    ebpf::cargo(sh, "clippy")?.args(["--", "-D", "warnings"]).run()?;
    check_layers(sh)?;
    layout::run(root())?;

    tools::apt(sh, &["shellcheck"])?;
    let scripts = files(sh, "*.sh")?;
    cmd!(sh, "shellcheck --external-sources .ci/run {scripts...}").run()?;

    let (python, programs) = (tools::python(sh, "linters", &PYTHON_LINTERS)?, files(sh, "*.py")?);
    let (programs, cache) = (&programs, "--cache-dir=target/python");
    cmd!(sh, "{python}/ruff check {cache} {programs...}").run()?;
    // The libraries that the scripts drive lie in the suite's environment, and some have no types.
    let libraries = clients::python(sh)?.join("python");
    let options = ["--strict", "--disable-error-code=import-untyped"];
    cmd!(sh, "{python}/mypy {options...} --python-executable {libraries} {cache} {programs...}")
        .run()?;

    let go = tools::go(sh)?;
    for program in files(sh, "*.go")? {
        ensure!(cmd!(sh, "{go}/gofmt -l {program}").read()?.is_empty(), "run gofmt on {program}");
        cmd!(sh, "{go}/go vet {program}").run()?;
    }

    check_client_scripts(sh)?;

    let linters = tools::conda(
        sh,
        "more-linters",
        &["cargo-deny=0.19.0", "cargo-machete=0.9.1", "actionlint=1.7.12"],
    )?
    .join("bin");
    cmd!(sh, "{linters}/cargo-deny --locked --workspace check licenses bans sources").run()?;
    // With `CARGO` set, it takes itself for a subcommand and expects its own name first.
    cmd!(sh, "{linters}/cargo-machete").env_remove("CARGO").run()?;
    Ok(cmd!(sh, "{linters}/actionlint").run()?)
}

/// Has each remaining language's own compiler check the few lines that drive a client.
fn check_client_scripts(sh: &Shell) -> Result<()> {
    let sh = &sh.clone();
    clients::install_from_debian(sh)?;
    tools::node(sh)?;
    let checks: [(&str, &str, &[&str]); 4] = [
        ("*.js", "node", &["--check"]),
        ("*.rb", "ruby", &["-wc"]),
        ("*.pl", "/usr/bin/perl", &["-wc"]),
        ("*.php", "php8.2", &["-n", "-l"]),
    ];
    for (pattern, program, options) in checks {
        for script in files(sh, pattern)? {
            let output = cmd!(sh, "{program} {options...} {script}").ignore_status().output()?;
            let said = String::from_utf8([output.stdout, output.stderr].concat())?;
            // None of them fails on a warning. When all is well, each prints one line at most.
            ensure!(output.status.success() && said.lines().count() <= 1, "{script}:\n{said}");
        }
    }
    let sources = files(sh, "*.java")?;
    // Debian's OkHttp names annotations that it does not bring along.
    let (libraries, lints) = (clients::OKHTTP, "-Xlint:all,-classfile,-path");
    Ok(cmd!(sh, "javac {lints} -Werror -cp {libraries} -d target/java {sources...}").run()?)
}

/// The libraries must stay free of the crates that do I/O.
fn check_layers(sh: &Shell) -> Result<()> {
    let tree =
        cmd!(sh, "cargo tree --locked --package proxywatch-core --edges normal --prefix none")
            .read()?;
    for name in tree.lines().filter_map(|line| line.split(' ').next()) {
        ensure!(!["aya", "kube", "tokio"].contains(&name), "proxywatch-core depends on {name}");
    }
    Ok(())
}

fn files(sh: &Shell, pattern: &str) -> Result<Vec<String>> {
    let listed = cmd!(sh, "git ls-files --cached --others --exclude-standard {pattern}").read()?;
    Ok(listed.lines().map(str::to_owned).collect())
}
