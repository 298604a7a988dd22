//! What all readers share about a file's text.

use std::{error, fmt};

/// Why a file, or one document of it, cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    /// Where reading stopped, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub reason: String,
}

impl Broken {
    /// For a `text` that has a zero byte.
    pub(super) fn of_zero_byte(text: &str) -> Self {
        let before = text.split('\0').next().unwrap_or_default();
        let reason =
            "it has a zero byte, as UTF-16 without a byte order mark does; save it as UTF-8";
        Self::at(before.matches('\n').count() + 1, reason)
    }

    pub(super) fn at(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into() }
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

impl error::Error for Broken {}

/// A file from Windows is judged as it will be once Git or an editor has converted it.
pub(super) fn with_unix_lines(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') && !text.contains('\0') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Whether `text` has the name of a proxy setting in it.
pub(super) fn mentions_proxy(text: &str) -> bool {
    const NAMES: [&str; 9] = [
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
        "grpc_proxy",
        "}_proxy",
        "env_proxy",
        "proxyhost=",
        "proxyhosts=",
    ];
    let text = text.to_ascii_lowercase();
    NAMES.iter().any(|name| text.contains(name))
}

pub(super) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// The lines of `text` that have the name of a proxy setting and are no comment, with their numbers.
pub(super) fn mentions(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_comment = |line: &str| {
        line.trim_start().starts_with(['#', ';']) || line.trim_start().starts_with("//")
    };
    // Without a URL, `http-proxy` is most often a package.
    let has_field = |line: &str| {
        ["httpProxy", "httpsProxy", "noProxy", "\"no-proxy\""].iter().any(|it| line.contains(it))
            || (line.contains("://")
                && ["\"http-proxy\"", "\"https-proxy\""].iter().any(|it| line.contains(it)))
    };
    (1..)
        .zip(text.lines())
        .filter(move |(_, line)| (mentions_proxy(line) || has_field(line)) && !is_comment(line))
}

/// The lines to which a `proxywatch: ignore` comment applies.
pub(super) fn ignored_lines(text: &str) -> impl Iterator<Item = usize> {
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.contains("proxywatch: ignore"));
    marked.flat_map(|(number, line): (usize, &str)| match line.trim_start() {
        line if line.starts_with(['#', ';', '/']) => [number, number + 1],
        // An entry of `env` starts at its name.
        line if line.starts_with("value") => [number, number - 1],
        _ => [number; 2],
    })
}
