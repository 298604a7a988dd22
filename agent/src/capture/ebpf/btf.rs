//! Finds the offsets of a few kernel fields in the kernel's BTF.
//!
//! aya parses BTF but does not expose members, and the crates that do are under the LGPL.

use anyhow::{Context, Result};
use proxywatch_core::traffic::observation::until_nul;

use super::abi::Offsets;

const PATH: &str = "/sys/kernel/btf/vmlinux";
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const TYPEDEF: u32 = 8;
const CONST: u32 = 10;
/// The size of a type's fixed part, and of a member.
const ENTRY: usize = 12;

struct Btf<'a> {
    types: &'a [u8],
    strings: &'a [u8],
    /// Where each type starts; the type with id 1 comes first.
    starts: Vec<usize>,
}

pub(super) fn kernel_offsets() -> Result<Offsets> {
    let bytes = std::fs::read(PATH).with_context(|| format!("cannot read {PATH}"))?;
    let btf = Btf::parse(&bytes).with_context(|| format!("{PATH} is in an unknown format"))?;
    let offset = |structure: &str, field: &str| {
        let found = btf.find(structure).and_then(|start| btf.offset(start, field, 0));
        found.with_context(|| format!("this kernel has no field {field} where it is expected"))
    };
    // A queued error is described in its packet's control buffer.
    let queued_error = offset("sk_buff", "cb")
        .and_then(|buffer| Ok(buffer + offset("sock_exterr_skb", "ee.ee_errno")?));
    Ok(Offsets {
        task_group_leader: offset("task_struct", "group_leader")?,
        task_tgid: offset("task_struct", "tgid")?,
        task_real_parent: offset("task_struct", "real_parent")?,
        task_comm: offset("task_struct", "comm")?,
        task_mm: offset("task_struct", "mm")?,
        task_cgroups: offset("task_struct", "cgroups")?,
        task_start_time: offset("task_struct", "start_time")?,
        task_self_exec_id: offset("task_struct", "self_exec_id")?,
        task_thread_pid: offset("task_struct", "thread_pid")?,
        mm_arg_start: offset("mm_struct", "arg_start")?,
        mm_arg_end: offset("mm_struct", "arg_end")?,
        mm_env_start: offset("mm_struct", "env_start")?,
        mm_env_end: offset("mm_struct", "env_end")?,
        mm_exe_file: offset("mm_struct", "exe_file")?,
        mm_saved_auxv: offset("mm_struct", "saved_auxv")?,
        file_dentry: offset("file", "f_path.dentry")?,
        dentry_name: offset("dentry", "d_name.name")?,
        css_set_dfl_cgrp: offset("css_set", "dfl_cgrp")?,
        cgroup_kn: offset("cgroup", "kn")?,
        kernfs_id: offset("kernfs_node", "id")?,
        kernfs_name: offset("kernfs_node", "name")?,
        // Renamed in Linux 6.15.
        kernfs_parent: offset("kernfs_node", "__parent")
            .or_else(|_| offset("kernfs_node", "parent"))?,
        pid_level: offset("pid", "level")?,
        pid_numbers: offset("pid", "numbers")?,
        sock_lock_owned: offset("sock", "sk_lock.owned")?,
        sock_error: offset("sock", "sk_err")?,
        sock_error_queue: offset("sock", "sk_error_queue")?,
        queued_error: queued_error.unwrap_or(0),
        read_memory: 0,
    })
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

impl<'a> Btf<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let body = bytes
            .strip_prefix(&0xeb9f_u16.to_ne_bytes())
            .and(bytes.get(word(bytes, 4)? as usize..))?;
        let section =
            |at| body.get(word(bytes, at)? as usize..)?.get(..word(bytes, at + 4)? as usize);
        let mut btf = Self { types: section(8)?, strings: section(16)?, starts: Vec::new() };
        let mut at = 0;
        while let Some((kind, items)) = btf.kind(at) {
            btf.starts.push(at);
            // What follows each kind is listed in the kernel's Documentation/bpf/btf.rst.
            at += ENTRY
                + match kind {
                    2 | 7..=12 | 16 | 18 => 0,
                    1 | 14 | 17 => 4,
                    3 => 12,
                    6 | 13 => 8 * items,
                    STRUCT | UNION | 15 | 19 => 12 * items,
                    // The core types come early, so what has been read will most likely do.
                    _ => break,
                };
        }
        Some(btf)
    }

    fn kind(&self, start: usize) -> Option<(u32, usize)> {
        word(self.types, start + 4).map(|info| (info >> 24 & 0x1f, (info & 0xffff) as usize))
    }

    fn name(&self, at: usize) -> Option<&[u8]> {
        self.strings.get(word(self.types, at)? as usize..).map(until_nul)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.starts.iter().copied().find(|&start| {
            matches!(self.kind(start), Some((STRUCT, 1..)))
                && self.name(start) == Some(name.as_bytes())
        })
    }

    /// Where the type starts whose id is stored at `at`.
    fn referred_to(&self, at: usize) -> Option<usize> {
        self.starts.get((word(self.types, at)? as usize).checked_sub(1)?).copied()
    }

    /// The byte offset of `path`: a field, or `field.inner`. Anonymous members are looked into.
    fn offset(&self, start: usize, path: &str, depth: u8) -> Option<u32> {
        let members = match self.kind(start).filter(|_| depth < 8)? {
            (STRUCT | UNION, members) => members,
            (TYPEDEF | CONST, _) => {
                return self.offset(self.referred_to(start + 8)?, path, depth + 1);
            }
            _ => return None,
        };
        let (field, inner) = path.split_once('.').unwrap_or((path, ""));
        (1..=members).map(|index| start + ENTRY * index).find_map(|member| {
            let offset = (word(self.types, member + 8)? & 0xff_ffff) / 8;
            let inside = |path| self.offset(self.referred_to(member + 4)?, path, depth + 1);
            match self.name(member)? {
                b"" => Some(offset + inside(path)?),
                name if name != field.as_bytes() => None,
                _ if inner.is_empty() => Some(offset),
                _ => Some(offset + inside(inner)?),
            }
        })
    }
}
