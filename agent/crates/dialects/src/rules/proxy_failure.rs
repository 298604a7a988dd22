//! Explains why a proxy could not be used, and which setting to correct.

use super::cause::Cause;
use super::diagnosis::{Diagnosis, Sender};
use crate::fix::{Edit, Fix};
use crate::syntax::environment::ProxySetting;
use crate::syntax::{AuthSchemes, NamedProxy, Scheme};
use crate::wording::{series, shown};

/// Stands where a setting would be named, for a change to the pod's own spec.
const SIDECAR: &str = "sidecar";

/// How the use of a proxy failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProxyFailure {
    /// No connection came about.
    Unreachable,
    /// The proxy's name has no address.
    Unresolved,
    /// No connection came about, and the proxy is on the loopback of a container.
    OnLoopback,
    /// The client began a TLS handshake, and got an answer in plain HTTP.
    SchemeWrong,
    /// The proxy asked for credentials in vain.
    AuthFailed,
    /// The proxy takes credentials only in these schemes, none of which the client used.
    AuthScheme(AuthSchemes),
    /// The proxy has served none of the latest requests, which were for several sites.
    Failing,
    /// The proxy refused a tunnel to an external target.
    Denied,
    /// A request for an external target was turned away in a manner that need not be policy.
    Rejected,
}

/// What is known about a proxy that could not be used.
#[derive(Clone, Copy, Debug, Hash)]
pub struct FailureEvidence<'a> {
    /// Who tried.
    pub sender: Sender<'a>,
    /// What happened.
    pub failure: ProxyFailure,
    /// The proxy, as the sender's settings name it, or else by its address.
    pub proxy: &'a NamedProxy,
    /// Another proxy, which works for others on the node.
    pub working_proxy: Option<&'a NamedProxy>,
    /// If the sender's pod has a mesh's sidecar, how to keep that from answering for the proxy.
    pub sidecar_remedy: Option<&'static str>,
}

/// Says why the proxy in `evidence` could not be used.
pub fn diagnose_proxy_failure(evidence: &FailureEvidence<'_>) -> Diagnosis {
    let inquiry = FailureInquiry::new(evidence);
    let subject = inquiry.subject();
    let diagnosis = |cause, certain, rest: &str| Diagnosis {
        certain,
        ..Diagnosis::new(cause, format!("{subject} {rest}"))
    };
    let is_named = !inquiry.settings.is_empty();
    match evidence.failure {
        ProxyFailure::Unreachable => inquiry.elsewhere(
            diagnosis(Cause::ProxyUnreachable, false, "takes no connection from here"),
            "check that the proxy is up, and that no firewall or NetworkPolicy is in the way",
        ),
        ProxyFailure::Unresolved => inquiry.elsewhere(
            diagnosis(Cause::ProxyUnreachable, false, "has no address in DNS"),
            "check the spelling of the proxy's name, and that this DNS server knows it",
        ),
        ProxyFailure::OnLoopback => inquiry.elsewhere(
            diagnosis(
                Cause::ProxyOnLoopback,
                false,
                "is on the container's own loopback, where nothing listens",
            ),
            "give a proxy on the node the node's address, or have one in a sidecar start first",
        ),
        ProxyFailure::SchemeWrong => {
            let rest = "speaks plain HTTP, and the client began with TLS";
            let mut plain = evidence.proxy.clone();
            (plain.written_port, plain.scheme) = (Some(plain.port()), Scheme::Http);
            let step = format!("Write http:// in place of https:// in {}.", inquiry.names());
            inquiry.pointing_at(&plain, diagnosis(Cause::ProxySchemeWrong, is_named, rest), step)
        }
        ProxyFailure::AuthFailed => {
            inquiry.credentials(&|certain, rest| diagnosis(Cause::ProxyAuthFailed, certain, rest))
        }
        ProxyFailure::AuthScheme(offered) => {
            let rest = format!(
                "takes credentials only by {}, which the client did not use",
                series(offered.names(), "or")
            );
            let step = format!(
                "Most clients send a password from {} only by Basic, so another password will not \
                 help. Ask the proxy's owners to take Basic from these nodes, or to let them in by \
                 their addresses. Or run a relay that speaks the scheme, such as Px or Cntlm, and \
                 make that the clients' proxy.",
                inquiry.names()
            );
            Diagnosis { fix: Fix::by_hand(step), ..diagnosis(Cause::ProxyAuthScheme, true, &rest) }
        }
        ProxyFailure::Failing => {
            let rest = "takes connections, but has failed for several unrelated hosts and served \
                        no request in between";
            let fix = Fix::by_hand(
                "No client's setting is at fault. Ask the proxy's owners to check its log, its DNS \
                 and its own way out.",
            );
            let in_its_place = "The pod's sidecar may be answering in the proxy's place.";
            let sidecar = evidence.sidecar_remedy.into_iter().flat_map(|it| [in_its_place, it]);
            Diagnosis { fix: fix.noting(sidecar), ..diagnosis(Cause::ProxyFailing, false, rest) }
        }
        ProxyFailure::Denied => Diagnosis {
            fix: Fix::by_hand(
                "If this is not policy, ask the proxy's owners to allow the host and port.",
            ),
            ..diagnosis(Cause::ProxyDenied, true, "does not allow this target")
        },
        ProxyFailure::Rejected => {
            let Some(remedy) = evidence.sidecar_remedy else {
                let rest =
                    "does not allow this target, or something else has answered in its place";
                let fix = Fix::by_hand(
                    "Look for the request in the proxy's log. If it is missing, a mesh or a \
                     firewall on the way has answered.",
                );
                return Diagnosis { fix, ..diagnosis(Cause::ProxyDenied, false, rest) };
            };
            let rest = "may never have got the request, since the pod's sidecar gives such answers";
            diagnosis(Cause::ProxyDenied, false, rest).by_hand(SIDECAR, remedy)
        }
    }
}

struct FailureInquiry<'a> {
    evidence: &'a FailureEvidence<'a>,
    /// The sender's settings that name the proxy.
    settings: Vec<&'a ProxySetting>,
}

impl<'a> FailureInquiry<'a> {
    fn new(evidence: &'a FailureEvidence<'a>) -> Self {
        let settings = evidence.sender.environment.into_iter().flat_map(|environment| {
            let names_it = move |it: &&ProxySetting| {
                environment.proxy_named_by(it).as_ref() == Some(evidence.proxy)
            };
            environment.proxies().filter(names_it)
        });
        // A setting without `https://` cannot have led to a TLS handshake.
        let is_innocent =
            evidence.failure == ProxyFailure::SchemeWrong && evidence.proxy.scheme != Scheme::Https;
        let settings = settings.filter(|_| !is_innocent);
        Self { evidence, settings: settings.collect() }
    }

    fn names(&self) -> String {
        if self.settings.is_empty() {
            return "the proxy setting".to_owned();
        }
        series(self.settings.iter().map(|setting| shown(&setting.name)), "and")
    }

    fn subject(&self) -> String {
        let proxy = shown(&self.evidence.proxy.authority());
        if self.settings.is_empty() {
            format!("the proxy {proxy}")
        } else {
            format!("the proxy {proxy}, from {},", self.names())
        }
    }

    fn by_hand(&self, diagnosis: Diagnosis, step: String) -> Diagnosis {
        let setting = self.settings.first().map(|setting| setting.name.clone());
        Diagnosis { setting, fix: diagnosis.fix.noting([step]), ..diagnosis }
    }

    /// For a proxy that is not where the settings say. `check` is what to do if they are right.
    fn elsewhere(&self, diagnosis: Diagnosis, check: &str) -> Diagnosis {
        let names = self.names();
        let Some(working) = self.evidence.working_proxy else {
            let step =
                format!("If the address in {names} is right, {check}. Otherwise correct it.");
            return self.by_hand(diagnosis, step);
        };
        let other = shown(&working.authority());
        let diagnosis = self.pointing_at(working, diagnosis, format!("Set {names} to {other}."));
        let remarks = [
            format!("{other} works for others on this node."),
            format!("If the present address is meant, {check}."),
        ];
        Diagnosis { fix: diagnosis.fix.noting(remarks), ..diagnosis }
    }

    fn credentials(&self, diagnosis: &dyn Fn(bool, &str) -> Diagnosis) -> Diagnosis {
        const UNANSWERED: &str = "asks for credentials, and got none that it accepts";
        if self.settings.iter().any(|setting| setting.is_property()) {
            let fix = Fix::by_hand(
                "Give the JVM an Authenticator. For HTTPS with a password, also give \
                 -Djdk.http.auth.tunneling.disabledSchemes an empty value.",
            );
            return Diagnosis { fix, ..diagnosis(false, UNANSWERED) };
        }
        let check = "Check the user and the password";
        let with_credentials = self.settings.iter().filter(|it| it.value.has_credentials).count();
        let (diagnosis, step) = match (with_credentials, self.settings.len()) {
            (_, 0) => (diagnosis(false, UNANSWERED), check),
            (0, _) => (
                diagnosis(true, "asks for credentials, and the setting has none"),
                "Put USER:PASSWORD@ before the host",
            ),
            _ => (diagnosis(false, "does not accept the credentials"), check),
        };
        let names = self.names();
        self.by_hand(
            diagnosis,
            format!("{step} in {names}. Write special characters in them as %XX."),
        )
    }

    /// Makes the settings name `proxy`. A password cannot be written out again, so a person must
    /// take that `step` where there is one.
    fn pointing_at(&self, proxy: &NamedProxy, diagnosis: Diagnosis, step: String) -> Diagnosis {
        if self.settings.is_empty() || self.settings.iter().any(|it| it.value.has_credentials) {
            return self.by_hand(diagnosis, step);
        }
        let edits = self.settings.iter().flat_map(|it| match it.name.strip_suffix("Host") {
            Some(prefix) => vec![
                Edit::set(&it.name, &proxy.host.to_string()),
                Edit::set(&format!("{prefix}Port"), &proxy.port().to_string()),
            ],
            None => vec![Edit::set(&it.name, &proxy.url())],
        });
        Diagnosis { fix: edits.collect::<Vec<_>>().into(), ..diagnosis }
    }
}
