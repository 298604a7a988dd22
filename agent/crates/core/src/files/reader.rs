//! Gives a file to the reader of its kind.

use super::file_kind::{self, FileKind};
use super::settings::FileSettings;
use super::text::{Broken, mentions_proxy, with_unix_lines};
use super::{cut_password, dockerfile, env_file, environment_file, shell, systemd};

/// Reads `text`. The file's `name` and its content together tell who consumes it.
pub fn read_settings(name: &str, text: &str) -> Result<FileSettings, Broken> {
    let text = with_unix_lines(text);
    read_as(FileKind::of(name, &text), name, &text)
}

/// Reads `text`, which has Unix line ends, as a file of this `kind`.
pub(super) fn read_as(kind: FileKind, name: &str, text: &str) -> Result<FileSettings, Broken> {
    let mut settings = match kind {
        FileKind::Manifest => Err(Broken::at(
            1,
            "it is YAML or JSON, and not of the form NAME=value; `proxywatch check` reads it",
        )),
        FileKind::Dump => return env_file::read_dump(text),
        _ if text.contains('\0') => Err(Broken::of_zero_byte(text)),
        FileKind::Unit => systemd::read(text, file_kind::has_unit_name(name)),
        _ if !mentions_proxy(text) => Ok(FileSettings::default()),
        FileKind::Dockerfile => dockerfile::read(text),
        FileKind::Script => shell::read(text),
        FileKind::EnvFile => env_file::read(text),
        FileKind::UnitVariables => environment_file::read(text),
    }?;
    cut_password::restore(&mut settings, text);
    Ok(settings)
}
