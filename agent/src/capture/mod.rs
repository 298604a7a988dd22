//! Sees the bytes that clients and proxies exchange. Only this stage knows which back end runs.
//!
//! Capture files can be read on any system. All else needs Linux.

mod choice;
pub mod file;
mod start;
pub mod tcp;

pub use choice::BackendChoice;

#[cfg(target_os = "linux")]
mod backend;
#[cfg(target_os = "linux")]
mod cgroup_tree;
#[cfg(target_os = "linux")]
mod clock;
#[cfg(target_os = "linux")]
mod ebpf;
#[cfg(target_os = "linux")]
mod kernel_version;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod netfilter;
#[cfg(target_os = "linux")]
mod scope;
#[cfg(target_os = "linux")]
mod self_test;

#[cfg(target_os = "linux")]
use scope::CgroupScope;
#[cfg(target_os = "linux")]
pub use {
    backend::{Backend, BackendOptions, Backlog},
    cgroup_tree::cgroup_lookup,
    clock::now,
    scope::Reach,
    self_test::{Proof, self_test},
};
