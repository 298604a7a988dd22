//! Lays out text for a terminal of 80 columns. Whoever prints it removes the colours if need be.

use std::fmt::Write as _;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use textwrap::{Options, WordSplitter};

/// For what fails.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// For what may fail.
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
/// For what to do.
pub const REMEDY: Style = AnsiColor::Green.on_default();
/// For what an item is about.
pub const HEADING: Style = Style::new().bold();

/// Text that is being written.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Adds a paragraph. If it is indented, its later lines are indented further.
    pub fn paragraph(&mut self, indent: usize, text: &str) {
        self.hanging(&" ".repeat(indent), if indent > 0 { indent + 2 } else { 0 }, text);
    }

    /// Adds a paragraph that follows `first` on its first line, and is indented on the others.
    pub fn hanging(&mut self, first: &str, indent: usize, text: &str) {
        let later = " ".repeat(indent);
        // A break at a hyphen would cut a name or a flag in two.
        let options =
            Options::new(80).word_splitter(WordSplitter::NoHyphenation).break_words(false);
        self.line(&textwrap::fill(text, options.initial_indent(first).subsequent_indent(&later)));
    }

    /// Adds a line that is to be pasted, and so must stay whole.
    pub fn line(&mut self, text: &str) {
        let _ = writeln!(self.0, "{text}");
    }

    /// Adds an empty line.
    pub fn gap(&mut self) {
        self.line("");
    }

    /// The text.
    pub fn finish(self) -> String {
        self.0
    }
}

/// A paragraph by itself.
pub fn wrapped(paragraph: &str) -> String {
    let mut page = Page::default();
    page.paragraph(0, paragraph);
    page.finish()
}

/// `text` in `style`.
pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// "1 file", or "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// The first `limit` of `names`, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], limit: usize, separator: &str) -> String {
    let shown = names.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(separator);
    match names.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// How often something has happened, and how long before `now` it last did.
pub fn how_often(count: u64, last: Timestamp, now: Timestamp) -> String {
    match count {
        1 => format!("once, {}", age(last, now)),
        _ => format!("{count} times, last {}", age(last, now)),
    }
}

/// A moment, for a reader anywhere and at any later time.
pub(super) fn date(time: Timestamp) -> String {
    time.strftime("%F at %R UTC").to_string()
}

fn age(time: Timestamp, now: Timestamp) -> String {
    match now.duration_since(time).as_secs() {
        ..5 => "just now".to_owned(),
        seconds @ 5..60 => format!("{seconds} s ago"),
        seconds @ 60..7200 => format!("{} min ago", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// A line that can be pasted into a shell or an env file.
pub(super) fn assignment(variable: &str, value: &str) -> String {
    format!("{variable}={}", crate::shell::word(value))
}

/// What a table does with a row that is wider than the terminal.
#[derive(Clone, Copy, Debug)]
pub enum LongRows {
    /// It stays one line, for `grep`.
    Whole,
    /// Its last cell goes on in the lines below.
    Wrapped,
}

/// Rows in aligned columns.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    long_rows: LongRows,
) -> String {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let mut page = Page::default();
    for (last, others) in rows.iter().filter_map(|row| row.split_last()) {
        let mut start = String::new();
        for (cell, width) in others.iter().zip(widths) {
            let _ = write!(start, "{cell:width$}  ");
        }
        match long_rows {
            LongRows::Whole => page.line((start + last).trim_end()),
            LongRows::Wrapped => page.hanging(&start, start.chars().count(), last),
        }
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use super::{LongRows, table};

    #[test]
    fn a_long_row_stays_whole_or_goes_on_below_its_last_cell() {
        let why = ["a-word"; 12].join(" ");
        let laid_out = |how| table(["CLIENT", "WHY"], [["go".to_owned(), why.clone()]], how);
        assert_eq!(laid_out(LongRows::Whole), format!("CLIENT  WHY\ngo      {why}\n"));
        let (first, rest) = (&why[..69], &why[70..]);
        assert_eq!(
            laid_out(LongRows::Wrapped),
            format!("CLIENT  WHY\ngo      {first}\n        {rest}\n")
        );
    }
}
