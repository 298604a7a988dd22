//! What a process's files and first arguments show of the client inside it.

use super::client::Client;
use crate::model::{Patterns, Recognition, version_in};
use crate::wording::printable;

/// How many arguments may come before a script's name.
const MAX_OPTIONS: usize = 16;

/// The signs of a client in a process. A script or a library that the model does not know is not
/// kept, so no part of a command line outlives its reading.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// The name of its executable file.
    pub executable: Option<String>,
    /// The name of the script, module or archive that it was started with.
    pub script: Option<String>,
    /// The names of its shared libraries.
    pub libraries: Vec<String>,
}

impl Program {
    /// Reads `arguments`, each of which ends in a zero, and the paths of `libraries`.
    pub fn new<'a>(
        executable: &[u8],
        arguments: &[u8],
        libraries: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        let known = |path: &[u8], signs: fn(&Recognition) -> Patterns| {
            let name = printable(path.rsplit(|&byte| byte == b'/').next()?);
            let is_sign = |client: Client| version_in(&name, signs(client.recognition())).is_some();
            Client::all().any(is_sign).then_some(name)
        };
        let executable = printable(executable);
        let runs_scripts = Client::all()
            .any(|client| version_in(&executable, client.recognition().runtime).is_some());
        let mut words = arguments.split(|&byte| byte == 0).skip(1).take(MAX_OPTIONS);
        let script = words.find(|word| !word.starts_with(b"-")).filter(|_| runs_scripts);
        Self {
            executable: (!executable.is_empty()).then_some(executable),
            script: script.and_then(|path| known(path, |signs| signs.scripts)),
            libraries: libraries
                .into_iter()
                .filter_map(|path| known(path, |signs| signs.libraries))
                .collect(),
        }
    }
}
