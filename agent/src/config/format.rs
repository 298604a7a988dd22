//! The formats in which results can be written.

use std::io::{self, IsTerminal};

use strum::{EnumString, IntoStaticStr, VariantNames};

/// What `--output` takes. Every command writes the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Output {
    /// For people.
    Text,
    /// For programs.
    Json,
    /// For code review tools.
    Sarif,
    /// For a ticket or a chat.
    Markdown,
    /// For a browser.
    Html,
}

impl Output {
    /// Text on a terminal, JSON otherwise.
    pub fn for_stdout() -> Self {
        if io::stdout().is_terminal() { Self::Text } else { Self::Json }
    }
}
