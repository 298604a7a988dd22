//! Finds an exec probe or a hook whose `curl` or `wget` would send its request to the proxy.

use proxywatch_dialects::{Client, Route, Target, Url, amend, clients_in_process, commonest_fault};

use super::examiner::CheckSubject;
use super::problem::{Location, NotJudged, Problem, ProblemCause, Severity};
use crate::attribute::Source;
use crate::attribute::exec_probe::simple_commands;
use crate::audit::{Destination, Judge};
use crate::classify::Classifier;
use crate::settings::manifest::WrittenProbe;

/// A request that a command makes.
struct Fetch {
    program: &'static str,
    by_busybox: bool,
    is_secure: bool,
    /// The host and the port, as they are written.
    authority: String,
}

pub(super) fn examine(
    probe: &WrittenProbe,
    subject: &CheckSubject<'_>,
    classifier: &Classifier,
    judge: &Judge,
) -> Result<Vec<Problem>, NotJudged> {
    let location = Location { line: probe.line, ..subject.location.clone() };
    let mut problems = Vec::new();
    for fetch in fetches(&probe.command) {
        // A port that a variable gives makes no difference to an ordinary list.
        let authority = fetch.authority.split(":$").next().unwrap_or_default();
        if authority.contains('$') {
            let reason = format!("the {} asks for a host that a variable gives", probe.title);
            return Err(NotJudged { location: Some(location), reason });
        }
        let target = Target::parse(authority.as_bytes());
        let Some(kind) = classifier.classify(&target) else { continue };
        let port = target.port.unwrap_or(if fetch.is_secure { 443 } else { 80 });
        let destination = Destination { kind, host: target.host.to_string(), port };
        let source = Source { process: Some(fetch.program.to_owned()), ..subject.source.clone() };
        if !judge.allows(&source, &destination) {
            let url = Url::new(fetch.is_secure, &target.spelling, Some(port));
            problems.extend(problem(probe, subject, &fetch, (&url, &destination.host), &location));
        }
    }
    Ok(problems)
}

fn problem(
    probe: &WrittenProbe,
    subject: &CheckSubject<'_>,
    fetch: &Fetch,
    (url, host): (&Url, &str),
    location: &Location,
) -> Option<Problem> {
    let environment = &subject.environment;
    let has_busybox = ["alpine", "busybox"].iter().any(|name| subject.image.contains(name));
    let is_busybox = fetch.by_busybox || (fetch.program == "wget" && has_busybox);
    let clients = clients_in_process(if is_busybox { "busybox" } else { fetch.program })?;
    let is_proxied = |client: &Client| client.route(environment, url) == Route::Proxy;
    let proxying: Vec<_> = clients.iter().copied().filter(is_proxied).collect();
    let (cause, why) = commonest_fault(environment, &proxying, url)?;
    let is_sure = proxying.len() == clients.len() && environment.is_complete();
    let advice = Some(amend(environment, &proxying, &[host]).fix).filter(|it| !it.is_empty());
    let remedy = proxying.iter().find_map(|client| client.remedy()).map(str::to_owned);
    let fix = remedy.or(advice).unwrap_or_else(|| "use an httpGet probe".to_owned());
    let verb = if is_sure { "would" } else { "may" };
    Some(Problem {
        severity: Severity::error_if(is_sure),
        location: location.clone(),
        cause: ProblemCause::OfRequest(cause),
        summary: format!("the {} {verb} send {url} to the proxy: {why}", probe.title),
        fix,
    })
}

/// The requests of a command, and of the script that it gives a shell.
fn fetches(command: &[String]) -> Vec<Fetch> {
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
    undecided.filter_map(|words| fetch(words)).collect()
}

fn fetch(words: &[String]) -> Option<Fetch> {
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
    let rest = url.split_once("://").map_or(&**url, |(_, rest)| rest);
    let after_credentials = rest.rsplit('@').next()?;
    Some(Fetch {
        program,
        by_busybox: words[..at].last().is_some_and(|word| is(word, "busybox")),
        is_secure: url.starts_with("https:"),
        authority: after_credentials.split(['/', '?', '#']).next()?.to_owned(),
    })
}
