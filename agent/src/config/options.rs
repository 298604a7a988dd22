//! The settings, each of which is a flag, a variable and a key of the config file.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction};
use globset::Glob;
use ipnet::IpNet;
use jiff::SignedDuration;
use proxywatch_core::traffic::classify::{Pattern, parse_domain, parse_range};
use proxywatch_core::traffic::proxies::Proxy;
use proxywatch_dialects::{Client, Host};
use tracing::level_filters::LevelFilter;

use super::{Output, Printed, values};
use crate::capture::BackendChoice;

/// What the command line and the config file know of a setting, whatever its type.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// The flag without its dashes, and the key.
    pub name: &'static str,
    value: &'static str,
    /// Whether it takes several values.
    pub is_list: bool,
    /// Whether the flag alone means `true`.
    is_switch: bool,
    help: &'static str,
    pub(super) check: fn(&str) -> Result<()>,
}

/// A setting whose values are of type `T`.
#[derive(Debug)]
pub struct Setting<T> {
    /// How it is given.
    pub flag: Flag,
    pub(super) parse: fn(&str) -> Result<T>,
}

macro_rules! settings {
    ($(
        $(#[doc = $help:literal])+
        $constant:ident: $arity:ident $type:ty = $name:literal $value:literal, $parse:expr;
    )*) => {
        $($(#[doc = $help])+
        pub const $constant: Setting<$type> = Setting {
            flag: Flag {
                name: $name,
                value: $value,
                is_list: settings!(@is_list $arity),
                is_switch: settings!(@is_switch $arity),
                help: concat!($($help),+),
                check: |text| ($constant.parse)(text).map(drop),
            },
            parse: $parse,
        };)*
        /// Every setting.
        pub const ALL: &[Flag] = &[$($constant.flag),*];
    };
    (@is_list list) => { true };
    (@is_list $other:ident) => { false };
    (@is_switch switch) => { true };
    (@is_switch $other:ident) => { false };
}

settings! {
    /// Proxy to watch: `3128`, `host:3128`, `[v6]:3128` or a URL. Default: those in `HTTP_PROXY`,
    /// `HTTPS_PROXY` and `ALL_PROXY`, and those that are found
    PROXY: list Proxy = "proxy" "PROXY", values::proxy;
    /// Whether proxies that `--proxy` does not name are watched too: `true` or `false`. Default:
    /// `true`
    FIND_PROXIES: one bool = "find-proxies" "BOOL", values::switch;
    /// Whether external traffic that skips the proxy and fails is reported: `true` or `false`.
    /// Default: `true`
    FIND_BYPASSES: one bool = "find-bypasses" "BOOL", values::switch;
    /// Which findings go to stdout: `all` or `misroutes`. Default: `all`
    PRINT: one Printed = "print" "WHICH", values::choice;
    /// Range of Service addresses; its first address is the API server
    SERVICE_CIDR: list IpNet = "service-cidr" "RANGE", parse_range;
    /// Range of pod addresses
    POD_CIDR: list IpNet = "pod-cidr" "RANGE", parse_range;
    /// Range of node addresses
    NODE_CIDR: list IpNet = "node-cidr" "RANGE", parse_range;
    /// Name or address of the API server: `host`, `host:port` or a URL
    API_SERVER: list (Host, Option<u16>) = "api-server" "HOST", values::host_and_port;
    /// The cluster's DNS domain. Default: discovered, else `cluster.local`
    CLUSTER_DOMAIN: one String = "cluster-domain" "DOMAIN", parse_domain;
    /// Further range or domain suffix that must not be proxied
    INTERNAL: list Pattern = "internal" "RANGE|SUFFIX", str::parse;
    /// Where the node's own files are: `etc/kubernetes`, `etc/rancher` and `etc/hosts`. Default: `/`
    /// for `run` and for `audit` of this host, and otherwise none
    HOST_ROOT: one PathBuf = "host-root" "DIR", values::parsed;
    /// YAML file with the same settings, and the allow rules
    CONFIG: one PathBuf = "config" "FILE", values::parsed;
    /// Where to serve `/metrics`, `/healthz` and `/readyz`: `9873` or `address:9873`. Default: port
    /// 9873 on every address
    LISTEN: one SocketAddr = "listen" "ADDRESS", values::listen;
    /// cgroup2 directory to watch. Default: the host's root
    CGROUP: one PathBuf = "cgroup" "DIR", values::parsed;
    /// How to capture: `ebpf`, `netfilter`, or `auto` for the first that works. Default: `auto`
    BACKEND: one BackendChoice = "backend" "BACKEND", values::choice;
    /// NFLOG group for the netfilter back end. Default: a free one
    NFLOG_GROUP: one u16 = "nflog-group" "GROUP",
        |text| values::advised(text, "use a number from 0 to 65535");
    /// `text` or `json`; for check also `sarif`, and for report `markdown` or `html`. Default: text on
    /// a terminal, JSON otherwise
    OUTPUT: one Output = "output" "FORMAT", values::choice;
    /// This node's name. Default: the host name
    NODE_NAME: one String = "node-name" "NAME", values::text;
    /// Credentials for the API server. Default: for report and `audit --cluster` those of kubectl, and
    /// otherwise the pod's service account
    KUBECONFIG: one PathBuf = "kubeconfig" "FILE", values::parsed;
    /// Audit the cluster, finding the kubeconfig as kubectl would
    CLUSTER: switch bool = "cluster" "BOOL", values::switch;
    /// The kubeconfig's context to use. Default: its current one
    CONTEXT: one String = "context" "NAME", values::parsed;
    /// Look at this namespace only. Default: all, or the context's if you may not list all
    NAMESPACE: one String = "namespace" "NAME", values::namespace;
    /// Look at all namespaces, or fail
    ALL_NAMESPACES: switch bool = "all-namespaces" "BOOL", values::switch;
    /// How far to look back. Default: `24h`
    SINCE: one SignedDuration = "since" "TIME", values::duration;
    /// The label of the agents' `DaemonSet`, whose allow rules apply. Default: `app.kubernetes.io/name=proxywatch`
    AGENT_SELECTOR: one String = "agent-selector" "SELECTOR", values::text;
    /// With more nodes than this, the others are not listed. Default: 1000
    MAX_NODES: one u32 = "max-nodes" "COUNT",
        |text| values::advised(text, "use a whole number");
    /// Whether findings become Kubernetes Events: `true` or `false`. Default: `true`
    KUBERNETES_EVENTS: one bool = "kubernetes-events" "BOOL", values::switch;
    /// Whether findings are kept in the cluster, where `report` reads them: `true` or `false`. Default:
    /// `true`
    FINDINGS: one bool = "findings" "BOOL", values::switch;
    /// How long a fault is kept there after its last request. Default: `168h`
    FINDINGS_RETENTION: one SignedDuration = "findings-retention" "TIME", values::duration;
    /// Whether a caller's proxy variables and arguments are read: `true` or `false`. Default: `true`
    READ_PROCESS: one bool = "read-process" "BOOL", values::switch;
    /// Socket for `proxywatch status`. Default: `/run/proxywatch/status.sock`
    STATUS_SOCKET: one PathBuf = "status-socket" "PATH", values::parsed;
    /// The client to explain, as `NAME` or `NAME@VERSION`. Default: all
    CLIENT: one Client = "client" "NAME[@VERSION]",
        |text| text.parse().map_err(anyhow::Error::msg);
    /// Take the variables from this process. Default: from this command's own environment
    PID: one u32 = "pid" "PID", |text| values::advised(text, "use a process's number");
    /// Take the variables from this env file, script, systemd unit or Dockerfile
    ENV_FILE: one PathBuf = "env-file" "FILE", values::parsed;
    /// Judge this list, as a proposal for the cluster, in place of the lists that are found
    NO_PROXY: one String = "no-proxy" "VALUE", values::no_proxy;
    /// Leave out the files and folders that this glob matches, such as `docs` or `*.md`
    EXCLUDE: list Glob = "exclude" "GLOB", values::glob;
    /// Also exit with 1 for a warning, or if something could not be judged
    STRICT: switch bool = "strict" "BOOL", values::switch;
    /// `error`, `warn`, `info`, `debug` or `trace`. Default: `RUST_LOG`, else `info`
    LOG_LEVEL: one LevelFilter = "log-level" "LEVEL",
        |text| values::advised(text, "use error, warn, info, debug or trace");
}

/// The letters that kubectl has for the same flags.
const SHORT: [(&str, char); 3] =
    [(NAMESPACE.flag.name, 'n'), (ALL_NAMESPACES.flag.name, 'A'), (OUTPUT.flag.name, 'o')];

/// The flags that every command takes.
pub const GENERAL: &[Flag] = &[CONFIG.flag, OUTPUT.flag, LOG_LEVEL.flag];
/// The flags that say where the cluster's parts are.
pub const LAYOUT: &[Flag] = &[
    SERVICE_CIDR.flag,
    POD_CIDR.flag,
    NODE_CIDR.flag,
    API_SERVER.flag,
    CLUSTER_DOMAIN.flag,
    INTERNAL.flag,
    HOST_ROOT.flag,
];

impl Flag {
    /// The environment variable.
    pub fn variable(&self) -> String {
        format!("PROXYWATCH_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }

    /// The flag. Values stay text here, since clap's own errors would repeat a password.
    pub fn arg(&self) -> Arg {
        let repeatable = if self.is_list { ". Repeat it, or separate with commas" } else { "" };
        let arg = Arg::new(self.name)
            .long(self.name)
            .short(SHORT.iter().find(|it| it.0 == self.name).map(|it| it.1))
            .value_name(self.value)
            .help(format!("{}{repeatable}", self.help.trim().replace('`', "")))
            .env(self.variable())
            .hide_env_values(true)
            .action(if self.is_list { ArgAction::Append } else { ArgAction::Set });
        if self.is_switch {
            arg.num_args(0..=1).require_equals(true).default_missing_value("true")
        } else {
            arg
        }
    }
}
