//! Decides whether a direct connection or a lookup that failed should have gone to the proxy.

use std::sync::Arc;

use proxywatch_dialects::{Environment, SSH_PORT, Target, is_top_level_domain};

use super::node::NodeAccess;
use super::node_proxy::is_behind_proxy;
use super::troubles::Trouble;
use crate::traffic::classify::is_public;
use crate::traffic::decode::DnsAnswer;
use crate::traffic::knowledge::Knowledge;
use crate::traffic::observation::{ConnectionOrigin, Time};
use crate::traffic::processes::ProcessInfo;
use crate::traffic::proxies::{Standing, WEB_PORTS};

/// Proxies and the agent itself. They go direct by design, and may be let out where others are not.
const DIRECT_BY_DESIGN: [&str; 9] = [
    "squid",
    "tinyproxy",
    "cntlm",
    "px",
    "privoxy",
    "3proxy",
    "microsocks",
    "danted",
    "proxywatch",
];
/// Programs that look names up on another's behalf.
const DNS_SERVERS: [&str; 8] =
    ["coredns", "node-cache", "kube-dns", "dnsmasq", "unbound", "named", "systemd-resolve", "nscd"];
/// Programs that look names up with no web request to follow.
const DNS_TOOLS: [&str; 6] = ["dig", "host", "nslookup", "getent", "ping", "external-dns"];
/// Domains that only a company's own DNS answers for.
const PRIVATE_DOMAINS: [&str; 7] = ["arpa", "corp", "home", "internal", "intranet", "lan", "local"];
/// The public domains that no namespace is likely to be called after.
const GENERIC_DOMAINS: [&str; 8] = ["com", "edu", "example", "gov", "io", "net", "org", "sh"];

/// Whether its lookups that fail are other programs'.
pub(super) fn looks_up_for_others(origin: &ConnectionOrigin) -> bool {
    origin.is_among(&DNS_SERVERS)
}

/// A failed attempt to reach an external target without the proxy.
pub(super) struct DirectAttempt {
    pub target: Target,
    /// Whether the node's state shows that it need not have used one.
    pub is_excused: bool,
}

/// A client that connected, or looked a name up, away from any known proxy.
pub(super) struct DirectClient<'a> {
    origin: &'a ConnectionOrigin,
    process: Option<Arc<ProcessInfo>>,
    known: &'a Knowledge,
}

impl<'a> DirectClient<'a> {
    pub fn of(origin: &'a ConnectionOrigin, known: &'a Knowledge) -> Self {
        Self { origin, process: known.processes.get(origin), known }
    }

    /// The attempt that its connection to `name` was, unless the failure was harmless.
    pub fn failed_connection(
        &self,
        trouble: &Trouble,
        name: Option<&str>,
        node: &NodeAccess,
    ) -> Option<DirectAttempt> {
        let ports = if self.may_need_tunnel(name) { &[SSH_PORT][..] } else { &WEB_PORTS };
        let target = self.external_server(name, ports)?;
        let is_excused = node.has_reached(trouble, name) || !self.needs_proxy(node, trouble.last);
        (!node.is_made_up_for(trouble, name)).then_some(DirectAttempt { target, is_excused })
    }

    /// The same for a lookup of `name`.
    pub fn failed_lookup(&self, name: &str, at: Time, node: &NodeAccess) -> Option<DirectAttempt> {
        let target = Target::new(name.as_bytes(), None);
        // With no address to go by, a name that the client's own list means is taken for internal.
        let is_bypass = self.environment().is_some()
            && self.is_public_name(name)
            && self.is_external(&target)
            && !self.lists(&target)
            && !self.is_among(&DNS_TOOLS)
            && !self.is_among(&DIRECT_BY_DESIGN);
        let is_excused = || node.could_resolve(name, at) || !self.needs_proxy(node, at);
        is_bypass.then(|| DirectAttempt { target, is_excused: is_excused() })
    }

    /// Whether it speaks SSH, and its owner may have thought that its proxy setting covers that.
    fn may_need_tunnel(&self, name: Option<&str>) -> bool {
        let by_name = name.map(|name| Target::new(name.as_bytes(), Some(SSH_PORT)));
        self.origin.server.port() == SSH_PORT
            && self.environment().is_some_and(Environment::names_proxy)
            && !by_name.into_iter().chain([self.server_by_address()]).any(|it| self.lists(&it))
    }

    /// Whatever others can reach, a client that has a proxy setting was meant to use it.
    fn needs_proxy(&self, node: &NodeAccess, at: Time) -> bool {
        self.environment().is_some_and(Environment::names_proxy)
            || (!node.has_direct_access(at) && is_behind_proxy(self.known))
    }

    /// Its namespace, or else the nearest thing to one that is known.
    pub fn tenant(&self) -> Result<&str, u64> {
        let owner = self.process.as_ref().map(|it| &it.lineage.owner);
        let uid = owner.and_then(|it| it.pod_uid.as_ref());
        let pod = uid.and_then(|uid| self.known.classifier.snapshot().pods.sender(uid));
        let name = pod.map(|pod| &pod.namespace).or(uid).or(owner.and_then(|it| it.unit.as_ref()));
        name.map(String::as_str).ok_or_else(|| self.origin.tenant())
    }

    /// A company may have public addresses of its own, and its proxy may have one too.
    pub fn shows_direct_access(&self, name: Option<&str>) -> bool {
        let Some(target) = self.external_server(name, &WEB_PORTS) else { return false };
        let may_be_meant =
            self.environment().filter(|it| it.names_proxy()).is_some_and(|settings| {
                self.known.suspect(self.origin).is_named_in(settings)
                    || self.lists(&target)
                    || self.lists(&self.server_by_address())
            });
        !may_be_meant && self.known.proxies.standing(self.origin.server) == Standing::Unknown
    }

    /// Whether `answer`, which has only public addresses, shows that external names resolve here.
    pub fn shows_external_names(&self, answer: &DnsAnswer) -> bool {
        let target = Target::new(answer.name.as_bytes(), None);
        let mut own_proxies = self.environment().into_iter().flat_map(Environment::named_proxies);
        let is_own = |address| self.known.classifier.by_address(address).is_some();
        self.is_external(&target)
            && !answer.addresses.iter().copied().any(is_own)
            && !self.lists(&target)
            && !own_proxies.any(|proxy| proxy.host == target.host)
            && !self.is_among(&DNS_SERVERS)
            && !self.is_among(&DIRECT_BY_DESIGN)
    }

    /// Its server, by `name` if that has one, if it is on the Internet and on one of these `ports`.
    fn external_server(&self, name: Option<&str>, ports: &[u16]) -> Option<Target> {
        let server = self.origin.server;
        let is_on_the_web = ports.contains(&server.port()) && is_public(server.ip());
        if !is_on_the_web || self.is_among(&DIRECT_BY_DESIGN) {
            return None;
        }
        let by_address = Some(self.server_by_address()).filter(|it| self.is_external(it))?;
        let by_name = name.map(|name| Target::new(name.as_bytes(), Some(server.port())));
        Some(by_name.unwrap_or(by_address)).filter(|it| self.is_external(it))
    }

    fn is_external(&self, target: &Target) -> bool {
        self.known.classifier.classify(target).is_none()
            && self.known.classifier.snapshot().entrance(&target.host).is_none()
            && self.environment().and_then(Environment::api_server) != Some(&target.host)
    }

    /// `db.prod` may be a Service that does not exist, though `prod` is a top-level domain.
    fn is_public_name(&self, name: &str) -> bool {
        let Some((rest, domain)) = name.rsplit_once('.') else { return false };
        let may_be_namespace = !GENERIC_DOMAINS.contains(&domain) && domain.len() > 2;
        let is_namespace = || {
            let mut services = self.known.classifier.snapshot().services.iter();
            !rest.contains('.') || services.any(|service| service.name_and_namespace().1 == domain)
        };
        is_top_level_domain(domain)
            && !PRIVATE_DOMAINS.contains(&domain)
            && !(may_be_namespace && is_namespace())
    }

    fn environment(&self) -> Option<&Environment> {
        self.process.as_ref()?.environment()
    }

    fn is_among(&self, programs: &[&str]) -> bool {
        self.origin.is_among(programs)
    }

    fn lists(&self, target: &Target) -> bool {
        let settings = self.process.as_ref().and_then(|it| it.settings.as_ref());
        settings.is_some_and(|it| it.listed().contains(target))
    }

    fn server_by_address(&self) -> Target {
        let server = self.origin.server;
        Target::new(server.ip().to_string().as_bytes(), Some(server.port()))
    }
}
