//! Decides whether a direct connection or a lookup that failed should have gone to the proxy.

use proxywatch_dialects::{Environment, Target, is_top_level_domain};

use super::troubles::Trouble;
use crate::analysis::Recorder;
use crate::analysis::assessor::RequestAssessor;
use crate::analysis::processes::ProcessInfo;
use crate::classify::is_public;
use crate::decode::DnsAnswer;
use crate::observation::{ConnectionOrigin, Time, until_nul};
use crate::proxies::{Standing, WEB_PORTS};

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

fn is_among(origin: &ConnectionOrigin, programs: &[&str]) -> bool {
    origin
        .caller
        .is_some_and(|it| programs.iter().any(|name| name.as_bytes() == until_nul(&it.name)))
}

fn lists(process: Option<&ProcessInfo>, target: &Target) -> bool {
    process.and_then(|it| it.settings.as_ref()).is_some_and(|it| it.listed().contains(target))
}

fn address_of(origin: &ConnectionOrigin) -> Target {
    Target::new(origin.proxy.ip().to_string().as_bytes(), Some(origin.proxy.port()))
}

impl<R: Recorder> RequestAssessor<R> {
    /// The target of a direct connection that failed, if that is a bypass.
    pub(super) fn bypassed_by_connection(
        &mut self,
        trouble: &Trouble,
        process: Option<&ProcessInfo>,
    ) -> Option<Target> {
        let (origin, faults) = (&trouble.origin, &self.faults);
        let name = faults.names.of(origin).map(|name| &**name);
        let target = self.external_server(origin, name, process)?;
        let is_harmless = faults.node.is_made_up_for(trouble, name)
            || (origin.proxy.is_ipv6() && faults.names.has_private_twin(origin));
        if is_harmless || !faults.finds_bypasses {
            return None;
        }
        let has_own_proxy =
            process.and_then(ProcessInfo::environment).is_some_and(Environment::names_proxy);
        let is_excused = faults.node.has_direct_access(trouble.last)
            || faults.node.has_reached(trouble, name)
            || !(has_own_proxy || self.proxies.knows_any());
        self.unless_excused(target, is_excused, trouble)
    }

    /// The same for a lookup of `name`.
    pub(super) fn bypassed_by_lookup(
        &mut self,
        name: &str,
        trouble: &Trouble,
        process: Option<&ProcessInfo>,
    ) -> Option<Target> {
        let target = Target::new(name.as_bytes(), None);
        // With no address to go by, a name that the client's own list means is taken for internal.
        let is_bypass = process?.environment()?.names_proxy()
            && self.is_public_name(name)
            && self.is_external(&target, process)
            && !lists(process, &target)
            && !is_among(
                &trouble.origin,
                &[&DNS_SERVERS[..], &DNS_TOOLS, &DIRECT_BY_DESIGN].concat(),
            );
        let node = &self.faults.node;
        let is_excused =
            node.resolves_external_names(trouble.last) || node.has_direct_access(trouble.last);
        self.unless_excused(is_bypass.then_some(target)?, is_excused, trouble)
    }

    fn unless_excused(
        &mut self,
        target: Target,
        is_excused: bool,
        trouble: &Trouble,
    ) -> Option<Target> {
        self.faults.not_counted += if is_excused { trouble.count } else { 0 };
        (!is_excused).then_some(target)
    }

    /// The server of `origin`, by its `name` if it has one, if it is a web server on the Internet.
    fn external_server(
        &self,
        origin: &ConnectionOrigin,
        name: Option<&str>,
        process: Option<&ProcessInfo>,
    ) -> Option<Target> {
        let server = origin.proxy;
        if !WEB_PORTS.contains(&server.port())
            || !is_public(server.ip())
            || is_among(origin, &DIRECT_BY_DESIGN)
        {
            return None;
        }
        let by_address = Some(address_of(origin)).filter(|it| self.is_external(it, process))?;
        let by_name = name.map(|name| Target::new(name.as_bytes(), Some(server.port())));
        Some(by_name.unwrap_or(by_address)).filter(|it| self.is_external(it, process))
    }

    fn is_external(&self, target: &Target, process: Option<&ProcessInfo>) -> bool {
        let api_server =
            process.and_then(ProcessInfo::environment).and_then(Environment::api_server);
        self.classifier.classify(target).is_none()
            && self.classifier.snapshot().entrance(&target.host).is_none()
            && api_server != Some(&target.host)
    }

    /// `db.prod` may be a Service that does not exist, though `prod` is a top-level domain.
    fn is_public_name(&self, name: &str) -> bool {
        let Some((rest, domain)) = name.rsplit_once('.') else { return false };
        let may_be_namespace = !GENERIC_DOMAINS.contains(&domain) && domain.len() > 2;
        let is_namespace = || {
            let mut services = self.classifier.snapshot().services.iter();
            !rest.contains('.') || services.any(|service| service.name_and_namespace().1 == domain)
        };
        is_top_level_domain(domain)
            && !PRIVATE_DOMAINS.contains(&domain)
            && !(may_be_namespace && is_namespace())
    }

    /// Takes from the latest direct successes what they say of their clients and of the node.
    pub(super) fn weigh_successes(&mut self) {
        for (origin, time) in self.faults.node.take_unweighed() {
            let (name, process) =
                (self.faults.names.of(&origin).cloned(), self.processes.get(&origin));
            self.faults.node.remember_success(&origin, name.as_deref(), time);
            if self.shows_direct_access(&origin, name.as_deref(), process.as_deref()) {
                self.faults.node.reached_outside = Some(time);
            }
        }
    }

    /// A company may have public addresses of its own, and its proxy may have one too.
    fn shows_direct_access(
        &self,
        origin: &ConnectionOrigin,
        name: Option<&str>,
        process: Option<&ProcessInfo>,
    ) -> bool {
        let Some(target) = self.external_server(origin, name, process) else { return false };
        let settings = process.and_then(ProcessInfo::environment).filter(|it| it.names_proxy());
        let may_be_meant = settings.is_some_and(|settings| {
            self.suspect(origin).is_named_in(settings)
                || lists(process, &target)
                || lists(process, &address_of(origin))
        });
        !may_be_meant && self.proxies.standing(origin.proxy) == Standing::Unknown
    }

    /// Notes that external names resolve here, if `answer` shows it.
    pub(super) fn weigh_resolution(
        &mut self,
        answer: &DnsAnswer,
        origin: &ConnectionOrigin,
        time: Time,
    ) {
        let is_fresh = |since: Time| time.saturating_sub(since).as_secs() < 1;
        if self.faults.node.resolved_outside.is_some_and(is_fresh)
            || !answer.addresses.iter().copied().all(is_public)
        {
            return;
        }
        let (target, process) =
            (Target::new(answer.name.as_bytes(), None), self.processes.get(origin));
        let process = process.as_deref();
        let mut own_proxies = process
            .and_then(ProcessInfo::environment)
            .into_iter()
            .flat_map(Environment::named_proxies);
        let is_own = |address| self.classifier.by_address(address).is_some();
        if self.is_external(&target, process)
            && !answer.addresses.iter().copied().any(is_own)
            && !lists(process, &target)
            && !own_proxies.any(|proxy| proxy.host == target.host)
            && !is_among(origin, &DNS_SERVERS)
            && !is_among(origin, &DIRECT_BY_DESIGN)
        {
            self.faults.node.resolved_outside = Some(time);
        }
    }
}
