//! A client of the API server. The agent's never uses a proxy.

use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hyper::Uri;
use hyper::header::{HeaderValue, USER_AGENT};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::client::retry::RetryPolicy;
use kube::client::{AuthError, ClientBuilder, RustlsTlsError};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tokio_rustls::rustls::CertificateError;
use tokio_rustls::rustls::Error::InvalidCertificate;
use tower::buffer::BufferLayer;
use tower::retry::RetryLayer;
use tracing::warn;

use super::{describe, kubeconfig, plugin};

const PATIENCE: Duration = Duration::from_secs(15);

/// The way to the API server. Making one sends nothing.
#[derive(Clone)]
pub struct Api {
    /// The client.
    pub client: Client,
    /// The kubeconfig's context, for a command that an operator runs.
    pub context: Option<String>,
    pub(super) config: Config,
}

impl Api {
    /// Uses `kubeconfig`, or else the pod's service account if there is one.
    #[expect(clippy::unused_async, reason = "the client needs a runtime, which an await proves")]
    pub async fn new(kubeconfig: Option<&Path>) -> Result<Option<Self>> {
        if let Some(path) = kubeconfig {
            let found = kubeconfig::read(path).and_then(|it| kubeconfig::context_in(it, None));
            let api = found.and_then(|it| Self::through(it.config, None));
            return api
                .map(Some)
                .with_context(|| format!("cannot use --kubeconfig {}", path.display()));
        }
        if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Ok(None);
        }
        let api = Config::incluster().map_err(Into::into).and_then(|it| Self::through(it, None));
        Ok(api
            .inspect_err(|error| {
                warn!("no discovery: the pod's service account cannot be used ({error})");
            })
            .ok())
    }

    pub(super) fn through(mut config: Config, proxy: Option<Uri>) -> Result<Self> {
        config.proxy_url = proxy;
        // It names the agent in audit logs, and as the manager of its Events.
        let user_agent = concat!("proxywatch/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(user_agent)));
        config.connect_timeout = Some(Duration::from_secs(10));
        // Each caller has its own back-off, scaled to what its request costs.
        config.default_retry = false;
        let client = Client::try_from(config.clone()).map_err(|error| unusable(error, &config))?;
        Ok(Self { client, context: None, config })
    }

    /// The same for a command that a person waits for: it gives up on silence, and asks again a few
    /// times when it is throttled.
    pub(super) fn attended(mut config: Config, proxy: Option<Uri>) -> Result<Self> {
        config.read_timeout = Some(PATIENCE);
        let api = Self::through(config, proxy)?;
        let retries =
            RetryPolicy::new(Duration::from_millis(250), Duration::from_secs(4), 5, true)?;
        let builder =
            ClientBuilder::try_from(api.config.clone())?.with_layer(&BufferLayer::new(1024));
        Ok(Self { client: builder.with_layer(&RetryLayer::new(retries)).build(), ..api })
    }

    /// The API server's host, with its port if it has one.
    pub fn host(&self) -> String {
        let authority = self.config.cluster_url.authority().map_or("", |it| it.as_str());
        authority.rsplit('@').next().unwrap_or_default().to_owned()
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

/// Why no client can be made. Neither what a plugin printed nor its arguments are repeated.
fn unusable(error: kube::Error, config: &Config) -> anyhow::Error {
    match (error, &config.auth_info.exec) {
        (kube::Error::Auth(AuthError::AuthExecStart(cause)), Some(it)) => {
            plugin::not_started(it, &cause)
        }
        (kube::Error::Auth(AuthError::AuthExecRun { out, .. }), Some(it)) => {
            plugin::failed(it, out.status)
        }
        (kube::Error::RustlsTls(cause), _) if is_of_old_certificate(&cause) => anyhow!(
            "its client certificate is of X.509 version 1, which cannot be used here; have it \
             issued again as version 3, with an extension such as extendedKeyUsage=clientAuth"
        ),
        (other, _) => anyhow!(describe(&other.into())),
    }
}

fn is_of_old_certificate(error: &RustlsTlsError) -> bool {
    matches!(
        error,
        RustlsTlsError::InvalidPrivateKey(InvalidCertificate(CertificateError::Other(cause)))
            if cause.0.downcast_ref() == Some(&webpki::Error::UnsupportedCertVersion)
    )
}

/// The objects of a kind that Kubernetes itself does not have.
pub fn custom(client: Client, group: &str, version: &str, kind: &str) -> kube::Api<DynamicObject> {
    kube::Api::all_with(
        client,
        &ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)),
    )
}

/// How many objects there are, for the price of one's metadata.
pub async fn count<K>(api: &kube::Api<K>) -> Result<usize>
where
    K: Clone + DeserializeOwned + Debug,
{
    let page = api.list_metadata(&ListParams::default().limit(1)).await?;
    let remaining =
        page.metadata.remaining_item_count.and_then(|count| usize::try_from(count).ok());
    Ok(remaining.unwrap_or(0).saturating_add(page.items.len()))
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
