//! Decides whether a trouble was with the client's proxy, and which proxy would serve instead.

use proxywatch_dialects::{Environment, Host, NamedProxy, Protocol, ProxyFailure, Scheme};

use super::troubles::{Symptom, Trouble};
use crate::analysis::Recorder;
use crate::analysis::assessor::RequestAssessor;
use crate::attribute::Source;
use crate::classify::is_loopback;
use crate::decode::{Outcome, is_expansion};
use crate::observation::Time;
use crate::proxies::{ProxyOrigin, Standing};

impl<R: Recorder> RequestAssessor<R> {
    /// The proxy that `trouble` was with, if any. `settings` are the client's.
    pub(super) fn troubled_proxy(
        &self,
        trouble: &Trouble,
        settings: Option<&Environment>,
    ) -> Option<NamedProxy> {
        if let Symptom::NoAddress(asked) = &trouble.symptom {
            // Some resolvers never ask for a name of one label as it stands.
            let is_on_search_path = |name: &str| {
                !name.contains('.')
                    && is_expansion(asked, name)
                    && asked.ends_with(self.classifier.domain())
            };
            let is_asked = |it: &NamedProxy| matches!(&it.host, Host::Name(name) if name == asked || is_on_search_path(name));
            return settings?.named_proxies().find(is_asked);
        }
        let (server, suspect) = (trouble.origin.proxy, self.suspect(&trouble.origin));
        let standing = self.proxies.standing(server);
        let has_answered = matches!(trouble.symptom, Symptom::TurnedAway { .. });
        let is_known = has_answered
            || matches!(
                standing,
                Standing::Configured { by_address: true } | Standing::Found { .. }
            );
        let name = self.faults.names.of(&trouble.origin).map(|name| &**name);
        let named = settings.map(|it| suspect.settings_in(it, name, is_known)).unwrap_or_default();
        // Two variables may name one proxy, and only one of them with `https://`.
        let spoke_tls = matches!(trouble.symptom, Symptom::PlainAnswerToTls);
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
    pub(super) fn failure(&self, trouble: &Trouble, source: &Source) -> Option<ProxyFailure> {
        let is_on_own_loopback = trouble.origin.proxy.ip().is_loopback()
            && source.has_own_loopback(&self.classifier.snapshot().pods);
        Some(match &trouble.symptom {
            Symptom::NoConnection(_) if is_on_own_loopback => ProxyFailure::OnLoopback,
            Symptom::NoConnection(_) => ProxyFailure::Unreachable,
            Symptom::NoAddress(_) => ProxyFailure::Unresolved,
            Symptom::PlainAnswerToTls => ProxyFailure::SchemeWrong,
            Symptom::TurnedAway { request, answer, is_retried } => match answer.outcome {
                Outcome::AuthRequired if *is_retried => return None,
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
    /// has had requests, is down rather than mistyped. Where the operator has named any, a pod's
    /// word for another is not taken.
    pub(super) fn other_proxy(
        &self,
        failed: &NamedProxy,
        trouble: &Trouble,
        source: &Source,
    ) -> Option<NamedProxy> {
        let is_established = matches!(
            self.proxies.standing(trouble.origin.proxy),
            Standing::Configured { .. } | Standing::Found { is_used: true, .. }
        );
        let (server, _) = self.faults.node.working_proxy(trouble.last)?;
        let other = self.proxy_for(source, trouble.last).filter(|it| it.port() == server.port())?;
        let is_elsewhere =
            server != trouble.origin.proxy && other.authority() != failed.authority();
        let is_on_loopback = trouble.origin.proxy.ip().is_loopback();
        (is_elsewhere && (is_on_loopback || !is_established)).then_some(other)
    }

    /// The proxy for a client that has none. The operator's word comes before any pod's.
    pub(super) fn proxy_for(&self, source: &Source, now: Time) -> Option<NamedProxy> {
        let working = self.faults.node.working_proxy(now).map(|(_, proxy)| proxy);
        let has_own_loopback = source.has_own_loopback(&self.classifier.snapshot().pods);
        let named_by = |origin| {
            let mut all = self.proxies.named_by(origin).into_iter();
            let (host, port) = all.find(|(host, _)| !(has_own_loopback && is_loopback(host)))?;
            let same_port = working.as_ref().filter(|working| working.port() == port);
            Some(NamedProxy::new(same_port.map_or(Scheme::Http, |it| it.scheme), host, port))
        };
        named_by(ProxyOrigin::Configured)
            .or_else(|| working.clone())
            .or_else(|| named_by(ProxyOrigin::Cluster))
    }
}
