//! The eBPF back end: cgroup hooks that feed a ring buffer.

#[expect(dead_code, reason = "some items serve only the kernel side")]
mod abi;
mod btf;
mod hooks;
mod loader;
mod records;
mod rings;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use aya::maps::{Array, HashMap, MapData, PerCpuArray};
use loader::take_map;
use proxywatch_core::traffic::observation::Sink;
use proxywatch_core::traffic::proxies::Endpoint;
use records::{Records, Unwanted};
use rings::Rings;

use super::{Backend, BackendOptions, Backlog, CgroupScope, Reach};

/// Attached programs. The kernel detaches them when this is dropped, or when the process dies.
pub struct Ebpf {
    _programs: aya::Ebpf,
    scope: CgroupScope,
    rings: Rings,
    ports: Array<MapData, u8>,
    proxies: HashMap<MapData, abi::RawEndpoint, u8>,
    images: HashMap<MapData, u64, [u8; abi::DESCRIBED_BYTES]>,
    ignored: HashMap<MapData, u64, u8>,
    lost: PerCpuArray<MapData, u64>,
    watched: BTreeSet<Endpoint>,
    records: Records,
    finds_proxies: bool,
    finds_bypasses: bool,
}

impl Ebpf {
    /// Loads the programs and attaches them to `scope`. Of a caller's variables and arguments they
    /// let out those that `options` wants, the start of its command line, and the names of its
    /// libraries. If it wants none, they read none of those.
    pub fn attach(scope: CgroupScope, options: BackendOptions<'_>) -> Result<Self> {
        let (mut programs, reads_processes) = loader::load(&scope, options)?;
        let reads_settings = reads_processes && options.wanted.is_some();
        Ok(Self {
            rings: Rings {
                main: take_map(&mut programs, "PW_RING")?,
                quiet: take_map(&mut programs, "PW_QUIET_RING")?,
            },
            ports: take_map(&mut programs, "PW_PORTS")?,
            proxies: take_map(&mut programs, "PW_PROXIES")?,
            images: take_map(&mut programs, "PW_IMAGES")?,
            ignored: take_map(&mut programs, "PW_IGNORED")?,
            lost: take_map(&mut programs, "PW_LOST")?,
            _programs: programs,
            scope,
            watched: BTreeSet::new(),
            records: Records::default(),
            finds_proxies: options.find_proxies && reads_settings,
            finds_bypasses: options.find_bypasses && reads_settings,
        })
    }
}

impl Backend for Ebpf {
    fn name(&self) -> &'static str {
        "ebpf"
    }

    fn readable(&self) -> BorrowedFd<'_> {
        self.rings.main.as_fd()
    }

    fn watch(&mut self, proxies: &BTreeSet<Endpoint>) -> Result<()> {
        for gone in self.watched.difference(proxies) {
            self.proxies.remove(&key(gone))?;
        }
        for new in proxies.difference(&self.watched) {
            self.proxies.insert(key(new), 1, 0).with_context(|| format!("cannot watch {new}"))?;
        }
        for port in self.watched.symmetric_difference(proxies).map(|changed| changed.port) {
            // Sockets that are being followed may outlive their proxy's place in the set.
            let is_watched = proxies.iter().any(|proxy| proxy.port == port);
            let state = if is_watched { abi::port::WATCHED } else { abi::port::FOLLOWED };
            self.ports.set(port.into(), state, 0)?;
        }
        self.watched.clone_from(proxies);
        Ok(())
    }

    fn drain(&mut self, sink: &mut dyn Sink) -> Result<Backlog> {
        self.rings.drain(|entry| {
            match self.records.deliver(entry, sink) {
                Some(Unwanted::Connection(cookie)) => self.ignored.insert(cookie, 1, 0)?,
                // The kernel may have forgotten an image already.
                Some(Unwanted::Images(all)) => {
                    for image in all {
                        let _ = self.images.remove(&image);
                    }
                }
                None => {}
            }
            Ok(())
        })
    }

    fn maintain(&mut self, _: &mut dyn Sink) -> Result<u64> {
        Ok(self.lost.get(&0, 0)?.iter().sum())
    }

    fn finds_proxies(&self) -> bool {
        self.finds_proxies
    }

    fn finds_bypasses(&self) -> bool {
        self.finds_bypasses
    }

    fn reach(&self) -> Reach {
        self.scope.reach()
    }
}

fn key(endpoint: &Endpoint) -> abi::RawEndpoint {
    let address = match endpoint.address {
        Some(IpAddr::V4(address)) => address.to_ipv6_mapped(),
        Some(IpAddr::V6(address)) => address,
        None => Ipv6Addr::UNSPECIFIED,
    };
    abi::RawEndpoint { address: bytemuck::cast(address.octets()), port: endpoint.port.into() }
}

#[expect(unsafe_code, reason = "the kernel boundary")]
mod plain_data {
    use super::abi::{Image, Offsets, RawEndpoint, Record};

    macro_rules! plain_data {
        ($($name:ty),*) => {$(
            // SAFETY: the type is `repr(C)`, holds only integers, and has no padding.
            unsafe impl bytemuck::Zeroable for $name {}
            // SAFETY: as above.
            unsafe impl bytemuck::Pod for $name {}
            // SAFETY: as above.
            unsafe impl aya::Pod for $name {}
        )*};
    }
    plain_data!(RawEndpoint, Image, Offsets, Record);
}
