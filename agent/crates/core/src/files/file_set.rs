//! Gathers files, and finds in them the subjects to judge.

use std::borrow::Cow;
use std::collections::BTreeSet;

use proxywatch_dialects::printable;

use super::file_kind::FileKind;
use super::manifest::Manifests;
use super::placeholder::is_template;
use super::reader::read_as;
use super::text::{Broken, ignored_lines, mentions, with_unix_lines};
use super::variable_file::{OF_UNKNOWN_KIND, VariableFile};
use super::{containers, variable_files};
use crate::diagnostic::Location;
use crate::predict::{Survey, Unjudged};
use crate::traffic::classify::Layout;

/// How a file came to be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reached {
    /// It was given, so its content may tell its kind.
    ByName,
    /// It was found in a folder.
    InFolder,
}

/// The files of one check. They are surveyed together, since one may give variables to another.
#[derive(Debug, Default)]
pub struct FileSet {
    manifests: Vec<(String, Manifests)>,
    variable_files: Vec<VariableFile>,
    survey: Survey,
}

impl FileSet {
    /// Whether `path` is named as a kind of file that can be judged.
    pub fn is_likely(path: &str) -> bool {
        FileKind::is_likely(path, "")
    }

    /// Reads the file at `path`, which holds `text`. Returns whether anything of it is kept.
    pub fn add(&mut self, path: &[u8], text: &str, reached: Reached) -> bool {
        let (path, text) = (printable(path), &*with_unix_lines(text));
        let is_readable =
            !is_template(&path) && (reached == Reached::ByName || FileKind::is_likely(&path, text));
        let has_zero = text.contains('\0');
        let plain = if has_zero { Cow::from(text.replace('\0', "")) } else { text.into() };
        let has_word = ["roxy", "ROXY"].iter().any(|it| plain.contains(it));
        let mut mention = None;
        if has_word {
            let ignored: BTreeSet<_> = ignored_lines(text).collect();
            // A program has the names of the variables that it reads.
            let is_binary = !is_readable && has_zero;
            let counts = |(number, line): &(usize, &str)| {
                !ignored.contains(number)
                    && (!is_binary || line.to_ascii_lowercase().contains("_proxy=http"))
            };
            mention = mentions(&plain).find(counts).map(|(number, _)| number);
            self.survey
                .ignored
                .extend(ignored.into_iter().map(|line| Location { file: path.clone(), line }));
        }
        let kept = self.manifests.len() + self.variable_files.len();
        let (is_read, failures) = match mention {
            None if has_zero => (true, Vec::new()),
            _ if is_readable => self.read(&path, text, has_word),
            Some(line) if is_template(&path) => {
                (true, vec![Broken::at(line, "it is a template; check what it renders to")])
            }
            Some(line) => (true, self.keep_for_units(&path, text, line).into_iter().collect()),
            None => (true, Vec::new()),
        };
        self.survey.files += usize::from(is_read || mention.is_none());
        let located = |Broken { line, reason }| Unjudged {
            source: None,
            location: Some(Location { file: path.clone(), line }),
            reason,
        };
        self.survey
            .not_judged
            .extend(failures.into_iter().filter(|_| mention.is_some()).map(located));
        mention.is_some() || kept < self.manifests.len() + self.variable_files.len()
    }

    /// Returns whether any of the file could be read, and what could not.
    fn read(&mut self, path: &str, text: &str, may_have_setting: bool) -> (bool, Vec<Broken>) {
        /// A file without a setting matters only if it joins another to a container.
        const LINKS: [&str; 4] = ["ConfigMap", "Secret", "envFrom", "patches"];
        let file = |kind, settings| VariableFile {
            path: path.to_owned(),
            kind,
            settings,
            for_unit: None,
            unknown_at: None,
        };
        match FileKind::of(path, text) {
            FileKind::Manifest if text.contains('\0') => (false, vec![Broken::of_zero_byte(text)]),
            FileKind::Manifest if may_have_setting || LINKS.iter().any(|it| text.contains(it)) => {
                let mut manifests = Manifests::read(path, text);
                let failures = std::mem::take(&mut manifests.not_read);
                let is_read = manifests.documents > 0 || failures.is_empty();
                if manifests.slim(may_have_setting) {
                    self.manifests.push((path.to_owned(), manifests));
                }
                (is_read, failures)
            }
            FileKind::Manifest => (true, Vec::new()),
            FileKind::Script | FileKind::Dockerfile if !may_have_setting => (true, Vec::new()),
            kind => match read_as(kind, path, text) {
                Ok(settings) => {
                    let for_unit = (kind == FileKind::EnvFile)
                        .then(|| read_as(FileKind::UnitVariables, path, text));
                    let for_unit = for_unit
                        .and_then(Result::ok)
                        .map(|it| file(FileKind::UnitVariables, it).into());
                    self.variable_files.push(VariableFile { for_unit, ..file(kind, settings) });
                    (true, Vec::new())
                }
                Err(broken) => (false, vec![broken]),
            },
        }
    }

    /// A file of any name may be one that `EnvironmentFile=` names. Returns why not, if it cannot be.
    fn keep_for_units(&mut self, path: &str, text: &str, line: usize) -> Option<Broken> {
        let kind = FileKind::UnitVariables;
        let Ok(settings) = read_as(kind, path, text) else {
            return Some(Broken::at(line, OF_UNKNOWN_KIND));
        };
        let (path, unknown_at) = (path.to_owned(), Some(line));
        self.variable_files.push(VariableFile { path, kind, settings, for_unit: None, unknown_at });
        None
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
        // Several units may read one file.
        self.survey.misread.sort_by(|a, b| a.0.cmp(&b.0));
        self.survey.misread.dedup();
        self.survey
    }
}
