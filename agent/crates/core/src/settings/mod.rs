//! Reads proxy settings from files, each as the program that consumes it would.
//!
//! No message from here quotes a value, since any value may hold a password.

mod dockerfile;
mod env_file;
mod expansion;
mod file_kind;
pub(crate) mod manifest;
mod shell;
mod systemd;
mod yaml;

use std::{error, fmt};

use proxywatch_dialects::{Environment, ListBound};

use crate::cluster::{UNKNOWN, is_proxy_setting, names_proxy};
pub use file_kind::FileKind;

/// Why a file, or one document of it, cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    /// Where reading stopped, counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub reason: String,
}

impl Broken {
    fn at(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into() }
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

impl error::Error for Broken {}

/// A proxy setting as a process would get it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The variable.
    pub name: String,
    /// Its value, with any password that it has.
    pub value: String,
    /// The line that sets it.
    pub line: usize,
}

impl Assignment {
    /// Says so if a part of the value is known only when the file is used.
    pub fn doubt(&self) -> Option<String> {
        self.value.contains(UNKNOWN).then(|| {
            format!("{} depends on a command, or on a value from outside the file", self.name)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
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
        /// What to change.
        fix: &'static str,
    },
    /// The file's reader changes a proxy's URL.
    UrlChanged {
        /// What to change.
        fix: &'static str,
    },
    /// The file alone does not tell what the line does.
    Unknown,
}

/// What a unit, a Dockerfile, a script or an env file does to proxy settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSettings {
    steps: Vec<Step>,
    /// The command that it starts, if it says.
    pub command: Vec<String>,
    /// A line that brings in the variables of another file.
    pub includes_at: Option<usize>,
    /// What its author may not expect.
    pub remarks: Vec<Remark>,
}

impl FileSettings {
    /// Reads `text`. The file's `name` and its content together tell who consumes it.
    pub fn read(name: &str, text: &str) -> Result<Self, Broken> {
        let text = with_unix_lines(text);
        match FileKind::of(name, &text) {
            FileKind::Manifest => Err(Broken::at(
                1,
                "it is YAML or JSON, and not of the form NAME=value; `proxywatch check` reads it",
            )),
            FileKind::Unit => systemd::read(&text, file_kind::has_unit_name(name)),
            FileKind::Dump => env_file::read_dump(&text),
            _ if !mentions_proxy(&text) => Ok(Self::default()),
            FileKind::Dockerfile => dockerfile::read(&text),
            FileKind::Script => shell::read(&text),
            FileKind::EnvFile => env_file::read(&text),
        }
    }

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

    fn set(&mut self, name: &str, value: &str, line: usize) {
        if is_proxy_setting(name) {
            let (name, value) = (name.to_owned(), value.to_owned());
            self.steps.push(Step::Set(Assignment { name, value, line }));
        }
    }

    fn remark(&mut self, line: usize, kind: RemarkKind, summary: impl Into<String>) {
        /// A file with more has some other purpose.
        const MAX_REMARKS: usize = 64;
        let remark = Remark { line, summary: summary.into(), kind };
        if self.remarks.len() < MAX_REMARKS && self.remarks.last() != Some(&remark) {
            self.remarks.push(remark);
        }
    }
}

/// The environment of `command`. A file that `includes` another may have its list there.
pub(crate) fn environment_of(
    settings: &[&Assignment],
    command: &[String],
    includes: bool,
) -> Environment {
    // Which proxy it is does not change the route.
    let is_in_doubt = |it: &&Assignment| it.value.contains(UNKNOWN) && !names_proxy(&it.name);
    let has_list = settings.iter().any(|it| it.name.eq_ignore_ascii_case("no_proxy"));
    let complete = !settings.iter().any(is_in_doubt) && (has_list || !includes);
    let variables = settings.iter().map(|Assignment { name, value, .. }| match &**value {
        UNKNOWN if names_proxy(name) => format!("{name}=http://{UNKNOWN}"),
        _ => format!("{name}={value}"),
    });
    let properties = command.iter().filter(|word| word.starts_with("-D")).cloned();
    Environment::within(ListBound::Linux, variables.chain(properties), complete)
}

/// A file from Windows is judged as it will be once Git or an editor has converted it.
fn with_unix_lines(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') && !text.contains('\0') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// Whether `text` has the name of a proxy setting in it.
fn mentions_proxy(text: &str) -> bool {
    const NAMES: [&str; 9] = [
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
        "grpc_proxy",
        "}_proxy",
        "env_proxy",
        "proxyhost=",
        "proxyhosts=",
    ];
    let text = text.to_ascii_lowercase();
    NAMES.iter().any(|name| text.contains(name))
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
