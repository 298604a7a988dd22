//! Measures a real program, and prints rows for `agent/tests/cases/programs.jsonl`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail};
use rig::recorder::{
    Coverage, Destination, EXTERNAL, RecordedRequest, Recorder, Settings, Style, Truth, Went,
};
use rig::{Rig, UNWATCHED};
use serde::Serialize;

#[derive(Serialize)]
struct Row<'a> {
    program: &'a str,
    version: &'a str,
    env: BTreeMap<String, String>,
    url: String,
    route: Went,
    #[serde(flatten)]
    request: Option<Sent>,
    #[serde(flatten)]
    truth: Option<Truth>,
}

#[derive(Serialize)]
struct Sent {
    comm: String,
    exe: String,
    send: String,
}

impl<'a> Row<'a> {
    fn measure(
        name: &'a str,
        recorder: &Recorder<'_>,
        settings: &Settings,
        destination: &Destination,
    ) -> Result<Self> {
        let (program, version) = name.split_once('@').unwrap_or((name, "unknown"));
        let run = recorder.run(settings, destination, UNWATCHED)?;
        let sent = |it: RecordedRequest| Sent { comm: it.comm, exe: it.executable, send: it.head };
        Ok(Self {
            program,
            version,
            env: settings.environment(),
            url: destination.to_string(),
            route: run.went,
            request: run.request.map(sent),
            truth: None,
        })
    }

    fn print(&self) -> Result<()> {
        Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(self)?)?)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some((name, command @ [_, ..])) = arguments.split_first() else {
        bail!("usage: record NAME[@VERSION] COMMAND...");
    };
    let rig = Rig::new("ebpf")?;
    let mut recorder = Recorder::new(&rig, command)?;
    let Some(style) = find_style(name, &recorder)? else {
        eprintln!("{name} uses no proxy that variables or JVM properties name");
        return Ok(());
    };
    for case in style.cases(Coverage::Full) {
        let mut row = Row::measure(name, &recorder, &case.settings, &case.destination)?;
        if row.route == Went::Proxy {
            row.truth = Some(recorder.truth(style, &case)?);
        }
        row.print()?;
    }
    Ok(())
}

/// Sends the program to an external host, to see which settings give it a proxy.
fn find_style(name: &str, recorder: &Recorder<'_>) -> Result<Option<Style>> {
    for style in [Style::Variables, Style::Properties] {
        let [plain, secure] = [("http", 8080), ("https", 8443)].map(|(scheme, port)| {
            let destination = Destination { scheme, host: EXTERNAL.to_owned(), port };
            Row::measure(name, recorder, &style.proxy_only(), &destination)
        });
        let rows = [plain?, secure?];
        if rows.iter().all(|row| row.route == Went::Error) {
            bail!(
                "{name} connected neither to the proxy nor to the URL's host; it printed:\n{}",
                recorder.output()
            );
        }
        rows.iter().try_for_each(Row::print)?;
        if rows.iter().any(|row| row.route == Went::Proxy) {
            return Ok(Some(style));
        }
    }
    Ok(None)
}
