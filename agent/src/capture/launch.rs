//! Starts the back end that was asked for, or the best that works.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tracing::warn;

use super::ebpf::Ebpf;
use super::netfilter::Netfilter;
use super::{Backend, BackendChoice, BackendOptions, CgroupScope};

impl BackendChoice {
    /// Returns the back end, and the cgroup that it watches if it watches one.
    pub fn start(self, options: BackendOptions<'_>) -> Result<(Box<dyn Backend>, Option<PathBuf>)> {
        let netfilter = || Ok((Box::new(Netfilter::install(options.nflog_group)?) as _, None));
        if self == Self::Netfilter {
            return netfilter();
        }
        let ebpf = match CgroupScope::open(options.cgroup) {
            // A mistyped path is no reason to watch the whole node instead.
            Err(error) if options.cgroup.is_some() => return Err(error),
            scope => scope.and_then(|scope| {
                let path = scope.path().to_owned();
                let ebpf = Ebpf::attach(scope, options)?;
                Ok((Box::new(ebpf) as _, Some(path)))
            }),
        };
        match ebpf {
            Err(why) if self == Self::Auto => netfilter()
                .inspect(|_| {
                    warn!(
                        "falling back to netfilter, which knows no process, and a cause only from a pod's spec: {why:#}"
                    );
                })
                .map_err(|also: anyhow::Error| {
                    anyhow!("{why:#}. The fall-back failed too: {also:#}")
                }),
            result => result,
        }
    }
}
