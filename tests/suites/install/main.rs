//! An installed agent. `cargo xtask test install` runs this once for each way to install it.

use std::process::Command;

use anyhow::Result;
use rig::incidents::{agent, check, core};
use rig::process::output;
use rig::{Rig, provided};

#[test]
fn every_install_catches_the_core_incidents() -> Result<()> {
    let (rig, core) = (Rig::new("ebpf")?, core()?);
    check(&rig, agent(&rig, &core, "")?, &core)
}

#[test]
fn the_tarball_is_static_and_has_its_manual_completions_and_a_unit_whose_config_works() -> Result<()>
{
    let binary = provided("RIG_AGENT")?;
    let read = |file: &str| std::fs::read_to_string(binary.with_file_name(file));
    assert!(
        read("man/proxywatch.1")?.contains("proxywatch\\-run")
            && read("man/proxywatch-run.1")?.contains("service\\-cidr")
    );
    for file in ["proxywatch.bash", "proxywatch.fish", "_proxywatch"] {
        assert!(read(&format!("completions/{file}"))?.contains("service-cidr"));
    }
    assert_eq!(binary.with_file_name("kubectl-proxywatch").canonicalize()?, binary.canonicalize()?);
    let linked = Command::new("ldd").arg(&binary).output()?;
    assert!(!String::from_utf8(linked.stdout)?.contains(".so"));

    let unit = read("systemd/proxywatch.service")?;
    let dropped: Vec<_> =
        unit.lines().filter_map(|line| line.strip_prefix("CapabilityBoundingSet=~")).collect();
    let capabilities = dropped.join(" ").to_lowercase().replace("cap_", "-").replace(' ', ",");
    let left = output(Command::new("setpriv").args([
        "--bounding-set",
        &capabilities,
        "setpriv",
        "--dump",
    ]))?;
    assert!(left.contains("bounding set: net_admin,perfmon,bpf\n"), "{left}");
    let (rig, config) = (Rig::new("ebpf")?, binary.with_file_name("systemd/config.yaml"));
    let flags = format!("--config {}", config.display());
    rig.launch_through(&["setpriv", "--bounding-set", &capabilities], "watched/agent", &flags)?
        .ready()?
        .terminate()
}
