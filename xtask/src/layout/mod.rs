//! Checks that no files of the product import each other, and that no two of its types share a name.

mod cycles;
mod modules;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::modules::Modules;

/// The roots of the crates of each program. A type's name must be unique within its program.
const PROGRAMS: [&[&str]; 2] = [
    &[
        "agent/src/main.rs",
        "agent/src/lib.rs",
        "agent/crates/core/src/lib.rs",
        "agent/crates/dialects/src/lib.rs",
    ],
    &["agent-ebpf/src/main.rs"],
];

pub fn run(checkout: &Path) -> Result<()> {
    let mut problems = Vec::new();
    for roots in PROGRAMS {
        problems.extend(problems_of(checkout, roots)?);
    }
    ensure!(problems.is_empty(), "the layout breaks its rules\n\n{}", problems.join("\n\n"));
    Ok(())
}

fn problems_of(checkout: &Path, roots: &[&str]) -> Result<Vec<String>> {
    let modules = Modules::read(checkout, roots)?;
    let mut problems = cycles::describe(&resolve::imports(&modules));
    problems.extend(repeated_names(&modules));
    Ok(problems)
}

fn repeated_names(modules: &Modules) -> Vec<String> {
    // A file that is included twice gives the same places twice.
    let mut places = BTreeMap::<&str, BTreeSet<(&PathBuf, usize)>>::new();
    for module in &modules.0 {
        for (name, position) in &module.types {
            places.entry(name).or_default().insert((&module.file, *position));
        }
    }
    let repeated = places.into_iter().filter(|(_, places)| places.len() > 1);
    repeated
        .map(|(name, places)| {
            let files: Vec<_> = places.iter().map(|(file, _)| file.to_string_lossy()).collect();
            format!("Several types are named `{name}`:\n  {}", files.join("\n  "))
        })
        .collect()
}
