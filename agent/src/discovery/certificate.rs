//! Reads the names in the API server's serving certificate, which include its load balancer's.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Config;
use kube::client::ConfigExt;
use proxywatch_core::cluster::{Facts, api_server};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

pub(super) async fn names(config: Config) -> Result<Facts> {
    // Where a proxy is needed, a direct connection would only time out.
    if config.cluster_url.scheme_str() != Some("https") || config.proxy_url.is_some() {
        return Ok(Facts::default());
    }
    let (host, port) = api_server(&config.cluster_url.to_string());
    let name = config.tls_server_name.clone().unwrap_or_else(|| host.clone());
    let stream = TcpStream::connect((host, port.unwrap_or(443))).await?;
    // The certificate is verified as for any request, so its names can be trusted.
    let session = TlsConnector::from(Arc::new(config.rustls_client_config()?))
        .connect(name.try_into()?, stream)
        .await?;
    let presented =
        session.get_ref().1.peer_certificates().and_then(<[_]>::first).context("no certificate")?;
    let names =
        Certificate::from_der(presented)?.tbs_certificate().get_extension::<SubjectAltName>()?;
    let hosts: Vec<_> = names
        .into_iter()
        .flat_map(|(_, names)| names.0)
        .filter_map(|name| host_in(&name))
        .collect();
    let domain = hosts
        .iter()
        .find_map(|host| host.strip_prefix("kubernetes.default.svc."))
        .map(str::to_owned);
    Ok(Facts {
        api_servers: hosts.into_iter().map(|host| (host, None)).collect(),
        domain,
        ..Facts::default()
    })
}

fn host_in(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(name) => Some(name.to_string()).filter(|name| !name.starts_with('*')),
        GeneralName::IpAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from))
                .ok()
                .map(|a| a.to_string())
        }
        _ => None,
    }
}
