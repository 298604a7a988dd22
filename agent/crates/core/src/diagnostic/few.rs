//! A set of names that stays short.

use std::collections::BTreeSet;

const MAX_NAMES: usize = 20;

/// The first names in their order, and whether there were more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Few {
    /// Those that are kept.
    pub names: BTreeSet<String>,
    /// Whether any were left out.
    pub has_more: bool,
}

impl Extend<String> for Few {
    fn extend<I: IntoIterator<Item = String>>(&mut self, names: I) {
        for name in names {
            self.names.insert(name);
            self.has_more |= self.names.len() > MAX_NAMES && self.names.pop_last().is_some();
        }
    }
}

impl FromIterator<String> for Few {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        let mut few = Self::default();
        few.extend(names);
        few
    }
}
