//! Reads a list as its author meant it, through quotes and wrong separators.

use super::environment::{ListSetting, is_property};
use super::redact::is_separator;
use super::wording::series;

const QUOTES: [char; 7] = ['"', '\'', '`', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// The entries that a person would see in `list`.
pub(super) fn entries(list: &str) -> impl Iterator<Item = &str> {
    let ends = |c: char| is_separator(c) || QUOTES.contains(&c);
    let words = list.split("\\n").flat_map(move |line| line.split(ends));
    // The brackets are those of a list pasted from JSON or YAML.
    words.map(|word| word.trim_end_matches('\\')).filter(|word| !matches!(*word, "" | "[" | "]"))
}

/// What stands between the entries of a variable or property.
pub(super) fn separator(is_property: bool) -> &'static str {
    if is_property { "|" } else { "," }
}

/// Something in a list that keeps clients from finding its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr)]
enum Spoiler {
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
    #[strum(serialize = "backslashes before its commas")]
    Backslashes,
    #[strum(serialize = "spaces after its commas")]
    SpacesAfterCommas,
}

/// A spoiled list, mended.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Repair {
    pub value: String,
    spoilers: Vec<Spoiler>,
}

impl Repair {
    /// `None` if there is nothing to mend.
    pub fn of(list: &ListSetting) -> Option<Self> {
        let (text, separator) = (list.value.as_str(), separator(list.is_property()));
        let pieces = || text.split(separator);
        let blank = [' ', '\t'];
        // Nearly every client allows a space after a comma.
        let padded = text.starts_with(blank)
            || pieces().any(|piece| {
                piece.ends_with(blank) || list.is_property() && piece.starts_with(blank)
            });
        let spoilers = [
            (Spoiler::Quotes, text.contains(QUOTES)),
            (Spoiler::Semicolons, text.contains(';')),
            (Spoiler::Commas, separator != "," && text.contains(',')),
            (Spoiler::Bars, separator != "|" && text.contains('|')),
            (Spoiler::Newline, text.contains(['\n', '\r']) || text.contains("\\n")),
            (Spoiler::NoBreakSpace, text.contains(NO_BREAK_SPACES)),
            (Spoiler::Backslashes, text.contains("\\,")),
            (Spoiler::Spaces, padded || pieces().any(|piece| piece.trim().contains(blank))),
        ];
        let spoilers: Vec<_> =
            spoilers.into_iter().filter_map(|(spoiler, found)| found.then_some(spoiler)).collect();
        let value = entries(text).collect::<Vec<_>>().join(separator);
        (!spoilers.is_empty()).then_some(Self { value, spoilers })
    }

    /// The same, where even a space after a comma is something to mend.
    pub fn thorough(list: &ListSetting) -> Option<Self> {
        Self::of(list).or_else(|| {
            let value = entries(&list.value).collect::<Vec<_>>().join(",");
            let spoilers = vec![Spoiler::SpacesAfterCommas];
            list.value.contains(", ").then_some(Self { value, spoilers })
        })
    }

    /// What was wrong, such as "quotes and semicolons".
    pub fn what_was_wrong(&self) -> String {
        series(&self.spoilers, "and")
    }

    /// The instruction that makes this repair to the variables or the property called `names`.
    pub fn advice(&self, names: &str) -> String {
        let between = if is_property(names) { "|" } else { "commas" };
        match self.spoilers[..] {
            [Spoiler::Quotes] => format!("remove the quotes from {names}"),
            [Spoiler::Backslashes] => format!("remove the backslashes from {names}"),
            [Spoiler::NoBreakSpace] => format!("remove the no-break space from {names}"),
            _ => format!("leave nothing but {between} between the entries of {names}"),
        }
    }
}
