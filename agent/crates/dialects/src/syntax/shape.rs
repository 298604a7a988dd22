//! The layout of a request, which tells clients apart when they send no `User-Agent`.

use serde::{Deserialize, Serialize};

/// How a request was put to the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// HTTP `CONNECT`.
    HttpConnect,
    /// Any other HTTP method, with an absolute URL.
    Http,
    /// SOCKS4 or 4a.
    Socks4,
    /// SOCKS5.
    Socks5,
}

/// The headers whose presence, order and case differ between clients.
const TELLING: [&str; 6] =
    ["host", "user-agent", "accept", "accept-encoding", "connection", "proxy-connection"];

/// A request's HTTP version and the order and case of its telling headers. It holds no value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    http_10: bool,
    /// Four bits a header, the latest lowest: its place in [`TELLING`] from 1, plus 8 if in lower case.
    headers: u64,
}

impl Shape {
    /// The shape of an HTTP request with these header names, in the order sent.
    pub fn of<'a>(http_10: bool, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut shape = Self { http_10, headers: 0 };
        for name in names {
            shape.push(name.as_bytes());
        }
        shape
    }

    /// Notes the name of the next header.
    pub fn push(&mut self, name: &[u8]) {
        let known = TELLING.iter().zip(1..).find(|(k, _)| name.eq_ignore_ascii_case(k.as_bytes()));
        if let Some((lower_case, code)) = known {
            self.headers = self.headers << 4 | u64::from(name == lower_case.as_bytes()) << 3 | code;
        }
    }
}
