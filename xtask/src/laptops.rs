//! Shows from Linux, as far as that goes, that the operator's commands work on Windows and macOS.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use xshell::{Cmd, Shell, cmd};

use crate::{root, toolchain, tools};

const WINDOWS: &str = "x86_64-pc-windows-gnu";
const TARGET_DIR: &str = "target/build-std";
const RANGES: &str = "--service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16 -o text";

/// Rust's standard library gets random bytes from a library that Debian's Wine lacks.
const RANDOM_BYTES: &str =
    "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n";

pub fn run(sh: &Shell) -> Result<()> {
    tools::apt(sh, &["gcc-mingw-w64-x86-64-win32", "wine", "wine64"])?;
    cargo(sh, "build", WINDOWS)?.run()?;
    let scratch = sh.create_temp_dir()?;
    let in_wine = sh.clone();
    in_wine.change_dir(scratch.path());
    in_wine.set_var("WINEPREFIX", scratch.path().join("wine"));
    in_wine.set_var("WINEDEBUG", "-all");
    // Otherwise Wine offers to download these.
    in_wine.set_var("WINEDLLOVERRIDES", "mscoree,mshtml=");
    let tried =
        try_commands(&in_wine, &root().join(TARGET_DIR).join(WINDOWS).join("debug/proxywatch.exe"));
    cmd!(in_wine, "wineserver --kill").ignore_status().run()?;
    tried?;

    // Linking takes Apple's SDK, and so does the C in ring. A check needs neither, so no C is compiled.
    let check = cargo(sh, "clippy", "aarch64-apple-darwin")?.args(["--", "-D", "warnings"]);
    Ok(check.env("CC_aarch64_apple_darwin", "true").env("AR_aarch64_apple_darwin", "true").run()?)
}

fn cargo<'a>(sh: &'a Shell, verb: &str, target: &str) -> Result<Cmd<'a>> {
    toolchain::library_source(sh)?;
    let options = [
        "--locked",
        "--package=proxywatch",
        "-Zbuild-std=std,panic_abort",
        "--config=profile.dev.panic='abort'",
    ];
    Ok(cmd!(sh, "cargo {verb} {options...} --target-dir {TARGET_DIR} --target {target}")
        .env("RUSTC_BOOTSTRAP", "1"))
}

fn try_commands(sh: &Shell, program: &Path) -> Result<()> {
    sh.write_file("random.def", RANDOM_BYTES)?;
    cmd!(sh, "x86_64-w64-mingw32-gcc -shared random.def -o bcryptprimitives.dll").run()?;
    for name in ["proxywatch.exe", "kubectl-proxywatch.exe"] {
        sh.copy_file(program, name)?;
    }
    sh.write_file(
        "app/Dockerfile",
        "FROM scratch\r\nENV http_proxy=http://proxy:3128 no_proxy=a;b\r\n",
    )?;
    sh.write_file("proxy.env", "https_proxy=http://proxy:3128\r\n")?;
    sh.copy_file(root().join("agent/tests/cases/captures/python-noproxy-set.pcap"), "capture")?;
    let env = json!([{"name": "http_proxy", "value": "http://proxy:3128"}]);
    let pod = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"containers": [{"name": "app", "env": env}]}});
    let (kubeconfig, _urls) = stand_in_api::serve(json!({"/api/v1/pods": [pod]}));
    sh.copy_file(kubeconfig, "config")?;
    for (line, status, words) in [
        (
            "proxywatch.exe explain https://db.svc/ --env-file proxy.env --client go -o text"
                .to_owned(),
            0,
            "proxy",
        ),
        (format!("proxywatch.exe check app {RANGES}"), 1, "app/Dockerfile:2"),
        (format!("proxywatch.exe replay capture {RANGES} --node-cidr 10.50.0.0/24"), 1, "to proxy"),
        (format!("proxywatch.exe audit --cluster {RANGES}"), 1, "Pod/web in shop"),
        (format!("kubectl-proxywatch.exe {RANGES}"), 1, "only predicts"),
        ("proxywatch.exe run".to_owned(), 2, "needs Linux"),
        ("proxywatch.exe audit".to_owned(), 2, "needs Linux"),
    ] {
        let command = sh.cmd("wine").args(line.split(' ')).env("KUBECONFIG", r"missing;.\config");
        let output = command.ignore_status().output()?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(
            output.status.code() == Some(status) && said.contains(words),
            "{line}: {}\n{said}",
            output.status
        );
        println!("test {line} ... ok");
    }
    Ok(())
}
