//! The command line: which commands there are, their flags, and their exit status.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, Command};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::{self, Definition};
use crate::config::Layers;
use crate::config::options::{self, Flag};

const ERROR: u8 = 2;
/// The name under which kubectl finds the program.
const PLUGIN: &str = "kubectl-proxywatch";

/// The whole command line.
pub fn command() -> Command {
    Command::new("proxywatch")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .max_term_width(80)
        .after_help(
            "A flag beats its variable, which beats the config file. \
             Findings go to stdout, logs to stderr.\n\
             The exit status is 1 when replay finds a misroute, or when check, audit or report \
             finds an error. It is 2 when the command could not run, and otherwise 0.",
        )
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands::ALL.iter().map(subcommand))
}

fn subcommand(definition: &Definition) -> Command {
    let flags = definition.flags.iter().copied().flatten().chain(options::GENERAL);
    Command::new(definition.name)
        .about(definition.about)
        .args(flags.map(Flag::arg))
        .args(definition.argument.map(|argument| argument()))
        .args_override_self(true)
        .after_help(format!("Examples:\n  {}", definition.examples.join("\n  ")))
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let result = match parse(std::env::args_os().collect()) {
        Ok(matches) => dispatch(&matches),
        Err(error) if error.use_stderr() => without_secrets(error).exit(),
        Err(help_or_version) => {
            let printed = help_or_version.print().and_then(|()| io::stdout().flush());
            commands::written(printed).map(|()| ExitCode::SUCCESS)
        }
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        ExitCode::from(ERROR)
    })
}

/// As a plugin of kubectl, the program needs no command for `report`.
fn parse(mut words: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    let name = words.first().and_then(|path| Path::new(path).file_stem());
    if name != Some(PLUGIN.as_ref()) {
        return command().try_get_matches_from(words);
    }
    let first = words.get(1).map(|word| word.to_string_lossy());
    let is_general = |word: &str| ["-h", "--help", "-V", "--version"].contains(&word);
    if first.is_none_or(|word| word.starts_with('-') && !is_general(&word)) {
        words.insert(1, "report".into());
    }
    command().bin_name("kubectl proxywatch").try_get_matches_from(words)
}

/// A stray argument is most often a proxy's URL, password and all.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if error.get(kind).is_some_and(|value| value.to_string().contains(['@', '?'])) {
            error.insert(
                kind,
                ContextValue::String("(not shown, since it may hold a password)".into()),
            );
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn dispatch(matches: &ArgMatches) -> Result<ExitCode> {
    let (name, matches) = matches.subcommand().context("no command")?;
    let definition = commands::ALL.iter().find(|it| it.name == name).context("no command")?;
    let layers = Layers::new(matches)?;
    let _logs = start_logging(layers.log_level()?);
    let found = (definition.handler)(layers)?;
    Ok(if found.0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Logs to stderr through a bounded queue, so that a blocked reader cannot stall the agent.
fn start_logging(level: LevelFilter) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(1024)
        .thread_name("stderr")
        .finish(io::stderr());
    // Libraries log what they send and receive, so they stay silent at every level.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(writer);
    tracing_subscriber::registry().with(format).with(own).init();
    guard
}
