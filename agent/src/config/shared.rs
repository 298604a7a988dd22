//! The settings that several commands take, with their defaults.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use proxywatch_core::config::allow;
use proxywatch_core::traffic::classify::{AllowRule, Layout};
use proxywatch_core::traffic::proxies::Proxy;
use proxywatch_dialects::printable;
use tracing::level_filters::LevelFilter;

use super::{Layers, Output, options, values};

const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

const MAX_PROXIES: usize = 256;

/// How the API server is reached, and what is asked of it.
#[derive(Clone, Debug, PartialEq)]
pub struct DiscoverySettings {
    /// This node's name.
    pub node: String,
    /// Credentials, if not the pod's own.
    pub kubeconfig: Option<PathBuf>,
    /// The most nodes that are listed.
    pub max_nodes: u32,
}

/// What `check`, `audit` and `report` judge by.
pub struct Criteria {
    /// Where the cluster's parts are.
    pub layout: Layout,
    /// The allow rules.
    pub allow: Vec<AllowRule>,
    /// Whether a warning, or something that could not be judged, is a failure.
    pub strict: bool,
}

impl Layers<'_> {
    /// The proxies that were given, or else those in this command's own environment.
    pub fn proxies(&self) -> Result<Vec<Proxy>> {
        let mut proxies = self.list(&options::PROXY)?;
        if proxies.is_empty() {
            proxies = proxies_in_environment()?;
        }
        proxies.sort();
        proxies.dedup();
        ensure!(
            proxies.len() <= MAX_PROXIES,
            "more than {MAX_PROXIES} proxies; give their ports without addresses"
        );
        Ok(proxies)
    }

    /// Whether to look for proxies beyond `proxies`. If not, there must be one among them.
    pub fn find_proxies(&self, proxies: &[Proxy]) -> Result<bool> {
        let find = self.one(&options::FIND_PROXIES)?.unwrap_or(true);
        ensure!(
            find || !proxies.is_empty(),
            "no proxy to watch, and none in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY; pass --proxy with \
             its port (3128), its address (proxy.corp.example:3128) or its URL, or leave \
             --find-proxies on"
        );
        Ok(find)
    }

    /// Where the cluster's parts are, as far as the operator has said.
    pub fn layout(&self) -> Result<Layout> {
        Ok(Layout {
            service_ranges: self.list(&options::SERVICE_CIDR)?,
            pod_ranges: self.list(&options::POD_CIDR)?,
            node_ranges: self.list(&options::NODE_CIDR)?,
            nodes: Vec::new(),
            api_servers: self.list(&options::API_SERVER)?,
            domain: self.one(&options::CLUSTER_DOMAIN)?,
            internal: self.list(&options::INTERNAL)?,
        })
    }

    /// Where the node's own files are, if the operator has said.
    pub fn host_root(&self) -> Result<Option<PathBuf>> {
        let root = self.one(&options::HOST_ROOT)?;
        if let Some(root) = &root {
            let name = printable(root.as_os_str().as_encoded_bytes());
            ensure!(
                root.is_dir(),
                "--host-root `{name}` is not a folder; give the one that holds `etc`"
            );
        }
        Ok(root)
    }

    /// The allow rules. `proxies` is `None` for a command that watches none.
    pub fn allow_rules(&mut self, proxies: Option<&[Proxy]>) -> Result<Vec<AllowRule>> {
        allow::rules(self.file.take("allow"), proxies).with_context(|| self.file_name.clone())
    }

    /// What a prediction is judged by.
    pub fn criteria(&mut self) -> Result<Criteria> {
        let allow = self.allow_rules(None)?;
        let strict = self.one(&options::STRICT)?.unwrap_or(false);
        Ok(Criteria { layout: self.layout()?, allow, strict })
    }

    /// The settings of discovery.
    pub fn discovery(&self) -> Result<DiscoverySettings> {
        let host_name =
            || printable(gethostname::gethostname().as_encoded_bytes()).to_ascii_lowercase();
        Ok(DiscoverySettings {
            node: self.one(&options::NODE_NAME)?.unwrap_or_else(host_name),
            kubeconfig: self.one(&options::KUBECONFIG)?,
            max_nodes: self.one(&options::MAX_NODES)?.unwrap_or(1000),
        })
    }

    /// How to write results: as text or as JSON.
    pub fn output(&self) -> Result<Output> {
        self.output_among(&[])
    }

    /// The same, for a command that writes these `further` formats too.
    pub fn output_among(&self, further: &[Output]) -> Result<Output> {
        let output = self.one(&options::OUTPUT)?.unwrap_or_else(Output::for_stdout);
        let command = match output {
            Output::Sarif if !further.contains(&output) => "check",
            Output::Markdown | Output::Html if !further.contains(&output) => "report",
            _ => return Ok(output),
        };
        bail!("--output {} is only for {command}; use text or json", <&str>::from(output))
    }

    /// Where the agent listens for `proxywatch status`.
    pub fn status_socket(&self) -> Result<PathBuf> {
        Ok(self
            .one(&options::STATUS_SOCKET)?
            .unwrap_or_else(|| "/run/proxywatch/status.sock".into()))
    }

    /// How much to log.
    pub fn log_level(&self) -> Result<LevelFilter> {
        Ok(self.one(&options::LOG_LEVEL)?.or_else(rust_log).unwrap_or(LevelFilter::INFO))
    }
}

fn proxies_in_environment() -> Result<Vec<Proxy>> {
    let set = PROXY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    set.filter(|(_, value)| !value.trim().is_empty())
        .map(|(name, value)| {
            // Clients take a value without a scheme for an HTTP proxy.
            let scheme = if value.contains("://") { "" } else { "http://" };
            let place = || {
                values::describe(name, &value, &value) + " names no proxy; mend it, or pass --proxy"
            };
            values::proxy(&format!("{scheme}{}", value.trim())).with_context(place)
        })
        .collect()
}

/// The level that `RUST_LOG` sets for this crate.
fn rust_log() -> Option<LevelFilter> {
    let targets: tracing_subscriber::filter::Targets =
        std::env::var("RUST_LOG").ok()?.parse().ok()?;
    let own = targets.iter().find(|(target, _)| target.starts_with(env!("CARGO_CRATE_NAME")));
    own.map(|(_, level)| level).or(targets.default_level())
}
