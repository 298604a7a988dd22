//! Lays out text for a terminal of 80 columns. Whoever prints it removes the colours if need be.

use std::fmt::Write as _;

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const REMEDY: Style = AnsiColor::Green.on_default();
pub(crate) const HEADING: Style = Style::new().bold();

/// Text that is being written.
#[derive(Default)]
pub(crate) struct Page(String);

impl Page {
    /// Adds a paragraph. If it is indented, its later lines are indented further.
    pub fn paragraph(&mut self, indent: usize, text: &str) {
        let (first, later) =
            (" ".repeat(indent), " ".repeat(if indent > 0 { indent + 2 } else { 0 }));
        // A break at a hyphen would cut a name or a flag in two.
        let options =
            Options::new(80).word_splitter(WordSplitter::NoHyphenation).break_words(false);
        self.line(&textwrap::fill(text, options.initial_indent(&first).subsequent_indent(&later)));
    }

    /// Adds a line that is to be pasted, and so must stay whole.
    pub fn line(&mut self, text: &str) {
        let _ = writeln!(self.0, "{text}");
    }

    pub fn gap(&mut self) {
        self.line("");
    }

    pub fn finish(self) -> String {
        self.0
    }
}

pub(crate) fn styled(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// "1 file", or "2 files".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// The first `limit` of `names`, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>], limit: usize, separator: &str) -> String {
    let shown = names.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(separator);
    match names.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
