//! What a file does to proxy settings, whichever program reads it.

use proxywatch_dialects::{Environment, ListBound, Value, is_proxy_setting};

/// A proxy setting as a process would get it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The variable.
    pub name: String,
    /// Its value, with any password that it has.
    pub value: Value,
    /// The line that sets it.
    pub line: usize,
}

impl Assignment {
    /// Says so if a part of the value is known only when the file is used.
    pub fn doubt(&self) -> Option<String> {
        self.value.known().is_none().then(|| {
            format!("{} depends on a command, or on a value from outside the file", self.name)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Set(Assignment),
    Unset(String),
    UnsetAll,
}

/// Something about a line that its author may not expect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// The line.
    pub line: usize,
    /// What becomes of it, in one sentence.
    pub summary: String,
    /// What sort of remark it is.
    pub kind: RemarkKind,
}

/// What sort of remark it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// The file's reader ignores the assignment, or a part of it.
    Dropped {
        /// What to change, in a sentence.
        fix: &'static str,
    },
    /// The file's reader changes a proxy's URL.
    UrlChanged {
        /// What to change, in a sentence.
        fix: &'static str,
    },
    /// The file alone does not tell what the line does.
    Unknown,
}

/// What a unit, a Dockerfile, a script or an env file does to proxy settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSettings {
    pub(super) steps: Vec<Step>,
    /// The command that it starts, if it says.
    pub command: Vec<String>,
    /// A line that brings in the variables of another file.
    pub includes_at: Option<usize>,
    /// What its author may not expect.
    pub remarks: Vec<Remark>,
}

impl FileSettings {
    /// The settings that hold after `files` are read in order, each with the index of its file.
    pub fn in_force<'a>(files: impl IntoIterator<Item = &'a Self>) -> Vec<(usize, &'a Assignment)> {
        let mut settings = Vec::<(usize, &Assignment)>::new();
        for (index, file) in files.into_iter().enumerate() {
            for step in &file.steps {
                match step {
                    Step::Set(new) => {
                        settings.retain(|(_, old)| old.name != new.name);
                        settings.push((index, new));
                    }
                    Step::Unset(name) => settings.retain(|(_, old)| old.name != *name),
                    Step::UnsetAll => settings.clear(),
                }
            }
        }
        settings
    }

    /// The environment of a process that has only this file's settings.
    pub fn environment(&self) -> Environment {
        let settings = Self::in_force([self]).into_iter().map(|(_, setting)| setting);
        environment_of(&settings.collect::<Vec<_>>(), &self.command, self.includes_at.is_some())
    }

    pub(super) fn set(&mut self, name: &str, value: &Value, line: usize) {
        if is_proxy_setting(name) {
            let (name, value) = (name.to_owned(), value.clone());
            self.steps.push(Step::Set(Assignment { name, value, line }));
        }
    }

    pub(super) fn remark(&mut self, line: usize, kind: RemarkKind, summary: impl Into<String>) {
        /// A file with more has some other purpose.
        const MAX_REMARKS: usize = 64;
        let remark = Remark { line, summary: summary.into(), kind };
        if self.remarks.len() < MAX_REMARKS && self.remarks.last() != Some(&remark) {
            self.remarks.push(remark);
        }
    }
}

/// The environment of `command`. A file that `includes` another may have its list there.
pub(super) fn environment_of(
    settings: &[&Assignment],
    command: &[String],
    includes: bool,
) -> Environment {
    let has_list = settings.iter().any(|it| it.name.eq_ignore_ascii_case("no_proxy"));
    let properties = command.iter().filter(|word| word.starts_with("-D"));
    let properties: Vec<_> = properties
        .filter_map(|it| it.split_once('='))
        .map(|(name, it)| (name, it.into()))
        .collect();
    let variables = settings.iter().map(|it| (&*it.name, &it.value));
    let all = variables.chain(properties.iter().map(|(name, value)| (*name, value)));
    Environment::of_values(ListBound::Linux, all, has_list || !includes)
}
