//! Runs the fuzz targets, starting from the inputs that the ordinary tests use.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

const VERSION: &str = "0.13.1";
const TARGETS: [&str; 8] = [
    "request_heads",
    "socks",
    "no_proxy_lists",
    "cgroup_paths",
    "handshakes",
    "packets",
    "dns_answers",
    "settings_files",
];

pub fn run(sh: &Shell, targets: &[String], seconds: u32) -> Result<()> {
    tools::apt(sh, &["g++"])?;
    tools::cargo_install(sh, "cargo-fuzz", VERSION, &["--debug"])?;
    let _inside = sh.push_dir("agent");
    let limit = format!("-max_total_time={seconds}");
    for target in TARGETS
        .into_iter()
        .filter(|name| targets.is_empty() || targets.iter().any(|target| target == name))
    {
        sh.create_dir(format!("fuzz/corpus/{target}"))?;
        // The parsers have no unsafe code, and without a sanitizer stable Rust will do.
        let fuzz = cmd!(
            sh,
            "cargo fuzz run --sanitizer none --codegen-units 16 {target} fuzz/corpus/{target} tests/cases/fuzz/{target}"
        );
        fuzz.args(["--", &limit, "-timeout=10", "-print_final_stats=1"]).run()?;
    }
    Ok(())
}
