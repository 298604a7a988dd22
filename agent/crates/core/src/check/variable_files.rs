//! Examines units with their drop-ins, Dockerfiles, scripts and env files.

use std::collections::BTreeMap;

use super::examiner::{CheckSubject, Examiner, PlacedSetting};
use super::problem::{Location, Problem, ProblemCause, Severity};
use crate::attribute::{Source, SourceKind};
use crate::cluster::{Workload, program_of};
use crate::settings::manifest::Loopback;
use crate::settings::{FileKind, FileSettings, Remark, RemarkKind, environment_of};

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

pub(super) fn examine(files: &[VariableFile], examiner: &mut Examiner) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        groups.entry(file.unit_path().unwrap_or(&file.path)).or_default().push(file);
    }
    for (path, mut group) in groups {
        // This puts a unit first, and then its drop-ins in the order in which systemd reads them.
        group.sort_by_key(|file| &file.path);
        let name = path.rsplit('/').next().filter(|name| name.ends_with(".service"));
        examine_group(&group, name, examiner);
    }
}

/// `files` together make one environment.
fn examine_group(files: &[&VariableFile], unit: Option<&str>, examiner: &mut Examiner) {
    let mut commands = files.iter().rev().map(|file| &file.settings.command[..]);
    let command = commands.find(|command| !command.is_empty()).unwrap_or_default();
    let source = Source {
        kind: SourceKind::Host,
        process: program_of(command).or(unit.map(|unit| unit.trim_end_matches(".service").into())),
        unit: unit.map(str::to_owned),
        workload: unit.map(|unit| Workload::Named(unit.to_owned())),
        ..Source::default()
    };
    for file in files {
        for remark in &file.settings.remarks {
            report_remark(remark, file.at(remark.line), &source, examiner);
        }
    }

    let in_force = FileSettings::in_force(files.iter().map(|file| &file.settings));
    let included = files.iter().find_map(|file| Some(file.at(file.settings.includes_at?)));
    let assignments: Vec<_> = in_force.iter().map(|(_, assignment)| *assignment).collect();
    let environment = environment_of(&assignments, command, included.is_some());
    if let Some(location) = included.filter(|_| environment.names_proxy()) {
        let reason = "this brings in another file, which may change the proxy settings".to_owned();
        examiner.cannot_judge(&source, location, reason);
    }
    let mut settings = Vec::new();
    for (index, assignment) in in_force {
        let location = files[index].at(assignment.line);
        if let Some(reason) = assignment.doubt() {
            examiner.cannot_judge(&source, location.clone(), reason);
        }
        settings.push(PlacedSetting { name: &assignment.name, value: &assignment.value, location });
    }
    let is_image = files[0].kind == FileKind::Dockerfile;
    examiner.examine(CheckSubject {
        source,
        title: None,
        location: files[0].at(1),
        environment,
        settings,
        loopback: if is_image { Loopback::Shared([].into()) } else { Loopback::Host },
        image: "",
        probes: &[],
    });
}

fn report_remark(remark: &Remark, location: Location, source: &Source, examiner: &mut Examiner) {
    let summary = remark.summary.clone();
    let (cause, fix) = match remark.kind {
        RemarkKind::Dropped { fix } => (ProblemCause::AssignmentDropped, fix.to_owned()),
        RemarkKind::UrlChanged { fix } => (ProblemCause::ProxyUrlInvalid, fix.to_owned()),
        RemarkKind::Unknown => return examiner.cannot_judge(source, location, summary),
    };
    examiner.report(Problem { severity: Severity::Error, location, cause, summary, fix }, None);
}
