//! The proxy that an operator's own variables give a command, read as kubectl reads them.

use anyhow::{Context, Result, anyhow};
use hyper::Uri;
use kube::Config;
use proxywatch_dialects::{Client, Environment, Route, Target, Url};

/// The proxy that kubectl would use for the server of `config`.
pub(super) fn proxy_for(config: &Config) -> Result<Option<Uri>> {
    proxy_in_environment(config).map(|(variable, url)| proxy(&url).context(variable)).transpose()
}

/// The variable that kubectl would take its proxy from, and its value.
pub(super) fn proxy_in_environment(config: &Config) -> Option<(&'static str, String)> {
    let (server, is_secure) =
        (&config.cluster_url, config.cluster_url.scheme_str() == Some("https"));
    let target = Target::new(server.host()?.as_bytes(), server.port_u16());
    let url = Url::new(is_secure, &target.spelling, target.port);
    let variable =
        |name: &'static str| Some((name, std::env::var(name).ok().filter(|it| !it.is_empty())?));
    let names =
        if is_secure { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let found = names.into_iter().chain(["NO_PROXY", "no_proxy"]).filter_map(variable);
    let environment = Environment::whole(found.map(|(name, value)| format!("{name}={value}")));
    let is_proxied = "go".parse::<Client>().ok()?.route(&environment, &url) == Route::Proxy;
    names.into_iter().find_map(variable).filter(|_| is_proxied)
}

/// No error repeats the URL, which may hold a password.
pub(super) fn proxy(url: &str) -> Result<Uri> {
    let with_scheme = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let is_usable =
        |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let uri = with_scheme.parse().ok().filter(is_usable);
    uri.ok_or_else(|| anyhow!("it is not an http, https or socks5 URL"))
}
