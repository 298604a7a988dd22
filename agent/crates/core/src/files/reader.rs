//! Gives a file to the reader of its kind.

use super::file_kind::{self, FileKind};
use super::settings::FileSettings;
use super::text::{Broken, mentions_proxy, with_unix_lines};
use super::{cut_password, dockerfile, env_file, shell, systemd};

/// Reads `text`. The file's `name` and its content together tell who consumes it.
pub fn read_settings(name: &str, text: &str) -> Result<FileSettings, Broken> {
    let text = with_unix_lines(text);
    let mut settings = match FileKind::of(name, &text) {
        FileKind::Manifest => Err(Broken::at(
            1,
            "it is YAML or JSON, and not of the form NAME=value; `proxywatch check` reads it",
        )),
        FileKind::Unit => systemd::read(&text, file_kind::has_unit_name(name)),
        FileKind::Dump => return env_file::read_dump(&text),
        _ if !mentions_proxy(&text) => Ok(FileSettings::default()),
        FileKind::Dockerfile => dockerfile::read(&text),
        FileKind::Script => shell::read(&text),
        FileKind::EnvFile => env_file::read(&text),
    }?;
    cut_password::restore(&mut settings, &text);
    Ok(settings)
}
