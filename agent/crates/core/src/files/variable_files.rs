//! Surveys units with their drop-ins, Dockerfiles, scripts and env files.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{Cause, Diagnosis, Fix};

use super::file_kind::{FileKind, service_of};
use super::settings::{Remark, RemarkKind, environment_of, has_list};
use super::units;
use super::variable_file::{FileGroup, OF_UNKNOWN_KIND, VariableFile};
use crate::cluster::{Loopback, PodTraits, Workload, program_of};
use crate::diagnostic::setting_key;
use crate::predict::{Subject, Survey, Unjudged};
use crate::traffic::attribute::{Source, SourceKind};

pub(super) fn survey(files: &[VariableFile], survey: &mut Survey) {
    let of_units = units::groups(files);
    let taken: BTreeSet<_> =
        of_units.iter().flat_map(|it| &it.files).map(|file| &file.path).collect();
    let others =
        files.iter().filter(|file| file.kind != FileKind::Unit && !taken.contains(&file.path));
    survey.not_judged.extend(others.clone().filter_map(|file| {
        let location = Some(file.at(file.unknown_at?));
        Some(Unjudged { source: None, location, reason: OF_UNKNOWN_KIND.to_owned() })
    }));
    let others = others.filter(|file| file.unknown_at.is_none()).map(|file| FileGroup {
        files: vec![file],
        in_force: VariableFile::in_force(&[file]),
        service: service_of(&file.path),
        lacks_file_at: file.settings.includes_at.map(|line| file.at(line)),
    });
    for group in of_units.into_iter().chain(others) {
        add_group(group, survey);
    }
}

fn add_group(
    FileGroup { files, in_force, service, lacks_file_at }: FileGroup<'_>,
    survey: &mut Survey,
) {
    let mut commands = files.iter().rev().map(|file| &file.settings.command[..]);
    let command = commands.find(|command| !command.is_empty()).unwrap_or_default();
    let unit = service.map(|name| format!("{name}.service"));
    let source = Source {
        kind: SourceKind::Host,
        process: program_of(command).or(service.map(str::to_owned)),
        workload: unit.clone().map(Workload::Named),
        unit,
        ..Source::default()
    };
    let assignments: Vec<_> = in_force.iter().map(|(_, assignment)| *assignment).collect();
    let environment =
        environment_of(&assignments, command, lacks_file_at.is_none() || has_list(&assignments));

    let mut cannot_judge = |location, reason| {
        let unjudged = Unjudged { source: Some(source.clone()), location: Some(location), reason };
        survey.not_judged.push(unjudged);
    };
    // Unless a unit names it, a file in `/etc/default` may be one that an init script sources.
    let certain =
        files[0].kind != FileKind::UnitVariables || files[0].path.ends_with(".service.env");
    for file in &files {
        for Remark { line, summary, kind } in file.settings.remarks.iter().cloned() {
            let (cause, fix) = match kind {
                RemarkKind::Dropped { fix } => (Cause::AssignmentDropped, Fix::by_hand(fix)),
                RemarkKind::UrlChanged { fix } => (Cause::ProxyUrlInvalid, Fix::by_hand(fix)),
                RemarkKind::Unknown => {
                    cannot_judge(file.at(line), summary);
                    continue;
                }
            };
            let diagnosis = Diagnosis { certain, fix, ..Diagnosis::new(cause, summary) };
            survey.misread.push((file.at(line), diagnosis));
        }
    }
    if let Some(location) = lacks_file_at.filter(|_| environment.names_proxy()) {
        cannot_judge(
            location,
            "this brings in another file, which may change the proxy settings".into(),
        );
    }
    let mut lines = BTreeMap::new();
    for (file, assignment) in in_force {
        let location = file.at(assignment.line);
        if let Some(reason) = assignment.doubt() {
            cannot_judge(location.clone(), reason.to_owned());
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
