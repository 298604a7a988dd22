//! Decides whether a trouble was with the client's proxy, and which proxy would serve instead.

use proxywatch_dialects::{Environment, Host, NamedProxy, Protocol, ProxyFailure, Scheme};

use super::node_proxy::NodeProxy;
use super::troubles::{Symptom, Trouble};
use crate::traffic::attribute::Source;
use crate::traffic::decode::{Outcome, is_expansion};
use crate::traffic::knowledge::Knowledge;
use crate::traffic::proxies::Standing;

pub(super) struct ProxyHearing<'a> {
    pub trouble: &'a Trouble,
    /// The name that the client last got its server's address for.
    pub name: Option<&'a str>,
    pub source: &'a Source,
    pub node_proxy: &'a NodeProxy,
    pub known: &'a Knowledge,
}

impl ProxyHearing<'_> {
    /// The proxy that the trouble was with, if any. `settings` are the client's.
    pub fn troubled_proxy(&self, settings: Option<&Environment>) -> Option<NamedProxy> {
        if let Symptom::NoAddress(asked) = &self.trouble.symptom {
            // Some resolvers never ask for a name of one label as it stands.
            let is_on_search_path = |name: &str| {
                !name.contains('.')
                    && is_expansion(asked, name)
                    && asked.ends_with(self.known.classifier.domain())
            };
            let is_asked = |it: &NamedProxy| matches!(&it.host, Host::Name(name) if name == asked || is_on_search_path(name));
            return settings?.named_proxies().find(is_asked);
        }
        let (server, suspect) =
            (self.trouble.origin.server, self.known.suspect(&self.trouble.origin));
        let standing = self.known.proxies.standing(server);
        let has_answered = self.trouble.symptom.request().is_some();
        let is_known = has_answered
            || matches!(
                standing,
                Standing::Configured { by_address: true } | Standing::Found { .. }
            );
        let named =
            settings.map(|it| suspect.settings_in(it, self.name, is_known)).unwrap_or_default();
        // Two variables may name one proxy, and only one of them with `https://`.
        let spoke_tls = matches!(self.trouble.symptom, Symptom::PlainAnswerToTls);
        let named = named.into_iter().min_by_key(|it| spoke_tls != (it.scheme == Scheme::Https));
        let is_proxy_anyway = match standing {
            Standing::Configured { by_address } => by_address || suspect.stands_out(),
            // One client's word must not turn another's database into a proxy that is down.
            Standing::Found { is_used, .. } => is_used && settings.is_none(),
            Standing::Unknown => false,
        };
        let by_address =
            || NamedProxy::new(Scheme::Http, Host::Address(server.ip()), server.port());
        named.or_else(|| (has_answered || is_proxy_anyway).then(by_address))
    }

    /// What went wrong with the proxy, unless the client has got over it.
    pub fn failure(&self) -> Option<ProxyFailure> {
        let is_on_own_loopback = self.trouble.origin.server.ip().is_loopback()
            && self.source.has_own_loopback(&self.known.classifier.snapshot().pods);
        Some(match &self.trouble.symptom {
            Symptom::NoConnection(_) if is_on_own_loopback => ProxyFailure::OnLoopback,
            Symptom::NoConnection(_) => ProxyFailure::Unreachable,
            Symptom::NoAddress(_) => ProxyFailure::Unresolved,
            Symptom::PlainAnswerToTls => ProxyFailure::SchemeWrong,
            Symptom::InvalidUrl | Symptom::CertificateRejected { .. } => return None,
            Symptom::TurnedAway { request, answer, offered, is_retried } => match answer.outcome {
                _ if answer.is_unserved() => ProxyFailure::Failing,
                Outcome::AuthRequired if *is_retried => return None,
                Outcome::AuthRequired if offered.shut_out(request.credentials) => {
                    ProxyFailure::AuthScheme(*offered)
                }
                Outcome::AuthRequired => ProxyFailure::AuthFailed,
                _ => match (request.protocol, answer.status) {
                    (Protocol::HttpConnect, Some(403)) | (Protocol::Socks5, _) => {
                        ProxyFailure::Denied
                    }
                    _ => ProxyFailure::Rejected,
                },
            },
        })
    }

    /// A proxy to use in place of the one that has `failed`. One that the operator has named, or that
    /// has had requests, is down rather than mistyped.
    pub fn other_proxy(&self, failed: &NamedProxy) -> Option<NamedProxy> {
        let (tried, now) = (self.trouble.origin.server, self.trouble.last);
        let is_established = matches!(
            self.known.proxies.standing(tried),
            Standing::Configured { .. } | Standing::Found { is_used: true, .. }
        );
        let other = self.node_proxy.for_sender(self.source, now, self.known)?;
        self.node_proxy.working(&other, Some(tried), now)?;
        let is_elsewhere = other.authority() != failed.authority();
        (is_elsewhere && (tried.ip().is_loopback() || !is_established)).then_some(other)
    }
}
