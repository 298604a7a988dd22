//! Reads a list as its author meant it, through quotes and wrong separators.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::names::is_property;

const QUOTES: [char; 7] = ['"', '\'', '`', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
pub(super) const INVISIBLE: [char; 5] = ['\u{ad}', '\u{200b}', '\u{200e}', '\u{2060}', '\u{feff}'];

/// Whether any client ends an entry at `c`, or any author means to.
#[inline]
pub(crate) fn is_separator(c: char) -> bool {
    matches!(c, ',' | '|' | ';') || c.is_whitespace()
}

/// What stands between the entries of the list called `name`.
pub(crate) fn separator(name: &str) -> &'static str {
    if is_property(name) { "|" } else { "," }
}

/// The entries that a person would see in `list`.
pub(crate) fn entries(list: &str) -> impl Iterator<Item = &str> {
    let ends = |c: char| is_separator(c) || QUOTES.contains(&c);
    let words = list.split("\\n").flat_map(move |line| line.split(ends));
    let words = words.map(|word| word.trim_end_matches('\\').trim_matches(INVISIBLE));
    // The brackets are those of a list pasted from JSON or YAML.
    words.filter(|word| !matches!(*word, "" | "[" | "]"))
}

/// The first of each of those entries, as it is to be written.
pub(crate) fn mended_entries(list: &str) -> Vec<String> {
    let (visible, mut seen) = (list.replace(INVISIBLE, ""), HashSet::default());
    entries(&visible).filter(|entry| seen.insert(*entry)).map(str::to_owned).collect()
}

/// Something in a list that keeps clients from finding its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::AsRefStr)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each has the words that describe it")]
pub enum ListFlaw {
    #[strum(serialize = "quotes")]
    Quotes,
    #[strum(serialize = "semicolons")]
    Semicolons,
    #[strum(serialize = "commas")]
    Commas,
    #[strum(serialize = "| between entries")]
    Bars,
    #[strum(serialize = "a newline")]
    Newline,
    #[strum(serialize = "stray spaces")]
    Spaces,
    #[strum(serialize = "a no-break space")]
    NoBreakSpace,
    #[strum(serialize = "an invisible character")]
    InvisibleCharacter,
    #[strum(serialize = "backslashes before its commas")]
    Backslashes,
    #[strum(serialize = "spaces after its commas")]
    SpacesAfterCommas,
}

impl ListFlaw {
    /// Those of the list called `name` that spoil an entry for most clients.
    pub(crate) fn serious(name: &str, list: &str) -> Vec<Self> {
        let (is_property, blank) = (is_property(name), [' ', '\t']);
        let has_stray_space = |piece: &str| {
            piece.ends_with(blank)
                || piece.trim().contains(blank)
                || (is_property && piece.starts_with(blank))
        };
        let has_spaces = list.split(separator(name)).any(has_stray_space);
        let flaws = [
            (Self::Quotes, list.contains(QUOTES)),
            (Self::Semicolons, list.contains(';')),
            (Self::Commas, is_property && list.contains(',')),
            (Self::Bars, !is_property && list.contains('|')),
            (Self::Newline, list.contains(['\n', '\r']) || list.contains("\\n")),
            (Self::NoBreakSpace, list.contains(NO_BREAK_SPACES)),
            (Self::InvisibleCharacter, list.contains(INVISIBLE)),
            (Self::Backslashes, list.contains("\\,")),
            (Self::Spaces, has_spaces),
        ];
        flaws.into_iter().filter_map(|(flaw, found)| found.then_some(flaw)).collect()
    }

    /// The same, or else a space before an entry, which nearly every client allows.
    pub(crate) fn all(name: &str, list: &str) -> Vec<Self> {
        let mut flaws = Self::serious(name, list);
        if flaws.is_empty() && list.contains(", ") {
            flaws.push(Self::SpacesAfterCommas);
        } else if flaws.is_empty() && list.starts_with([' ', '\t']) {
            flaws.push(Self::Spaces);
        }
        flaws
    }
}
