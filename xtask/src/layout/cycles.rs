//! Finds the groups of files that import each other, directly or through other files.

use std::collections::BTreeSet;
use std::path::Path;

use super::resolve::Imports;

/// Describes each group by all the imports within it, since any of them may be the one to remove.
pub fn describe(imports: &Imports) -> Vec<String> {
    let groups: BTreeSet<_> = imports.keys().map(|file| group_of(imports, file)).collect();
    let describe_group = |group: &BTreeSet<&Path>| {
        let mut lines = vec![format!("{} files import each other:", group.len())];
        for file in group {
            lines.push(format!("  {}", file.display()));
            for (other, names) in imports[file].iter().filter(|(it, _)| group.contains(*it)) {
                let names = names.iter().copied().collect::<Vec<_>>().join(", ");
                lines.push(format!("    uses {}: {names}", other.display()));
            }
        }
        lines.join("\n")
    };
    groups.iter().filter(|group| !group.is_empty()).map(describe_group).collect()
}

/// The files that lie on a cycle with `file`.
fn group_of<'a>(imports: &Imports<'a>, file: &Path) -> BTreeSet<&'a Path> {
    let mut group = reached_from(imports, file);
    group.retain(|other| reached_from(imports, other).contains(file));
    group
}

fn reached_from<'a>(imports: &Imports<'a>, start: &Path) -> BTreeSet<&'a Path> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        for &other in imports.get(file).into_iter().flat_map(|used| used.keys()) {
            if reached.insert(other) {
                pending.push(other);
            }
        }
    }
    reached
}
