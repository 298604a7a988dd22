//! What a file does to proxy settings, whichever program reads it.

use proxywatch_dialects::{Environment, ListBound, Value, is_proxy_setting, names_proxy};

use super::placeholder::is_placeholder;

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
    /// Whether one of the `words` of `UnsetEnvironment=` names it, or it with this very value.
    pub(super) fn is_among(&self, words: &[String]) -> bool {
        let mut in_force = words.iter().rev().take_while(|word| !word.is_empty());
        in_force.any(|word| match word.split_once('=') {
            Some((name, value)) => name == self.name && self.value.known() == Some(value),
            None => *word == self.name,
        })
    }

    /// Says so if a part of the value is known only when the file is used.
    pub fn doubt(&self) -> Option<&'static str> {
        let reason =
            "a proxy setting depends on a command, a placeholder or a value from outside the file";
        self.value.known().is_none().then_some(reason)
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
    /// What a unit's `EnvironmentFile=` lines name, each with its line. An empty one clears the list.
    pub(super) environment_files: Vec<(String, usize)>,
    /// The same for the words of its `UnsetEnvironment=` lines.
    pub(super) unset: Vec<String>,
    /// Whether it is systemd's own configuration, whose variables every unit gets.
    pub(super) is_of_manager: bool,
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
        let settings = settings.filter(|it| !it.is_among(&self.unset));
        let settings: Vec<_> = settings.collect();
        environment_of(&settings, &self.command, self.includes_at.is_none() || has_list(&settings))
    }

    pub(super) fn set(&mut self, name: &str, value: &Value, line: usize) {
        if is_proxy_setting(name) {
            let is_open =
                value.known().is_some_and(|text| !text.contains('$') && is_placeholder(name, text));
            let (name, value) =
                (name.to_owned(), if is_open { Value::unknown() } else { value.clone() });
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

/// A file that brings in another may have its list there, unless it has one itself.
pub(super) fn has_list(settings: &[&Assignment]) -> bool {
    settings.iter().any(|it| it.name.eq_ignore_ascii_case("no_proxy"))
}

/// The environment of `command`. `is_whole` says that no other setting bears on it.
pub(super) fn environment_of(
    settings: &[&Assignment],
    command: &[String],
    is_whole: bool,
) -> Environment {
    let properties = command.iter().filter(|word| word.starts_with("-D"));
    let properties: Vec<_> = properties
        .filter_map(|it| it.split_once('='))
        .map(|(name, it)| (name, it.into()))
        .collect();
    let variables = settings.iter().map(|it| (&*it.name, &it.value));
    let all = variables.chain(properties.iter().map(|(name, value)| (*name, value)));
    // A proxy that comes wholly from outside may be empty, and whoever gives it may give the list too.
    let mut proxies = settings.iter().filter(|it| names_proxy(&it.name));
    let is_sure = proxies.any(|it| !it.value.start().is_empty())
        || !properties.is_empty()
        || settings.iter().all(|it| it.value.known().is_some());
    Environment::of_values(ListBound::Linux, all, is_sure && is_whole)
}
