//! The one function that says how bad a problem is.

use proxywatch_dialects::{Cause, Diagnosis, Edit};
use serde::{Deserialize, Serialize};

/// How bad a problem is. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// It is worth waking someone, or failing a build.
    Error,
    /// It may be harmless, or meant.
    Warning,
    /// It has been mended, or its workload has gone.
    None,
}

/// How a problem is known, with the facts beyond its diagnosis that bear on its severity.
#[derive(Clone, Copy, Debug)]
pub enum Grounds {
    /// An internal target was asked of the proxy.
    SeenMisroute {
        /// The proxy passed the request on.
        was_forwarded: bool,
        /// Nothing but the sender's own list calls the target internal.
        by_own_list_only: bool,
        /// The proxy is on loopback.
        is_proxy_local: bool,
    },
    /// A direct connection or a lookup failed.
    SeenBypass {
        /// The sender has a setting that names a proxy.
        has_proxy: bool,
        /// It is the container runtime or the kubelet.
        runs_the_node: bool,
        /// It only looked a name up.
        is_lookup: bool,
    },
    /// A proxy could not be used.
    SeenProxyFailure {
        /// Nothing shows it but tunnels that the client closed without a word.
        by_silence_alone: bool,
    },
    /// It was seen in pods that have been replaced, and nothing tells whether the new ones are better.
    Replaced,
    /// It was seen, and nothing that is there now would repeat it.
    Mended,
    /// A setting has a flaw, whatever is called.
    Setting,
    /// An internal target would go to the proxy.
    PredictedMisroute {
        /// At least three quarters of the subject's possible clients would send it there.
        is_usual: bool,
        /// The subject is known to call it.
        is_called: bool,
        /// The subject's list covers nothing at all or, for a pod, nothing of the cluster.
        is_list_useless: bool,
    },
    /// External requests would skip the proxy.
    PredictedBypass,
    /// It rests on something that is not known: that a request needs the proxy, or that nothing is
    /// added to a fragment.
    Supposed,
}

/// How bad `diagnosis` is on these `grounds`.
pub fn severity(diagnosis: &Diagnosis, grounds: Grounds) -> Severity {
    let is_error = match grounds {
        Grounds::Mended => return Severity::None,
        Grounds::Replaced | Grounds::Supposed => false,
        // Removal is proposed only where the entry cannot stand for a company's own hosts.
        _ if diagnosis.cause == Cause::ListTooBroad => {
            diagnosis.fix.edits.iter().any(|edit| matches!(edit, Edit::Remove { .. }))
        }
        Grounds::SeenMisroute { was_forwarded, by_own_list_only, is_proxy_local } => {
            !(was_forwarded && (by_own_list_only || is_proxy_local))
        }
        Grounds::SeenBypass { has_proxy, runs_the_node, is_lookup } => {
            (has_proxy || runs_the_node) && !(is_lookup && diagnosis.settings_suffice)
        }
        Grounds::SeenProxyFailure { by_silence_alone } => {
            diagnosis.cause != Cause::ProxyDenied && !by_silence_alone
        }
        Grounds::Setting => diagnosis.certain,
        Grounds::PredictedMisroute { is_usual, is_called, is_list_useless } => {
            is_usual && (is_called || is_list_useless)
        }
        // Nothing shows that the subject ever calls an external host.
        Grounds::PredictedBypass => false,
    };
    if is_error { Severity::Error } else { Severity::Warning }
}
