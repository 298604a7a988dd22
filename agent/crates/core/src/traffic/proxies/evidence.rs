//! What shows that a server is a proxy: its client's own settings, or failing those, the exchange.

use std::net::SocketAddr;

use proxywatch_dialects::{Environment, Host, NamedProxy, Protocol, Scheme, Shape};

use crate::cluster::Service;
use crate::traffic::classify::{Classifier, Kind, is_loopback};
use crate::traffic::decode::{Answer, Outcome, Request, is_expansion};

const HTTPS_PORT: u16 = 443;
/// The ports on which a connection is taken for web traffic.
pub const WEB_PORTS: [u16; 4] = [80, HTTPS_PORT, 8080, 8443];

/// A server that a client spoke to as it would to a proxy.
#[derive(Clone, Copy)]
pub struct Suspect<'a> {
    /// Where the client connected to.
    pub server: SocketAddr,
    /// What is known of the cluster.
    pub cluster: &'a Classifier,
}

impl Suspect<'_> {
    /// Whether a setting in `environment` may stand for it. Names are not resolved: the agent's
    /// DNS need not be the client's, and a name is matched by its port.
    pub fn is_named_in(self, environment: &Environment) -> bool {
        environment.named_proxies().any(|proxy| self.may_be(&proxy))
    }

    /// The settings in `environment` that stand for it, though it has answered no request. `name`
    /// is what DNS last gave its address for, if that was seen.
    pub fn settings_in(
        self,
        environment: &Environment,
        name: Option<&str>,
        is_known: bool,
    ) -> Vec<NamedProxy> {
        let stands_for_it = |proxy: &NamedProxy| {
            let is_here = match (&proxy.host, name) {
                (host @ Host::Name(_), _) if is_loopback(host) => self.server.ip().is_loopback(),
                (Host::Name(written), Some(asked)) => is_expansion(asked, written),
                (Host::Name(_), None) => is_known || self.stands_out(),
                _ => self.has_address_of(proxy),
            };
            is_here && proxy.may_have_port(self.server.port())
        };
        environment.named_proxies().filter(stands_for_it).collect()
    }

    /// Whether its port alone makes it likely to be the proxy that has that port.
    pub fn stands_out(self) -> bool {
        !WEB_PORTS.contains(&self.server.port())
            && self.cluster.by_address(self.server.ip()).is_none()
    }

    /// Whether `request`, whose sender has `environment`, shows that it is a proxy.
    pub fn is_confirmed_by(self, request: &Request, environment: &Environment) -> bool {
        let is_for_itself = is_go_rpc(request) || self.is_target_of(request);
        environment.named_proxies().any(|proxy| {
            let is_other_protocol =
                request.protocol == Protocol::Socks4 && proxy.scheme != Scheme::Socks;
            self.has_address_of(&proxy)
                || (self.may_be(&proxy) && !is_for_itself && !is_other_protocol)
        })
    }

    /// The same for a TLS handshake, which any server gets. A name must therefore have a port of
    /// its own, and must lead out of the cluster.
    pub fn is_confirmed_by_tls(self, environment: &Environment) -> bool {
        let stands_out =
            self.server.port() != HTTPS_PORT && self.cluster.by_address(self.server.ip()).is_none();
        let mut proxies = environment.named_proxies().filter(|proxy| proxy.scheme == Scheme::Https);
        proxies.any(|proxy| self.has_address_of(&proxy) || (self.may_be(&proxy) && stands_out))
    }

    /// Whether it has dealt with `request` as a proxy does.
    pub fn acts_as_proxy(self, request: &Request, answer: Answer) -> bool {
        answer.outcome != Outcome::NoAnswer && !is_go_rpc(request) && !self.is_target_of(request)
    }

    /// Whether `request` is one that only a proxy gets, whatever else the server may speak.
    pub fn is_asked_as_proxy(self, request: &Request, answer: Answer) -> bool {
        match request.protocol {
            // Nine bytes of any protocol can look like this request.
            Protocol::Socks4 => self.acts_as_proxy(request, answer),
            _ => !is_go_rpc(request) && !self.is_target_of(request),
        }
    }

    /// Whether the exchange leaves no doubt, for where no settings can be read.
    pub fn is_plainly_a_proxy(self, request: &Request, answer: Answer) -> bool {
        // A web server may be asked for a whole URL of its own, and a pod on another port than its Service's.
        let may_be_its_own = request.protocol == Protocol::Http
            && matches!(request.target.host, Host::Name(_))
            && (request.target.port == Some(self.server.port())
                || self.cluster.by_address(self.server.ip()) == Some(Kind::Pod));
        let is_refused = !matches!(answer.outcome, Outcome::Forwarded | Outcome::NoAnswer);
        self.is_asked_as_proxy(request, answer) && (is_refused || !may_be_its_own)
    }

    fn has_address_of(self, proxy: &NamedProxy) -> bool {
        let is_here = match proxy.host {
            // Connecting to 0.0.0.0 reaches loopback.
            Host::Address(address) if address.is_unspecified() => self.server.ip().is_loopback(),
            Host::Address(address) => address == self.server.ip(),
            _ => false,
        };
        is_here && proxy.may_have_port(self.server.port())
    }

    fn may_be(self, proxy: &NamedProxy) -> bool {
        let by_port =
            matches!(proxy.host, Host::Name(_)) && proxy.may_have_port(self.server.port());
        // Cilium replaces a Service's address and port with a pod's before the agent sees them.
        let is_behind_service = || {
            self.service(&proxy.host).is_some()
                && self.cluster.by_address(self.server.ip()) == Some(Kind::Pod)
        };
        by_port || self.has_address_of(proxy) || is_behind_service()
    }

    /// Whether `request` asks it for a URL of its own.
    fn is_target_of(self, request: &Request) -> bool {
        let (target, here) = (&request.target, self.server.ip());
        let is_here = || match &target.host {
            Host::Name(name) if name == "localhost" => here.is_loopback(),
            Host::Address(address) => *address == here,
            Host::Name(name) => {
                let service = self.cluster.snapshot().services.by_address(here);
                let mut labels = name.split('.');
                service.is_some_and(|service| labels.next() == Some(service.name_and_namespace().0))
            }
            Host::Unix => false,
        };
        request.protocol == Protocol::Http && target.port == Some(self.server.port()) && is_here()
    }

    fn service(&self, host: &Host) -> Option<&Service> {
        let services = &self.cluster.snapshot().services;
        match host {
            Host::Address(address) => services.by_address(*address),
            Host::Name(name) => services.by_dns_name(name),
            Host::Unix => None,
        }
    }
}

/// Go's `net/rpc` opens with `CONNECT /path HTTP/1.0` and no header.
fn is_go_rpc(request: &Request) -> bool {
    request.target.host == Host::Unix && request.shape == Shape::of(true, [])
}
