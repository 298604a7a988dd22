//! Explains why a proxy could not be used, and which setting to correct.

use super::cause::Cause;
use super::change::Change;
use super::diagnosis::Diagnosis;
use super::environment::ProxySetting;
use super::proxy_value::NamedProxy;
use super::sender::Sender;
use super::wording::{series, shown};
use crate::request::Scheme;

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
}

/// Says why the proxy in `evidence` could not be used.
pub fn diagnose_proxy_failure(evidence: &FailureEvidence<'_>) -> Diagnosis {
    let inquiry = FailureInquiry::new(evidence);
    let subject = inquiry.subject();
    let diagnosis = |cause, certain, rest: &str| Diagnosis {
        certain,
        ..Diagnosis::unexplained(cause, &format!("{subject} {rest}"))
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
            "a proxy on the node needs the node's address, and one in a sidecar must start first",
        ),
        ProxyFailure::SchemeWrong => {
            let rest = "speaks plain HTTP, and the client began with TLS";
            let mut plain = evidence.proxy.clone();
            (plain.written_port, plain.scheme) = (Some(plain.port()), Scheme::Http);
            let step = format!("write http:// in place of https:// in {}", inquiry.names());
            inquiry
                .advise(diagnosis(Cause::ProxySchemeWrong, is_named, rest), &step, &[])
                .with_changes(inquiry.pointing_at(&plain))
        }
        ProxyFailure::AuthFailed => {
            inquiry.credentials(&|certain, rest| diagnosis(Cause::ProxyAuthFailed, certain, rest))
        }
        ProxyFailure::Denied | ProxyFailure::Rejected => {
            let is_policy = evidence.failure == ProxyFailure::Denied;
            let rest = if is_policy {
                "does not allow this target"
            } else {
                "does not allow this target, or has passed on a refusal from elsewhere"
            };
            let fix = "if this is not policy, ask the proxy's owners to allow the host and port";
            Diagnosis {
                fix: Some(fix.to_owned()),
                ..diagnosis(Cause::ProxyDenied, is_policy, rest)
            }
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

    fn advise(&self, diagnosis: Diagnosis, step: &str, remarks: &[&str]) -> Diagnosis {
        match self.settings.first() {
            Some(setting) => self.evidence.sender.advise(diagnosis, &setting.name, step, remarks),
            None => Diagnosis { fix: Some([&[step], remarks].concat().join("; ")), ..diagnosis },
        }
    }

    /// For a proxy that is not where the settings say. `check` is what to do if they are right.
    fn elsewhere(&self, diagnosis: Diagnosis, check: &str) -> Diagnosis {
        let Some(working) = self.evidence.working_proxy else {
            let step = format!("{check}; otherwise correct the address in {}", self.names());
            return self.advise(diagnosis, &step, &[]);
        };
        let (names, other) = (self.names(), shown(&working.authority()));
        let step = format!("{other} works for others on this node, so set {names} to it");
        let otherwise = format!("if the present address is meant: {check}");
        self.advise(diagnosis, &step, &[&otherwise]).with_changes(self.pointing_at(working))
    }

    fn credentials(&self, diagnosis: &dyn Fn(bool, &str) -> Diagnosis) -> Diagnosis {
        const ENCODING: &str = "write special characters in them as %XX";
        let names = self.names();
        if self.settings.iter().any(|setting| setting.is_property()) {
            let fix = "give the JVM an Authenticator, and for HTTPS with a password also \
                       -Djdk.http.auth.tunneling.disabledSchemes= with an empty value";
            let unanswered = diagnosis(false, "asks for credentials, and got none that it accepts");
            return Diagnosis { fix: Some(fix.to_owned()), ..unanswered };
        }
        let with_credentials = self.settings.iter().filter(|it| it.value.has_credentials).count();
        let (diagnosis, step) = match (with_credentials, self.settings.len()) {
            (_, 0) => (
                diagnosis(false, "asks for credentials, and got none that it accepts"),
                format!("check the user and the password in {names}"),
            ),
            (0, _) => (
                diagnosis(true, "asks for credentials, and the setting has none"),
                format!("put USER:PASSWORD@ before the host in {names}"),
            ),
            _ => (
                diagnosis(false, "does not accept the credentials, or wants NTLM or Kerberos"),
                format!("check the user and the password in {names}"),
            ),
        };
        self.advise(diagnosis, &step, &[ENCODING])
    }

    /// The changes that make the settings name `proxy`. A password cannot be written out again.
    fn pointing_at(&self, proxy: &NamedProxy) -> Vec<Change> {
        if self.settings.iter().any(|setting| setting.value.has_credentials) {
            return Vec::new();
        }
        let changes = self.settings.iter().flat_map(|it| match it.name.strip_suffix("Host") {
            Some(stem) => vec![
                Change::new(&it.name, &proxy.host.to_string()),
                Change::new(&format!("{stem}Port"), &proxy.port().to_string()),
            ],
            None => vec![Change::new(&it.name, &proxy.url())],
        });
        changes.collect()
    }
}
