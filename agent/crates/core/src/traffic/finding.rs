//! One fault, in the form that scripts read.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_dialects::{Cause, Change, Diagnosis, Environment, Fault, Protocol};
use serde::{Deserialize, Serialize, Serializer};
use serde_with::skip_serializing_none;

use crate::diagnostic::{Digests, SettingOrigin, Severity};
use crate::traffic::attribute::Source;
use crate::traffic::classify::{Kind, KnownBy, is_unknown_short_name};
use crate::traffic::decode::Outcome;

/// Requests from one source to one target that met the same fault.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong.
    pub fault: Fault,
    /// How bad that is.
    pub severity: Severity,
    /// When the latest was sent.
    #[serde(serialize_with = "to_the_second")]
    pub time: Timestamp,
    /// How many requests this stands for.
    pub count: u64,
    /// How they were put to the proxy, if they got that far.
    pub protocol: Option<Protocol>,
    /// The proxy.
    pub proxy: Option<SocketAddr>,
    /// What it did, or how the attempt to connect ended.
    pub outcome: Outcome,
    /// Its latest HTTP status.
    pub status: Option<u16>,
    /// What the latest answer was that came after its request had been given up on.
    pub late_outcome: Option<Outcome>,
    /// The HTTP status of that answer.
    pub late_status: Option<u16>,
    /// For a misroute, whether the client then gave up on the certificate that it was shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub certificate_rejected: bool,
    /// Where they were meant to go. A client that cannot reach its proxy never says.
    pub target: Option<FoundTarget>,
    /// Who sent them.
    pub source: Source,
    /// Why, and what to change.
    #[serde(skip, default = "undiagnosed")]
    pub diagnosis: Arc<Diagnosis>,
    /// What sets the setting that is to be changed.
    #[serde(skip)]
    pub origin: Option<SettingOrigin>,
    /// The settings that the diagnosis was made from, which all processes that have them share.
    #[serde(skip)]
    pub settings: Option<Arc<Environment>>,
    /// Present when there were too many different findings, and this one stands for several.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub folded: bool,
}

fn undiagnosed() -> Arc<Diagnosis> {
    Arc::new(Diagnosis::new(Cause::Unknown, ""))
}

/// A finding at the moment of output, when its edits have met the sender's settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// The finding.
    pub finding: Finding,
    /// The new values, which mend its workload's other misroutes too.
    pub changes: Vec<Change>,
    /// The digests of the settings that it would have changed, as the sender has them.
    pub digests: Digests,
}

/// A target.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FoundTarget {
    /// What it is.
    pub kind: Kind,
    /// Its host, as the client spelled it.
    pub host: Option<String>,
    /// The address that a client connected to, when it skipped the proxy.
    pub address: Option<IpAddr>,
    /// Its port.
    pub port: Option<u16>,
    /// The Kubernetes object behind it.
    pub object: Option<String>,
    /// Why it is internal.
    pub known_by: Option<KnownBy>,
}

impl FoundTarget {
    /// Its host, if nothing but its sender says that it is internal.
    pub fn on_senders_word(&self) -> Option<String> {
        let host = self.host.as_ref()?;
        let is_on_word = match self.known_by? {
            KnownBy::SenderList | KnownBy::SenderEnvironment => true,
            _ => {
                self.kind == Kind::ShortName && is_unknown_short_name(host, self.object.as_deref())
            }
        };
        is_on_word.then(|| host.clone())
    }

    /// Its host or else its address, with its port, or else its object.
    pub fn place(&self) -> Option<String> {
        let Some(host) = self.host.clone().or_else(|| Some(self.address?.to_string())) else {
            return self.object.clone();
        };
        Some(match self.port {
            Some(port) if host.contains(':') => format!("[{host}]:{port}"),
            Some(port) => format!("{host}:{port}"),
            None => host,
        })
    }
}

/// Writes a time without fractions of a second.
pub fn to_the_second<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.0}"))
}
