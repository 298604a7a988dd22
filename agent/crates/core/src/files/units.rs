//! Puts a unit together as systemd does, from its drop-ins, its environment files and the manager's
//! defaults.

use std::collections::BTreeMap;

use super::file_kind::FileKind;
use super::variable_file::{FileGroup, Placed, VariableFile};
use crate::paths::base_name;

/// Where systemd looks, the weakest first. Of two files with one name, only the stronger is read.
const FOLDERS: [&str; 5] =
    ["lib/systemd", "usr/lib/systemd", "usr/local/lib/systemd", "run/systemd", "etc/systemd"];

/// Where a file stands in one machine's tree.
struct UnitPath<'a> {
    root: &'a str,
    rank: Option<usize>,
    unit: &'a str,
    /// It is empty for the unit's own file, which so sorts first.
    drop_in: &'a str,
}

impl<'a> UnitPath<'a> {
    fn of(path: &'a str) -> Self {
        let split = |path: &'a str| path.rsplit_once('/').unwrap_or(("", path));
        let (folder, name) = split(path);
        let (folder, unit, drop_in) = match folder.strip_suffix(".d") {
            Some(of_unit) => (split(of_unit).0, split(of_unit).1, name),
            None => (folder, name, ""),
        };
        let folder = if split(folder).1 == "system" { split(folder).0 } else { folder };
        let root_for = |known: &str| {
            folder.strip_suffix(known).filter(|it| it.is_empty() || it.ends_with('/'))
        };
        let known = FOLDERS
            .iter()
            .enumerate()
            .rev()
            .find_map(|(rank, it)| Some((root_for(it)?, Some(rank))));
        let (root, rank) = known.unwrap_or((folder, None));
        Self { root: root.trim_end_matches('/'), rank, unit, drop_in }
    }
}

/// One group for each unit among `files`, and one for each manager.
pub(super) fn groups(files: &[VariableFile]) -> Vec<FileGroup<'_>> {
    let mut by_unit = BTreeMap::<_, BTreeMap<_, (_, &VariableFile)>>::new();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if file.kind != FileKind::Unit {
            let as_read =
                file.for_unit.as_deref().or((file.kind == FileKind::UnitVariables).then_some(file));
            by_name.entry(base_name(&file.path)).or_default().extend(as_read);
            continue;
        }
        let UnitPath { root, rank, unit, drop_in } = UnitPath::of(&file.path);
        let kept = by_unit.entry((root, unit)).or_default().entry(drop_in).or_insert((rank, file));
        if rank > kept.0 {
            *kept = (rank, file);
        }
    }
    let in_order = |(key, parts): (_, BTreeMap<_, _>)| {
        (key, parts.into_values().map(|(_, file)| file).collect())
    };
    let units: Vec<((&str, &str), Vec<&VariableFile>)> =
        by_unit.into_iter().map(in_order).collect();
    let is_manager = |files: &[&VariableFile]| files.iter().any(|file| file.settings.is_of_manager);
    let managers =
        units.iter().filter(|((_, unit), files)| *unit == "system.conf" && is_manager(files));
    let defaults: BTreeMap<_, _> =
        managers.map(|((root, _), files)| (*root, VariableFile::in_force(files))).collect();

    let groups = units.into_iter().map(|((root, unit), files)| {
        let service = unit.strip_suffix(".service");
        let beneath = defaults.get(root).filter(|_| service.is_some()).cloned().unwrap_or_default();
        FileGroup { service, ..layered(beneath, files, &by_name) }
    });
    groups.collect()
}

/// `Environment=` lies over the defaults and the environment files over that, wherever each is
/// written. `UnsetEnvironment=` comes last.
fn layered<'a>(
    defaults: Vec<Placed<'a>>,
    mut files: Vec<&'a VariableFile>,
    by_name: &BTreeMap<&str, Vec<&'a VariableFile>>,
) -> FileGroup<'a> {
    let named = files
        .iter()
        .flat_map(|&file| file.settings.environment_files.iter().map(move |it| (file, it)));
    let named: Vec<_> = named.collect();
    let (mut included, mut lacks_file_at) = (Vec::new(), None);
    for &(file, (path, line)) in
        named.rsplit(|(_, (path, _))| path.is_empty()).next().unwrap_or_default()
    {
        match find(path, file, by_name) {
            Some(found) => included.push(found),
            None => lacks_file_at = Some(file.at(*line)),
        }
    }
    let mut in_force = defaults;
    for (file, new) in
        [&files, &included].into_iter().flat_map(|layer| VariableFile::in_force(layer))
    {
        in_force.retain(|(_, old)| old.name != new.name);
        in_force.push((file, new));
    }
    let unset: Vec<_> = files.iter().flat_map(|file| file.settings.unset.iter().cloned()).collect();
    in_force.retain(|(_, assignment)| !assignment.is_among(&unset));
    files.extend(included);
    FileGroup { files, in_force, service: None, lacks_file_at }
}

/// The file that `unit` means by `path`: the one at that place in its tree, or else the only one of
/// that name, or else the one beside it.
fn find<'a>(
    path: &str,
    unit: &VariableFile,
    by_name: &BTreeMap<&str, Vec<&'a VariableFile>>,
) -> Option<&'a VariableFile> {
    let UnitPath { root, unit: name, .. } = UnitPath::of(&unit.path);
    let path = path.replace("%n", name).replace("%N", name.trim_end_matches(".service"));
    let namesakes = by_name.get(base_name(&path))?;
    let at = |place: String| {
        namesakes.iter().find(|it| it.path.trim_start_matches('/') == place.trim_start_matches('/'))
    };
    let only = || namesakes.first().filter(|_| namesakes.len() == 1);
    at(format!("{root}{path}"))
        .or_else(only)
        .or_else(|| at(format!("{root}/{}", base_name(&path))))
        .copied()
}
