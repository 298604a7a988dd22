//! A file that sets variables and is no manifest.

use super::file_kind::FileKind;
use super::settings::{Assignment, FileSettings};
use crate::diagnostic::Location;

pub(super) const OF_UNKNOWN_KIND: &str =
    "it mentions a proxy, and is no kind of file that can be judged";

#[derive(Debug)]
pub(super) struct VariableFile {
    pub path: String,
    pub kind: FileKind,
    pub settings: FileSettings,
    /// What systemd would make of a file of `NAME=value` lines, in case a unit names it.
    pub for_unit: Option<Box<Self>>,
    /// If only a unit can say what kind of file it is, the line that mentions a proxy.
    pub unknown_at: Option<usize>,
}

/// An assignment, and the file that has it.
pub(super) type Placed<'a> = (&'a VariableFile, &'a Assignment);

impl VariableFile {
    pub fn at(&self, line: usize) -> Location {
        Location { file: self.path.clone(), line }
    }

    /// The assignments that hold after `files` are read in order.
    pub fn in_force<'a>(files: &[&'a Self]) -> Vec<Placed<'a>> {
        let settings = FileSettings::in_force(files.iter().map(|file| &file.settings));
        settings.into_iter().map(|(index, assignment)| (files[index], assignment)).collect()
    }
}

/// The files that together make one environment.
pub(super) struct FileGroup<'a> {
    /// The first stands for them all.
    pub files: Vec<&'a VariableFile>,
    pub in_force: Vec<Placed<'a>>,
    /// The service that gets the variables, without `.service`.
    pub service: Option<&'a str>,
    /// A line that brings in a file which was not found.
    pub lacks_file_at: Option<Location>,
}
