//! `proxywatch check`: what is wrong with the proxy settings in files, before they are rolled out.

mod files;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{arg, value_parser};
use globset::GlobSet;
use jiff::Timestamp;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::files::FileSet;
use proxywatch_core::predict::{Predictions, fails};
use proxywatch_core::render::{View, json, sarif, text};
use proxywatch_core::traffic::classify::Exemptions;

use super::{Definition, Found};
use crate::config::{Criteria, Layers, Output, options};
use crate::discovery::host_snapshot;

pub const COMMAND: Definition = Definition {
    name: "check",
    about: "Check the proxy settings in manifests, values, units, Dockerfiles, scripts and other files",
    flags: &[
        options::LAYOUT,
        &[options::NO_PROXY.flag, options::EXCLUDE.flag, options::STRICT.flag],
    ],
    argument: Some(|| {
        arg!([PATH]... "A file, a folder to walk, or - for stdin")
            .value_parser(value_parser!(PathBuf))
    }),
    examples: &[
        "proxywatch check deploy/ --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "helm template ./chart | proxywatch check - --output sarif",
        "proxywatch check --no-proxy localhost,.svc,10.96.0.0/12 --service-cidr 10.96.0.0/12",
    ],
    handler: run,
};

fn run(mut layers: Layers<'_>) -> Result<Found> {
    let paths: Vec<_> = layers.matches.get_many("PATH").into_iter().flatten().cloned().collect();
    let proposal = layers.one(&options::NO_PROXY)?;
    ensure!(
        !paths.is_empty() || proposal.is_some(),
        "nothing to check; give a file, a folder, - for stdin, or --no-proxy"
    );
    let Criteria { layout, allow, strict } = layers.criteria()?;
    let allow = Exemptions::new(allow, Timestamp::now());
    let layout = &layout.with(&host_snapshot(layers.host_root()?));
    let output = layers.output_among(&[Output::Sarif])?;

    let mut files = FileSet::default();
    let excluded =
        files::read_all(&paths, GlobSet::new(layers.list(&options::EXCLUDE)?)?, &mut files)?;
    let survey = files.survey(layout);
    let predictions =
        Predictions::new(survey, proposal.as_deref(), layout, &Snapshot::default(), &allow);
    let (survey, items) = (&predictions.survey, predictions.items());
    match output {
        Output::Text => super::print_styled(&text::view(&View::of_survey(survey, &items))),
        Output::Sarif => super::print_json(&sarif(survey, &items)),
        _ => super::print_json(&json::check(survey, &items)),
    }?;
    if survey.files == 0 && survey.subjects.is_empty() && paths.len() > excluded {
        match json::unread(survey).first() {
            Some(first) => bail!("no file could be judged: {first}"),
            None => bail!("found no file to check"),
        }
    }
    Ok(Found(fails(&items, predictions.is_whole(), strict)))
}
