//! The signs by which a client is recognised.

use crate::syntax::{Protocol, Shape};

/// Patterns for a word. A trailing `*` stands for any text, and a `#` for the client's version.
pub type Patterns = &'static [&'static str];

/// How one client gives itself away.
#[derive(Clone, Copy, Debug)]
pub struct Recognition {
    /// Words of its `User-Agent`.
    pub user_agents: Patterns,
    /// Those of these words that name a whole program which takes its proxy from the environment.
    /// Any other names a library, which its program may give any proxy.
    pub program_agents: Patterns,
    /// The process names of such programs. They outweigh a `User-Agent`, which a flag can set to
    /// anything.
    pub programs: Patterns,
    /// The scripts, modules or archives that an interpreter is started with to run it, without
    /// their folder: `npm-cli.js`, `pip`, `agent.jar`.
    pub scripts: Patterns,
    /// The shared libraries that hold it or its runtime: `libcurl*`, `libjvm.so`.
    pub libraries: Patterns,
    /// The names of processes that have its runtime, and so may hold it.
    pub runtime: Patterns,
    /// The container images whose programs are built on it, without their tag.
    pub images: Patterns,
    pub layouts: &'static [RequestLayout],
    /// The versions of SOCKS that it speaks.
    pub socks: &'static [Protocol],
    /// Its other signs are those of a far commoner client, so they count only beside its script.
    pub needs_script: bool,
    /// What a program must do before it uses the proxy settings, in a sentence.
    pub opt_in: Option<&'static str>,
    /// Programs that are built on it but have a proxy setting of their own.
    pub own_settings: &'static [OwnSetting],
}

/// A program that does not take its proxy from the environment unless it is told to.
#[derive(Clone, Copy, Debug)]
pub struct OwnSetting {
    /// Its process names, and the words of its `User-Agent`.
    pub signs: Patterns,
    /// Where its proxy is set, in whole sentences.
    pub remark: &'static str,
}

/// The headers that a client sends with one kind of request, in their order and letter case.
#[derive(Clone, Copy, Debug)]
pub struct RequestLayout {
    protocol: Protocol,
    http_10: bool,
    headers: &'static [&'static str],
}

impl RequestLayout {
    /// A `CONNECT` in HTTP/1.0, without headers.
    pub const BARE_CONNECT: Self = Self { http_10: true, ..Self::connect(&[]) };

    pub const fn connect(headers: &'static [&'static str]) -> Self {
        Self { protocol: Protocol::HttpConnect, http_10: false, headers }
    }

    pub const fn plain(headers: &'static [&'static str]) -> Self {
        Self { protocol: Protocol::Http, http_10: false, headers }
    }
}

impl Recognition {
    /// A client that shows no sign at all.
    pub const NONE: Self = Self {
        user_agents: &[],
        program_agents: &[],
        programs: &[],
        scripts: &[],
        libraries: &[],
        runtime: &[],
        images: &[],
        layouts: &[],
        socks: &[],
        needs_script: false,
        opt_in: None,
        own_settings: &[],
    };

    /// Whether the client is known to send requests that look like this.
    pub fn sends(&self, protocol: Protocol, shape: Shape) -> bool {
        let fits = |layout: &RequestLayout| {
            layout.protocol == protocol
                && Shape::of(layout.http_10, layout.headers.iter().copied()) == shape
        };
        self.socks.contains(&protocol) || self.layouts.iter().any(fits)
    }
}

/// If `word` fits one of `patterns`, the version in it, which may be empty.
pub fn version_in(word: &str, patterns: Patterns) -> Option<&str> {
    patterns.iter().find_map(|pattern| match (pattern.split_once('#'), pattern.strip_suffix('*')) {
        (Some((start, end)), _) => {
            // Yarn and pnpm write `npm/?` into their `User-Agent`, to say that they are not npm.
            word.strip_prefix(start)?.strip_suffix(end).filter(|version| *version != "?")
        }
        (_, Some(start)) => word.starts_with(start).then_some(""),
        _ => (word == *pattern).then_some(""),
    })
}
