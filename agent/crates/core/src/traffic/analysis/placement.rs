//! Decides whether a request was for something internal, from all that is known of its sender too.

use proxywatch_dialects::{Host, Protocol, Target};

use crate::traffic::classify::{Classifier, Identity, Kind, KnownBy};
use crate::traffic::decode::{Answer, Outcome, Relay, Request};
use crate::traffic::observation::{Caller, until_nul};
use crate::traffic::processes::ProcessInfo;

/// The processes that an API server runs in.
const API_SERVERS: [&[u8]; 6] =
    [b"kube-apiserver", b"k3s", b"k3s-server", b"hyperkube", b"kubelite", b"microshift"];

/// What an internal target is, and on what grounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Placement {
    pub kind: Kind,
    pub by: PlacedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum PlacedBy {
    /// The classifier says so.
    Layout,
    /// The sender's own settings do.
    Sender(KnownBy),
    /// The API server was relaying a call to a pod or a Service.
    Relay,
    /// It is one of the cluster's own ways in, which may be meant to be reached through the proxy.
    Entrance,
}

impl Placement {
    /// `None` if the target is external.
    pub fn of(
        request: &Request,
        caller: Option<Caller>,
        process: Option<&ProcessInfo>,
        cluster: &Classifier,
    ) -> Option<Self> {
        let target = &request.target;
        let kind = cluster.classify(target);
        if let Some(relay) = relay(request, caller, kind) {
            let kind = if relay.is_service { Kind::Service } else { Kind::Pod };
            return Some(Self { kind, by: PlacedBy::Relay });
        }
        let settings = process.and_then(|it| it.settings.as_deref());
        // A node that also runs the API server is told apart by its port, which is not known here.
        let may_be_api_server =
            matches!(kind, None | Some(Kind::Service | Kind::Internal | Kind::ShortName));
        let (kind, by) = if may_be_api_server
            && settings.is_some_and(|it| it.environment.api_server() == Some(&target.host))
        {
            (Kind::ApiServer, PlacedBy::Sender(KnownBy::SenderEnvironment))
        } else if let Some(kind) = kind {
            (kind, PlacedBy::Layout)
        } else {
            let snapshot = cluster.snapshot();
            let is_balancer = snapshot.services.entrances().object_of(&target.host).is_some();
            let kind = if is_balancer { Kind::Service } else { Kind::Internal };
            if settings.is_some_and(|it| it.listed().contains(target)) {
                (kind, PlacedBy::Sender(KnownBy::SenderList))
            } else {
                snapshot.entrance(&target.host)?;
                (kind, PlacedBy::Entrance)
            }
        };
        Some(Self { kind, by })
    }

    /// Whether the request is a misroute, now that the proxy has given this `answer`. A client that
    /// is asked for credentials tries again, and that attempt decides.
    pub fn holds_after(self, protocol: Protocol, answer: Answer) -> bool {
        match answer.outcome {
            _ if self.by != PlacedBy::Entrance => true,
            Outcome::Forwarded | Outcome::AuthRequired => false,
            // A plain request that was forwarded waits for the application, which may be slow.
            Outcome::NoAnswer => protocol != Protocol::Http,
            _ => true,
        }
    }
}

/// Reverse proxies send the same header to their authentication services, so it counts only from
/// an API server. Where the process is not known, the request must still name one.
fn relay(request: &Request, caller: Option<Caller>, named: Option<Kind>) -> Option<&Relay> {
    let relay = request.relay.as_deref().filter(|_| request.protocol == Protocol::Http)?;
    let is_from_api_server = match (caller, named) {
        (Some(caller), _) => API_SERVERS.contains(&until_nul(&caller.name)),
        (None, Some(Kind::Loopback)) => request.target.port == Some(6443),
        (None, kind) => kind == Some(Kind::ApiServer),
    };
    is_from_api_server.then_some(relay)
}

/// Where a relayed call was really going. Its host is empty unless the pod is on this node.
pub(super) fn relayed_to(relay: &Relay, cluster: &Classifier) -> (Target, Identity) {
    let Relay { is_service, namespace, name, port } = relay;
    let mut pods = cluster.snapshot().pods.iter().filter(|pod| !is_service && !pod.host_network);
    let pod = pods.find(|pod| pod.namespace == *namespace && pod.name == *name);
    let address = pod.and_then(|pod| pod.addresses.first()).copied().map(Host::Address);
    let host = address.map(|address| address.to_string()).unwrap_or_default();
    let kind = if *is_service { "Service" } else { "Pod" };
    let identity =
        Identity { object: Some(format!("{kind} {namespace}/{name}")), aliases: Vec::new() };
    (Target::new(host.as_bytes(), *port), identity)
}
