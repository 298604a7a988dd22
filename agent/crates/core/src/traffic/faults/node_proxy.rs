//! Says which proxy is the node's. One workload's word is never enough, since its "proxy" may be its
//! own server, a package cache, or a name that only it can resolve.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::net::SocketAddr;

use foldhash::quality::RandomState;
use proxywatch_dialects::{Environment, Host, NamedProxy, Protocol, Scheme, Target};

use super::breadth::is_recent;
use crate::bounded::BoundedLru;
use crate::traffic::attribute::{Source, SourceKind};
use crate::traffic::classify::{Kind, is_loopback};
use crate::traffic::knowledge::Knowledge;
use crate::traffic::observation::Time;
use crate::traffic::processes::ProcessInfo;
use crate::traffic::proxies::ProxyOrigin;

/// Beyond this, the least recently active has no say in which proxy is the node's.
const MAX_VOICES: usize = 256;
const MAX_SERVERS: usize = 256;

/// Someone who has one say in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Voice {
    /// A unit of the node, or all its processes that have none.
    Node(Option<String>),
    Namespace(String),
}

#[derive(Debug)]
struct Testimony {
    voice: Voice,
    server: SocketAddr,
    /// How its own settings name that server.
    proxy: NamedProxy,
    time: Time,
}

#[derive(Debug)]
pub(super) struct NodeProxy {
    /// The proxy that last forwarded a request for each voice.
    testimonies: BoundedLru<u64, Testimony>,
    /// The servers that have forwarded one.
    working: BoundedLru<SocketAddr, (Scheme, Time)>,
    hasher: RandomState,
}

impl Default for NodeProxy {
    fn default() -> Self {
        Self {
            testimonies: BoundedLru::new(MAX_VOICES, usize::MAX),
            working: BoundedLru::new(MAX_SERVERS, usize::MAX),
            hasher: RandomState::default(),
        }
    }
}

impl NodeProxy {
    /// Notes that `server` has forwarded an external request of `process`.
    pub fn note_forwarded(
        &mut self,
        (server, protocol): (SocketAddr, Protocol),
        process: Option<&ProcessInfo>,
        time: Time,
        known: &Knowledge,
    ) {
        let is_socks = matches!(protocol, Protocol::Socks4 | Protocol::Socks5);
        self.working.cache(server, (if is_socks { Scheme::Socks } else { Scheme::Http }, time), 0);
        let Some(process) = process else { return };
        let owner = &process.lineage.owner;
        let pod =
            owner.pod_uid.as_ref().and_then(|uid| known.classifier.snapshot().pods.sender(uid));
        let namespace = pod.map(|pod| &pod.namespace);
        if namespace.is_none() && (owner.pod_uid.is_some() || owner.container_id.is_some()) {
            return;
        }
        let key = self.hasher.hash_one((namespace, &owner.unit));
        if let Some(old) = self.testimonies.touch(&key).filter(|old| old.server == server) {
            old.time = time;
            return;
        }
        let proxy = process.environment().and_then(for_the_outside);
        if let Some(proxy) = proxy.filter(|proxy| may_be_at(proxy, server)) {
            let voice = namespace
                .cloned()
                .map_or_else(|| Voice::Node(owner.unit.clone()), Voice::Namespace);
            self.testimonies.cache(key, Testimony { voice, server, proxy, time }, 0);
        }
    }

    /// When `server` last forwarded an external request.
    pub fn last_served(&self, server: SocketAddr) -> Option<Time> {
        self.working.peek(&server).map(|(_, time)| *time)
    }

    /// The scheme of a server other than `except` that may be `proxy`, and has lately forwarded a request.
    pub fn working(
        &self,
        proxy: &NamedProxy,
        except: Option<SocketAddr>,
        now: Time,
    ) -> Option<Scheme> {
        let mut servers = self.working.entries().filter(|(server, (_, time))| {
            Some(**server) != except && is_recent(Some(*time), now) && may_be_at(proxy, **server)
        });
        servers.next().map(|(_, (scheme, _))| *scheme)
    }

    /// The proxy that `source` could use: the configured one, or else the one that the node's own
    /// processes and files name, or else the one that most of several namespaces do.
    pub fn for_sender(&self, source: &Source, now: Time, known: &Knowledge) -> Option<NamedProxy> {
        let (cluster, snapshot) = (&known.classifier, known.classifier.snapshot());
        let has_own_loopback = source.has_own_loopback(&snapshot.pods);
        let can_reach = |proxy: &NamedProxy| {
            let target = Target::new(proxy.host.to_string().as_bytes(), None);
            let needs_cluster_dns = matches!(proxy.host, Host::Name(_))
                && cluster.classify(&target) == Some(Kind::Service);
            let is_out_of_reach = (has_own_loopback && is_loopback(&proxy.host))
                || (needs_cluster_dns && source.kind == SourceKind::Host);
            !is_out_of_reach
        };
        let at = |(host, port): (Host, u16)| {
            let plain = NamedProxy::new(Scheme::Http, host, port);
            let scheme = self.working(&plain, None, now).unwrap_or(Scheme::Http);
            NamedProxy::new(scheme, plain.host, port)
        };
        let of_cluster = snapshot.facts.values().flat_map(|facts| &facts.proxies);
        let of_cluster = of_cluster.map(|(host, port)| (Host::parse(host), *port));
        let configured =
            known.proxies.named_by(ProxyOrigin::Configured).into_iter().chain(of_cluster);
        if let Some(proxy) = configured.map(at).find(can_reach) {
            return Some(proxy);
        }

        let heard =
            self.testimonies.entries().map(|(_, it)| it).filter(|it| is_recent(Some(it.time), now));
        let heard = heard.map(|it| (it.voice.clone(), it.proxy.clone()));
        let in_files = snapshot.host.unit_settings.iter();
        let in_files = in_files
            .filter_map(|(unit, it)| Some((Voice::Node(Some(unit.clone())), for_the_outside(it)?)));
        let in_specs = snapshot.pods.iter().flat_map(|pod| {
            let written = pod.containers.iter().filter_map(|it| it.spec.written.as_ref());
            written.filter_map(|(it, _)| {
                Some((Voice::Namespace(pod.namespace.clone()), for_the_outside(it)?))
            })
        });
        let (of_node, of_pods): (Vec<_>, Vec<_>) = heard
            .chain(in_files)
            .chain(in_specs)
            .partition(|(voice, _)| matches!(voice, Voice::Node(_)));
        // A short name and loopback are something else in each namespace.
        let is_for_all = |proxy: &NamedProxy| {
            !is_loopback(&proxy.host)
                && !matches!(&proxy.host, Host::Name(name) if !name.contains('.'))
        };
        let by_pods = || majority(&of_pods, 2).filter(is_for_all);
        majority(&of_node, 1).filter(can_reach).or_else(|| by_pods().filter(can_reach))
    }
}

/// Whether anything says that this node is behind a proxy, even if nobody has used it yet. One on a
/// pod's loopback says nothing of the others.
pub(super) fn is_behind_proxy(known: &Knowledge) -> bool {
    let snapshot = known.classifier.snapshot();
    let in_specs = snapshot.pods.iter().flat_map(|pod| &pod.containers);
    let mut in_specs = in_specs.filter_map(|it| for_the_outside(&it.spec.written.as_ref()?.0));
    known.proxies.knows_one_for_all()
        || snapshot.host.unit_settings.iter().any(|(_, it)| it.names_proxy())
        || in_specs.any(|proxy| !is_loopback(&proxy.host))
}

/// The proxy for HTTPS, if there is one. Only that for plain HTTP can be a package cache.
fn for_the_outside(settings: &Environment) -> Option<NamedProxy> {
    let is_for_https = |name: &str| name.to_ascii_lowercase().contains("https");
    settings.settings_with_proxies().min_by_key(|(name, _)| !is_for_https(name)).map(|(_, it)| it)
}

fn may_be_at(proxy: &NamedProxy, server: SocketAddr) -> bool {
    proxy.port() == server.port() && !matches!(proxy.host, Host::Address(it) if it != server.ip())
}

/// The one proxy that more than half of the voices name, and at least `least` of them.
fn majority(votes: &[(Voice, NamedProxy)], least: usize) -> Option<NamedProxy> {
    let voices = votes.iter().map(|(voice, _)| voice).collect::<BTreeSet<_>>().len();
    let mut backers = BTreeMap::<_, (&NamedProxy, BTreeSet<_>)>::new();
    for (voice, proxy) in votes {
        backers
            .entry(proxy.authority())
            .or_insert_with(|| (proxy, BTreeSet::new()))
            .1
            .insert(voice);
    }
    let mut winners =
        backers.into_values().filter(|(_, it)| it.len() >= least && 2 * it.len() > voices);
    winners.next().filter(|_| winners.next().is_none()).map(|(proxy, _)| proxy.clone())
}
