//! What is kept of the value of a proxy setting. None of its text is, so any password is safe,
//! however badly it is escaped.

/// How a proxy is written, which decides whether a client can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ProxyKind {
    Empty,
    /// With `http://` or `https://`.
    Http,
    /// With the scheme of any version of SOCKS.
    Socks,
    /// With no scheme, or with another.
    Bare,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ProxyValue {
    pub kind: ProxyKind,
}

impl ProxyValue {
    pub fn new(text: &str) -> Self {
        let text = text.trim_start();
        let starts =
            |prefix: &str| text.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
        let kind = match text {
            "" => ProxyKind::Empty,
            _ if starts("http://") || starts("https://") => ProxyKind::Http,
            _ if starts("socks") && text.contains("://") => ProxyKind::Socks,
            _ => ProxyKind::Bare,
        };
        Self { kind }
    }
}
