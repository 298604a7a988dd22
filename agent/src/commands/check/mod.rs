//! `proxywatch check`: what is wrong with the proxy settings in files, before they are rolled out.

mod files;
mod sarif;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{arg, value_parser};
use jiff::Timestamp;
use proxywatch_core::check::{Check, Severity};
use proxywatch_core::classify::{AllowRule, Layout};
use proxywatch_core::cluster::Snapshot;

use super::{Definition, Found};
use crate::config::{Layers, Output, options};
use crate::discovery::HostReader;

pub const COMMAND: Definition = Definition {
    name: "check",
    about: "Check the proxy settings in manifests, units, Dockerfiles and env files",
    flags: &[options::LAYOUT, &[options::NO_PROXY.flag, options::STRICT.flag]],
    argument: Some(|| {
        arg!([PATH]... "A file, a folder to walk, or - for stdin")
            .value_parser(value_parser!(PathBuf))
    }),
    examples: &[
        "proxywatch check deploy/ --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "helm template ./chart | proxywatch check - --output sarif",
        "proxywatch check --no-proxy localhost,.svc,10.96.0.0/12 --service-cidr 10.96.0.0/12",
    ],
    handler: |layers| run(&CheckSettings::new(layers)?),
};

struct CheckSettings {
    paths: Vec<PathBuf>,
    layout: Layout,
    allow: Vec<AllowRule>,
    proposal: Option<String>,
    strict: bool,
    output: Output,
}

impl CheckSettings {
    fn new(mut layers: Layers<'_>) -> Result<Self> {
        let paths: Vec<_> =
            layers.matches.get_many("PATH").into_iter().flatten().cloned().collect();
        let proposal = layers.one(&options::NO_PROXY)?;
        ensure!(
            !paths.is_empty() || proposal.is_some(),
            "nothing to check; give a file, a folder, - for stdin, or --no-proxy"
        );
        let host = layers.host_root()?.map(|root| HostReader::new(root).read()).unwrap_or_default();
        let mut allow = layers.allow_rules(None)?;
        allow.retain(|rule| !rule.has_expired(Timestamp::now()));
        Ok(Self {
            paths,
            layout: layers.layout()?.with(&Snapshot { host, ..Snapshot::default() }),
            allow,
            proposal,
            strict: layers.one(&options::STRICT)?.unwrap_or(false),
            output: layers.output_among(&[Output::Sarif])?,
        })
    }
}

fn run(settings: &CheckSettings) -> Result<Found> {
    let mut check = Check::default();
    files::read_all(&settings.paths, &mut check)?;
    let report = check.judge(&settings.layout, &settings.allow, settings.proposal.as_deref());
    match settings.output {
        Output::Text => super::print_styled(&report.text()),
        Output::Sarif => super::print_json(&sarif::log(&report)),
        _ => super::print_json(&report),
    }?;
    if report.files == 0 && report.with_proxy == 0 && !settings.paths.is_empty() {
        match report.not_read.first() {
            Some(first) => bail!("no file could be judged: {first}"),
            None => bail!("found no manifest, unit, Dockerfile, script or env file to check"),
        }
    }
    Ok(Found(report.count(Severity::Error) > 0 || (settings.strict && !report.not_read.is_empty())))
}
