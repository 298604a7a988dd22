//! The first line of an HTTP/1 request.
//!
//! A strict parser would drop the very requests that matter here, such as a `CONNECT` without a
//! host, and would need the whole head in memory.

use proxywatch_dialects::{Protocol, Target};

/// What a method means for the framing of its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Method {
    Connect,
    Head,
    #[default]
    Other,
}

#[derive(Debug)]
pub(super) struct RequestLine<'a> {
    pub method: Method,
    pub target: &'a [u8],
    pub http_10: bool,
}

impl<'a> RequestLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (rest, http_10) = without_version(line)?;
        let (method, target) = rest.split_at(memchr::memchr(b' ', rest).unwrap_or(rest.len()));
        let valid = !method.is_empty() && method.iter().copied().all(is_token);
        let method = Method::of(|name| method.eq_ignore_ascii_case(name));
        valid.then(|| Self { method, target: target.trim_ascii(), http_10 })
    }

    /// Finds a request to a proxy at the end of a line that may start with the rest of a body.
    pub fn recover(line: &'a [u8]) -> Option<Self> {
        let (rest, http_10) = without_version(line)?;
        let (before, target) = rest.split_at(memchr::memrchr(b' ', rest)?);
        before.last().filter(|last| last.is_ascii_uppercase())?;
        let method = Method::of(|name| before.ends_with(name));
        Some(Self { method, target: &target[1..], http_10 }).filter(|l| l.protocol().is_some())
    }

    /// How the request addresses a proxy, or `None` if it addresses a web server.
    pub fn protocol(&self) -> Option<Protocol> {
        match self.method {
            Method::Connect => Some(Protocol::HttpConnect),
            _ => Target::is_absolute(self.target).then_some(Protocol::Http),
        }
    }
}

impl Method {
    fn of(is: impl Fn(&[u8]) -> bool) -> Self {
        if is(b"CONNECT") {
            Self::Connect
        } else if is(b"HEAD") {
            Self::Head
        } else {
            Self::Other
        }
    }
}

/// Whether a request could start with these bytes.
pub(super) fn could_start(bytes: &[u8]) -> bool {
    let bytes = bytes.trim_ascii_start();
    bytes.iter().take(64).take_while(|&&b| b != b' ').copied().all(is_token)
}

/// Whether these bytes start as a request to a proxy does, even if its first line goes on.
pub(super) fn starts_request(bytes: &[u8]) -> bool {
    let method_length = bytes.iter().take(64).take_while(|b| b.is_ascii_uppercase()).count();
    match bytes.split_at(method_length) {
        (b"CONNECT", [b' ', ..]) => true,
        ([_, ..], [b' ', target @ ..]) => Target::is_absolute(target),
        _ => false,
    }
}

fn without_version(line: &[u8]) -> Option<(&[u8], bool)> {
    let (minor, rest) = line.split_last().filter(|(minor, _)| minor.is_ascii_digit())?;
    Some((rest.strip_suffix(b" HTTP/1.")?, *minor == b'0'))
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)
}
