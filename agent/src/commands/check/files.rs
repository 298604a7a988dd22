//! Finds and reads the files to check.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::GlobSet;
use ignore::{DirEntry, WalkBuilder};
use proxywatch_core::files::{FileSet, Reached};
use proxywatch_dialects::printable;

use crate::config::read_verbatim;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// These two bound the files that bear on a proxy setting. Nothing is kept of the others.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 100_000;
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// Adds each of `paths` to `files`. One that does not exist is an error. Returns how many of them
/// were `excluded`.
pub(super) fn read_all(paths: &[PathBuf], excluded: GlobSet, files: &mut FileSet) -> Result<usize> {
    let mut reader = Reader { files, excluded, kept: HashSet::new(), bytes: 0 };
    let mut left_out = 0;
    for path in paths {
        if path.is_file() && path.ancestors().any(|it| reader.excluded.is_match(it)) {
            left_out += 1;
        } else if path == Path::new("-") {
            let text = read_verbatim(io::stdin(), MAX_FILE_BYTES).context("stdin")?;
            // A tool that fails in a pipe leaves nothing, which must not pass for clean.
            ensure!(!text.trim().is_empty(), "stdin is empty");
            reader.add(path, Ok(text), Reached::ByName)?;
        } else if path.metadata().with_context(|| shown(path))?.is_dir() {
            reader.walk(path)?;
        } else {
            reader.read(path, Reached::ByName)?;
        }
    }
    Ok(left_out)
}

/// A stray argument may be a proxy's URL.
fn shown(path: &Path) -> String {
    match printable(path.as_os_str().as_encoded_bytes()) {
        name if name.contains('@') && name.contains(':') => {
            "a path that may hold a password".into()
        }
        name => format!("cannot read {name}"),
    }
}

/// A very large file is an archive or an image, unless its name says otherwise.
fn is_worth_reading(path: &Path) -> bool {
    let is_likely = || FileSet::is_likely(&path.to_string_lossy());
    path.metadata().is_ok_and(|it| it.is_file() && (it.len() <= MAX_FILE_BYTES || is_likely()))
}

struct Reader<'a> {
    files: &'a mut FileSet,
    excluded: GlobSet,
    kept: HashSet<PathBuf>,
    bytes: usize,
}

impl Reader<'_> {
    /// Links to files are read. Links to folders are not followed, since they may form a loop.
    fn walk(&mut self, folder: &Path) -> Result<()> {
        let excluded = self.excluded.clone();
        let is_wanted = move |entry: &DirEntry| {
            !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name)
                && !excluded.is_match(entry.path())
        };
        // Outside a repository, a `.gitignore` further up is somebody else's.
        let is_in_repository =
            std::path::absolute(folder)?.ancestors().any(|it| it.join(".git").exists());
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false)
            .git_ignore(true)
            .parents(is_in_repository)
            .require_git(is_in_repository);
        for entry in walk.sort_by_file_name(Ord::cmp).filter_entry(is_wanted).build() {
            match entry {
                Ok(entry) if is_worth_reading(entry.path()) => {
                    self.read(entry.path(), Reached::InFolder)?;
                }
                Ok(_) => {}
                Err(error) => {
                    self.files
                        .add_unreadable(folder.as_os_str().as_encoded_bytes(), &error.to_string());
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, path: &Path, reached: Reached) -> Result<()> {
        let path = path.strip_prefix(".").unwrap_or(path);
        let file = File::open(path).context("cannot read it");
        self.add(path, file.and_then(|file| read_verbatim(file, MAX_FILE_BYTES)), reached)
    }

    fn add(&mut self, path: &Path, text: Result<String>, reached: Reached) -> Result<()> {
        // Files are told apart, and named in SARIF, by paths with slashes.
        let slashed = |&byte: &u8| if path::is_separator(byte.into()) { b'/' } else { byte };
        let name: &Vec<_> = &path.as_os_str().as_encoded_bytes().iter().map(slashed).collect();
        match text {
            _ if self.kept.contains(path) => return Ok(()),
            // A tool that fails leaves an empty file where its output was redirected.
            Ok(text) if reached == Reached::ByName && text.trim().is_empty() => {
                self.files.add_unreadable(name, "it is empty");
            }
            Ok(text) if self.files.add(name, &text, reached) => self.bytes += text.len(),
            Ok(_) => return Ok(()),
            Err(error) => self.files.add_unreadable(name, &format!("{error:#}")),
        }
        self.kept.insert(path.to_owned());
        ensure!(
            self.kept.len() <= MAX_FILES && self.bytes <= MAX_TOTAL_BYTES,
            "more than {MAX_FILES} files or {} MiB may bear on a proxy; check them in parts",
            MAX_TOTAL_BYTES >> 20
        );
        Ok(())
    }
}
