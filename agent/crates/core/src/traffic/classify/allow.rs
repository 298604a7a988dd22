//! The operator's rules for traffic that looks like a fault, and is meant.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use proxywatch_dialects::{Fault, Host, Target, printable};

use super::{Kind, Pattern, WorkloadPattern};
use crate::cluster::Workload;
use crate::traffic::observation::kept_name;
use crate::traffic::proxies::{Proxies, Proxy};

/// One rule. Every list that is not empty must have an item that matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AllowRule {
    /// Why this traffic is fine.
    pub reason: String,
    /// The faults that it covers. With none, it covers misroutes.
    pub faults: Vec<Fault>,
    /// Process names.
    pub processes: Vec<String>,
    /// Namespaces.
    pub namespaces: Vec<String>,
    /// Workloads.
    pub workloads: Vec<WorkloadPattern>,
    /// Hosts, each with an optional port.
    pub targets: Vec<(Pattern, Option<u16>)>,
    /// Kinds of target.
    pub kinds: Vec<Kind>,
    /// Proxies.
    pub proxies: Vec<Proxy>,
    /// The last day, in UTC, on which the rule holds.
    pub expires: Option<Date>,
}

/// A request, as far as rules can tell one from another.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// What went wrong.
    pub fault: Fault,
    /// The name of the process.
    pub process: Option<&'a str>,
    /// The namespace of its pod.
    pub namespace: Option<&'a str>,
    /// Its workload.
    pub workload: Option<&'a Workload>,
    /// The name of its pod.
    pub pod: Option<&'a str>,
    /// Where it was meant to go.
    pub target: &'a Target,
    /// The address that the client itself found for it.
    pub address: Option<IpAddr>,
    /// What that is.
    pub kind: Kind,
    /// The proxy it went to. Without one, no rule that names a proxy covers it.
    pub proxy: Option<SocketAddr>,
}

impl AllowRule {
    /// Whether the rule's last day is over.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|last_day| Offset::UTC.to_datetime(now).date() > last_day)
    }

    /// Whether the rule covers `request`, leaving expiry aside.
    pub fn covers(&self, request: &Candidate<'_>, proxies: &Proxies) -> bool {
        fn any<T>(items: &[T], matches: impl Fn(&T) -> bool) -> bool {
            items.is_empty() || items.iter().any(matches)
        }
        let is_process = |name: &String| {
            request.process.is_some_and(|it| it == name || it == printable(kept_name(name)))
        };
        let faults = if self.faults.is_empty() { &[Fault::Misroute] } else { &self.faults[..] };
        let is_target = |hosts: &Pattern| {
            hosts.matches(&request.target.host)
                || request.address.is_some_and(|address| hosts.matches(&Host::Address(address)))
        };
        faults.contains(&request.fault)
            && any(&self.processes, is_process)
            && any(&self.namespaces, |n| request.namespace == Some(n))
            && any(&self.workloads, |it| {
                it.matches(request.namespace, request.workload, request.pod)
            })
            && any(&self.kinds, |&kind| kind == request.kind)
            && any(&self.proxies, |proxy| {
                request
                    .proxy
                    .is_some_and(|used| proxies.endpoints_of(proxy).iter().any(|e| e.matches(used)))
            })
            && any(&self.targets, |(hosts, port)| {
                is_target(hosts) && port.is_none_or(|port| request.target.port == Some(port))
            })
    }
}
