//! Puts outside text into sentences, safely and briefly.

use crate::printable::printable;

/// Room for any DNS name.
const MAX_SHOWN: usize = 255;

/// `text` as it may appear in a sentence.
pub(super) fn shown(text: &str) -> String {
    let mut safe = printable(&text.as_bytes()[..text.floor_char_boundary(MAX_SHOWN + 4)]);
    if safe.len() > MAX_SHOWN {
        safe.truncate(safe.floor_char_boundary(MAX_SHOWN));
        safe.push_str("...");
    }
    safe
}

/// "a, b and c", without repeats, and counting what does not fit.
pub(super) fn series(
    items: impl IntoIterator<Item = impl AsRef<str>>,
    conjunction: &str,
) -> String {
    const MAX_NAMED: usize = 4;
    let mut names = distinct(items.into_iter().map(|item| item.as_ref().to_owned()));
    if names.len() > MAX_NAMED {
        let others = names.drain(MAX_NAMED - 1..).len();
        names.push(format!("{others} others"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => names.concat(),
    }
}

/// The first of each of a few items, in order.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
