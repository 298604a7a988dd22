//! The formats in which results can be written.

use std::io::{self, IsTerminal};

use strum::{EnumString, IntoStaticStr, VariantNames};

/// How results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    /// For people.
    Text,
    /// For programs.
    Json,
}

/// What `--output` takes. Only `check` writes all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Output {
    /// For people.
    Text,
    /// For programs.
    Json,
    /// For code review tools.
    Sarif,
}

impl Output {
    /// Text on a terminal, JSON otherwise.
    pub fn for_stdout() -> Self {
        if io::stdout().is_terminal() { Self::Text } else { Self::Json }
    }
}
