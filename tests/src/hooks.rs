//! Stands in for other owners of cgroup programs. Its programs do nothing, and let everything pass.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, setrlimit};

const BPF_PROG_LOAD: i32 = 5;
const BPF_PROG_ATTACH: i32 = 8;
const BPF_PROG_DETACH: i32 = 9;
const BPF_PROG_GET_FD_BY_ID: i32 = 13;
const BPF_PROG_QUERY: i32 = 16;

const CGROUP_SKB: u32 = 8;
const CGROUP_SOCK: u32 = 9;
const CGROUP_SOCK_ADDR: u32 = 18;

/// `r0 = 1; exit`
static PASS: [[u8; 8]; 2] = [[0xb7, 0, 0, 0, 1, 0, 0, 0], [0x95, 0, 0, 0, 0, 0, 0, 0]];
/// What each of these programs is called.
pub const NAME: &str = "other_owner";

/// A name, a type of program, and the kernel's number for the hook.
#[derive(Clone, Copy, Debug)]
pub struct Hook(&'static str, u32, u32);

/// The hooks of Cilium's socket load balancer. Calico's uses some of the same.
pub const CNI: [Hook; 13] = [
    Hook("bind4", CGROUP_SOCK_ADDR, 8),
    Hook("bind6", CGROUP_SOCK_ADDR, 9),
    Hook("connect4", CGROUP_SOCK_ADDR, 10),
    Hook("connect6", CGROUP_SOCK_ADDR, 11),
    Hook("post_bind4", CGROUP_SOCK, 12),
    Hook("post_bind6", CGROUP_SOCK, 13),
    Hook("sendmsg4", CGROUP_SOCK_ADDR, 14),
    Hook("sendmsg6", CGROUP_SOCK_ADDR, 15),
    Hook("recvmsg4", CGROUP_SOCK_ADDR, 19),
    Hook("recvmsg6", CGROUP_SOCK_ADDR, 20),
    Hook("getpeername4", CGROUP_SOCK_ADDR, 29),
    Hook("getpeername6", CGROUP_SOCK_ADDR, 30),
    Hook("sock_release", CGROUP_SOCK, 34),
];
/// The two hooks that every packet passes.
pub const PACKETS: [Hook; 2] = [Hook("ingress", CGROUP_SKB, 0), Hook("egress", CGROUP_SKB, 1)];
/// The hook for the events of TCP sockets.
pub const SOCK_OPS: Hook = Hook("sock_ops", 13, 3);

#[repr(C)]
#[derive(Default)]
struct LoadAttributes {
    prog_type: u32,
    insn_cnt: u32,
    insns: u64,
    license: u64,
    log_and_flags: [u32; 6],
    prog_name: [u8; 16],
    prog_ifindex: u32,
    expected_attach_type: u32,
}

#[repr(C)]
struct AttachAttributes {
    target_fd: i32,
    attach_bpf_fd: i32,
    attach_type: u32,
    attach_flags: u32,
}

#[repr(C)]
#[derive(Default)]
struct QueryAttributes {
    target_fd: i32,
    attach_type: u32,
    flags: [u32; 2],
    prog_ids: u64,
    prog_cnt: u32,
    /// Newer kernels write here.
    rest: [u32; 9],
}

#[expect(unsafe_code, reason = "the kernel boundary")]
fn bpf<T>(command: i32, attributes: &mut T) -> io::Result<i32> {
    let pointer = std::ptr::from_mut(attributes);
    // SAFETY: each caller passes the attributes of its command, whose pointers outlive the call.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, pointer, size_of::<T>()) };
    i32::try_from(result).ok().filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}

#[expect(unsafe_code, reason = "the kernel boundary")]
fn open<T>(command: i32, attributes: &mut T) -> io::Result<OwnedFd> {
    // SAFETY: the two commands that come here return a new descriptor.
    bpf(command, attributes).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Programs that were attached without flags, which claims each hook for them alone. They are
/// detached on drop.
pub struct OtherOwner {
    cgroup: File,
    hooks: Vec<Hook>,
    programs: Vec<OwnedFd>,
}

impl OtherOwner {
    /// Attaches a program to each of `hooks`.
    pub fn attach(cgroup: &Path, hooks: &[Hook]) -> Result<Self> {
        // Before Linux 5.11, programs count as locked memory.
        let _ = setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None });
        let mut owner =
            Self { cgroup: File::open(cgroup)?, hooks: hooks.to_vec(), programs: Vec::new() };
        for &hook @ Hook(name, prog_type, expected_attach_type) in hooks {
            let mut attributes = LoadAttributes {
                prog_type,
                insn_cnt: 2,
                insns: PASS.as_ptr() as u64,
                license: c"MIT".as_ptr() as u64,
                prog_name: std::array::from_fn(|at| NAME.as_bytes().get(at).copied().unwrap_or(0)),
                expected_attach_type,
                ..LoadAttributes::default()
            };
            let program = open(BPF_PROG_LOAD, &mut attributes).context(name)?;
            owner.change(BPF_PROG_ATTACH, hook, &program)?;
            owner.programs.push(program);
        }
        Ok(owner)
    }

    /// Detaches whatever is on its hooks, as Cilium does when it starts. Returns how many there were.
    pub fn detach_all(&self) -> Result<usize> {
        let mut detached = 0;
        for &hook in &self.hooks {
            let mut ids = [0_u32; 64];
            let mut query = QueryAttributes {
                target_fd: self.cgroup.as_raw_fd(),
                attach_type: hook.2,
                prog_ids: ids.as_mut_ptr() as u64,
                prog_cnt: 64,
                ..QueryAttributes::default()
            };
            bpf(BPF_PROG_QUERY, &mut query).context(hook.0)?;
            for mut id in ids.into_iter().take_while(|&id| id != 0) {
                self.change(BPF_PROG_DETACH, hook, &open(BPF_PROG_GET_FD_BY_ID, &mut id)?)?;
                detached += 1;
            }
        }
        Ok(detached)
    }

    fn change(&self, command: i32, hook: Hook, program: &OwnedFd) -> Result<()> {
        let mut attributes = AttachAttributes {
            target_fd: self.cgroup.as_raw_fd(),
            attach_bpf_fd: program.as_raw_fd(),
            attach_type: hook.2,
            attach_flags: 0,
        };
        bpf(command, &mut attributes).map(drop).context(hook.0)
    }
}

impl Drop for OtherOwner {
    fn drop(&mut self) {
        for (&hook, program) in self.hooks.iter().zip(&self.programs) {
            let _ = self.change(BPF_PROG_DETACH, hook, program);
        }
    }
}
