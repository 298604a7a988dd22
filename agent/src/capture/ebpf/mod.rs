//! The eBPF back end: cgroup hooks that feed a ring buffer.

#[expect(dead_code, reason = "some items serve only the kernel side")]
mod abi;
mod btf;
mod loader;
mod records;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use aya::maps::{Array, HashMap, Map, MapData, MapError, PerCpuArray, RingBuf};
use proxywatch_core::observation::Sink;
use proxywatch_core::proxies::Endpoint;
use records::Records;

use super::{Backend, Backlog, Reach, Scope};

/// Attached programs. The kernel detaches them when this is dropped, or when the process dies.
pub struct Ebpf {
    _programs: aya::Ebpf,
    scope: Scope,
    ring: RingBuf<MapData>,
    ports: Array<MapData, u64>,
    proxies: HashMap<MapData, abi::Endpoint, u8>,
    ignored: HashMap<MapData, u64, u8>,
    lost: PerCpuArray<MapData, u64>,
    watched: BTreeSet<Endpoint>,
    records: Records,
}

impl Ebpf {
    /// Loads the programs and attaches them to `scope`. Of a caller's variables and arguments they
    /// let out those that start with one of `wanted`, and the command line of one that may be an exec
    /// probe. With `None`, they read neither.
    pub fn attach(scope: Scope, wanted: Option<&[&str]>) -> Result<Self> {
        let mut programs = loader::load(&scope, wanted)?;
        Ok(Self {
            ring: take_map(&mut programs, "PW_RING")?,
            ports: take_map(&mut programs, "PW_PORTS")?,
            proxies: take_map(&mut programs, "PW_PROXIES")?,
            ignored: take_map(&mut programs, "PW_IGNORED")?,
            lost: take_map(&mut programs, "PW_LOST")?,
            _programs: programs,
            scope,
            watched: BTreeSet::new(),
            records: Records::default(),
        })
    }
}

fn take_map<T: TryFrom<Map, Error = MapError>>(programs: &mut aya::Ebpf, name: &str) -> Result<T> {
    let map =
        programs.take_map(name).with_context(|| format!("no map {name} in the eBPF object"))?;
    Ok(map.try_into()?)
}

impl Backend for Ebpf {
    fn name(&self) -> &'static str {
        "ebpf"
    }

    fn readable(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    fn watch(&mut self, proxies: &BTreeSet<Endpoint>) -> Result<()> {
        for gone in self.watched.difference(proxies) {
            self.proxies.remove(&key(gone))?;
        }
        for new in proxies.difference(&self.watched) {
            self.proxies.insert(key(new), 1, 0).with_context(|| format!("cannot watch {new}"))?;
        }
        for word in self.watched.symmetric_difference(proxies).map(|changed| changed.port / 64) {
            let ports = proxies.iter().map(|proxy| proxy.port).filter(|port| port / 64 == word);
            self.ports.set(word.into(), ports.fold(0, |bits, port| bits | 1 << (port % 64)), 0)?;
        }
        self.watched.clone_from(proxies);
        Ok(())
    }

    fn drain(&mut self, sink: &mut dyn Sink) -> Result<Backlog> {
        let mut bytes = 0;
        while let Some(entry) = self.ring.next() {
            if let Some(connection) = self.records.deliver(&entry, sink) {
                self.ignored.insert(connection, 1, 0)?;
            }
            bytes += entry.len();
            if bytes > abi::RING_BYTES {
                return Ok(Backlog::Unfinished);
            }
        }
        Ok(match bytes {
            0 => Backlog::Empty,
            _ if bytes < abi::RING_BYTES / 8 => Backlog::Light,
            _ => Backlog::Heavy,
        })
    }

    fn maintain(&mut self, _: &mut dyn Sink) -> Result<u64> {
        Ok(self.lost.get(&0, 0)?.iter().sum())
    }

    fn reach(&self) -> Reach {
        self.scope.reach()
    }
}

fn key(endpoint: &Endpoint) -> abi::Endpoint {
    let address = match endpoint.address {
        Some(IpAddr::V4(address)) => address.to_ipv6_mapped(),
        Some(IpAddr::V6(address)) => address,
        None => Ipv6Addr::UNSPECIFIED,
    };
    abi::Endpoint { address: bytemuck::cast(address.octets()), port: endpoint.port.into() }
}

#[expect(unsafe_code, reason = "the kernel boundary")]
mod plain_data {
    use super::abi::{Endpoint, Image, Offsets, Record};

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
    plain_data!(Endpoint, Image, Offsets, Record);
}
