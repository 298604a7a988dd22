//! Reads what a client asked its proxy for, and what the proxy answered. Bytes in, events out.

mod answers;
mod body;
mod connection;
mod dns;
mod fields;
mod handshake;
mod http;
mod lines;
mod relay;
mod request_line;
mod requests;
mod socks;

pub use connection::Connection;
pub(crate) use dns::is_expansion;
pub use dns::{DnsAnswer, MAX_ADDRESSES};
pub use handshake::TunnelEnd;
use proxywatch_dialects::{AuthSchemes, Protocol, Shape, Target};
pub use relay::Relay;
pub use requests::MAX_HEAD;
use serde::{Deserialize, Serialize};
pub(crate) use socks::is_socks4_reply;
use strum::{EnumIter, IntoStaticStr};

/// What the proxy did with a request, or how an attempt to connect ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// It passed the request on.
    Forwarded,
    /// It refused.
    Denied,
    /// It asked for credentials.
    AuthRequired,
    /// It could not reach the target.
    Failed,
    /// It said nothing in time.
    NoAnswer,
    /// The kernel gave up on connecting.
    TimedOut,
    /// The connection was refused.
    Refused,
    /// A router or a firewall said that the address cannot be reached.
    Unreachable,
    /// The client gave up on connecting.
    Abandoned,
    /// The name has no address.
    NoSuchName,
    /// The process has no valid URL by which to reach its proxy.
    NotTried,
}

/// Why a connection to a proxy, or a part of one, could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unreadable {
    /// The proxy was never reached.
    ConnectFailed,
    /// It is not known where the next request starts.
    FramingLost,
    /// A request's head is longer than [`MAX_HEAD`].
    HeadTooLarge,
    /// The connection ended in the middle of a head or a SOCKS handshake.
    Incomplete,
    /// The connection was in use before the agent started.
    OpenedBeforeAgent,
    /// A request's host cannot be told from a password, a path or a query.
    TargetUnclear,
    /// The client speaks TLS to the proxy.
    Tls,
    /// The client speaks neither HTTP/1 nor SOCKS `CONNECT`.
    UnknownProtocol,
}

/// One request to a proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Its place among the connection's requests; the answer carries the same number.
    pub number: u64,
    /// How it was put.
    pub protocol: Protocol,
    /// Where it was meant to go.
    pub target: Target,
    /// The start of the `User-Agent` header. It is for recognising clients, never for output.
    pub user_agent: Option<String>,
    /// Its layout.
    pub shape: Shape,
    /// What it says that it is being relayed to.
    pub relay: Option<Box<Relay>>,
    /// The scheme of its credentials, if it has any.
    pub credentials: AuthSchemes,
}

impl Request {
    /// A first request that has no headers.
    pub fn new(protocol: Protocol, target: Target) -> Self {
        let (shape, credentials) = (Shape::default(), AuthSchemes::default());
        Self { number: 0, protocol, target, user_agent: None, shape, relay: None, credentials }
    }
}

/// The proxy's verdict on one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Answer {
    /// What it did.
    pub outcome: Outcome,
    /// The HTTP status.
    pub status: Option<u16>,
}

impl Answer {
    /// The proxy said nothing in time.
    pub const NONE: Self = Self { outcome: Outcome::NoAnswer, status: None };

    /// Whether the proxy neither passed the request on nor chose to turn it away.
    pub(crate) fn is_unserved(self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::NoAnswer)
    }
}

/// Something that a connection's bytes showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The client made a request.
    Request(Request),
    /// The proxy answered the request with this number.
    Answer(u64, Answer),
    /// The latest answer asked for credentials, in one of these schemes.
    Challenge(AuthSchemes),
    /// Requests may have been missed.
    Unreadable(Unreadable),
    /// The proxy answered a TLS handshake in plain HTTP.
    PlainAnswerToTls,
    /// This is all that the tunnel which the proxy has opened will show.
    TunnelEnded(TunnelEnd),
}
