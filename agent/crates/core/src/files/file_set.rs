//! Gathers files, and finds in them the subjects to judge.

use proxywatch_dialects::printable;

use super::file_kind::FileKind;
use super::manifest::Manifests;
use super::reader::read_settings;
use super::text::Broken;
use super::variable_files::VariableFile;
use super::{containers, variable_files};
use crate::diagnostic::Location;
use crate::predict::{Survey, Unjudged};
use crate::traffic::classify::Layout;

/// The files of one check. They are surveyed together, since one may give variables to another.
#[derive(Debug, Default)]
pub struct FileSet {
    manifests: Vec<(String, Manifests)>,
    variable_files: Vec<VariableFile>,
    survey: Survey,
}

impl FileSet {
    /// Reads the file at `path`, which holds `text`.
    pub fn add(&mut self, path: &[u8], text: &str) {
        let path = printable(path);
        let located = |Broken { line, reason }| Unjudged {
            source: None,
            location: Some(Location { file: path.clone(), line }),
            reason,
        };
        match FileKind::of(&path, text) {
            FileKind::Manifest => {
                let mut manifests = Manifests::read(text);
                self.survey.files +=
                    usize::from(manifests.documents > 0 || manifests.not_read.is_empty());
                self.survey.not_judged.extend(manifests.not_read.drain(..).map(located));
                self.manifests.push((path, manifests));
            }
            kind => match read_settings(&path, text) {
                Ok(settings) => {
                    self.survey.files += 1;
                    self.variable_files.push(VariableFile { path, kind, settings });
                }
                Err(broken) => self.survey.not_judged.push(located(broken)),
            },
        }
    }

    /// Notes a file or a folder that could not be opened.
    pub fn add_unreadable(&mut self, path: &[u8], reason: &str) {
        let reason = format!("{}: {}", printable(path), printable(reason.as_bytes()));
        self.survey.not_read.push(reason);
    }

    /// What they hold.
    pub fn survey(mut self, layout: &Layout) -> Survey {
        self.manifests.sort_by(|(a, _), (b, _)| a.cmp(b));
        containers::survey(&self.manifests, layout, &mut self.survey);
        variable_files::survey(&self.variable_files, &mut self.survey);
        self.survey.not_judged.sort_by(|a, b| a.location.cmp(&b.location));
        self.survey
    }
}
