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
    /// Its rules, oldest first.
    pub versions: &'static [Dialect],
}
