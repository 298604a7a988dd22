//! Surveys units with their drop-ins, Dockerfiles, scripts and env files.

use std::collections::BTreeMap;

use proxywatch_dialects::{Cause, Diagnosis, Fix};

use super::file_kind::FileKind;
use super::settings::{FileSettings, Remark, RemarkKind, environment_of};
use crate::cluster::{Loopback, PodTraits, Workload, program_of};
use crate::diagnostic::{Location, setting_key};
use crate::predict::{Subject, Survey, Unjudged};
use crate::traffic::attribute::{Source, SourceKind};

/// A file that sets variables and is no manifest.
#[derive(Debug)]
pub(super) struct VariableFile {
    pub path: String,
    pub kind: FileKind,
    pub settings: FileSettings,
}

impl VariableFile {
    /// The path of the unit that it is, or that it is a drop-in of.
    fn unit_path(&self) -> Option<&str> {
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let of_drop_in =
            folder.strip_suffix(".d").filter(|_| self.path.rsplit('.').next() == Some("conf"));
        (self.kind == FileKind::Unit).then(|| of_drop_in.unwrap_or(&self.path))
    }

    fn at(&self, line: usize) -> Location {
        Location { file: self.path.clone(), line }
    }
}

pub(super) fn survey(files: &[VariableFile], survey: &mut Survey) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        groups.entry(file.unit_path().unwrap_or(&file.path)).or_default().push(file);
    }
    for (path, mut group) in groups {
        // This puts a unit first, and then its drop-ins in the order in which systemd reads them.
        group.sort_by_key(|file| &file.path);
        let name = path.rsplit('/').next().filter(|name| name.ends_with(".service"));
        add_group(&group, name, survey);
    }
}

/// `files` together make one environment.
fn add_group(files: &[&VariableFile], unit: Option<&str>, survey: &mut Survey) {
    let mut commands = files.iter().rev().map(|file| &file.settings.command[..]);
    let command = commands.find(|command| !command.is_empty()).unwrap_or_default();
    let source = Source {
        kind: SourceKind::Host,
        process: program_of(command).or(unit.map(|unit| unit.trim_end_matches(".service").into())),
        unit: unit.map(str::to_owned),
        workload: unit.map(|unit| Workload::Named(unit.to_owned())),
        ..Source::default()
    };
    let in_force = FileSettings::in_force(files.iter().map(|file| &file.settings));
    let included = files.iter().find_map(|file| Some(file.at(file.settings.includes_at?)));
    let assignments: Vec<_> = in_force.iter().map(|(_, assignment)| *assignment).collect();
    let environment = environment_of(&assignments, command, included.is_some());

    let mut cannot_judge = |location, reason| {
        let unjudged = Unjudged { source: Some(source.clone()), location: Some(location), reason };
        survey.not_judged.push(unjudged);
    };
    for file in files {
        for Remark { line, summary, kind } in file.settings.remarks.iter().cloned() {
            let (cause, fix) = match kind {
                RemarkKind::Dropped { fix } => (Cause::AssignmentDropped, Fix::by_hand(fix)),
                RemarkKind::UrlChanged { fix } => (Cause::ProxyUrlInvalid, Fix::by_hand(fix)),
                RemarkKind::Unknown => {
                    cannot_judge(file.at(line), summary);
                    continue;
                }
            };
            let diagnosis = Diagnosis { certain: true, fix, ..Diagnosis::new(cause, summary) };
            survey.misread.push((file.at(line), diagnosis));
        }
    }
    if let Some(location) = included.filter(|_| environment.names_proxy()) {
        cannot_judge(
            location,
            "this brings in another file, which may change the proxy settings".into(),
        );
    }
    let mut lines = BTreeMap::new();
    for (index, assignment) in in_force {
        let location = files[index].at(assignment.line);
        if let Some(reason) = assignment.doubt() {
            cannot_judge(location.clone(), reason);
        }
        lines.insert(setting_key(&assignment.name).to_owned(), location);
    }
    let is_image = files[0].kind == FileKind::Dockerfile;
    let loopback = if is_image { Loopback::Shared([].into()) } else { Loopback::Host };
    survey.add(Subject {
        traits: PodTraits::new(loopback, None),
        start: Some(files[0].at(1)),
        lines,
        ..Subject::of_process(source, environment)
    });
}
