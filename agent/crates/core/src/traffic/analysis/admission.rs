//! Decides which requests and blind spots count, by whether their server is known to be a proxy.
//! It is the one stage that adds to the table of proxies.

use std::hash::BuildHasher;

use super::waiting::SentRequest;
use crate::traffic::decode::{Answer, Unreadable};
use crate::traffic::knowledge::Knowledge;
use crate::traffic::observation::{ConnectionOrigin, Observation};
use crate::traffic::processes::ProcessInfo;
use crate::traffic::proxies::Standing;

/// What makes a server a proxy when neither the operator nor the cluster names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// Its client's own settings.
    #[default]
    Settings,
    /// The exchange alone. This is for a capture file, which has no settings and alerts nobody.
    Bytes,
}

/// What became of a request or a blind spot.
#[derive(Clone, Copy)]
pub(super) struct Admission {
    /// Whether its server is taken for a proxy.
    pub counts: bool,
    /// False if the server was new, and could not be listed. Each request then confirms it anew,
    /// so none is missed.
    pub had_room: bool,
}

/// Counts `asked` for its server if that is a proxy, is now shown to be one, or acts as one.
pub(super) fn admit(
    asked: &SentRequest,
    answer: Answer,
    trust: Trust,
    known: &mut Knowledge,
) -> Admission {
    let SentRequest { request, origin, process, sent, .. } = asked;
    let (suspect, process) = (known.suspect(origin), process.as_deref());
    let settings = process.and_then(ProcessInfo::environment);
    let is_vouched_for = || settings.is_some_and(|it| suspect.is_confirmed_by(request, it));
    let standing = known.proxies.standing(origin.server);
    let counts = match (standing, trust) {
        (Standing::Configured { .. }, _) => true,
        // One client's word must not turn another's database traffic into requests.
        (Standing::Found { .. }, _) => {
            suspect.is_asked_as_proxy(request, answer) || is_vouched_for()
        }
        (Standing::Unknown, Trust::Bytes) => suspect.is_plainly_a_proxy(request, answer),
        (Standing::Unknown, Trust::Settings) => is_vouched_for(),
    };
    let had_room = if counts && standing == Standing::Unknown {
        known.proxies.confirm(origin.server, owner(origin, process), *sent)
    } else if !counts && suspect.acts_as_proxy(request, answer) {
        known.proxies.count_unconfirmed(origin.server, owner(origin, process), *sent)
    } else {
        true
    };
    if counts {
        known.proxies.count(origin.server, *sent);
    }
    Admission { counts, had_room }
}

/// A blind spot counts, unless it may be ordinary traffic to a server that a pod has merely
/// called its proxy.
pub(super) fn admit_unread(
    reason: Unreadable,
    follows_request: bool,
    seen: &Observation<'_>,
    known: &mut Knowledge,
) -> Admission {
    let (origin, process) = (&seen.origin, known.processes.get(&seen.origin));
    let (suspect, process) = (known.suspect(origin), process.as_deref());
    let settings = process.and_then(ProcessInfo::environment);
    let standing = known.proxies.standing(origin.server);
    let counts = match (standing, settings) {
        (Standing::Configured { .. }, _) => true,
        (Standing::Found { .. }, Some(settings)) => {
            follows_request || suspect.is_named_in(settings)
        }
        (Standing::Found { named, is_used }, None) => {
            let pods = &known.classifier.snapshot().pods;
            let pod = origin.client.and_then(|address| pods.by_address(address));
            is_used || pod.zip(named).is_some_and(|(pod, it)| pod.proxies.contains(it))
        }
        (Standing::Unknown, Some(settings)) if reason == Unreadable::Tls => {
            suspect.is_confirmed_by_tls(settings)
        }
        (Standing::Unknown, _) => false,
    };
    let is_new = counts && standing == Standing::Unknown;
    let had_room =
        !is_new || known.proxies.confirm(origin.server, owner(origin, process), seen.time);
    Admission { counts, had_room }
}

/// Whose share of the table a found proxy takes. A pod's containers can restart without end.
fn owner(origin: &ConnectionOrigin, process: Option<&ProcessInfo>) -> u64 {
    match process.and_then(|it| it.lineage.owner.pod_uid.as_ref()) {
        Some(pod) => foldhash::quality::FixedState::default().hash_one(pod),
        None => origin.tenant(),
    }
}
