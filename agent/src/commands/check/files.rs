//! Finds and reads the files to check.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proxywatch_core::files::{FileKind, FileSet};
use proxywatch_dialects::printable;
use walkdir::{DirEntry, WalkDir};

use crate::config::read_verbatim;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 50_000;
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// Adds each of `paths` to `files`. One that does not exist is an error.
pub(super) fn read_all(paths: &[PathBuf], files: &mut FileSet) -> Result<()> {
    let mut reader = Reader { files, seen: HashSet::new(), bytes: 0 };
    for path in paths {
        if path == Path::new("-") {
            let text = read_verbatim(io::stdin(), MAX_FILE_BYTES).context("stdin")?;
            // A tool that fails in a pipe leaves nothing, which must not pass for clean.
            ensure!(!text.trim().is_empty(), "stdin is empty");
            reader.add(path, Ok(text))?;
        } else if path.metadata().with_context(|| shown(path))?.is_dir() {
            reader.walk(path)?;
        } else {
            reader.read(path)?;
        }
    }
    Ok(())
}

/// A stray argument may be a proxy's URL.
fn shown(path: &Path) -> String {
    match printable(path.as_os_str().as_bytes()) {
        name if name.contains('@') && name.contains(':') => {
            "a path that may hold a password".into()
        }
        name => format!("cannot read {name}"),
    }
}

struct Reader<'a> {
    files: &'a mut FileSet,
    seen: HashSet<PathBuf>,
    bytes: usize,
}

impl Reader<'_> {
    /// Links to files are read. Links to folders are not followed, since they may form a loop.
    fn walk(&mut self, folder: &Path) -> Result<()> {
        let is_wanted = |entry: &DirEntry| {
            entry.depth() == 0 || !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name)
        };
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => {
                    let path = entry.path();
                    if FileKind::is_likely(&path.to_string_lossy()) && path.is_file() {
                        self.read(path)?;
                    }
                }
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    self.add(&path, Err(io::Error::from(error).into()))?;
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let path = path.strip_prefix(".").unwrap_or(path);
        let file = File::open(path).context("cannot read it");
        self.add(path, file.and_then(|file| read_verbatim(file, MAX_FILE_BYTES)))
    }

    fn add(&mut self, path: &Path, text: Result<String>) -> Result<()> {
        if !self.seen.insert(path.to_owned()) {
            return Ok(());
        }
        self.bytes += text.as_ref().map_or(0, String::len);
        ensure!(
            self.seen.len() <= MAX_FILES && self.bytes <= MAX_TOTAL_BYTES,
            "there are more than {MAX_FILES} files or {} MiB; check them in parts",
            MAX_TOTAL_BYTES >> 20
        );
        let path = path.as_os_str().as_bytes();
        match text {
            Ok(text) => self.files.add(path, &text),
            Err(error) => self.files.add_unreadable(path, &format!("{error:#}")),
        }
        Ok(())
    }
}
