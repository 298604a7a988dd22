//! A first look at a segment, which decides whether a connection leads to a proxy, and where reading
//! can begin on one that was joined late. `agent-ebpf` includes this file by path.

/// How every HTTP/2 connection without TLS begins.
pub const HTTP2_PREFACE: [u8; 8] = *b"PRI * HT";

/// What the first 16 bytes of a segment look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    ProxyRequest,
    WebRequest,
    Other,
}

impl Start {
    #[inline]
    pub fn of(bytes: &[u8; 16]) -> Self {
        if starts(bytes, *b"CONNECT ") { Self::ProxyRequest } else { Self::by_target(bytes) }
    }

    fn by_target(bytes: &[u8; 16]) -> Self {
        for at in 0..13 {
            match bytes[at] {
                b'A'..=b'Z' | b'-' => {}
                b' ' if at >= 3 => {
                    return match [bytes[at + 1], bytes[at + 2] | 0x20, bytes[at + 3] | 0x20] {
                        [b'/' | b'*', ..] => Self::WebRequest,
                        [b'h' | b'H', b't', b't'] | [b'f' | b'F', b't', b'p'] => Self::ProxyRequest,
                        _ => Self::Other,
                    };
                }
                _ => break,
            }
        }
        Self::Other
    }
}

/// What the first segment of a connection to an unknown server looks like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// Only a proxy is spoken to like this.
    Proxy,
    /// `CONNECT` with a path: Go's RPC, or a client that asks its proxy for a Unix socket.
    ConnectToPath,
    /// A TLS handshake, with any server or with an `https://` proxy.
    Tls,
    Other,
}

impl Opening {
    /// Judges a segment of `length` bytes that starts with `bytes`.
    ///
    /// Every connection of the node is judged, and other protocols start much like these do:
    /// DCE/RPC and Cassandra with a 4 or a 5, MongoDB with any byte, and NATS with `CONNECT {`.
    #[inline]
    #[expect(clippy::doc_markdown, reason = "MongoDB is a name")]
    pub fn of(bytes: &[u8; 16], length: u32) -> Self {
        let is_proxy = match *bytes {
            [0x16, 3, ..] => return Self::Tls,
            [5, methods, ..] => methods > 0 && length == 2 + u32::from(methods),
            [4, 1, high, low, ..] => high | low != 0 && (9..=MAX_SOCKS4).contains(&length),
            _ if starts(bytes, *b"CONNECT ") => match bytes[8] {
                b'/' => return Self::ConnectToPath,
                first => first != b'{',
            },
            _ => Start::of(bytes) == Start::ProxyRequest,
        };
        if is_proxy { Self::Proxy } else { Self::Other }
    }
}

/// The fixed part of a SOCKS4 request, a user's name and a host's, each at its longest.
const MAX_SOCKS4: u32 = 8 + 256 + 256;

#[inline]
pub fn starts(bytes: &[u8], text: [u8; 8]) -> bool {
    bytes.first_chunk().is_some_and(|start| u64::from_ne_bytes(*start) == u64::from_ne_bytes(text))
}
