//! Reads fields of the kernel's own structures, at offsets that the loader supplies.

use aya_ebpf::helpers::generated::{bpf_probe_read_kernel, bpf_probe_read_kernel_str};
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;

use crate::abi::Offsets;

#[map]
static PW_OFFSETS: Array<Offsets> = Array::with_max_entries(1, 0);

#[inline(always)]
pub fn offsets() -> Option<&'static Offsets> {
    PW_OFFSETS.get(0)
}

/// Reads a kernel field, or zero.
#[inline(always)]
pub fn field<T: Default>(object: u64, offset: u32) -> T {
    let mut value = T::default();
    read_into(&mut value, object, offset);
    value
}

/// The same, into memory that is there already. The stack is small.
#[inline(always)]
pub fn read_into<T>(value: &mut T, object: u64, offset: u32) {
    let from = (object + u64::from(offset)) as *const _;
    // SAFETY: the helper checks the source and writes no more than `value` holds.
    unsafe {
        bpf_probe_read_kernel(core::ptr::from_mut(value).cast(), size_of::<T>() as u32, from)
    };
}

/// Reads the string at `name`, as much of it as fits.
#[inline(always)]
pub fn read_name<const N: usize>(to: &mut [u8; N], name: u64) {
    // SAFETY: the helper checks the source, and clears the destination when that fails.
    unsafe { bpf_probe_read_kernel_str(to.as_mut_ptr().cast(), N as u32, name as *const _) };
}

#[inline(always)]
pub fn cgroup_of(task: u64, at: &Offsets) -> u64 {
    field(field(task, at.task_cgroups), at.css_set_dfl_cgrp)
}

#[inline(always)]
pub fn cgroup_id_of(task: u64, at: &Offsets) -> u64 {
    field(field(cgroup_of(task, at), at.cgroup_kn), at.kernfs_id)
}
