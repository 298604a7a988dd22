//! Where a proxy listens.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

/// A port, on one address or on any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    /// The address, or `None` for any.
    pub address: Option<IpAddr>,
    /// The port.
    pub port: u16,
}

impl Endpoint {
    /// Whether a connection to `destination` goes to this endpoint.
    pub fn matches(&self, destination: SocketAddr) -> bool {
        self.port == destination.port() && self.address.is_none_or(|a| a == destination.ip())
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(socket: SocketAddr) -> Self {
        let address = Some(socket.ip().to_canonical()).filter(|address| !address.is_unspecified());
        Self { address, port: socket.port() }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => SocketAddr::new(address, self.port).fmt(f),
            None => write!(f, "*:{}", self.port),
        }
    }
}
