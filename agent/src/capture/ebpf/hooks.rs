//! The three cgroup hooks that are used, and who else holds one when it cannot be had.
//!
//! Cilium and Calico take the hooks of `connect`, `bind` and their like for themselves, so none of
//! those is among them.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result, anyhow};
use aya::Ebpf;
use aya::programs::{
    CgroupAttachMode, CgroupSkb, CgroupSkbAttachType, Program, ProgramError, SockOps,
};
use proxywatch_dialects::printable;
use tracing::debug;

use crate::capture::CgroupScope;

const BPF_PROG_QUERY: libc::c_int = 16;
/// Includes the programs of the cgroups above.
const BPF_F_QUERY_EFFECTIVE: u32 = 1;

/// A hook, with the kernel's number for it and `bpftool`'s name.
#[derive(Clone, Copy, Debug, strum::Display)]
pub(super) enum Hook {
    #[strum(serialize = "cgroup_inet_ingress")]
    Ingress = 0,
    #[strum(serialize = "cgroup_inet_egress")]
    Egress = 1,
    #[strum(serialize = "cgroup_sock_ops")]
    SockOps = 3,
}

fn program<'a>(programs: &'a mut Ebpf, name: &str) -> Result<&'a mut Program> {
    programs.program_mut(name).with_context(|| format!("no program {name}"))
}

impl Hook {
    /// Has the kernel verify the program called `name`.
    pub fn load(self, programs: &mut Ebpf, name: &str) -> Result<()> {
        let program = program(programs, name)?;
        match self {
            Self::SockOps => <&mut SockOps>::try_from(program)?.load(),
            _ => <&mut CgroupSkb>::try_from(program)?.load(),
        }
        .with_context(|| name.to_owned())
    }

    /// Attaches that program with a link, which the kernel removes when the process ends.
    pub fn attach(self, programs: &mut Ebpf, name: &str, scope: &CgroupScope) -> Result<()> {
        // Links coexist with other programs whatever the mode, and the kernel rejects any other.
        let (cgroup, mode) = (&scope.directory, CgroupAttachMode::Single);
        let program = program(programs, name)?;
        let verified = program.info().ok().and_then(|info| info.verified_instruction_count());
        let attach_to_packets = |program: &mut Program, direction| {
            <&mut CgroupSkb>::try_from(program)?.attach(cgroup, direction, mode).map(drop)
        };
        match self {
            Self::SockOps => <&mut SockOps>::try_from(program)?.attach(cgroup, mode).map(drop),
            Self::Ingress => attach_to_packets(program, CgroupSkbAttachType::Ingress),
            Self::Egress => attach_to_packets(program, CgroupSkbAttachType::Egress),
        }
        .map_err(|error| self.explain(error, scope))?;
        debug!(program = name, verified_instructions = verified, "attached");
        Ok(())
    }

    fn explain(self, error: ProgramError, scope: &CgroupScope) -> anyhow::Error {
        let path = scope.path().display();
        let is_refusal = matches!(&error, ProgramError::SyscallError(call)
            if call.io_error.raw_os_error() == Some(libc::EPERM));
        match self.holder(&scope.directory).filter(|_| is_refusal) {
            Some(id) => anyhow!(
                "{} holds the {self} hook of {path} for itself alone; have its owner attach it \
                 with BPF_F_ALLOW_MULTI, or pass --backend netfilter",
                describe_program(id)
            ),
            None => anyhow!("cannot attach to the {self} hook of {path}: {:#}", anyhow!(error)),
        }
    }

    /// The id of the first program on this hook. aya has no call for it.
    fn holder(self, cgroup: &File) -> Option<u32> {
        /// The start of the kernel's `bpf_attr` for a query. Newer kernels write further fields.
        #[repr(C)]
        #[derive(Default)]
        struct Query {
            target_fd: u32,
            attach_type: u32,
            flags: u32,
            attach_flags: u32,
            prog_ids: u64,
            prog_cnt: u32,
            rest: [u32; 9],
        }
        // The kernel allows no more on one hook.
        let mut ids = [0_u32; 64];
        let mut query = Query {
            target_fd: cgroup.as_raw_fd().try_into().ok()?,
            attach_type: self as u32,
            flags: BPF_F_QUERY_EFFECTIVE,
            prog_ids: ids.as_mut_ptr() as u64,
            prog_cnt: ids.len().try_into().ok()?,
            ..Query::default()
        };
        #[expect(unsafe_code, reason = "the kernel boundary")]
        // SAFETY: the kernel writes only to `query`, and at most `prog_cnt` ids to `ids`.
        let result = unsafe {
            libc::syscall(libc::SYS_bpf, BPF_PROG_QUERY, &raw mut query, size_of::<Query>())
        };
        if result != 0 {
            debug!("cannot list the programs on {self}: {}", io::Error::last_os_error());
        }
        Some(ids[0]).filter(|&id| id != 0)
    }
}

/// The kernel tells a program's name only to a process with `CAP_SYS_ADMIN`.
fn describe_program(id: u32) -> String {
    let mut loaded = aya::programs::loaded_programs().take(1 << 16).map_while(Result::ok);
    match loaded.find(|program| program.id() == id) {
        Some(program) => format!("the program {} (id {id})", printable(program.name())),
        None => format!("the program that `bpftool prog show id {id}` names"),
    }
}
