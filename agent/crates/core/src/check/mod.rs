//! Judges the proxy settings in files, with no cluster and no network.

mod containers;
mod examiner;
mod probe;
mod problem;
mod proxy_url;
mod text;
mod variable_files;

use proxywatch_dialects::printable;

use crate::classify::{AllowRule, Layout};
use crate::settings::manifest::Manifests;
use crate::settings::{Broken, FileKind, FileSettings};
use examiner::Examiner;
pub use problem::{
    CheckReport, Location, NotJudged, Problem, ProblemCause, Severity, SharedProblem,
};
use variable_files::VariableFile;

/// The files of one check. They are judged together, since one may give variables to another.
#[derive(Debug, Default)]
pub struct Check {
    manifests: Vec<(String, Manifests)>,
    variable_files: Vec<VariableFile>,
    files: usize,
    not_read: Vec<NotJudged>,
}

impl Check {
    /// Reads the file at `path`, which holds `text`.
    pub fn add(&mut self, path: &[u8], text: &str) {
        let path = printable(path);
        let located = |Broken { line, reason }| NotJudged {
            location: Some(Location { file: path.clone(), line }),
            reason,
        };
        match FileKind::of(&path, text) {
            FileKind::Manifest => {
                let mut manifests = Manifests::read(text);
                self.files += usize::from(manifests.documents > 0 || manifests.not_read.is_empty());
                self.not_read.extend(manifests.not_read.drain(..).map(located));
                self.manifests.push((path, manifests));
            }
            kind => match FileSettings::read(&path, text) {
                Ok(settings) => {
                    self.files += 1;
                    self.variable_files.push(VariableFile { path, kind, settings });
                }
                Err(broken) => self.not_read.push(located(broken)),
            },
        }
    }

    /// Notes a file or a folder that could not be opened.
    pub fn add_unreadable(&mut self, path: &[u8], reason: &str) {
        let reason = format!("{}: {}", printable(path), printable(reason.as_bytes()));
        self.not_read.push(NotJudged { location: None, reason });
    }

    /// Judges the files against what is internal, leaving out what `allow` covers. A `proposal` is
    /// judged in place of every list that they have.
    pub fn judge(
        mut self,
        layout: &Layout,
        allow: &[AllowRule],
        proposal: Option<&str>,
    ) -> CheckReport {
        let mut examiner = Examiner::new(layout, allow, proposal, self.not_read);
        self.manifests.sort_by(|(a, _), (b, _)| a.cmp(b));
        containers::examine(&self.manifests, layout, &mut examiner);
        variable_files::examine(&self.variable_files, &mut examiner);
        examiner.finish(self.files)
    }
}
