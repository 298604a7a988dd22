//! The settings of `proxywatch run`.

use std::net::{Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Result;
use jiff::SignedDuration;
use proxywatch_core::traffic::classify::{AllowRule, Layout};
use proxywatch_core::traffic::proxies::Proxy;

use crate::capture::BackendChoice;
use crate::config::options::{self, Flag};
use crate::config::{DiscoverySettings, Layers, Output, Printed};

const DEFAULT_PORT: u16 = 9873;
const DEFAULT_RETENTION: SignedDuration = SignedDuration::from_hours(168);

pub(super) const FLAGS: &[&[Flag]] = &[
    &[
        options::PROXY.flag,
        options::FIND_PROXIES.flag,
        options::FIND_BYPASSES.flag,
        options::PRINT.flag,
    ],
    options::LAYOUT,
    &[
        options::LISTEN.flag,
        options::CGROUP.flag,
        options::BACKEND.flag,
        options::NFLOG_GROUP.flag,
        options::READ_PROCESS.flag,
        options::STATUS_SOCKET.flag,
        options::NODE_NAME.flag,
        options::KUBECONFIG.flag,
        options::MAX_NODES.flag,
        options::KUBERNETES_EVENTS.flag,
        options::FINDINGS.flag,
        options::FINDINGS_RETENTION.flag,
    ],
];

/// What the agent is told, checked.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct RunSettings {
    pub(super) proxies: Vec<Proxy>,
    pub(super) find_proxies: bool,
    pub(super) find_bypasses: bool,
    pub(super) layout: Layout,
    pub(super) host_root: PathBuf,
    pub(super) allow: Vec<AllowRule>,
    pub(super) listen: SocketAddr,
    pub(super) cgroup: Option<PathBuf>,
    pub(super) backend: BackendChoice,
    pub(super) nflog_group: Option<u16>,
    pub(super) read_process: bool,
    pub(super) status_socket: PathBuf,
    pub(super) discovery: DiscoverySettings,
    pub(super) kubernetes_events: bool,
    /// How long findings are kept in the cluster, if they are.
    pub(super) retention: Option<SignedDuration>,
    pub(super) output: Output,
    pub(super) printed: Printed,
}

impl RunSettings {
    /// Reads them from `layers`.
    pub fn new(mut layers: Layers<'_>) -> Result<Self> {
        let proxies = layers.proxies()?;
        let everywhere = (Ipv6Addr::UNSPECIFIED, DEFAULT_PORT).into();
        let retention = layers.one(&options::FINDINGS_RETENTION)?.unwrap_or(DEFAULT_RETENTION);
        Ok(Self {
            layout: layers.layout()?,
            host_root: layers.host_root()?.unwrap_or_else(|| "/".into()),
            allow: layers.allow_rules(Some(&proxies))?,
            find_proxies: layers.find_proxies(&proxies)?,
            find_bypasses: layers.one(&options::FIND_BYPASSES)?.unwrap_or(true),
            proxies,
            listen: layers.one(&options::LISTEN)?.unwrap_or(everywhere),
            cgroup: layers.one(&options::CGROUP)?,
            backend: layers.one(&options::BACKEND)?.unwrap_or_default(),
            nflog_group: layers.one(&options::NFLOG_GROUP)?,
            read_process: layers.one(&options::READ_PROCESS)?.unwrap_or(true),
            status_socket: layers.status_socket()?,
            discovery: layers.discovery()?,
            kubernetes_events: layers.one(&options::KUBERNETES_EVENTS)?.unwrap_or(true),
            retention: layers.one(&options::FINDINGS)?.unwrap_or(true).then_some(retention),
            output: layers.output()?,
            printed: layers.one(&options::PRINT)?.unwrap_or_default(),
        })
    }
}
