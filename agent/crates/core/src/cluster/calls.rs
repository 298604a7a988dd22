//! Finds the requests that a container's spec shows it to make.

use proxywatch_dialects::{Url, is_proxy_setting};

use super::probe_kind::ProbeKind;
use crate::traffic::attribute::exec_probe::simple_commands;

/// How many of one container's URLs are looked at.
const MAX_CALLS: usize = 16;

/// A request that a container's spec names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Call {
    /// The probe or the hook that makes it, and its program. Without, the container's own code does.
    pub by: Option<(ProbeKind, &'static str)>,
    /// Where it goes, unless a variable gives its host.
    pub url: Option<Url>,
}

/// The URLs in these arguments and `NAME=value` variables. One that is a proxy's is no call.
pub(super) fn in_words<'a>(words: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Call> {
    let urls = words.filter(|(name, _)| !is_proxy_setting(name)).filter_map(|(name, value)| {
        let (before, url) =
            value.split_at(value.find("http://").or_else(|| value.find("https://"))?);
        let is_of_proxy = [name, before].iter().any(|it| it.to_ascii_lowercase().contains("proxy"));
        let (url, rest) = url.split_at(url.find([' ', ',', '"', '\'', '\n']).unwrap_or(url.len()));
        // One of those characters may be in a password, whose start would then pass for a host.
        let next_word = rest.split_whitespace().next().unwrap_or_default();
        let is_cut = next_word.contains('@') && !next_word.contains("://");
        url.parse().ok().filter(|_| !is_of_proxy && !is_cut)
    });
    let mut calls: Vec<_> =
        urls.take(MAX_CALLS).map(|url| Call { by: None, url: Some(url) }).collect();
    calls.sort();
    calls.dedup();
    calls
}

/// The requests of a probe's `curl` or `wget`, also in the script that it gives a shell.
pub(super) fn of_probe(kind: ProbeKind, command: &[String], image: &str) -> Vec<Call> {
    let is_script_flag = |word: &String| word.starts_with('-') && word.ends_with('c');
    let is_shell = command.iter().take(3).any(|word| word.ends_with("sh"));
    let script =
        command.iter().skip_while(|word| !is_script_flag(word)).nth(1).filter(|_| is_shell);
    let commands = script.map_or_else(|| vec![command.to_vec()], |script| simple_commands(script));
    // A command that changes the settings, or names a proxy or none, decides its route by itself.
    let decides = |word: &String| {
        let name = word.split('=').next().unwrap_or_default().to_ascii_lowercase();
        name.ends_with("_proxy")
            || word.starts_with("-Y")
            || ["--proxy", "--no-proxy", "--noproxy", "--unix-socket"].contains(&&*name)
    };
    let undecided = commands.iter().take_while(|words| !words.iter().any(decides));
    undecided.filter_map(|words| fetch(kind, words, image)).take(MAX_CALLS).collect()
}

fn fetch(kind: ProbeKind, words: &[String], image: &str) -> Option<Call> {
    let is = |word: &str, program: &str| word.rsplit(['/', '(']).next() == Some(program);
    let (at, program) = words.iter().enumerate().find_map(|(at, word)| {
        Some((at, ["curl", "wget"].into_iter().find(|program| is(word, program))?))
    })?;
    let arguments = &words[at + 1..];
    if arguments.iter().any(|word| word == "-x") && program == "curl" {
        return None;
    }
    let has_scheme = |word: &&String| word.starts_with("http://") || word.starts_with("https://");
    let is_local = |word: &&String| word.starts_with("localhost") || word.starts_with("127.");
    let url = arguments.iter().find(has_scheme).or_else(|| arguments.iter().find(is_local))?;
    let scheme = if has_scheme(&url) { "" } else { "http://" };
    // A port that a variable gives makes no difference to an ordinary list.
    let url =
        url.rsplit_once(":$").filter(|(_, rest)| !rest.contains('@')).map_or(&**url, |it| it.0);
    let is_busybox = words[..at].last().is_some_and(|word| is(word, "busybox"))
        || (program == "wget" && ["alpine", "busybox"].iter().any(|name| image.contains(name)));
    let by = Some((kind, if is_busybox { "busybox" } else { program }));
    Some(Call { by, url: format!("{scheme}{url}").parse().ok() })
}
