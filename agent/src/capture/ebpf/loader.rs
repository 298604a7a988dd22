//! Loads the kernel programs and attaches them, in a way that cannot outlive the process.

use anyhow::{Context, Result, anyhow, ensure};
use aya::maps::lpm_trie::{Key, LpmTrie};
use aya::maps::{Array, Map, MapData, MapError};
use aya::util::KernelVersion;
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use proxywatch_dialects::may_name_proxy;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use tracing::warn;

use super::abi::{CASE_BIT, Offsets, PREFIX_BYTES, prefix};
use super::btf;
use super::hooks::Hook;
use crate::capture::kernel_version::kernel_version;
use crate::capture::{BackendOptions, CgroupScope};

/// Built from `agent-ebpf` by `cargo xtask ebpf`.
static OBJECT: &[u8] = aya::include_bytes_aligned!("programs.bpf.o");

type Programs = [(Hook, &'static str); 2];

const INGRESS: (Hook, &str) = (Hook::Ingress, "pw_ingress");
const READING: Programs = [(Hook::Egress, "pw_egress"), (Hook::SockOps, "pw_sockets")];
/// For a kernel that does not let its memory be read.
const PLAIN: Programs = [(Hook::Egress, "pw_plain_egress"), (Hook::SockOps, "pw_plain_socket")];

/// Returns the attached programs, and whether they are the ones that read processes.
pub(super) fn load(scope: &CgroupScope, options: BackendOptions<'_>) -> Result<(Ebpf, bool)> {
    check_capabilities()?;
    // Below 5.7 aya would attach without a link, and the programs would survive SIGKILL.
    let kernel = kernel_version()?;
    ensure!(
        kernel >= KernelVersion::new(5, 10, 0),
        "eBPF capture needs Linux 5.10 or later, and this is {kernel}"
    );
    let charged_to_memlock = kernel < KernelVersion::new(5, 11, 0);
    if charged_to_memlock {
        raise_memlock_limit();
    }
    let explain = |error: anyhow::Error| {
        let remedy = match getrlimit(Resource::Memlock).current {
            Some(limit) if charged_to_memlock => format!(
                "before Linux 5.11 its memory counts against RLIMIT_MEMLOCK, now {} KiB: raise \
                 that, or grant the SYS_RESOURCE capability",
                limit >> 10
            ),
            _ => {
                "check that no seccomp, SELinux or AppArmor policy or user namespace forbids bpf(), \
                 as the default seccomp profile of CRI-O before 1.31 does (in the chart, set \
                 unconfinedSeccomp)"
                    .into()
            }
        };
        anyhow!("cannot load the eBPF programs ({error:#}); {remedy}")
    };
    let mut loader = EbpfLoader::new();
    // The object needs no relocation, and the parsed BTF would be held for the life of the process.
    loader.btf(None).verifier_log_level(VerifierLogLevel::STATS);
    let [find_proxies, find_bypasses] = [options.find_proxies, options.find_bypasses].map(u8::from);
    loader.override_global("PW_FIND", &find_proxies, true);
    loader.override_global("PW_BYPASSES", &find_bypasses, true);
    let mut programs = loader.load(OBJECT).map_err(|error| explain(error.into()))?;
    INGRESS.0.load(&mut programs, INGRESS.1).map_err(explain)?;
    let reading = prepare_reading(&mut programs, options.wanted);
    if let Err(error) = &reading {
        load_all(&mut programs, PLAIN).map_err(explain)?;
        warn!(
            "cannot read processes in the kernel ({error:#}); misroutes are still found, but \
             their process and their cause are unknown, and no allow rule on a process matches"
        );
    }
    // Packets are followed before any socket is, so that none is seen from its middle.
    for (hook, name) in [INGRESS].into_iter().chain(if reading.is_ok() { READING } else { PLAIN }) {
        hook.attach(&mut programs, name, scope)?;
    }
    drop(loader);
    return_freed_memory();
    Ok((programs, reading.is_ok()))
}

pub(super) fn take_map<T: TryFrom<Map, Error = MapError>>(
    programs: &mut Ebpf,
    name: &str,
) -> Result<T> {
    let map =
        programs.take_map(name).with_context(|| format!("no map {name} in the eBPF object"))?;
    Ok(map.try_into()?)
}

fn load_all(programs: &mut Ebpf, which: Programs) -> Result<()> {
    which.into_iter().try_for_each(|(hook, name)| hook.load(programs, name))
}

/// Parsing the kernel's BTF took several MiB, which glibc would otherwise keep.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "a call into the C library")]
    // SAFETY: it only touches memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn check_capabilities() -> Result<()> {
    let held = capabilities(None).context("cannot read this process's capabilities")?.effective;
    let has_admin = held.contains(CapabilitySet::SYS_ADMIN);
    let missing: Vec<_> = [
        (CapabilitySet::BPF, "CAP_BPF"),
        (CapabilitySet::PERFMON, "CAP_PERFMON"),
        (CapabilitySet::NET_ADMIN, "CAP_NET_ADMIN"),
    ]
    .into_iter()
    .filter_map(|(capability, name)| (!has_admin && !held.contains(capability)).then_some(name))
    .collect();
    ensure!(
        missing.is_empty(),
        "eBPF capture lacks the capability {}; run as root, or add it to the container's securityContext",
        missing.join(" and ")
    );
    Ok(())
}

fn raise_memlock_limit() {
    if setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None }).is_err() {
        let maximum = getrlimit(Resource::Memlock).maximum;
        let _ = setrlimit(Resource::Memlock, Rlimit { current: maximum, maximum });
    }
}

fn prepare_reading(programs: &mut Ebpf, wanted: Option<&[&str]>) -> Result<()> {
    let offsets = Offsets { read_memory: wanted.is_some().into(), ..btf::kernel_offsets()? };
    load_all(programs, READING)?;
    let mut prefixes: LpmTrie<MapData, [u8; PREFIX_BYTES], u32> = take_map(programs, "PW_WANTED")?;
    let mut values = vec![(String::new(), prefix::UNWANTED)];
    for &start in wanted.unwrap_or_default() {
        let value = prefix::WANTED + if may_name_proxy(start) { prefix::NAMES_PROXY } else { 0 };
        values.push((start.to_owned(), value));
        if may_name_proxy(start) && start.ends_with("_proxy=") {
            values.push((format!("{start}https://"), value + prefix::NAMES_TLS_PROXY));
        }
    }
    for (start, value) in values {
        ensure!(start.len() < PREFIX_BYTES, "the prefix {start} is too long");
        let data = std::array::from_fn(|at| start.as_bytes().get(at).map_or(0, |b| b | CASE_BIT));
        prefixes.insert(&Key::new(u32::try_from(start.len() * 8)?, data), value, 0)?;
    }
    Ok(take_map::<Array<MapData, Offsets>>(programs, "PW_OFFSETS")?.set(0, offsets, 0)?)
}
