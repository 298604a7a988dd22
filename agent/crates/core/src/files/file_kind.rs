//! Tells from a file's name and content which program consumes it.

use crate::paths::base_name;

const UNIT_ENDINGS: [&str; 4] = [".service", ".socket", ".mount", ".swap"];
const MANIFEST_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];
const SCRIPT_ENDINGS: [&str; 6] = [".sh", ".bash", "bashrc", "zshrc", "profile", ".envrc"];

/// A kind of file that can hold proxy settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Kubernetes objects, as YAML or JSON.
    Manifest,
    /// A systemd unit, a drop-in, or the manager's own configuration.
    Unit,
    /// A Dockerfile.
    Dockerfile,
    /// A shell script.
    Script,
    /// Lines of `NAME=value`, some of which may be a shell's `export`.
    EnvFile,
    /// A file that a unit's `EnvironmentFile=` names.
    UnitVariables,
    /// A copy of `/proc/PID/environ`.
    Dump,
}

impl FileKind {
    /// The kind of the file at `path`, which holds `text`.
    pub fn of(path: &str, text: &str) -> Self {
        let is_of_unit = service_of(path).is_some();
        Self::by_name(path).unwrap_or_else(|| match Self::by_content(text) {
            _ if text.contains('\0') => Self::Dump,
            Self::EnvFile if is_of_unit => Self::UnitVariables,
            kind => kind,
        })
    }

    /// Whether a file that was found in a folder can be taken for one of these kinds.
    pub(super) fn is_likely(path: &str, text: &str) -> bool {
        let name = lower_case_name(path);
        let is_env_file = name.split('.').any(|part| part == "env") || name == "environment";
        let is_script =
            text.starts_with("#!") && text.lines().next().is_some_and(|it| it.contains("sh"));
        let is_source = [".js", ".ts", ".py", ".go", ".rs", ".rb", ".md"];
        Self::by_name(path).is_some()
            || has_unit_name(path)
            || service_of(path).is_some()
            || is_script
            || (is_env_file && !ends_in(&name, &is_source))
    }

    fn by_name(path: &str) -> Option<Self> {
        let name = lower_case_name(path);
        if ends_in(&name, &MANIFEST_ENDINGS) {
            Some(Self::Manifest)
        } else if ends_in(&name, &UNIT_ENDINGS) {
            Some(Self::Unit)
        } else if ends_in(&name, &SCRIPT_ENDINGS) {
            Some(Self::Script)
        } else {
            let is_dockerfile = |part| ["dockerfile", "containerfile"].contains(&part);
            name.split('.').any(is_dockerfile).then_some(Self::Dockerfile)
        }
    }

    fn by_content(text: &str) -> Self {
        let lines = || text.split(['\n', '\r']);
        let mut statements = lines().map(str::trim).filter(|it| !it.is_empty());
        let first = statements.find(|line| !line.starts_with('#')).unwrap_or_default();
        let first_word = first.split_whitespace().next().unwrap_or_default().to_ascii_uppercase();
        let is_of_unit = |line: &str| match line.split_once('=') {
            Some((key, value)) => {
                ["Environment", "DefaultEnvironment"].contains(&key.trim()) && value.contains('=')
            }
            None => ["[service]", "[manager]"].contains(&&*line.trim().to_ascii_lowercase()),
        };
        let is_of_object =
            |line: &str| line.starts_with("apiVersion:") || line.starts_with("kind:");
        if text.starts_with("#!") {
            Self::Script
        } else if first.starts_with('{') || first_word == "---" || lines().any(is_of_object) {
            Self::Manifest
        } else if ["FROM", "ARG"].contains(&&*first_word)
            || lines().any(|line| line.trim_start().starts_with("ENV "))
        {
            Self::Dockerfile
        } else if lines().any(is_of_unit) {
            Self::Unit
        } else {
            Self::EnvFile
        }
    }
}

/// The service whose variables the file at `path` holds. Debian and Red Hat keep those in a file of its
/// name, and k3s beside its unit.
pub(super) fn service_of(path: &str) -> Option<&str> {
    let mut parts = path.rsplit('/');
    let (name, folder) = (parts.next()?, parts.next().unwrap_or_default());
    let is_of_service = ["default", "sysconfig"].contains(&folder) && !name.contains('.');
    name.strip_suffix(".service.env").or(is_of_service.then_some(name))
}

/// Whether systemd would load a file of this name. Other files hold an excerpt, or the output of
/// `systemctl show`.
pub(super) fn has_unit_name(path: &str) -> bool {
    let name = lower_case_name(path);
    ends_in(&name, &UNIT_ENDINGS) || ends_in(&name, &[".conf"])
}

fn lower_case_name(path: &str) -> String {
    base_name(path).to_ascii_lowercase()
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
