//! Reads and replaces the files that the agent keeps for its next start.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::warn;

const MAX_BYTES: u64 = 64 << 20;

/// What `take` makes of the file at `path`. One that is there and of no use is a warning.
pub(super) fn load<S: DeserializeOwned, T>(
    path: &Path,
    take: impl FnOnce(S) -> Result<T>,
) -> Option<T> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        opened => opened,
    };
    let read = || take(serde_json::from_reader(BufReader::new(file?.take(MAX_BYTES)))?);
    read().inspect_err(|error| warn!("not using {}: {error}", path.display())).ok()
}

pub(super) fn ensure_version(stored: u32, known: u32) -> Result<()> {
    ensure!(stored == known, "its format, version {stored}, is from a later release");
    Ok(())
}

/// Replaces the file at `path` in one step.
pub(super) fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = BufWriter::new(options.write(true).create(true).truncate(true).open(&draft)?);
    let result = serde_json::to_writer(&mut file, content)
        .map_err(io::Error::from)
        .and_then(|()| file.flush())
        .and_then(|()| fs::rename(&draft, path));
    Ok(result.inspect_err(|_| drop(fs::remove_file(&draft)))?)
}

/// Says once that the file at `path` could not be written.
pub(super) fn warn_once(result: Result<()>, path: &Path, warned: &mut bool) {
    if let Err(error) = result
        && !std::mem::replace(warned, true)
    {
        warn!(
            "a restart will begin without what was learned: cannot write {}: {error}",
            path.display()
        );
    }
}
