//! A client of the API server that never uses a proxy.

use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hyper::header::{HeaderValue, USER_AGENT};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tracing::warn;

use super::describe;

/// The way to the API server. Making one sends nothing.
#[derive(Clone)]
pub struct Api {
    /// The client.
    pub client: Client,
    pub(super) config: Config,
}

impl Api {
    /// Uses `kubeconfig`, or else the pod's service account if there is one.
    pub async fn new(kubeconfig: Option<&Path>) -> Result<Option<Self>> {
        if let Some(path) = kubeconfig {
            let api = from_kubeconfig(path).await.and_then(Self::direct);
            return api
                .map(Some)
                .with_context(|| format!("cannot use --kubeconfig {}", path.display()));
        }
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Ok(None);
        }
        let api = Config::incluster().map_err(Into::into).and_then(Self::direct);
        Ok(api
            .inspect_err(|error| {
                warn!("no discovery: the pod's service account cannot be used ({error})");
            })
            .ok())
    }

    fn direct(mut config: Config) -> Result<Self> {
        config.proxy_url = None;
        // It names the agent in audit logs, and as the manager of its Events.
        let user_agent = concat!("proxywatch/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
        config.connect_timeout = Some(Duration::from_secs(10));
        // Each caller has its own back-off, scaled to what its request costs.
        config.default_retry = false;
        let client =
            Client::try_from(config.clone()).map_err(|error| anyhow!(describe(&error.into())))?;
        Ok(Self { client, config })
    }

    /// The API server's URL, without credentials.
    pub fn url(&self) -> String {
        let url = self.config.cluster_url.to_string();
        match url.split_once("://").zip(url.rsplit_once('@')) {
            Some(((scheme, _), (_, rest))) => format!("{scheme}://{rest}"),
            None => url,
        }
    }
}

async fn from_kubeconfig(path: &Path) -> Result<Config> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser's own message quotes the file, keys and all.
        KubeconfigError::Parse(_) => {
            anyhow!("it is not a valid kubeconfig; check it with `kubectl config view`")
        }
        other => anyhow!("{other}"),
    })?;
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        // Never used. It keeps kube from reading HTTPS_PROXY, and from failing if that is malformed.
        cluster.proxy_url = Some("http://unused.invalid".into());
    }
    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
        .await
        .map_err(|error| anyhow!("{error}"))
}

/// Lists objects page by page, so that only one page is ever held.
pub async fn each<K>(
    api: &kube::Api<K>,
    mut page: ListParams,
    mut visit: impl FnMut(K),
) -> Result<()>
where
    K: Clone + DeserializeOwned + Debug,
{
    loop {
        let list = api.list(&page).await?;
        list.items.into_iter().for_each(&mut visit);
        match list.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(()),
        }
    }
}
