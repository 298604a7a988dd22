//! `proxywatch explain`: whether a client with a given environment sends a URL to the proxy, and why.

use std::io::{self, ErrorKind, IsTerminal};
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::arg;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::diagnostic::{Diagnostic, Grounds, Present, changes};
use proxywatch_core::files::{FileSettings, Remark, read_settings};
use proxywatch_core::predict::list_for_newcomer;
use proxywatch_core::render::json::{Advice, WrittenDiagnosis};
use proxywatch_core::render::page::{LongRows, table, wrapped};
use proxywatch_core::render::{Card, text};
use proxywatch_core::traffic::classify::{Classifier, Layout};
use proxywatch_dialects::{
    Client, Decision, Diagnosis, Environment, Host, LIST_TOO_LONG, Route, Url, fatal_url, flaws,
    over_ssh, printable, route, sentences, why_skipped,
};
use serde::Serialize;
use tracing::warn;

use super::{Definition, Found, processes};
use crate::config::{Layers, Output, options, read_text};

pub const COMMAND: Definition = Definition {
    name: "explain",
    about: "Say which clients would send a URL to the proxy, and why",
    flags: &[&[options::CLIENT.flag, options::PID.flag, options::ENV_FILE.flag]],
    argument: Some(|| arg!(<URL> "An http, https or ssh URL")),
    examples: &[
        "proxywatch explain https://10.96.0.1/",
        "proxywatch explain http://localhost:8080/ --client curl@7.88 --pid 4711",
    ],
    handler: |layers| run(&layers).map(|()| Found(false)),
};

/// The variables of a process or a file, or else this command's own.
fn environment(layers: &Layers<'_>) -> Result<Environment> {
    match (layers.one(&options::PID)?, layers.one(&options::ENV_FILE)?) {
        (None, None) => {
            let entries = std::env::vars_os().map(|(name, value)| {
                [name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat()
            });
            Ok(Environment::whole(entries))
        }
        (Some(_), None) if !cfg!(target_os = "linux") => {
            bail!("--pid needs Linux; pass --env-file")
        }
        (Some(pid), None) => processes::environment(pid).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("there is no process {pid}"),
            _ => anyhow!(
                "cannot read the variables of process {pid}: {error}; \
                 run this as its user, or as root"
            ),
        }),
        (None, Some(path)) => {
            let name = printable(path.as_os_str().as_encoded_bytes());
            let settings = read_text(&path)
                .and_then(|text| Ok(read_settings(&path.to_string_lossy(), &text)?));
            let settings = settings.with_context(|| format!("--env-file {name}"))?;
            warn_about(&name, &settings);
            Ok(settings.environment())
        }
        (Some(_), Some(_)) => bail!("pass --pid or --env-file, not both"),
    }
}

/// Says what the file's consumer ignores, and what the file alone does not tell.
fn warn_about(file: &str, settings: &FileSettings) {
    for Remark { line, summary, .. } in &settings.remarks {
        warn!("{file}:{line}: {summary}");
    }
    for (_, assignment) in FileSettings::in_force([settings]) {
        if let Some(doubt) = assignment.doubt() {
            warn!("{file}:{}: {doubt}", assignment.line);
        }
    }
    if let Some(line) = settings.includes_at {
        warn!("{file}:{line}: this brings in another file, which is not read");
    }
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Row {
    client: &'static str,
    versions: Option<String>,
    #[serde(flatten)]
    decision: Decision,
    measured: bool,
    caveat: Option<&'static str>,
    /// Why it skips the proxy, if the URL is external.
    bypass: Option<WrittenDiagnosis>,
}

fn run(layers: &Layers<'_>) -> Result<()> {
    let text = layers.matches.get_one::<String>("URL").context("no URL")?;
    // Git also writes it as `git@host:path`.
    let short_form =
        || Some(text.split_once('@')?.1.split_once(':')?.0).filter(|_| !text.contains("://"));
    let after_ssh = ["ssh://", "git+ssh://"]
        .iter()
        .find_map(|scheme| text.strip_prefix(scheme))
        .or_else(short_form);
    let url: &Url =
        &after_ssh.map_or_else(|| text.parse(), |it| format!("https://{it}").parse())?;
    let (output, environment) = (layers.output()?, Arc::new(environment(layers)?));
    ensure!(!environment.has_cut_list(), "cannot explain this: {LIST_TOO_LONG}");
    for flaw in flaws(&environment).iter().filter(|flaw| flaw.certain) {
        warn!("{}. {}", flaw.summary, sentences(&flaw.fix).join(" "));
    }
    if after_ssh.is_some() {
        return explain_ssh(url, &environment, output);
    }
    let clients =
        layers.one(&options::CLIENT)?.map_or_else(|| Client::all().collect(), |it| vec![it]);
    let clients = clients.iter().copied();
    let present = [Present::Read(Arc::clone(&environment))];
    let cluster_list =
        is_external(url).then(|| list_for_newcomer(&Layout::default(), &Snapshot::default()));
    // No other fix helps until the proxy's URL is valid.
    let bypass = |client| {
        let skipped = why_skipped(client, &environment, url, cluster_list.as_ref()?)?;
        fatal_url(&environment).or(Some(skipped))
    };
    let row = |client: Client| Row {
        client: client.name(),
        versions: client.versions(),
        decision: route(client, &environment, url),
        measured: !client.measured().is_empty(),
        caveat: client.caveat(),
        bypass: bypass(client).map(|it| written(it, &present)),
    };
    if output == Output::Json {
        let line = |client| Ok(serde_json::to_string(&row(client))? + "\n");
        return super::print(&clients.map(line).collect::<Result<String>>()?);
    }
    let cells = |client: Client| {
        let Row { decision, measured, caveat, .. } = row(client);
        let notes: Vec<_> =
            caveat.into_iter().chain((!measured).then_some("not measured")).collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!(" [{}]", notes.join("; ")) };
        [client.to_string(), decision.route.to_string(), decision.reason + &notes]
    };
    let skipping = clients.clone().filter_map(|client| Some((client.name(), bypass(client)?)));
    super::print_styled(&(routes(clients.map(cells)) + &bypasses(skipping, &present[0])))
}

/// No variable has a say in the route of SSH, so one row stands for every client.
fn explain_ssh(url: &Url, environment: &Arc<Environment>, output: Output) -> Result<()> {
    const CLIENT: &str = "ssh";
    let present = [Present::Read(Arc::clone(environment))];
    let bypass = (environment.names_proxy() && is_external(url)).then(|| over_ssh(environment));
    let (route, reason) = (Route::Direct, "SSH does not use the proxy variables".to_owned());
    if output == Output::Json {
        let row = Row {
            client: CLIENT,
            versions: None,
            decision: Decision { route, reason },
            measured: true,
            caveat: None,
            bypass: bypass.map(|it| written(it, &present)),
        };
        return super::print(&(serde_json::to_string(&row)? + "\n"));
    }
    let table = routes([[CLIENT.to_owned(), route.to_string(), reason]].into_iter());
    super::print_styled(&(table + &bypasses(bypass.map(|it| (CLIENT, it)), &present[0])))
}

fn written(diagnosis: Diagnosis, present: &[Present]) -> WrittenDiagnosis {
    WrittenDiagnosis {
        advice: Advice::new(&diagnosis.fix, None, None, changes(&diagnosis.fix.edits, present)),
        diagnosis: Arc::new(diagnosis),
    }
}

fn routes(rows: impl Iterator<Item = [String; 3]>) -> String {
    let long_rows = if io::stdout().is_terminal() { LongRows::Wrapped } else { LongRows::Whole };
    table(["CLIENT", "ROUTE", "WHY"], rows, long_rows)
}

/// Whether nothing about the host of `url` suggests that it is meant to be reached directly.
fn is_external(url: &Url) -> bool {
    let target = url.target();
    let is_private = match target.host {
        Host::Address(IpAddr::V4(address)) => address.is_private(),
        Host::Address(IpAddr::V6(address)) => address.is_unique_local(),
        _ => false,
    };
    let classifier = Classifier::new(Layout::default(), Snapshot::default());
    !is_private && classifier.classify(&target).is_none()
}

/// A card for each fix, with the clients that need it.
fn bypasses(
    skipping: impl IntoIterator<Item = (&'static str, Diagnosis)>,
    present: &Present,
) -> String {
    let mut groups = Vec::<(Diagnosis, Vec<_>)>::new();
    for (client, diagnosis) in skipping {
        match groups.iter_mut().find(|(known, _)| known.fix == diagnosis.fix) {
            Some((_, names)) => names.push(client),
            None => groups.push((diagnosis, vec![client])),
        }
    }
    let card = |(diagnosis, mut names): (Diagnosis, Vec<&str>)| {
        names.dedup();
        let diagnostic = Diagnostic::predicted(diagnosis, Grounds::Supposed);
        format!("\n{}", text::card(&Card::supposing(&names, diagnostic, present.clone())))
    };
    let premise = "\nIf this host is internal, the direct route is right. If only the proxy can reach \
                   it, these clients would fail.";
    let cards = groups.into_iter().map(card).collect::<String>();
    if cards.is_empty() { cards } else { wrapped(premise) + &cards }
}
