//! The way to the API server for a command that an operator runs. Unlike the agent's, it may lead
//! through a proxy, as kubectl's does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Config;
use kube::config::Kubeconfig;
use proxywatch_dialects::printable;
use tracing::warn;

use super::errors::status;
use super::kubeconfig::ChosenContext;
use super::own_proxy::{proxy, proxy_in_environment};
use super::{Api, describe, kubeconfig, oidc, plugin};

const PROXY_TIMEOUT: Duration = Duration::from_secs(10);

impl Api {
    /// Uses the kubeconfig at `path`, or else those that kubectl would, or else the pod's account.
    pub async fn for_operator(path: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let paths = path.map_or_else(kubeconfig::usual_paths, |path| Ok(vec![path.to_owned()]))?;
        if paths.is_empty() {
            let own = Self::new(None).await?;
            let own = own.context(
                "found no kubeconfig in KUBECONFIG or ~/.kube/config; pass --kubeconfig",
            )?;
            return Self::attended(own.config, None);
        }
        let flag = if path.is_some() { "--kubeconfig" } else { "the kubeconfig" };
        let names: Vec<_> =
            paths.iter().map(|it| printable(it.as_os_str().as_encoded_bytes())).collect();
        let mut merged = Kubeconfig::default();
        for (path, name) in paths.iter().zip(&names) {
            let next = kubeconfig::read(path).and_then(|next| Ok(merged.merge(next)?));
            merged = next.with_context(|| format!("cannot use {flag} {name}"))?;
        }
        let api = log_in(merged, context, &paths).await;
        api.with_context(|| format!("cannot use {flag} {}", names.join(":")))
    }
}

async fn log_in(kubeconfig: Kubeconfig, context: Option<&str>, files: &[PathBuf]) -> Result<Api> {
    let ChosenContext { name, mut config, proxy_url } =
        kubeconfig::context_in(kubeconfig, context)?;
    oidc::refresh(&mut config.auth_info, files).await?;
    plugin::run_once(&mut config.auth_info)?;
    Ok(Api { context: Some(name), ..connect(config, proxy_url).await? })
}

async fn connect(config: Config, proxy_url: Option<String>) -> Result<Api> {
    if let Some(url) = proxy_url {
        return Api::attended(config, Some(proxy(&url).context("its proxy-url is not valid")?));
    }
    let Some((variable, url)) = proxy_in_environment(&config) else {
        return Api::attended(config, None);
    };
    // The variable may be the very thing that is wrong, and this command is to say so.
    let why_not = match proxy(&url) {
        Ok(proxy) => {
            let api = Api::attended(config.clone(), Some(proxy))?;
            let answer = tokio::time::timeout(PROXY_TIMEOUT, api.client.apiserver_version()).await;
            match answer.map(|answer| answer.map_err(anyhow::Error::from)) {
                Ok(Err(error)) if is_of_transport(&error) => describe(&error),
                Ok(_) => return Ok(api),
                Err(_) => "no answer".to_owned(),
            }
        }
        Err(error) => error.to_string(),
    };
    warn!("the proxy in {variable} does not lead to the API server ({why_not}); going direct");
    Api::attended(config, None)
}

fn is_of_transport(error: &anyhow::Error) -> bool {
    status(error).is_none() && !matches!(error.downcast_ref(), Some(kube::Error::SerdeError(_)))
}
