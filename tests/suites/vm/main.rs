//! Boots each kernel under QEMU, with no network, and runs the guest suite in it.

mod initramfs;

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rig::process::Running;
use rig::{provided, within};

#[test]
fn linux_5_10() -> Result<()> {
    boot("5.10", "cgroup2")
}

#[test]
fn linux_6_1() -> Result<()> {
    boot("6.1", "cgroup2")
}

#[test]
fn linux_6_12() -> Result<()> {
    boot("6.12", "cgroup2")
}

#[test]
fn linux_5_10_without_cgroup2() -> Result<()> {
    boot("5.10", "cgroup1")
}

#[test]
fn linux_5_10_under_systemd() -> Result<()> {
    boot("5.10", "systemd")
}

/// Runs the guest's tests of the module `layout`, in a machine that is set up that way.
fn boot(version: &str, layout: &str) -> Result<()> {
    let package = provided("RIG_KERNELS")?.join(version);
    let mut files = fs::read_dir(package.join("boot"))?.flatten().map(|entry| entry.path());
    let kernel =
        files.find(|path| path.to_string_lossy().contains("vmlinuz")).context("no kernel image")?;
    let scratch = tempfile::tempdir()?;
    let (image, console) = (scratch.path().join("initramfs"), scratch.path().join("console"));
    initramfs::build(&package, &scratch.path().join("root"), &image)?;

    let mut qemu = Command::new("qemu-system-x86_64");
    qemu.args([
        "-accel",
        "tcg",
        "-m",
        "1024",
        "-nographic",
        "-no-reboot",
        "-nic",
        "none",
        "-kernel",
    ])
    .arg(kernel)
    .arg("-initrd")
    .arg(image);
    qemu.arg("-append")
        .arg(format!("console=ttyS0 quiet panic=-1 RIG_GUEST=1 RIG_LAYOUT={layout}"));
    let mut machine = Running::start(qemu.stdin(Stdio::null()).stdout(File::create(&console)?))?;
    let ended = within(Duration::from_mins(10), || {
        machine.0.try_wait()?.context("the machine is still running")
    });
    let console = String::from_utf8_lossy(&fs::read(console)?).into_owned();
    println!("{}", console.split_once("guest: ").map_or(&*console, |(_, rest)| rest));
    ensure!(
        ended?.success()
            && console.contains("test result: ok.")
            && !console.contains("ok. 0 passed"),
        "the guest's tests failed"
    );
    Ok(())
}
