//! The way into a registry, which buildah and helm share.

use std::net::SocketAddr;

use anyhow::Result;
use xshell::{Shell, TempDir, cmd};

use crate::cluster;

pub(super) struct Registry {
    /// Holds the credentials.
    folder: TempDir,
    is_on_loopback: bool,
}

impl Registry {
    /// Logs in to `host`, if `REGISTRY_USER` is set.
    pub fn log_in(sh: &Shell, host: &str) -> Result<Self> {
        cluster::install_helm(sh)?;
        let is_on_loopback = host.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback());
        let registry = Self { folder: sh.create_temp_dir()?, is_on_loopback };
        sh.write_file(registry.credentials(), "{}")?;
        if let Ok(user) = sh.var("REGISTRY_USER") {
            let flags = registry.for_helm();
            let login = cmd!(
                sh,
                "helm registry login {host} --username {user} --password-stdin {flags...}"
            );
            login.stdin(sh.var("REGISTRY_PASSWORD")?).run()?;
        }
        Ok(registry)
    }

    fn credentials(&self) -> String {
        self.folder.path().join("config.json").display().to_string()
    }

    pub fn for_helm(&self) -> [String; 2] {
        [
            format!("--registry-config={}", self.credentials()),
            format!("--plain-http={}", self.is_on_loopback),
        ]
    }

    pub fn for_buildah(&self) -> [String; 2] {
        [
            format!("--authfile={}", self.credentials()),
            format!("--tls-verify={}", !self.is_on_loopback),
        ]
    }
}
