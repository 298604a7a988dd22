//! The three faults, and their causes.

use serde::{Deserialize, Serialize};

/// What went wrong between a client and its proxy.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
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

/// Why a fault happened. Where several causes of a misroute fit, the first counts.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The process's environment was not read, or not far enough.
    Unknown,
    /// No variable or property names any proxy.
    ProxySetElsewhere,
    /// The client reads no list, or the list covers the target by its ordinary rules.
    ClientIgnoresNoProxy,
    /// The variable in the other letter case covers the target, but the client does not use it.
    VariableShadowed,
    /// The list is absent or empty.
    NoProxyUnset,
    /// Quotes, a wrong separator, a stray character or an unexpanded reference spoil the entry.
    MalformedList,
    /// An entry plainly means the target, but the client does not read it so.
    SyntaxUnsupported,
    /// The list covers the destination under another spelling.
    SpellingDiffers,
    /// Nothing in the list means the target.
    EntryMissing,
    /// The process has no proxy setting, on a node where others need one.
    ProxyUnset,
    /// Variables name a proxy, but the client reads none.
    ClientIgnoresVariables,
    /// The proxy is set in a letter case, or for a scheme, that the client does not read.
    VariableNotRead,
    /// An entry of the list covers a host that only the proxy can reach.
    ListTooBroad,
    /// The proxy refuses connections, does not answer them, or has no address.
    ProxyUnreachable,
    /// The same, for a proxy on a container's own loopback.
    ProxyOnLoopback,
    /// The client speaks TLS to a proxy that answers in plain HTTP.
    ProxySchemeWrong,
    /// The proxy asked for credentials, and no request succeeded after that.
    ProxyAuthFailed,
    /// The proxy refuses an external target.
    ProxyDenied,
}
