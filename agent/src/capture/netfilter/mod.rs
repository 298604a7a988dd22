//! The netfilter back end: rules in a table of its own log packets over NFLOG.

mod netlink;
mod nflog;
mod nft_attributes;
mod nftables;
mod ruleset;

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use aya::util::KernelVersion;
use netlink::NetlinkSocket;
use nflog::Nflog;
use nftables::ChainHook;
use proxywatch_core::traffic::observation::{Sink, Time};
use proxywatch_core::traffic::proxies::Endpoint;
use ruleset::{Features, Ruleset};
use rustix::thread::{CapabilitySet, capabilities};
use tracing::{debug, warn};

use super::kernel_version::kernel_version;
use super::tcp::{Arrival, Flows, Link, Packet};
use super::{Backend, Backlog, Reach, now};

/// The groups that are tried, so that an agent finds the table that it left when it was killed.
const USUAL_GROUPS: std::ops::Range<u16> = 9873..9937;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const HEARTBEAT: &[u8] = b"proxywatch";
const DRAIN_BYTES: usize = 4 << 20;

/// The installed table. It is removed when this is dropped.
pub struct Netfilter {
    log: Nflog,
    /// Holds the table, where the kernel lets a socket own one.
    control: NetlinkSocket,
    ruleset: Ruleset,
    proxies: BTreeSet<Endpoint>,
    flows: Flows,
    /// A packet to itself shows that the rules are there, and how many messages were lost before it.
    heartbeat: UdpSocket,
    next_heartbeat: Time,
    heartbeat_pending: bool,
}

impl Netfilter {
    /// Listens to `group`, or else to a free one, and installs a table that matches no proxy yet.
    pub fn install(group: Option<u16>) -> Result<Self> {
        ensure!(
            capabilities(None)?.effective.contains(CapabilitySet::NET_ADMIN),
            "netfilter capture lacks the capability CAP_NET_ADMIN; run as root, or add it to the container's securityContext"
        );
        let log = listen(group)?;
        let heartbeat = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
            .or_else(|_| UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)))?;
        heartbeat.set_nonblocking(true)?;
        let (control, proxies) = (NetlinkSocket::open()?, BTreeSet::new());
        let mut ruleset = Ruleset {
            table: format!("proxywatch_{}", log.group),
            group: log.group,
            heartbeat_port: heartbeat.local_addr()?.port(),
            features: Features { owned: true, forgets: true },
        };
        let mut result = Ok(());
        let frees = kernel_version().is_ok_and(frees_removed_entries);
        for (owned, forgets) in [(true, frees), (false, frees), (false, false)] {
            ruleset.features = Features { owned, forgets };
            result = control.request(&ruleset.installation(&proxies));
            if result.is_ok() {
                break;
            }
        }
        result.map_err(|error| {
            anyhow!(
                "cannot add the nftables table {} ({error}); \
                     the kernel needs nf_tables, nft_log and nft_quota",
                ruleset.table
            )
        })?;
        debug!(table = ruleset.table, features = ?ruleset.features, "installed");
        let flows = Flows::new(Arrival::Causal);
        Ok(Self {
            log,
            control,
            ruleset,
            proxies,
            flows,
            heartbeat,
            next_heartbeat: Time::ZERO,
            heartbeat_pending: false,
        })
    }

    fn reinstall(&self) -> Result<()> {
        let result = self.control.request(&self.ruleset.installation(&self.proxies));
        result.with_context(|| format!("cannot write the nftables table {}", self.ruleset.table))
    }
}

/// Older kernels leak each entry that a rule removes from a set, until the set is full for good.
fn frees_removed_entries(kernel: KernelVersion) -> bool {
    let mended = [(5, 4, 262), (5, 10, 198), (5, 15, 134), (6, 1, 56)];
    let in_series = |(major, minor, patch)| {
        kernel >= KernelVersion::new(major, minor, patch)
            && kernel < KernelVersion::new(major, minor + 1, 0)
    };
    kernel >= KernelVersion::new(6, 5, 0) || mended.into_iter().any(in_series)
}

fn listen(group: Option<u16>) -> Result<Nflog> {
    let is_taken = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy)
    };
    let candidates = group.map_or_else(|| USUAL_GROUPS.collect(), |group| vec![group]);
    match candidates
        .into_iter()
        .map(Nflog::bind)
        .find(|result| !result.as_ref().is_err_and(is_taken))
    {
        Some(result) => result.map_err(|error| {
            anyhow!("cannot listen to NFLOG ({error}); the kernel needs nfnetlink_log")
        }),
        None => Err(anyhow!(
            "the NFLOG group is in use, or this user namespace may not use it; choose another with --nflog-group"
        )),
    }
}

impl Backend for Netfilter {
    fn name(&self) -> &'static str {
        "netfilter"
    }

    fn readable(&self) -> BorrowedFd<'_> {
        self.log.socket.as_fd()
    }

    fn watch(&mut self, proxies: &BTreeSet<Endpoint>) -> Result<()> {
        self.proxies.clone_from(proxies);
        self.flows.watch(proxies);
        self.control.request(&self.ruleset.update(proxies)).or_else(|_| self.reinstall())
    }

    fn drain(&mut self, sink: &mut dyn Sink) -> Result<Backlog> {
        let mut drained = 0;
        while drained < DRAIN_BYTES {
            let time = now();
            let received = self.log.receive(|hook, bytes| {
                let on_host = [ChainHook::Output as u8, ChainHook::Input as u8].contains(&hook);
                match Packet::parse(Link::Raw, bytes) {
                    Ok(packet) => drop(self.flows.take(&packet, on_host, time, sink)),
                    Err(_) => self.heartbeat_pending &= !bytes.ends_with(HEARTBEAT),
                }
            });
            match received.context("cannot read from NFLOG")? {
                // The kernel has already gathered its messages into batches.
                0 => return Ok(Backlog::Empty),
                size => drained += size,
            }
        }
        Ok(Backlog::Unfinished)
    }

    fn maintain(&mut self, sink: &mut dyn Sink) -> Result<u64> {
        let now = now();
        if now >= self.next_heartbeat {
            let lost_before = self.log.lost;
            let caught_up = self.drain(sink)? == Backlog::Empty && self.log.lost == lost_before;
            if self.heartbeat_pending && caught_up {
                warn!(
                    "the nftables table {} does not answer; writing it again",
                    self.ruleset.table
                );
                self.reinstall()?;
            }
            while self.heartbeat.recv(&mut [0]).is_ok() {}
            let own = (Ipv4Addr::LOCALHOST, self.ruleset.heartbeat_port);
            self.heartbeat_pending = self.heartbeat.send_to(HEARTBEAT, own).is_ok();
            self.next_heartbeat = now + HEARTBEAT_INTERVAL;
        }
        self.flows.expire(now, sink);
        Ok(self.log.lost)
    }

    fn finds_proxies(&self) -> bool {
        false
    }

    fn finds_bypasses(&self) -> bool {
        false
    }

    fn reach(&self) -> Reach {
        // The kubelet writes another first line for a pod on the host's network.
        let hosts = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
            && hosts.starts_with("# Kubernetes-managed hosts file.\n")
        {
            return Reach::TooNarrow(
                "the pod has a network of its own, so the node's traffic cannot be seen; \
                 set hostNetwork: true"
                    .into(),
            );
        }
        Reach::AgentAndOthers
    }
}

impl Drop for Netfilter {
    fn drop(&mut self) {
        if let Err(error) = self.control.request(&self.ruleset.removal()) {
            warn!("cannot remove the nftables table {}: {error}", self.ruleset.table);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{KernelVersion, frees_removed_entries};

    #[test]
    fn rules_remove_entries_only_from_the_release_that_mended_each_series() {
        let frees =
            |(major, minor, patch)| frees_removed_entries(KernelVersion::new(major, minor, patch));
        for (leaking, mended) in [
            ((5, 4, 261), (5, 4, 262)),
            ((5, 10, 197), (5, 10, 198)),
            ((5, 15, 133), (5, 15, 134)),
            ((6, 1, 55), (6, 1, 56)),
            ((6, 4, 16), (6, 5, 0)),
        ] {
            assert!(!frees(leaking) && frees(mended), "{mended:?}");
        }
        assert!(!frees((5, 11, 0)));
    }
}
