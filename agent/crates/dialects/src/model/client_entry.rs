//! One client's entry.

use super::dialect::Dialect;
use super::recognition::Recognition;

/// All that is known of one client.
#[derive(Debug)]
pub struct ClientEntry {
    /// What `--client` takes.
    pub name: &'static str,
    /// What `--client` takes as well: shorter names, and programs that are built on this client.
    pub familiar_names: &'static [&'static str],
    pub recognition: Recognition,
    pub trust: TrustSetting,
    /// Its rules, oldest first.
    pub versions: &'static [Dialect],
}

/// How a client is made to trust a further CA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrustSetting {
    /// This variable names a PEM file, which takes the place of the public roots.
    Replaces(&'static str),
    /// This variable names a PEM file, which is trusted beside them.
    Adds(&'static str),
    /// No variable does it. These sentences say what does.
    Other(&'static str),
}
