//! Failures that wait to be judged, and the later events that show one to be harmless.

use std::collections::VecDeque;
use std::time::Duration;

use proxywatch_dialects::{AuthSchemes, Host, Target};

use super::names::ResolvedNames;
use crate::bounded::Quota;
use crate::traffic::decode::{Answer, Outcome, Request, is_expansion};
use crate::traffic::observation::{ConnectionOrigin, Time};

/// How long a client has to succeed in another way.
const GRACE: Duration = Duration::from_secs(2);
/// The same after a request for credentials, for which it may have to fetch a ticket.
const GRACE_FOR_CREDENTIALS: Duration = Duration::from_secs(6);
/// A client that gives up sooner has changed its mind, or has won a race between two addresses. A
/// timeout of one second runs from before the lookup, so the connection gets a little less.
pub(crate) const LEAST_PATIENCE: Duration = Duration::from_millis(900);
/// A further failure is not judged, or takes the place of the largest tenant's latest.
const MAX_TROUBLES: usize = 1024;
const MAX_PER_TENANT: usize = 128;

#[derive(Debug)]
pub(crate) enum Symptom {
    /// An attempt to connect ended so.
    NoConnection(Outcome),
    /// A lookup of this name failed.
    NoAddress(String),
    /// A TLS handshake was answered in plain HTTP.
    PlainAnswerToTls,
    /// A process that uses the network has a proxy's URL that cannot work.
    InvalidUrl,
    /// The client gave up on the certificate in the tunnel that `request` opened.
    CertificateRejected {
        request: Request,
        answer: Answer,
        /// Stands for the program and the host.
        pair: u64,
    },
    /// The proxy did not forward an external request.
    TurnedAway {
        request: Request,
        answer: Answer,
        /// The schemes in which it has asked for credentials.
        offered: AuthSchemes,
        /// The client has asked again, and has not been turned away since.
        is_retried: bool,
    },
}

impl Symptom {
    /// The request, if the client got as far as making one.
    pub fn request(&self) -> Option<&Request> {
        match self {
            Self::TurnedAway { request, .. } | Self::CertificateRejected { request, .. } => {
                Some(request)
            }
            _ => None,
        }
    }

    /// Becomes its repeat. In the middle of a handshake, a proxy offers only the scheme in use.
    fn repeat_as(&mut self, mut new: Self) {
        if let (Self::TurnedAway { offered: before, .. }, Self::TurnedAway { offered, .. }) =
            (&*self, &mut new)
        {
            *offered = *before;
        }
        *self = new;
    }
}

#[derive(Debug)]
pub(crate) struct Trouble {
    pub symptom: Symptom,
    pub origin: ConnectionOrigin,
    /// When the first attempt began.
    pub started: Time,
    /// When the first attempt failed, and the last.
    pub first: Time,
    pub last: Time,
    pub count: u64,
    pub due: Time,
    /// See [`ConnectionOrigin::sender`].
    pub sender: u64,
}

impl Trouble {
    pub fn new(symptom: Symptom, origin: &ConnectionOrigin, time: Time) -> Self {
        let (due, sender) = (time.saturating_add(GRACE), origin.sender());
        Self {
            symptom,
            origin: *origin,
            started: time,
            first: time,
            last: time,
            count: 1,
            due,
            sender,
        }
    }

    /// How long after the first failure the client may still get over it.
    pub fn patience(&self) -> Duration {
        if self.wants_credentials() { GRACE_FOR_CREDENTIALS } else { Duration::ZERO }
    }

    fn wants_credentials(&self) -> bool {
        matches!(self.symptom, Symptom::TurnedAway { answer, .. } if answer.outcome == Outcome::AuthRequired)
    }

    fn is_repeated_by(&self, new: &Self) -> bool {
        use Symptom::{CertificateRejected, NoAddress, NoConnection, PlainAnswerToTls, TurnedAway};
        (self.sender, self.origin.server) == (new.sender, new.origin.server)
            && match (&self.symptom, &new.symptom) {
                (NoConnection(one), NoConnection(other)) => one == other,
                (NoAddress(one), NoAddress(other)) => one == other,
                (PlainAnswerToTls, PlainAnswerToTls) => true,
                (CertificateRejected { pair, .. }, CertificateRejected { pair: same, .. }) => {
                    pair == same
                }
                (
                    TurnedAway { request, answer, .. },
                    TurnedAway { request: again, answer: same, .. },
                ) => request.target == again.target && answer == same,
                _ => false,
            }
    }

    fn missed_name(&self) -> Option<&str> {
        match &self.symptom {
            Symptom::NoAddress(name) => Some(name),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Troubles {
    /// In the order of their arrival, which is nearly that of their deadlines.
    queue: VecDeque<Trouble>,
    tenants: Quota,
}

impl Default for Troubles {
    fn default() -> Self {
        Self { queue: VecDeque::new(), tenants: Quota::new(MAX_PER_TENANT) }
    }
}

impl Troubles {
    /// Returns whether there was room. A full queue makes some at the cost of its largest tenant.
    pub fn hold(&mut self, new: Trouble) -> bool {
        if let Some(earlier) = self.queue.iter_mut().find(|it| it.is_repeated_by(&new)) {
            earlier.symptom.repeat_as(new.symptom);
            earlier.last = new.last;
            earlier.count += new.count;
            return true;
        }
        let (tenant, is_full) = (new.origin.tenant(), self.queue.len() >= MAX_TROUBLES);
        if !self.tenants.has_room(tenant) || (is_full && self.displace_for(tenant).is_none()) {
            return false;
        }
        self.push(new);
        !is_full
    }

    fn displace_for(&mut self, tenant: u64) -> Option<Trouble> {
        let richest = self.tenants.richer_than(tenant)?;
        let place = self.queue.iter().rposition(|it| it.origin.tenant() == richest)?;
        self.tenants.give_back(richest);
        self.queue.remove(place)
    }

    /// Puts back a trouble that has just been taken.
    pub fn postpone(&mut self, trouble: Trouble, now: Time) {
        self.push(Trouble { due: now.saturating_add(GRACE), ..trouble });
    }

    fn push(&mut self, trouble: Trouble) {
        self.tenants.take(trouble.origin.tenant());
        self.queue.push_back(trouble);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.queue.front().map(|trouble| trouble.due)
    }

    pub fn take_due(&mut self, now: Time) -> Option<Trouble> {
        let trouble = self.queue.pop_front_if(|trouble| trouble.due <= now)?;
        self.tenants.give_back(trouble.origin.tenant());
        Some(trouble)
    }

    fn dismiss(&mut self, mut is_harmless: impl FnMut(&mut Trouble) -> bool) {
        self.queue.retain_mut(|trouble| {
            let is_dismissed = is_harmless(trouble);
            if is_dismissed {
                self.tenants.give_back(trouble.origin.tenant());
            }
            !is_dismissed
        });
    }

    /// A client has got through to a proxy, and may have asked it for `target`. So it has found the
    /// proxy on another address, has fallen back to it, or tries again.
    pub fn note_reached(
        &mut self,
        origin: &ConnectionOrigin,
        time: Time,
        target: Option<&Target>,
        names: &ResolvedNames,
    ) {
        if self.queue.is_empty() {
            return;
        }
        let (sender, wanted) = (origin.sender(), target.map(|it| &it.host));
        let is_for =
            |name: &str| matches!(wanted, Some(Host::Name(wanted)) if is_expansion(name, wanted));
        self.dismiss(|trouble| match &mut trouble.symptom {
            _ if trouble.sender != sender || trouble.started > time => false,
            Symptom::NoConnection(_) => {
                let (server, name) =
                    (trouble.origin.server, names.of(&trouble.origin, trouble.started));
                let may_be_same_proxy = name.is_none() || name == names.of(origin, time);
                (may_be_same_proxy && server.port() == origin.server.port())
                    || wanted == Some(&Host::Address(server.ip()))
                    || name.is_some_and(is_for)
            }
            // Ruby looks a name up to see whether it is local, and then uses the proxy.
            Symptom::NoAddress(name) => is_for(name),
            Symptom::PlainAnswerToTls | Symptom::CertificateRejected { .. } => false,
            Symptom::InvalidUrl => true,
            Symptom::TurnedAway { request, is_retried, .. } => {
                *is_retried |= target == Some(&request.target);
                false
            }
        });
    }

    /// The proxy has taken a client's credentials, so its challenges for `target` were no failures.
    pub fn note_admitted(&mut self, origin: &ConnectionOrigin, target: &Target) {
        if self.queue.is_empty() {
            return;
        }
        let sender = origin.sender();
        let is_for_it = |request: &Request| request.target.host == target.host;
        self.dismiss(|it| {
            it.sender == sender
                && it.wants_credentials()
                && it.symptom.request().is_some_and(is_for_it)
        });
    }

    pub fn note_challenge(&mut self, origin: &ConnectionOrigin, schemes: AuthSchemes) {
        let route = (origin.sender(), origin.server);
        for trouble in self.queue.iter_mut().filter(|it| (it.sender, it.origin.server) == route) {
            if let Symptom::TurnedAway { offered, .. } = &mut trouble.symptom {
                *offered = offered.union(schemes);
            }
        }
    }

    /// A resolver has found `name`, so its earlier misses on the search path were no failures.
    pub fn note_resolved(&mut self, name: &str, origin: &ConnectionOrigin, cluster_domain: &str) {
        // The cluster's domains come first on the path, and a bare name before or after them all.
        let is_same_walk = |missed: &str| {
            first_label(missed) == first_label(name)
                && (!name.ends_with(cluster_domain)
                    || missed.ends_with(cluster_domain)
                    || is_expansion(name, missed))
        };
        self.dismiss(|it| {
            it.origin.cgroup == origin.cgroup && it.missed_name().is_some_and(is_same_walk)
        });
    }

    /// Whether a miss of `name` says more than its sender's earlier ones. Of one walk along the
    /// search path, only the name that was really wanted is kept.
    pub fn is_new_miss(
        &mut self,
        name: &str,
        origin: &ConnectionOrigin,
        cluster_domain: &str,
    ) -> bool {
        let sender = origin.sender();
        let is_longer = |one: &str, other: &str| one != other && is_expansion(one, other);
        self.dismiss(|it| {
            it.sender == sender && it.missed_name().is_some_and(|it| is_longer(it, name))
        });
        let mut earlier =
            self.queue.iter().filter(|it| it.sender == sender).filter_map(Trouble::missed_name);
        // Some resolvers never ask for a name of one label as it stands.
        let is_same_walk = |missed: &str| {
            missed.ends_with(cluster_domain) && first_label(missed) == first_label(name)
        };
        !earlier.any(|missed| is_longer(name, missed) || is_same_walk(missed))
    }
}

fn first_label(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{
        ConnectionOrigin, GRACE, MAX_PER_TENANT, MAX_TROUBLES, Symptom, Time, Trouble, Troubles,
    };

    fn origin(cgroup: u64, port: u16) -> ConnectionOrigin {
        let server = ([203, 0, 113, 7], port).into();
        ConnectionOrigin {
            server,
            client: None,
            on_host: false,
            cgroup: Some(cgroup),
            caller: None,
        }
    }

    fn miss(name: &str) -> Trouble {
        Trouble::new(Symptom::NoAddress(name.into()), &origin(1, 53), Time::ZERO)
    }

    #[test]
    fn a_tenant_has_only_its_share_and_a_repeat_takes_no_room() {
        let mut troubles = Troubles::default();
        let trouble = |origin| Trouble::new(Symptom::PlainAnswerToTls, &origin, Time::ZERO);
        let mut hold = |cgroup, port| troubles.hold(trouble(origin(cgroup, port)));
        assert_eq!((0..1000).filter(|&port| hold(0, port)).count(), MAX_PER_TENANT);
        assert!(hold(0, 0));
        assert_eq!(
            (1..2000).filter(|&cgroup| hold(cgroup, 0)).count(),
            MAX_TROUBLES - MAX_PER_TENANT
        );
        assert_eq!(troubles.take_due(GRACE).unwrap().count, 2);
    }

    #[test]
    fn tenants_that_fill_the_queue_give_way_to_one_that_has_less() {
        let mut troubles = Troubles::default();
        let trouble = |origin| Trouble::new(Symptom::PlainAnswerToTls, &origin, Time::ZERO);
        let crawl = |troubles: &mut Troubles| {
            (0..4000).for_each(|n| _ = troubles.hold(trouble(origin(u64::from(n % 8), n))));
        };
        crawl(&mut troubles);
        troubles.hold(trouble(origin(99, 443)));
        crawl(&mut troubles);
        assert_eq!(troubles.queue.len(), MAX_TROUBLES);
        assert!(troubles.queue.iter().any(|it| it.origin.cgroup == Some(99)));
    }

    #[test]
    fn a_service_that_resolves_clears_its_own_walk_and_no_public_name() {
        let (mut troubles, origin) = (Troubles::default(), origin(1, 53));
        for name in ["api.example.com", "api.prod", "api.prod.shop.svc.cluster.local"] {
            troubles.hold(miss(name));
        }
        troubles.note_resolved("api.prod.svc.cluster.local", &origin, "cluster.local");
        let kept: Vec<_> = troubles.queue.iter().filter_map(Trouble::missed_name).collect();
        assert_eq!(kept, ["api.example.com"]);
    }

    #[test]
    fn of_a_walk_along_the_search_path_only_the_wanted_name_is_kept() {
        for (walk, wanted) in [
            ("a.org.ns.svc.cluster.local a.org.cluster.local a.org.corp.net a.org", "a.org"),
            ("a.org a.org.corp.net", "a.org"),
            ("db.ns.svc.cluster.local db.corp.net", "db.ns.svc.cluster.local"),
            ("api.a.org api.b.org", "api.a.org api.b.org"),
        ] {
            let (mut troubles, origin) = (Troubles::default(), origin(1, 53));
            for name in walk.split(' ') {
                if troubles.is_new_miss(name, &origin, "cluster.local") {
                    troubles.hold(miss(name));
                }
            }
            let kept: Vec<_> = troubles.queue.iter().filter_map(Trouble::missed_name).collect();
            assert_eq!(kept.join(" "), wanted);
        }
    }
}
