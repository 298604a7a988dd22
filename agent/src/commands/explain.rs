//! `proxywatch explain`: whether a client with a given environment sends a URL to the proxy, and why.

use std::io::{self, ErrorKind, IsTerminal};
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::arg;
use proxywatch_core::classify::{Classifier, Layout};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::settings::{FileSettings, Remark};
use proxywatch_dialects::{
    Cause, Client, Decision, Diagnosis, Environment, Host, LIST_TOO_LONG, ListBound, Place, Target,
    Url, flaws, printable, route, why_skipped,
};
use serde::Serialize;
use tracing::warn;

use super::{Definition, Found, processes};
use crate::config::{Format, Layers, options, read_settings};
use crate::report::text::{self, LongRows};

pub const COMMAND: Definition = Definition {
    name: "explain",
    about: "Say which clients would send a URL to the proxy, and why",
    flags: &[&[options::CLIENT.flag, options::PID.flag, options::ENV_FILE.flag]],
    argument: Some(|| arg!(<URL> "An http or https URL")),
    examples: &[
        "proxywatch explain https://10.96.0.1/",
        "proxywatch explain http://localhost:8080/ --client curl@7.88 --pid 4711",
    ],
    handler: |layers| run(&ExplainSettings::new(&layers)?).map(|()| Found(false)),
};

struct ExplainSettings {
    url: Url,
    clients: Vec<Client>,
    variables: VariableSource,
    output: Format,
}

enum VariableSource {
    OwnEnvironment,
    Process(u32),
    File(PathBuf),
}

impl ExplainSettings {
    fn new(layers: &Layers<'_>) -> Result<Self> {
        let client = layers.one(&options::CLIENT)?;
        Ok(Self {
            url: layers.matches.get_one::<String>("URL").context("no URL")?.parse()?,
            clients: client.map_or_else(|| Client::all().collect(), |client| vec![client]),
            variables: match (layers.one(&options::PID)?, layers.one(&options::ENV_FILE)?) {
                (None, None) => VariableSource::OwnEnvironment,
                (Some(pid), None) => VariableSource::Process(pid),
                (None, Some(path)) => VariableSource::File(path),
                (Some(_), Some(_)) => bail!("pass --pid or --env-file, not both"),
            },
            output: layers.output()?,
        })
    }
}

impl VariableSource {
    fn read(&self) -> Result<Environment> {
        match self {
            Self::OwnEnvironment => {
                let entries = std::env::vars_os()
                    .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
                Ok(Environment::within(ListBound::Linux, entries, true))
            }
            Self::Process(pid) => {
                processes::environment(*pid).map_err(|error| match error.kind() {
                    ErrorKind::NotFound => anyhow!("there is no process {pid}"),
                    _ => anyhow!(
                        "cannot read the variables of process {pid}: {error}; \
                     run this as its user, or as root"
                    ),
                })
            }
            Self::File(path) => {
                let name = printable(path.as_os_str().as_bytes());
                let settings = read_settings(path).with_context(|| format!("--env-file {name}"))?;
                warn_about(&name, &settings);
                Ok(settings.environment())
            }
        }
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
    for flaw in flaws(&settings.environment()).iter().filter(|it| it.cause == Cause::MalformedList)
    {
        warn!("{file}: {}", flaw.summary);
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
    bypass: Option<Diagnosis>,
}

fn run(settings: &ExplainSettings) -> Result<()> {
    let environment = settings.variables.read()?;
    ensure!(!environment.has_cut_list(), "cannot explain this: {LIST_TOO_LONG}");
    let clients = settings.clients.iter().copied();
    let is_external = is_external(&settings.url);
    let bypass = |client| {
        is_external.then(|| why_skipped(client, &environment, &settings.url, &Place::Unknown))?
    };
    let row = |client: Client| Row {
        client: client.name(),
        versions: client.versions(),
        decision: route(client, &environment, &settings.url),
        measured: !client.measured().is_empty(),
        caveat: client.caveat(),
        bypass: bypass(client),
    };
    super::print(&match settings.output {
        Format::Json => clients
            .map(|client| Ok(serde_json::to_string(&row(client))? + "\n"))
            .collect::<Result<_>>()?,
        Format::Text => {
            let cells = |client: Client| {
                let Row { decision, measured, caveat, .. } = row(client);
                let notes: Vec<_> = caveat
                    .filter(|note| !decision.reason.contains(note))
                    .into_iter()
                    .chain((!measured).then_some("not measured"))
                    .collect();
                let notes = if notes.is_empty() {
                    String::new()
                } else {
                    format!(" [{}]", notes.join("; "))
                };
                [client.to_string(), decision.route.to_string(), decision.reason + &notes]
            };
            let skipping = clients.clone().filter_map(|client| Some((client, bypass(client)?)));
            let long_rows =
                if io::stdout().is_terminal() { LongRows::Wrapped } else { LongRows::Whole };
            let table = text::table(["CLIENT", "ROUTE", "WHY"], clients.map(cells), long_rows);
            table + &bypasses(skipping)
        }
    })
}

/// Whether nothing about the host of `url` suggests that it is meant to be reached directly.
fn is_external(url: &Url) -> bool {
    let target = Target::parse(url.to_string().as_bytes());
    let is_private = match target.host {
        Host::Address(IpAddr::V4(address)) => address.is_private(),
        Host::Address(IpAddr::V6(address)) => address.is_unique_local(),
        _ => false,
    };
    let classifier = Classifier::new(Layout::default(), Snapshot::default());
    !is_private && classifier.classify(&target).is_none()
}

/// A paragraph for each fix, with the clients that need it.
fn bypasses(skipping: impl Iterator<Item = (Client, Diagnosis)>) -> String {
    let mut groups = Vec::<(Diagnosis, Vec<_>)>::new();
    for (client, diagnosis) in skipping {
        match groups.iter_mut().find(|(known, _)| known.fix == diagnosis.fix) {
            Some((_, names)) => names.push(client.name()),
            None => groups.push((diagnosis, vec![client.name()])),
        }
    }
    let paragraph = |(diagnosis, mut names): (Diagnosis, Vec<&str>)| {
        names.dedup();
        let Diagnosis { cause, summary, fix, .. } = diagnosis;
        let lines = [
            format!(
                "If this host is internal, the direct route is right. If only the proxy can reach \
                 it, {} would fail ({cause}).",
                names.join(", ")
            ),
            format!("why: {summary}"),
            format!("fix: {}", fix.unwrap_or_default()),
        ];
        format!("\n{}", lines.map(|line| text::wrapped(&line)).concat())
    };
    groups.into_iter().map(paragraph).collect()
}
