//! The three faults, and their causes.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr, VariantNames};

/// What went wrong between a client and its proxy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, EnumMessage, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// Internal traffic went to the proxy.
    #[default]
    Misroute,
    /// External traffic skipped the proxy, and failed.
    Bypass,
    /// The proxy could not be used.
    ProxyFailure,
}

impl Fault {
    /// What it means, in a sentence.
    pub fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

/// Why a fault happens. Where several causes of a misroute fit, the first counts.
///
/// The manual's table of causes is made from each one's comment, and from its message, which is
/// the general remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, EnumIter, EnumMessage, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The process's variables could not be read, or not far enough.
    #[strum(message = "None is given.")]
    Unknown,
    /// No variable or JVM property names a proxy, so a flag, a kubeconfig or the code did.
    #[strum(message = "Remove the proxy there, or exempt the target there.")]
    ProxySetElsewhere,
    /// The client reads no list, or used the proxy although the list covers the target.
    #[strum(message = "Use the client's own setting, or upgrade it.")]
    ClientIgnoresNoProxy,
    /// The list in one letter case covers the target, but the client does not use that one.
    #[strum(message = "Give both letter cases the same value.")]
    VariableShadowed,
    /// The list is absent or empty.
    #[strum(message = "List the internal hosts.")]
    NoProxyUnset,
    /// Quotes, a wrong separator, a stray character or an unexpanded reference spoil the list.
    #[strum(message = "Leave nothing but commas between the entries.")]
    MalformedList,
    /// An entry plainly means the target, but the client does not understand its form.
    #[strum(message = "Add an entry in a form that the client reads.")]
    SyntaxUnsupported,
    /// The list has the target under another spelling, such as its address or a short name.
    #[strum(message = "Add the spelling that the client uses.")]
    SpellingDiffers,
    /// No entry of the list means the target.
    #[strum(message = "Add its suffix or its range.")]
    EntryMissing,
    /// The process has no proxy setting, on a node where others need one.
    #[strum(message = "Set the node's proxy, with a list for the cluster's own hosts.")]
    ProxyUnset,
    /// Variables name a proxy, but the client does not use them.
    #[strum(message = "Set a JVM's properties, Node's opt-in, or the program's own setting.")]
    ClientIgnoresVariables,
    /// The proxy is set in a letter case, or for a scheme, that the client does not read.
    #[strum(message = "Set the variable or property that the client reads.")]
    VariableNotRead,
    /// An entry of the list covers an external host.
    #[strum(message = "Remove the entry, unless the host is meant to be reached directly.")]
    ListTooBroad,
    /// The proxy refuses connections, does not answer them, or has no address.
    #[strum(message = "Check the proxy, or correct its address.")]
    ProxyUnreachable,
    /// The proxy is on a container's own loopback, where nothing listens.
    #[strum(message = "Use an address that the container can reach.")]
    ProxyOnLoopback,
    /// The client speaks TLS to a proxy that answers in plain HTTP.
    #[strum(message = "Write `http://` in place of `https://` in the proxy's URL.")]
    ProxySchemeWrong,
    /// The proxy asked for credentials, and no request succeeded after that.
    #[strum(message = "Correct the user name and the password.")]
    ProxyAuthFailed,
    /// The proxy offers only schemes that the client did not use, such as NTLM or Negotiate.
    #[strum(message = "Use a relay that speaks the scheme, or ask for an exception.")]
    ProxyAuthScheme,
    /// The proxy takes connections, and fails, hangs or closes for several unrelated hosts.
    #[strum(message = "Check the proxy, its DNS and its own way out.")]
    ProxyFailing,
    /// Inside tunnels, the client keeps giving up on the certificate, as when the proxy inspects TLS.
    #[strum(message = "Have the client trust the proxy's CA.")]
    CertificateRejected,
    /// The proxy refuses an external target, which may be policy.
    #[strum(message = "Ask the proxy's owners.")]
    ProxyDenied,
    /// The program that reads a file, such as systemd, ignores an assignment or a part of it.
    #[strum(message = "Write the assignment as that program expects.")]
    AssignmentDropped,
    /// The proxy's URL does not parse as it is meant, as when its password has a `#`.
    #[strum(message = "Write it as `http://host:port`, and percent-encode the password.")]
    ProxyUrlInvalid,
}

impl Cause {
    /// The fault that it leads to. An unknown cause may be that of a bypass too.
    pub fn fault(self) -> Fault {
        match self {
            _ if self < Self::ProxyUnset => Fault::Misroute,
            _ if self < Self::ProxyUnreachable => Fault::Bypass,
            _ => Fault::ProxyFailure,
        }
    }

    /// What it means, in a sentence.
    pub fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// What helps in general, in a sentence.
    pub fn remedy(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }
}
