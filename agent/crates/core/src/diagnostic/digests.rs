//! Digests of settings, which show whether an object or a unit gives a process the values that it has.

use std::collections::BTreeMap;

use proxywatch_dialects::{Diagnosis, Edit, Environment, is_proxy_setting};
use sha2::{Digest, Sha256};

use super::origin::deciding_name;

/// What is left out before hashing, since a shell cannot tell how a unit's files quote a value.
const UNHASHED: [char; 5] = ['"', '\'', '\\', ' ', '/'];
/// How many hexadecimal digits a digest has.
pub(crate) const DIGEST_LENGTH: usize = 8;

/// Digests by the names of their settings.
pub type Digests = BTreeMap<String, String>;

/// The start of the SHA-256 of `text` as a line. What is kept of a setting holds no secret.
pub(crate) fn digest(text: &str) -> String {
    long_digest(&(text.replace(UNHASHED, "") + "\n"))[..DIGEST_LENGTH].to_owned()
}

/// The whole SHA-256 of `text`.
pub(crate) fn long_digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// The settings that `diagnosis` would have changed, and the one that decides where.
pub(super) fn concerned<'a>(
    diagnosis: &'a Diagnosis,
    environment: &'a Environment,
) -> impl Iterator<Item = &'a str> {
    let deciding = diagnosis.deciding_setting().and_then(|it| deciding_name(it, environment));
    let edited = diagnosis.fix.edits.iter().map(Edit::variable);
    deciding.into_iter().chain(edited).filter(|name| is_proxy_setting(name))
}

/// The digests of those settings.
pub fn digests(diagnosis: &Diagnosis, environment: &Environment) -> Digests {
    let mut all = Digests::new();
    for name in concerned(diagnosis, environment) {
        all.entry(name.to_owned()).or_insert_with(|| digest(&environment.text_of(name)));
    }
    all
}
