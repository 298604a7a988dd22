//! Boots each kernel under QEMU, with no network, and runs the guest suite in it.

mod initramfs;

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rig::process::Running;
use rig::{provided, within};

/// The architecture of a virtual machine.
#[derive(Clone, Copy)]
enum GuestArch {
    X86_64,
    Arm64,
}

impl GuestArch {
    fn debian_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// QEMU for such a machine, and the name of that machine's serial port.
    fn emulator(self) -> (Command, &'static str) {
        match self {
            Self::X86_64 => {
                let mut qemu = Command::new("qemu-system-x86_64");
                // Without RDRAND an idle guest has no entropy, and `getrandom` blocks.
                qemu.args(["-cpu", "qemu64,+rdrand"]);
                (qemu, "ttyS0")
            }
            Self::Arm64 => {
                let mut qemu = Command::new("qemu-system-aarch64");
                qemu.args(["-machine", "virt", "-cpu", "cortex-a72"]);
                (qemu, "ttyAMA0")
            }
        }
    }
}

#[test]
fn linux_5_10() -> Result<()> {
    boot(GuestArch::X86_64, "5.10", "cgroup2")
}

#[test]
fn linux_6_1() -> Result<()> {
    boot(GuestArch::X86_64, "6.1", "cgroup2")
}

#[test]
fn linux_6_12() -> Result<()> {
    boot(GuestArch::X86_64, "6.12", "cgroup2")
}

#[test]
fn linux_5_10_without_cgroup2() -> Result<()> {
    boot(GuestArch::X86_64, "5.10", "cgroup1")
}

#[test]
fn linux_5_10_under_systemd() -> Result<()> {
    boot(GuestArch::X86_64, "5.10", "systemd")
}

#[test]
fn arm64_linux_6_1() -> Result<()> {
    boot(GuestArch::Arm64, "6.1", "cgroup2")
}

#[test]
fn arm64_linux_6_1_without_cgroup2() -> Result<()> {
    boot(GuestArch::Arm64, "6.1", "cgroup1")
}

/// The unit filters system calls, and each architecture has its own set of them.
#[test]
fn arm64_linux_6_1_under_systemd() -> Result<()> {
    boot(GuestArch::Arm64, "6.1", "systemd")
}

/// Runs the guest's tests of the module `layout`, in a machine that is set up that way.
fn boot(arch: GuestArch, version: &str, layout: &str) -> Result<()> {
    let package = provided("RIG_KERNELS")?.join(format!("{version}-{}", arch.debian_name()));
    let mut files = fs::read_dir(package.join("boot"))?.flatten().map(|entry| entry.path());
    let kernel =
        files.find(|path| path.to_string_lossy().contains("vmlinuz")).context("no kernel image")?;
    let scratch = tempfile::tempdir()?;
    let (image, console) = (scratch.path().join("initramfs"), scratch.path().join("console"));
    initramfs::build(arch, &package, &scratch.path().join("root"), &image)?;

    let (mut qemu, serial_port) = arch.emulator();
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
        .arg(format!("console={serial_port} quiet panic=-1 RIG_GUEST=1 RIG_LAYOUT={layout}"));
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
