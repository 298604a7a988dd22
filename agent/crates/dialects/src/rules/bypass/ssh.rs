//! Explains a connection over SSH, to which no proxy variable applies.

use super::case::BypassEvidence;
use crate::fix::Fix;
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::{Environment, NamedProxy, SSH_PORT, Scheme};

const OVER_HTTPS: &str =
    "For Git, use the repository's https:// URL, which goes through the proxy.";
const ON_PORT_443: &str = "Most proxies allow only port 443, on which ssh.github.com, \
    altssh.gitlab.com and altssh.bitbucket.org take SSH.";

pub(super) fn is_ssh(evidence: &BypassEvidence<'_>) -> bool {
    evidence.port == Some(SSH_PORT) || evidence.sender.process == Some("ssh")
}

/// Why SSH skips the proxy that `environment` names, and what works instead.
pub fn over_ssh(environment: &Environment) -> Diagnosis {
    let mut proxies: Vec<_> = environment.settings_with_proxies().collect();
    proxies.sort_by_key(|(name, _)| !name.to_ascii_lowercase().contains("https"));
    let through_proxy = proxies.iter().find_map(|(_, proxy)| proxy_command(proxy));
    let through_proxy = through_proxy.into_iter().flat_map(|it| [it, ON_PORT_443.to_owned()]);
    let summary = "a proxy is set, but SSH does not use the proxy variables";
    Diagnosis {
        fix: Fix::by_hand(OVER_HTTPS).noting(through_proxy),
        ..Diagnosis::new(Cause::ClientIgnoresVariables, summary)
    }
}

/// netcat speaks no TLS to a proxy.
fn proxy_command(proxy: &NamedProxy) -> Option<String> {
    let protocol = match proxy.scheme {
        Scheme::Https => return None,
        Scheme::Socks => "5",
        _ => "connect",
    };
    Some(format!(
        "With OpenSSH and OpenBSD's netcat, you can instead give this host the line \
         `ProxyCommand nc -X {protocol} -x {} %h %p` in ~/.ssh/config.",
        proxy.authority()
    ))
}
