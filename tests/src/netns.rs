//! Network namespaces without names, which vanish with their last user.

use std::fs::File;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::thread::{LinkNameSpaceType, UnshareFlags};

/// A network namespace.
pub struct Netns(File);

impl Netns {
    /// A new one, with loopback up and nothing else.
    pub fn new() -> Result<Self> {
        on_thread(|| {
            unshare().context("cannot make a network namespace; this needs root")?;
            Ok(Self(File::open("/proc/thread-self/ns/net")?))
        })
    }

    /// The one that a process is in.
    pub fn of(pid: u32) -> Result<Self> {
        Ok(Self(File::open(format!("/proc/{pid}/ns/net"))?))
    }

    /// Runs `work` inside. Sockets and threads that it makes stay inside.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_thread(|| {
            rustix::thread::move_into_link_name_space(
                self.as_fd(),
                Some(LinkNameSpaceType::Network),
            )?;
            work()
        })
    }

    /// Runs a shell script inside, such as one that sets up interfaces, and returns its output.
    pub fn sh(&self, script: &str) -> Result<String> {
        let output = self.enter(|| Ok(Command::new("sh").args(["-ec", script]).output()?))?;
        ensure!(output.status.success(), "`{script}`: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Gives its loopback `address`, which makes the rest of that network local too.
    pub fn add_to_loopback(&self, address: Ipv4Addr) -> Result<()> {
        // The address follows the two bytes of a port.
        let byte = |at: usize| address.octets().get(at.wrapping_sub(2)).copied().unwrap_or(0);
        let sa_data = std::array::from_fn(|at| libc::c_char::from_ne_bytes([byte(at)]));
        let ifru_addr = libc::sockaddr { sa_family: libc::AF_INET.try_into()?, sa_data };
        self.enter(|| configure("lo:1", libc::SIOCSIFADDR, InterfaceSetting { ifru_addr }))
    }

    /// A path that `ip` takes for this namespace.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

impl AsFd for Netns {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn on_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| scope.spawn(work).join())
        .map_err(|_| anyhow!("a thread panicked"))?
}

/// Moves this thread to a new namespace, and brings loopback up.
#[expect(unsafe_code, reason = "the kernel boundary")]
fn unshare() -> Result<()> {
    // SAFETY: the table of file descriptors stays shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET)? };
    configure("lo", libc::SIOCSIFFLAGS, InterfaceSetting { ifru_flags: libc::IFF_UP.try_into()? })
}

type InterfaceSetting = libc::__c_anonymous_ifr_ifru;

/// Sets something of an interface without needing `ip`.
#[expect(unsafe_code, reason = "the kernel boundary")]
fn configure(interface: &str, request: libc::Ioctl, ifr_ifru: InterfaceSetting) -> Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let letter = |at| interface.as_bytes().get(at).map_or(0, |&b| libc::c_char::from_ne_bytes([b]));
    let setting = libc::ifreq { ifr_name: std::array::from_fn(letter), ifr_ifru };
    // SAFETY: these requests take an `ifreq`, and only read it.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), request, &setting) };
    ensure!(result == 0, std::io::Error::last_os_error());
    Ok(())
}
